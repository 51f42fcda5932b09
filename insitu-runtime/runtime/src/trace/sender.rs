//! Takes the events of this rank's traces from the threads' buffers, and encodes them as records. It runs on the helper thread.

use std::collections::VecDeque;
use std::sync::Arc;

use rankscope_format::events::with_events;
use rankscope_log::OrLog;
use rankscope_model::limits::RECORD_EVENTS;
use rankscope_model::record::Record;
use rankscope_model::trace::{EndReason, Event, TracePart};
use rankscope_recorder::guard::warn;
use rankscope_recorder::trace::OpenTrace;

use super::plan::{self, Fate, PlannedTrace};
use crate::{clock, mpi_state};

/// A record takes at most this much beside its events.
const HEADER_BYTES: u64 = 80;
/// The most that is held back of a trace which may not be wanted.
const HELD_BYTES: u64 = 32_000_000;

/// The records of this rank's traces that have not been sent.
#[derive(Default)]
pub(crate) struct TraceSender {
    queue: VecDeque<TracePart>,
    /// The parts of the trace whose fate is undecided.
    held: Vec<TracePart>,
    held_bytes: u64,
    /// The size of all parts that have been queued.
    used_bytes: u64,
    /// When the last turn began. The samples and the cuts up to then have since been added to the traces.
    last_turn_ns: u64,
    /// The undecided trace, if it has ended and all its events are held.
    complete: Option<Arc<OpenTrace>>,
}

fn size(part: &TracePart) -> u64 {
    part.events.len() as u64 + HEADER_BYTES
}

impl TraceSender {
    /// Does a turn that began at `now_ns`, after the frames have been built. `ended_ns` is when the recording ended, if it has.
    pub(crate) fn turn(&mut self, now_ns: u64, ended_ns: Option<u64>) {
        let (traces, share_bytes) = plan::update();
        for mut trace in traces {
            ended_ns.inspect(|&ns| trace.open.end(ns));
            let is_last = ended_ns.is_some() || trace.open.end_ns() <= self.last_turn_ns;
            let mut wanted_steps = None;
            if let (Fate::Undecided(steps), Some(_)) = (trace.fate, ended_ns) {
                (wanted_steps, trace.fate) =
                    (steps, if steps.is_some() { Fate::Kept } else { Fate::Dropped });
            }
            if trace.number == 0 && !matches!(trace.fate, Fate::Undecided(..)) {
                self.release_held(&trace, wanted_steps);
            }
            let is_taken = self.complete.as_ref().is_some_and(|it| Arc::ptr_eq(it, &trace.open));
            if trace.fate != Fate::Dropped && !is_taken {
                self.take(&trace, is_last, share_bytes, wanted_steps);
            }
            if is_last {
                trace.open.close();
            }
            match trace.fate {
                Fate::Undecided(..) if is_last => self.complete = Some(trace.open),
                fate if is_last => {
                    let why = trace
                        .open
                        .end_reason()
                        .explanation()
                        .filter(|_| fate == Fate::Kept && wanted_steps.is_none());
                    why.inspect(|why| warn("trace", || format!("the trace ended early, because {why}")));
                    plan::finish(&trace);
                }
                _ => {}
            }
        }
        self.last_turn_ns = now_ns;
    }

    fn release_held(&mut self, trace: &PlannedTrace, wanted_steps: Option<(i64, i64)>) {
        if self.held.first().is_none_or(|part| part.start_ns != trace.open.start_ns()) {
            return;
        }
        let (held, held_bytes) = (std::mem::take(&mut self.held), std::mem::take(&mut self.held_bytes));
        if trace.fate == Fate::Kept {
            self.queue.extend(held.into_iter().map(|part| TracePart { wanted_steps, ..part }));
            self.used_bytes += held_bytes;
        }
    }

    /// Encodes the new events of `trace`, and ends it where they no longer fit into `share_bytes`.
    fn take(
        &mut self,
        trace: &PlannedTrace,
        is_last: bool,
        share_bytes: u64,
        wanted_steps: Option<(i64, i64)>,
    ) {
        let empty = TracePart {
            trace: trace.number,
            rank: mpi_state::world_rank(),
            start_ns: trace.open.start_ns(),
            origin_node_ns: clock::origin_node_ns(),
            clock: clock::reading(),
            wanted_steps,
            ..TracePart::default()
        };
        let (is_held, mut parts) = (trace.fate != Fate::Kept, Vec::new());
        let mut room_bytes = share_bytes.saturating_sub(self.used_bytes + HEADER_BYTES);
        room_bytes =
            if is_held { room_bytes.min(HELD_BYTES) } else { room_bytes }.saturating_sub(self.held_bytes);
        let has_room = trace.open.end_reason() != EndReason::ShareUsed;
        trace.open.take_events(is_last, |thread, mut events| {
            let mut count = RECORD_EVENTS;
            while has_room && !events.is_empty() && count > 0 {
                let next = &events[..count.min(events.len())];
                let part = with_events(TracePart { thread, ..empty.clone() }, next).or_log("encode a trace");
                match part.filter(|part| size(part) <= room_bytes) {
                    Some(part) => {
                        (room_bytes, events) = (room_bytes - size(&part), &events[next.len()..]);
                        parts.push(part);
                    }
                    None => count = next.len() / 2,
                }
            }
            if !events.is_empty() {
                // Samples come late, and a trace is whole without them.
                let is_sample = |event: &&Event| matches!(event, Event::Sample { .. });
                let lost_ns = events.iter().filter(|it| !is_sample(it)).find_map(Event::time_ns);
                trace.open.end_early(lost_ns.unwrap_or(empty.clock.own_ns), EndReason::ShareUsed);
            }
        });
        if is_last {
            let last = TracePart { end: Some((trace.open.end_ns(), trace.open.end_reason())), ..empty };
            parts.extend(with_events(last, &[]).or_log("encode a trace"));
        }
        let bytes: u64 = parts.iter().map(size).sum();
        if is_held {
            self.held_bytes += bytes;
            self.held.extend(parts);
        } else {
            self.used_bytes += bytes;
            self.queue.extend(parts);
        }
    }

    /// Removes the oldest records until they have at least `bytes`, or none is left.
    pub(crate) fn take_records(&mut self, bytes: usize) -> Vec<Record> {
        let mut taken = 0;
        let next = || {
            let part = (taken < bytes).then(|| self.queue.pop_front())??;
            taken += size(&part) as usize;
            Some(Record::Trace(part))
        };
        std::iter::from_fn(next).collect()
    }
}
