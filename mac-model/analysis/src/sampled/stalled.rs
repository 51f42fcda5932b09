//! The call stacks of stalled ranks, which are those that have made no progress for some time.
//!
//! A stalled rank goes on being sampled, so its stack is the one that has the most samples in its newest frames. A
//! frame is what the rank did over a range of steps or of time.

use std::collections::BTreeMap;

use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::functions::Place;
use rankscope_model::samples::SampleKey;
use rankscope_model::stall::Stall;
use rankscope_store::StoredFrame;
use rankscope_store::run::Run;

/// At most this many of a rank's frames are read.
const NEWEST_FRAMES: usize = 32;

/// One stack, and the ranks whose main thread is in it.
pub struct StalledStack<'a> {
    /// The stack, and what the thread does in it.
    pub key: SampleKey,
    /// The functions and their lines, innermost first.
    pub places: Vec<&'a Place>,
    /// The ranks, in ascending order.
    pub ranks: Vec<u32>,
}

/// Returns the different stacks of the stalled ranks. A rank that has no sample since it stalled is in none.
pub fn stalled_stacks<'a>(run: &'a Run, stall: &Stall) -> Vec<StalledStack<'a>> {
    let mut stacks: BTreeMap<SampleKey, Vec<u32>> = BTreeMap::new();
    for threads in stall.threads.chunk_by(|a, b| a.rank == b.rank) {
        let Some(history) = run.ranks.get(&threads[0].rank).filter(|it| !it.total.stacks.is_empty()) else {
            continue;
        };
        let frames =
            history.timeline(if history.first_step.is_some() { Axis::Step } else { Axis::Tick }).frames();
        let newest =
            frames.iter().rev().take(NEWEST_FRAMES).take_while(|it| it.span_ns().1 > threads[0].since_ns);
        let data =
            FrameData::sum(StoredFrame::unpack_all(newest).map(|frame| frame.data)).unwrap_or_default();
        let of_main = data.stacks.iter().filter(|(key, _)| key.thread == 0);
        if let Some((&key, _)) = of_main.max_by_key(|(_, sampled)| sampled.time_ns) {
            stacks.entry(key).or_default().push(threads[0].rank);
        }
    }
    let functions = run.symbols.functions();
    stacks
        .into_iter()
        .map(|(key, ranks)| StalledStack { key, places: functions.places(key.stack.0).collect(), ranks })
        .collect()
}
