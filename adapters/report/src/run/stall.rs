//! The report's stalled ranks, in text and JSON.
//!
//! A stall is recorded when ranks make no progress for longer than the stall timeout. It lists what each of their
//! threads is doing, which is usually an MPI call that waits for other ranks.
//!
//! A *task* is a named, timed part of the program.

use std::collections::BTreeMap;

use rankscope_analysis::sampled::{StalledStack, stalled_stacks};
use rankscope_analysis::text::place;
use rankscope_model::samples::Activity;
use rankscope_model::stall::{Stall, StallGroup, StalledThread, ThreadState};
use rankscope_model::text::{duration, printable, ranges};
use rankscope_store::run::Run;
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

/// The merged stacks have at most this many lines.
const MAX_STACK_LINES: usize = 60;

/// Returns the frames of a stalled stack in words, outermost first.
fn frames(run: &Run, stack: &StalledStack<'_>) -> Vec<String> {
    let functions = run.symbols.functions();
    let blocked = (matches!(stack.key.activity, Activity::Io | Activity::Idle)
        || stack.key.waits_for_gpu(functions))
    .then(|| stack.key.innermost(functions));
    let places = stack.places.iter().rev().map(|it| place(functions, it));
    places.chain(blocked.map(|id| functions.get(id).name.clone())).collect()
}

/// Formats the stalled ranks' stacks as one tree, in which each branch begins with its ranks.
pub(super) fn merged_stacks(run: &Run, stall: &Stall) -> Option<String> {
    let stacks =
        Vec::from_iter(stalled_stacks(run, stall).into_iter().map(|it| (frames(run, &it), it.ranks)));
    // A path's ranks are those of all stacks that start with it. Sorting puts each path just before its branches.
    let mut paths: BTreeMap<&[String], Vec<u32>> = BTreeMap::new();
    for (frames, ranks) in &stacks {
        (1..=frames.len()).for_each(|length| paths.entry(&frames[..length]).or_default().extend(ranks));
    }
    paths.values_mut().for_each(|ranks| ranks.sort_unstable());
    let starts_branch = |path: &[String]| paths.get(&path[..path.len() - 1]) != paths.get(path);
    let line = |(&path, ranks): (&&[String], &Vec<u32>)| {
        let indent = "  ".repeat((2..=path.len()).filter(|&length| starts_branch(&path[..length])).count());
        let label = starts_branch(path).then(|| {
            format!("\n {indent}Rank{} {}:", if ranks.len() == 1 { "" } else { "s" }, ranges(ranks))
        });
        format!("{}\n {indent}  {}", label.unwrap_or_default(), printable(&path[path.len() - 1]))
    };
    let lines: String = paths.iter().take(MAX_STACK_LINES).map(line).collect();
    let more = if paths.len() > MAX_STACK_LINES { "\n and more; --json has each rank's stack" } else { "" };
    (!paths.is_empty())
        .then(|| format!(" The stalled ranks' sampled stacks, outermost function first{lines}{more}"))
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
    /// The sampled stack of the rank's main thread, innermost function first.
    stack: Vec<String>,
    /// For how long the thread has made no progress.
    still_s: f64,
}

/// Returns the JSON's `stalled`.
pub(super) fn entries<'a>(run: &Run, stall: &'a Stall) -> Vec<StalledJson<'a>> {
    let all = stalled_stacks(run, stall);
    let stacks: BTreeMap<u32, _> =
        all.iter().flat_map(|it| it.ranks.iter().map(move |&rank| (rank, it))).collect();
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
        stack: stacks.get(rank).map(|it| frames(run, it).into_iter().rev().collect()).unwrap_or_default(),
        still_s: stall.stalled_ns([row]) as f64 / 1e9,
    };
    stall.threads.iter().map(entry).collect()
}
