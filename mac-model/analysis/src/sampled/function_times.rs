//! The sampled time in each function, its costliest lines, and its use of vector instructions.

use std::cmp::Reverse;
use std::sync::Arc;

use rankscope_model::function_kind::FunctionKind;
use rankscope_model::functions::{FunctionId, Functions};
use rankscope_model::samples::{Activity, Sampled};
use rankscope_model::table::{Merge, Table};

use super::Stacks;

/// A share of vector arithmetic needs this many samples at arithmetic instructions.
const MIN_ARITHMETIC_SAMPLES: u64 = 10;

/// One function's samples, summed over ranks and threads.
#[derive(Clone)]
pub struct FunctionTime {
    /// The function.
    pub id: FunctionId,
    /// The samples in which it was the one that ran.
    pub own: Sampled,
    /// Its inclusive time: the samples with it anywhere on the stack, including those in MPI, file I/O and sleep.
    pub total: Sampled,
    /// The part of that time in MPI.
    pub mpi_ns: u64,
    /// The part of `total` by source file and line, costliest first.
    pub lines: Vec<((Arc<str>, u32), u64)>,
    /// The part of `own` that was at or near floating-point arithmetic.
    pub at_arithmetic: Sampled,
    /// The sampled time, multiplied by the instructions of scalar and of vector arithmetic there.
    arithmetic: [f64; 2],
}

impl FunctionTime {
    /// Returns the share of its floating-point arithmetic that works on vectors, if it has enough to tell.
    pub fn vector_share(&self) -> Option<f64> {
        let [scalar, vector] = self.arithmetic;
        (self.at_arithmetic.count >= MIN_ARITHMETIC_SAMPLES).then(|| vector / (scalar + vector).max(1.0))
    }
}

/// Returns the functions that have samples, by their own time and then by their total. MPI's functions are left out,
/// as their times are measured exactly, and so are the placeholders that stand for no computation.
pub fn function_times(functions: &Functions, stacks: &Stacks) -> Vec<FunctionTime> {
    let empty = |id| {
        let (own, total, lines, at_arithmetic, arithmetic) = Default::default();
        FunctionTime { id: FunctionId(id), own, total, mpi_ns: 0, lines, at_arithmetic, arithmetic }
    };
    let mut times = Vec::from_iter((0..functions.all().len() as u32).map(empty));
    // A recursive function counts once in a stack, at its innermost call.
    let mut last_row = vec![usize::MAX; times.len()];
    for (row, (key, sampled)) in stacks.iter().enumerate() {
        for place in functions.places(key.stack.0) {
            let at = place.function.0 as usize;
            if std::mem::replace(&mut last_row[at], row) != row {
                times[at].total.merge(sampled);
                times[at].mpi_ns.merge(&if key.activity == Activity::Mpi { sampled.time_ns } else { 0 });
                times[at].lines.extend(place.line.clone().map(|line| (line, sampled.time_ns)));
            }
        }
        if key.activity == Activity::Compute || key.waits_for_gpu(functions) {
            let (at, counts) = (key.innermost(functions).0 as usize, functions.stack(key.stack.0).arithmetic);
            let time = &mut times[at];
            time.own.merge(sampled);
            if last_row[at] != row {
                time.total.merge(sampled);
            }
            if counts != Default::default() {
                time.at_arithmetic.merge(sampled);
                time.arithmetic[0] += f64::from(counts.scalar) * sampled.time_ns as f64;
                time.arithmetic[1] += f64::from(counts.vector) * sampled.time_ns as f64;
            }
        }
    }
    times.retain(|time| match functions.get(time.id).kind {
        FunctionKind::Mpi => false,
        FunctionKind::Placeholder => time.own.time_ns > 0,
        _ => time.total.time_ns > 0,
    });
    for time in &mut times {
        time.lines = Table::from(std::mem::take(&mut time.lines)).into_iter().collect();
        time.lines.sort_by_key(|line| Reverse(line.1));
    }
    times.sort_by_key(|time| Reverse((time.own.time_ns, time.total.time_ns)));
    times
}
