//! One thread's counts for each MPI function, and the choice of which calls to time.
//!
//! Reading the clock twice is a large part of a quick call such as `MPI_Isend`. Most such calls are therefore not
//! timed, and count with the mean time of those that are.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use rankscope_model::communication::{CallStats, SizeClass};
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Merge;

use super::overhead_sampler::LONGEST_SAMPLE_NS;
use crate::mpi_function::{MAX_FUNCTIONS, MpiFunction};
use crate::symbols;

/// This many calls of a non-blocking function are timed in each frame before sampling begins, unless the
/// function was called often in the previous frame too.
const ALWAYS_TIMED: u64 = 32;
/// Sampling applies only while a call takes less than this many readings of the clock, so that the two readings of
/// a timed call would add over 1% to it.
const QUICK_READINGS: u64 = 200;
/// rankscope's own work is measured on one in this many timed calls.
const COST_PERIOD: u64 = 32;

/// One MPI function's counts since the last frame, and the state of its sampling.
pub(crate) struct FunctionCounts {
    id: SymbolId,
    pub(crate) calls: CallStats,
    /// A histogram of payloads, indexed by the number of bits in their size.
    sizes: [u64; 65],
    /// The number of timed calls since the start.
    timed: u64,
    timed_when_collected: u64,
    /// Whether the last frame had so many calls that sampling can begin at once in this one.
    was_frequent: bool,
    /// A moving mean of the timed calls, which is the time that an untimed call counts with.
    pub(crate) mean_ns: u64,
    /// A moving mean of rankscope's own work on a call.
    cost_ns: u64,
}

/// Updates a moving mean, in which the new sample has a weight of 1/8.
#[inline]
fn moved_towards(mean: u64, sample: u64) -> u64 {
    (7 * mean + sample + 4) / 8
}

#[inline(always)]
fn bits(bytes: u64) -> usize {
    (u64::BITS - bytes.leading_zeros()) as usize
}

impl FunctionCounts {
    #[inline(always)]
    pub(crate) fn add_payload(&mut self, bytes: u64) {
        self.calls.bytes = self.calls.bytes.wrapping_add(bytes);
        self.sizes[bits(bytes)] += 1;
    }

    /// Counts a call as timed, and returns whether to measure rankscope's own work on it. The first three calls
    /// are not measured, because they set things up.
    #[inline(always)]
    pub(crate) fn note_timed(&mut self) -> bool {
        self.timed += 1;
        self.timed % COST_PERIOD == 4
    }

    #[cold]
    pub(crate) fn note_cost(&mut self, ns: u64) {
        let ns = ns.min(LONGEST_SAMPLE_NS);
        self.cost_ns = if self.cost_ns == 0 { ns } else { moved_towards(self.cost_ns, ns) };
    }

    /// Adds the time of a non-blocking call to the mean, and returns how many calls to leave untimed after it.
    #[inline]
    pub(crate) fn sample(&mut self, ns: u64, read_cost_ns: u64) -> u8 {
        // An untimed call does not read the clock.
        self.mean_ns = moved_towards(self.mean_ns, ns.saturating_sub(read_cost_ns));
        if (self.calls.calls < ALWAYS_TIMED && !self.was_frequent)
            || self.mean_ns >= QUICK_READINGS * read_cost_ns
        {
            return 0;
        }
        // The number varies from 16 to 47, so that it does not fall in step with a loop of the application.
        16 + (self.timed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 59) as u8
    }
}

/// The counts of all MPI functions, indexed by function and allocated on first use.
pub(crate) struct MpiCounts {
    counts: [Option<Box<FunctionCounts>>; MAX_FUNCTIONS],
    used: Vec<&'static MpiFunction>,
}

impl Default for MpiCounts {
    fn default() -> Self {
        Self { counts: [const { None }; _], used: Vec::new() }
    }
}

impl MpiCounts {
    #[inline(always)]
    pub(crate) fn counts_for(&mut self, function: &'static MpiFunction) -> &mut FunctionCounts {
        match &mut self.counts[function.index()] {
            Some(counts) => counts,
            unused => Self::first_use(unused, &mut self.used, function),
        }
    }

    #[cold]
    fn first_use<'a>(
        slot: &'a mut Option<Box<FunctionCounts>>,
        used: &mut Vec<&'static MpiFunction>,
        function: &'static MpiFunction,
    ) -> &'a mut FunctionCounts {
        used.push(function);
        slot.insert(Box::new(FunctionCounts {
            id: symbols::fixed(Symbol::Function(function.name.into())),
            calls: CallStats::default(),
            sizes: [0; _],
            timed: 0,
            timed_when_collected: 0,
            was_frequent: false,
            mean_ns: 0,
            cost_ns: 0,
        }))
    }

    pub(crate) fn used(&self) -> impl Iterator<Item = &'static MpiFunction> {
        self.used.iter().copied()
    }

    /// For each function that has been used, returns a number that changes whenever a call ends.
    pub(crate) fn call_counters(&self) -> impl Iterator<Item = (&'static MpiFunction, u64)> {
        let mark = |counts: &FunctionCounts| counts.timed << 32 ^ counts.calls.calls;
        self.used()
            .filter_map(move |function| Some((function, mark(self.counts[function.index()].as_ref()?))))
    }

    /// Moves the counts into the frame, and returns an estimate of the time that counting them took.
    pub(crate) fn collect(&mut self, into: &mut FrameData, read_cost_ns: u64) -> u64 {
        let mut cost_ns = 0;
        for function in &self.used {
            let Some(counts) = &mut self.counts[function.index()] else { continue };
            let calls = std::mem::take(&mut counts.calls);
            counts.was_frequent = calls.calls >= 4 * ALWAYS_TIMED;
            if calls == CallStats::default() && counts.sizes[0] == 0 {
                continue;
            }
            into.functions.row(counts.id).merge(&calls);
            // No payload is larger than the sum of all, so the higher size classes are empty.
            let sizes = counts.sizes[..=bits(calls.bytes)].iter_mut().enumerate();
            for (bits, count) in sizes.filter(|(_, count)| **count > 0) {
                *into.sizes.row(SizeClass { function: counts.id, bits: bits as u8 }) += std::mem::take(count);
            }
            let timed = counts.timed - std::mem::replace(&mut counts.timed_when_collected, counts.timed);
            cost_ns += calls.calls * counts.cost_ns + timed * 2 * read_cost_ns;
        }
        cost_ns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_quick_and_frequent_calls_are_sampled() {
        static ISEND: MpiFunction = MpiFunction::new(1, "MPI_Isend");
        let mut functions = MpiCounts::default();
        let counts = functions.counts_for(&ISEND);
        let mut call = |ns| {
            counts.calls.calls += 1;
            counts.note_timed();
            counts.sample(ns, 10)
        };
        assert!((1..ALWAYS_TIMED).all(|_| call(200) == 0));
        assert!((0..100).all(|_| (16..48).contains(&call(200))));
        assert_eq!([call(50_000), call(200)], [0, 0]);
    }
}
