//! Rewrites the records of each launch of a restarted job, so that they continue those of the launch before.
//!
//! Step positions, timestamps and symbol IDs are shifted, nodes are renumbered, and each restart gets a timeline
//! marker. A launch is one start of the job. A frame holds what one rank did over a range of steps. Ticks are the
//! 10 ms intervals that take the place of steps until a rank first calls the step hook.

use std::collections::{HashMap, VecDeque};

use rankscope_model::frame::{Axis, Frame, TICK_NS};
use rankscope_model::machine::{Node, NodeDevices, SlurmName};
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Bounds;
use rankscope_model::text::count;
use rankscope_model::trace::{JoinedLaunch, TracePart};

use super::latest_placement::LatestPlacement;
use super::launch_header::LaunchHeader;
use super::plan::{LaunchPlan, plan_launches};
use super::rank_filter::RankFilter;
use crate::run::LAG_TOLERANCE_NS;

/// The end of the joined timeline at some moment.
#[derive(Clone, Copy, Default)]
struct TimelineEnd {
    /// The number of steps in the timeline.
    position: u64,
    /// The number that users see for the last of them.
    step: Option<i64>,
    ns: u64,
}

/// Converts the records of one launch after another.
#[derive(Default)]
pub(super) struct Splicer {
    /// The plans of the launches after the current one.
    remaining: VecDeque<LaunchPlan>,
    /// The plan of the current launch.
    plan: Option<LaunchPlan>,
    latest: LatestPlacement,
    /// The number of the newest launch that is not left out.
    last_kept: u32,
    has_steps: bool,
    /// The end of the timeline when the current launch began.
    start: TimelineEnd,
    /// The end of the timeline so far.
    end: TimelineEnd,
    ranks: HashMap<u32, RankFilter>,
}

impl Splicer {
    /// Plans the launches, and appends the joined run's launch and placement records to `out`.
    pub(super) fn new(headers: &[LaunchHeader], out: &mut VecDeque<Record>) -> Self {
        let plans = plan_launches(headers);
        let kept =
            || headers.iter().zip(&plans).filter(|(_, plan)| plan.left_out.is_none()).map(|both| both.0);
        let latest = LatestPlacement::new(kept().rev());
        let ranks = kept().map(|header| header.launch.ranks).fold(latest.ranks.len() as u32, u32::max);
        let launch = kept().rfind(|header| header.launch.ranks > 0).map(|header| header.launch.clone());
        out.push_back(Record::Launch(Launch { ranks, ..launch.unwrap_or_default() }));
        out.extend(latest.ranks.values().map(|(_, placement)| Record::Placement(placement.clone())));
        let last_kept = kept().next_back().map_or(0, |header| header.number);
        let has_steps = plans.iter().any(|plan| plan.first_step.is_some());
        Self { remaining: plans.into(), latest, last_kept, has_steps, ..Self::default() }
    }

    /// Ends the current launch, and returns the number of the next. The newest launch is never ended, because it
    /// may grow.
    pub(super) fn next_launch(&mut self, out: &mut VecDeque<Record>) -> Option<u32> {
        let next = self.remaining.pop_front()?;
        if let Some(ended) = self.plan.replace(next) {
            let gone = self.latest.ranks.iter().filter(|(_, (launch, _))| *launch == ended.number);
            out.extend(gone.map(|(&rank, _)| Record::Batch(Batch { rank, last: true, ..Batch::default() })));
            let ticks = self.end.ns.div_ceil(TICK_NS);
            self.start = TimelineEnd { ns: ticks.saturating_mul(TICK_NS), ..self.end };
            let (position, step) = match self.has_steps {
                true => (self.start.position, self.start.step.unwrap_or(0)),
                false => (ticks, ticks as i64),
            };
            let mut text =
                format!("restart: launch {} on {}", next.number, count(next.ranks as usize, "rank"));
            text.extend(next.left_out.map(|why| format!(", left out because {why}")));
            out.push_back(Record::Marker(TimelineMarker { position, step, text }));
        }
        for rank in self.ranks.values_mut() {
            rank.restart();
        }
        Some(next.number)
    }

