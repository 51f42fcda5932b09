//! The report's stalled ranks, in text and JSON.
//!
//! A stall is recorded when ranks make no progress for longer than the stall timeout. It lists what each of their
//! threads is doing, which is usually an MPI call that waits for other ranks.
//!
//! A *task* is a named, timed part of the program.

use rankscope_model::stall::{Stall, StallGroup, StalledThread, ThreadState};
use rankscope_model::text::duration;
use serde::Serialize;

pub(super) const HEADER: [&str; 5] = ["Stalled rank", "Call", "Waits for", "Task", "Still for"];

/// Returns a row of [`HEADER`]'s columns for each group of ranks that are stalled in the same way.
///
/// The groups that cause the stall come first.
pub(super) fn table_rows(stall: &Stall) -> Vec<Vec<String>> {
    let row = |group: StallGroup| {
        let stalled_for = duration(group.stalled_ns as f64);
        vec![
            group.rank_list(),
            group.current.label(),
            group.current.describe_peers(),
            group.current.task,
            stalled_for,
        ]
    };
    stall.groups(&stall.threads).into_iter().map(row).collect()
}

/// One element of the JSON's `stalled`, which describes one thread.
#[derive(Serialize)]
pub(super) struct StalledJson<'a> {
    rank: u32,
    state: ThreadState,
    /// The MPI function that the thread is in.
    call: Option<&'a str>,
    /// The ranks that the call waits for. The list may be cut short, and `peer_count` is their full number.
    peers: &'a [u32],
    peer_count: u32,
    /// Whether it is unknown which of the peers the call waits for, as with `MPI_ANY_SOURCE`.
    any_peer: bool,
    tag: Option<i32>,
    task: Option<&'a str>,
    /// For how long the thread has made no progress.
    still_s: f64,
}

/// Returns the JSON's `stalled`.
pub(super) fn entries<'a>(stall: &'a Stall) -> Vec<StalledJson<'a>> {
    let non_empty = |text: &'a str| Some(text).filter(|text| !text.is_empty());
    let entry = |row @ StalledThread { rank, current, .. }: &'a StalledThread| StalledJson {
        rank: *rank,
        state: current.state,
        call: non_empty(&current.call),
        peers: &current.peers,
        peer_count: current.peer_count,
        any_peer: current.any_peer,
        tag: current.tag,
        task: non_empty(&current.task),
        still_s: stall.stalled_ns([row]) as f64 / 1e9,
    };
    stall.threads.iter().map(entry).collect()
}
