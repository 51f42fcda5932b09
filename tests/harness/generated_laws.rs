//! Generates synthetic recordings whose tasks follow known scaling laws, for `rankscope model`.
//!
//! A *task* is a named, timed region of the program. A *point* gives each of two parameters a value.

use std::path::Path;

use fastrand::Rng;
use rankscope_model::application::TaskTime;
use rankscope_model::call_site::CallSite;
use rankscope_model::communication::CallStats;
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange};
use rankscope_model::machine::{Cpus, Placement};
use rankscope_model::record::{Batch, Launch, Metadata, Record};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Bounds;

use crate::synthetic::write_recording;

/// The standard deviation of each generated time, as a fraction of it.
const NOISE: f64 = 0.05;
/// The factors that most programs have, as a power and a power of the logarithm.
pub const COMMON_FACTORS: &[(f64, u8)] =
    &[(0.0, 1), (0.5, 0), (1.0, 0), (1.0, 1), (1.5, 0), (2.0, 0), (2.0, 1), (3.0, 0)];

/// Returns the 42 factors among which Extra-P chooses.
pub fn extrap_factors() -> Vec<(f64, u8)> {
    let twelfths = |logs: u8, all: &'static [u8]| all.iter().map(move |&it| (f64::from(it) / 12.0, logs));
    let plain =
        twelfths(0, &[3, 4, 6, 8, 9, 12, 15, 16, 18, 20, 21, 24, 27, 28, 30, 32, 33, 36]).chain([(0.8, 0)]);
    let with_logs = twelfths(1, &[0, 3, 4, 6, 8, 9, 12, 15, 16, 18, 24, 30, 36])
        .chain(twelfths(2, &[0, 3, 4, 6, 8, 9, 12, 18, 24, 30]));
    plain.chain(with_logs).collect()
}

/// A task's time in nanoseconds: a constant, plus a coefficient times a factor of each parameter.
#[derive(Clone, Debug)]
pub struct GeneratedLaw {
    constant: f64,
    coefficient: f64,
    /// For each parameter, its power and the power of its logarithm.
    pub factors: Vec<(f64, u8)>,
}

impl GeneratedLaw {
    /// Draws `count` laws with these `factors`. At the point `least`, a law's constant is from a tenth to ten times its term.
    pub fn draw(count: usize, factors: &[(f64, u8)], least: &[f64], random: &mut Rng) -> Vec<Self> {
        let mut one = || {
            let factors = least.iter().map(|_| factors[random.usize(..factors.len())]).collect();
            let (unit, term_ns) =
                (Self { constant: 0.0, coefficient: 1.0, factors }, 1e6 * 10_f64.powf(random.f64()));
            Self {
                constant: term_ns * 10_f64.powf(2.0 * random.f64() - 1.0),
                coefficient: term_ns / unit.at(least),
                ..unit
            }
        };
        (0..count).map(|_| one()).collect()
    }

    /// Returns the true time at a point.
    pub fn at(&self, point: &[f64]) -> f64 {
        let factors = self
            .factors
            .iter()
            .zip(point)
            .map(|(&(power, logs), x)| x.powf(power) * x.log2().powi(logs.into()));
        self.constant + self.coefficient * factors.product::<f64>()
    }

    /// Returns the time at a point with normally distributed noise.
    pub fn measure(&self, point: &[f64], random: &mut Rng) -> f64 {
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
        self.at(point) * (1.0 + NOISE * normal)
    }
}

/// Writes a run of one rank for each of `points`, named `run-NNN`. Law number K is the task `part K`, and the parameters are the
/// metadata `n` and `m`.
pub fn write_laws(folder: &Path, laws: &[GeneratedLaw], points: &[Vec<f64>], random: &mut Rng) {
    for (number, point) in points.iter().enumerate() {
        let tasks =
            laws.iter().enumerate().map(|(at, law)| (format!("part {at}"), 1, law.measure(point, random)));
        let metadata = Vec::from_iter(["n", "m"].into_iter().zip(point.iter().copied()));
        write_tasks(&folder.join(format!("run-{number:03}")), "synthetic", &metadata, &[tasks.collect()]);
    }
}

/// Writes a run in which each rank runs its tasks, each with a name, its calls and its nanoseconds, and then waits in a barrier.
pub fn write_tasks(
    folder: &Path,
    program: &str,
    metadata: &[(&str, f64)],
    ranks: &[Vec<(String, u64, f64)>],
) {
    let compute_ns = |tasks: &Vec<(String, u64, f64)>| tasks.iter().map(|task| task.2 as u64).sum::<u64>();
    let elapsed_ns = ranks.iter().map(compute_ns).max().unwrap();
    let mut records = vec![Record::Launch(Launch {
        command: vec![program.into()],
        ranks: ranks.len() as u32,
        ..Launch::default()
    })];
    records.extend(metadata.iter().map(|&(key, value)| {
        Record::Metadata(Metadata { rank: 0, key: key.into(), value: value.to_string() })
    }));
    for (rank, tasks) in (0..).zip(ranks) {
        let barrier = Symbol::Site(CallSite { function: "MPI_Barrier".into(), address: Default::default() });
        let names = tasks.iter().map(|task| Symbol::Task {
            parent: SymbolId::NONE,
            name: task.0.clone(),
            reported: false,
        });
        let mpi_ns = elapsed_ns - compute_ns(tasks);
        let mut data =
            FrameData { span_ns: Bounds(Some((0, elapsed_ns))), elapsed_ns, mpi_ns, ..FrameData::default() };
        *data.call_sites.row(SymbolId(1)) = CallStats { calls: 1, time_ns: mpi_ns, bytes: 0 };
        let time = |(id, &(_, calls, ns)): (u32, &(String, u64, f64))| {
            (SymbolId(id), TaskTime { calls, compute_ns: ns as u64, mpi_ns: 0 })
        };
        data.tasks = (2..).zip(tasks).map(time).collect();
        let frames = vec![Frame { range: StepRange { axis: Axis::Tick, start: 0, end: 1 }, data }];
        records.push(Record::Placement(Placement {
            rank,
            node: rank,
            host: format!("node{rank}"),
            cpus: Cpus(vec![0]),
        }));
        records.push(Record::Batch(Batch {
            rank,
            new_symbols: [barrier].into_iter().chain(names).collect(),
            frames,
            last: true,
        }));
    }
    write_recording(folder, records.into_iter().chain([Record::End]));
}