    /// Converts one record of the current launch, and appends it to `out` unless it is dropped.
    pub(super) fn add(&mut self, record: Record, out: &mut VecDeque<Record>) {
        let Some(plan) = self.plan else { return };
        let leader = |own: u32| self.latest.leaders.get(&(plan.number, own)).copied();
        out.extend(match record {
            Record::End | Record::Stall(_) => self.remaining.is_empty().then_some(record),
            _ if plan.left_out.is_some() => None,
            Record::Launch(_) | Record::Placement(_) | Record::Snapshot(_) => None,
            Record::Batch(batch) => Some(Record::Batch(self.convert_batch(plan, batch))),
            Record::Node(node) => leader(node.leader).map(|leader| Record::Node(Node { leader, ..node })),
            Record::NodeDevices(node) => {
                leader(node.leader).map(|leader| Record::NodeDevices(NodeDevices { leader, ..node }))
            }
            Record::SlurmName(node) => {
                leader(node.leader).map(|leader| Record::SlurmName(SlurmName { leader, ..node }))
            }
            Record::Marker(marker) => {
                plan.redone_from.is_none_or(|redone_from| marker.step < redone_from).then(|| {
                    let position = marker.position.saturating_add(self.start.position);
                    Record::Marker(TimelineMarker {
                        position,
                        step: marker.step.saturating_add(self.step_shift(plan)),
                        ..marker
                    })
                })
            }
            Record::Trace(part) => {
                let symbols = self.ranks.get(&part.rank).map_or(0, |rank| rank.earlier_symbols);
                let joined = JoinedLaunch { time_ns: self.start.ns, symbols, steps: self.step_shift(plan) };
                Some(Record::Trace(TracePart { joined, ..part }))
            }
            Record::Grid(_) => (plan.number == self.last_kept).then_some(record),
            Record::Steering(state) => self.remaining.is_empty().then(|| {
                let paused_until_ns = state.paused_until_ns.saturating_add(self.start.ns);
                Record::Steering(SteeringState { paused_until_ns, ..state })
            }),
            _ => Some(record),
        });
    }

    /// Returns what is added to the step numbers of a launch that only counts its steps, so that the count
    /// continues.
    fn step_shift(&self, plan: LaunchPlan) -> i64 {
        self.start.step.filter(|_| plan.first_step.is_some_and(|first| !first.is_explicit)).unwrap_or(0)
    }

    fn convert_batch(&mut self, plan: LaunchPlan, mut batch: Batch) -> Batch {
        let has_later_launch = plan.number != self.last_kept;
        let rank = self.ranks.entry(batch.rank).or_default();
        rank.symbols = rank.symbols.saturating_add(batch.new_symbols.len() as u32);
        let earlier = rank.earlier_symbols;
        let id =
            |own: SymbolId| if own == SymbolId::NONE { own } else { SymbolId(own.0.saturating_add(earlier)) };
        for parent in batch.new_symbols.iter_mut().filter_map(Symbol::parent_mut) {
            *parent = id(*parent);
        }
        // Ticks that end soon after the first step are a restart's set-up. Later ticks come from a rank that never
        // calls the step hook.
        let restarted_step = plan.first_step.filter(|_| self.start.position > 0);
        let set_up_ns = restarted_step.map(|first| first.end_ns.saturating_add(LAG_TOLERANCE_NS));
        let frames = std::mem::take(&mut batch.frames).into_iter();
        batch.frames = frames
            .filter_map(|frame| {
                let redone_from = plan.redone_from.filter(|_| Some(frame.data.end_ns()) > plan.reset_ns);
                rank.keep(frame, redone_from, has_later_launch, set_up_ns)
            })
            .collect();
        batch.frames.extend(batch.last.then(|| rank.take_final_work()).flatten());
        for frame in &mut batch.frames {
            if earlier > 0 {
                frame.data.renumber(id);
            }
            self.shift(plan, frame);
        }
        batch.last &= self.latest.last_launch(batch.rank).is_none_or(|launch| launch == plan.number);
        batch
    }

    /// Moves a frame to its position and time in the joined timeline, and extends the timeline's end.
    fn shift(&mut self, plan: LaunchPlan, Frame { range, data }: &mut Frame) {
        let by = if range.axis == Axis::Step { self.start.position } else { self.start.ns / TICK_NS };
        range.start = range.start.saturating_add(by).min(u64::MAX - 1);
        range.end = range.end.saturating_add(by);
        data.retime(|ns| ns.saturating_add(self.start.ns));
        data.launches = Bounds(Some((plan.number, plan.number)));
        let (steps, by) = (&mut data.steps, self.step_shift(plan));
        steps.numbers.0 =
            steps.numbers.0.map(|(first, last)| (first.saturating_add(by), last.saturating_add(by)));
        if let Some(worst) = &mut steps.worst.0 {
            worst.number = worst.number.saturating_add(by);
        }
        let position = steps.count.saturating_add(if range.axis == Axis::Step { range.start } else { 0 });
        if steps.count > 0 && position > self.end.position {
            (self.end.position, self.end.step) = (position, steps.numbers.0.map(|(_, last)| last));
        }
        self.end.ns = self.end.ns.max(data.end_ns());
    }
}
