//! Rewrites each launch's messages so that they carry on from the launch before.

use std::collections::{HashMap, VecDeque};

use rankscope_model::frame::{Axis, Frame, TICK_NS};
use rankscope_model::machine::{Node, NodeDevices, SlurmName};
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Bounds;
use rankscope_model::text::count;

use super::homes::Homes;
use super::opening::Opening;
use super::parts::{Part, parts};
use super::rank::Rank;
use super::trim::retime;
use crate::run::STALE_NS;

/// How far the timeline has got.
#[derive(Clone, Copy, Default)]
struct Reach {
    position: u64,
    step: Option<i64>,
    ns: u64,
}

#[derive(Default)]
pub struct Splice {
    to_come: VecDeque<Part>,
    part: Option<Part>,
    homes: Homes,
    last_kept: u32,
    has_steps: bool,
    /// Where this launch starts, and how far it has got.
    start: Reach,
    reach: Reach,
    ranks: HashMap<u32, Rank>,
}

impl Splice {
    pub fn new(openings: &[Opening], out: &mut VecDeque<Record>) -> Self {
        let parts = parts(openings);
        let kept =
            || openings.iter().zip(&parts).filter(|(_, part)| part.left_out.is_none()).map(|both| both.0);
        let homes = Homes::new(kept().rev());
        let ranks = kept().map(|opening| opening.launch.ranks).fold(homes.ranks.len() as u32, u32::max);
        let launch = kept().rfind(|opening| opening.launch.ranks > 0).map(|opening| opening.launch.clone());
        out.push_back(Record::Launch(Launch { ranks, ..launch.unwrap_or_default() }));
        out.extend(homes.ranks.values().map(|(_, placement)| Record::Placement(placement.clone())));
        let last_kept = kept().next_back().map_or(0, |opening| opening.number);
        let has_steps = parts.iter().any(|part| part.first_step.is_some());
        Self { to_come: parts.into(), homes, last_kept, has_steps, ..Self::default() }
    }

    /// Ends a launch, and gives the number of the next. The newest is never ended, as it may grow.
    pub fn next_launch(&mut self, out: &mut VecDeque<Record>) -> Option<u32> {
        let next = self.to_come.pop_front()?;
        if let Some(ended) = self.part.replace(next) {
            let gone = self.homes.ranks.iter().filter(|(_, (launch, _))| *launch == ended.number);
            out.extend(gone.map(|(&rank, _)| Record::Batch(Batch { rank, last: true, ..Batch::default() })));
            let ticks = self.reach.ns.div_ceil(TICK_NS);
            self.start = Reach { ns: ticks.saturating_mul(TICK_NS), ..self.reach };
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

    pub fn add(&mut self, message: Record, out: &mut VecDeque<Record>) {
        let Some(part) = self.part else { return };
        let leader = |own: u32| self.homes.leaders.get(&(part.number, own)).copied();
        out.extend(match message {
            Record::End | Record::Stall(_) => self.to_come.is_empty().then_some(message),
            _ if part.left_out.is_some() => None,
            Record::Launch(_) | Record::Placement(_) | Record::Snapshot(_) => None,
            Record::Batch(batch) => Some(Record::Batch(self.batch(part, batch))),
            Record::Node(node) => leader(node.leader).map(|leader| Record::Node(Node { leader, ..node })),
            Record::NodeDevices(node) => {
                leader(node.leader).map(|leader| Record::NodeDevices(NodeDevices { leader, ..node }))
            }
            Record::SlurmName(node) => {
                leader(node.leader).map(|leader| Record::SlurmName(SlurmName { leader, ..node }))
            }
            Record::Marker(mark) => part.cut.is_none_or(|cut| mark.step < cut).then(|| {
                let position = mark.position.saturating_add(self.start.position);
                Record::Marker(TimelineMarker {
                    position,
                    step: mark.step.saturating_add(self.step_shift(part)),
                    ..mark
                })
            }),
            Record::Grid(_) => (part.number == self.last_kept).then_some(message),
            Record::Steering(panel) => self.to_come.is_empty().then(|| {
                let paused_until_ns = panel.paused_until_ns.saturating_add(self.start.ns);
                Record::Steering(SteeringState { paused_until_ns, ..panel })
            }),
            _ => Some(message),
        });
    }

    fn step_shift(&self, part: Part) -> i64 {
        self.start.step.filter(|_| part.first_step.is_some_and(|first| !first.is_given)).unwrap_or(0)
    }

    fn batch(&mut self, part: Part, mut batch: Batch) -> Batch {
        let is_followed = part.number != self.last_kept;
        let rank = self.ranks.entry(batch.rank).or_default();
        rank.symbols = rank.symbols.saturating_add(batch.new_symbols.len() as u32);
        let earlier = rank.earlier_symbols;
        let id =
            |own: SymbolId| if own == SymbolId::NONE { own } else { SymbolId(own.0.saturating_add(earlier)) };
        for symbol in &mut batch.new_symbols {
            if let Symbol::Task { parent, .. } = symbol {
                *parent = id(*parent);
            }
        }
        // Ticks that end by then are a restart's set-up. Later ones are of a rank that does not step.
        let restarted_step = part.first_step.filter(|_| self.start.position > 0);
        let set_up_ns = restarted_step.map(|first| first.end_ns.saturating_add(STALE_NS));
        let frames = std::mem::take(&mut batch.frames).into_iter();
        batch.frames =
            frames.filter_map(|frame| rank.keep(frame, part.cut, is_followed, set_up_ns)).collect();
        batch.frames.extend(batch.last.then(|| rank.wind_down()).flatten());
        for frame in &mut batch.frames {
            if earlier > 0 {
                frame.data.renumber(id);
            }
            self.shift(part, frame);
        }
        batch.last &= self.homes.last_launch(batch.rank).is_none_or(|launch| launch == part.number);
        batch
    }

    fn shift(&mut self, part: Part, Frame { range: window, data: activity }: &mut Frame) {
        let by = if window.axis == Axis::Step { self.start.position } else { self.start.ns / TICK_NS };
        window.start = window.start.saturating_add(by).min(u64::MAX - 1);
        window.end = window.end.saturating_add(by);
        retime(activity, |ns| ns.saturating_add(self.start.ns));
        activity.launches = Bounds(Some((part.number, part.number)));
        let (steps, by) = (&mut activity.steps, self.step_shift(part));
        steps.numbers.0 =
            steps.numbers.0.map(|(first, last)| (first.saturating_add(by), last.saturating_add(by)));
        if let Some(worst) = &mut steps.worst.0 {
            worst.number = worst.number.saturating_add(by);
        }
        let position = steps.count.saturating_add(if window.axis == Axis::Step { window.start } else { 0 });
        if steps.count > 0 && position > self.reach.position {
            (self.reach.position, self.reach.step) = (position, steps.numbers.0.map(|(_, last)| last));
        }
        self.reach.ns = self.reach.ns.max(activity.end_ns());
    }
}
