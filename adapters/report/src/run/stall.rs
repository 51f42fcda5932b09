//! The ranks that stand still, for people and for scripts.

use rankscope_model::stall::{Stall, StallGroup, StalledThread, ThreadState};
use rankscope_model::text::duration;
use serde::Serialize;

pub const HEADER: [&str; 5] = ["Stalled rank", "Call", "Waits for", "Task", "Still for"];

/// The causes come first.
pub fn table_rows(stall: &Stall) -> Vec<Vec<String>> {
    let row = |line: StallGroup| {
        let still = duration(line.stalled_ns as f64);
        vec![line.rank_list(), line.current.label(), line.current.describe_peers(), line.current.task, still]
    };
    stall.groups(&stall.threads).into_iter().map(row).collect()
}

#[derive(Serialize)]
pub struct Entry<'a> {
    rank: u32,
    state: ThreadState,
    call: Option<&'a str>,
    peers: &'a [u32],
    peer_count: u32,
    any_peer: bool,
    tag: Option<i32>,
    task: Option<&'a str>,
    still_s: f64,
}

pub fn entries<'a>(stall: &'a Stall) -> Vec<Entry<'a>> {
    let unless_empty = |text: &'a str| Some(text).filter(|text| !text.is_empty());
    let entry = |row @ StalledThread { rank, current: doing, .. }: &'a StalledThread| Entry {
        rank: *rank,
        state: doing.state,
        call: unless_empty(&doing.call),
        peers: &doing.peers,
        peer_count: doing.peer_count,
        any_peer: doing.any_peer,
        tag: doing.tag,
        task: unless_empty(&doing.task),
        still_s: stall.stalled_ns([row]) as f64 / 1e9,
    };
    stall.threads.iter().map(entry).collect()
}
