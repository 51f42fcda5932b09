//! Generates a trace whose waits and critical path are known, for a synthetic run of any size.
//!
//! The ranks form a ring. In each *round* of a step, a rank works, sends to the next rank and receives from the previous one.
//! An `MPI_Allreduce` follows the last round, and all ranks then work until the step is over.

use rankscope_format::events::with_events;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::limits::RECORD_EVENTS;
use rankscope_model::record::Record;
use rankscope_model::symbols::SymbolId;
use rankscope_model::trace::{ClockReading, Dependence, EndReason, Envelope, Event, TracePart};
use rankscope_store::run::Run;

use crate::synthetic::{
    ALLREDUCE_SITE, FLUX, HALO, ISEND_SITE, REACT, STEP_NS, Synthetic, WAITALL_SITE, WORLD,
};

const CALL_NS: u64 = 100;
const LATENCY_NS: u64 = 1500;
const COMM: u32 = 1;

/// The shape of a generated trace, which covers the whole run.
#[derive(Clone, Copy)]
pub struct SyntheticTrace {
    /// The run.
    pub run: Synthetic,
    /// The rounds in each step. Each has 9 events on each rank.
    pub rounds: u64,
    /// The rank that works in the task `react`, for longer than the others do in `flux`.
    pub slow_rank: u32,
    /// Given a node's number, returns how many ns its clock is ahead at the start, and by what share it runs too fast.
    pub clock_error: fn(u32) -> (u64, f64),
}

/// One rank's true time, and its events that are in no record yet.
#[derive(Clone, Default)]
struct Rank {
    now_ns: u64,
    events: Vec<Event>,
    clock_error: (u64, f64),
}

impl Rank {
    fn own_ns(&self) -> u64 {
        self.clock_error.0 + (self.now_ns as f64 * (1.0 + self.clock_error.1)) as u64
    }

    fn work(&mut self, task: SymbolId, ns: u64) {
        self.events.push(Event::Task { at_ns: self.own_ns(), task });
        self.now_ns += ns;
    }

    /// Makes a call that returns no sooner than `until_ns`.
    fn call(&mut self, site: SymbolId, until_ns: u64, details: &[Event]) {
        let start_ns = self.own_ns();
        self.now_ns = until_ns.max(self.now_ns + CALL_NS);
        self.events.extend(details);
        self.events.push(Event::Call { start_ns, end_ns: self.own_ns(), site, count: 1 });
    }

    fn take_part(&mut self, rank: u32, is_last: bool) -> Record {
        let own_ns = self.own_ns();
        let part = TracePart {
            rank,
            start_ns: self.clock_error.0,
            clock: ClockReading { own_ns, node_ns: own_ns },
            end: is_last.then_some((own_ns, EndReason::Complete)),
            ..TracePart::default()
        };
        Record::Trace(with_events(part, &std::mem::take(&mut self.events)).unwrap())
    }
}

fn message(peer: Peer, comm: u32, request: u64) -> Event {
    Event::Message {
        kind: TrafficKind::PointToPoint,
        peer,
        bytes: 200,
        envelope: Envelope { comm, tag: 7, request },
    }
}

impl SyntheticTrace {
    /// Returns the trace that the benchmarks read, of `side` by `side` ranks.
    pub fn square(side: u32, steps: u64, rounds: u64) -> Self {
        let run = Synthetic {
            grid: [side, side, 1],
            ranks_per_node: 16,
            patches: [1, 1],
            frames: steps,
            steps_per_frame: 1,
        };
        Self { rounds, ..Self::new(run, 2) }
    }

    /// The work of the slow rank in the rounds of one step.
    pub const SLOW_NS: u64 = 36_000_000;
    /// That of each other rank.
    pub const USUAL_NS: u64 = 20_000_000;

    /// Makes a trace with one round in each step, and true clocks.
    pub fn new(run: Synthetic, slow_rank: u32) -> Self {
        Self { run, rounds: 1, slow_rank, clock_error: |_| (0, 0.0) }
    }

    /// Returns the run as a reader would have it after loading the recording.
    pub fn run(&self) -> Run {
        let mut run = Run::default();
        self.records().into_iter().for_each(|record| run.apply(record));
        run
    }

    /// Returns all records of the run, with those of the trace.
    pub fn records(&self) -> Vec<Record> {
        let mut records = Vec::from_iter(self.run.records());
        let end = records.pop();
        let new_rank = |rank| Rank {
            clock_error: (self.clock_error)(rank / self.run.ranks_per_node),
            ..Rank::default()
        };
        let mut ranks = Vec::from_iter((0..self.run.ranks()).map(new_rank));
        for step in 0..self.run.frames * self.run.steps_per_frame {
            for _ in 0..self.rounds {
                self.add_round(&mut ranks);
                let full = (0..).zip(&mut ranks).filter(|(_, rank)| rank.events.len() > RECORD_EVENTS / 2);
                records.extend(full.map(|(number, rank)| rank.take_part(number, false)));
            }
            end_step(&mut ranks, step);
        }
        records.extend((0..).zip(&mut ranks).map(|(number, rank)| rank.take_part(number, true)).chain(end));
        records
    }

    fn add_round(&self, ranks: &mut [Rank]) {
        let (count, mut sent_ns) = (ranks.len() as u32, Vec::new());
        for (number, rank) in (0..).zip(&mut *ranks) {
            let (task, ns) =
                if number == self.slow_rank { (REACT, Self::SLOW_NS) } else { (FLUX, Self::USUAL_NS) };
            rank.work(task, ns / self.rounds);
            rank.work(HALO, 0);
            rank.call(ISEND_SITE, 0, &[Event::Posted { request: 1, comm: COMM, matched: 0 }]);
            sent_ns.push(rank.now_ns);
            rank.call(ISEND_SITE, 0, &[message(Peer::To((number + 1) % count), COMM, 2)]);
        }
        for (number, rank) in (0..).zip(ranks) {
            let previous = (number + count - 1) % count;
            let details = [message(Peer::From(previous), 0, 1), Event::Completed { request: 2 }];
            rank.call(WAITALL_SITE, sent_ns[previous as usize] + LATENCY_NS, &details);
        }
    }
}

fn end_step(ranks: &mut [Rank], step: u64) {
    let last_ns = ranks.iter().map(|rank| rank.now_ns).max().unwrap();
    let (dependence, sequence) = (Dependence::All, step as u32);
    let collective =
        Event::Collective { dependence, comm: COMM, group: WORLD, sequence, root: u32::MAX, request: 0 };
    for rank in ranks {
        rank.work(SymbolId::NONE, 0);
        rank.call(ALLREDUCE_SITE, last_ns + LATENCY_NS, &[collective]);
        rank.now_ns = rank.now_ns.max((step + 1) * STEP_NS);
        rank.events.push(Event::Step { at_ns: rank.own_ns(), number: step as i64 + 1 });
    }
}
