//! Estimates how much of the time for which a rank lacked a CPU inside MPI was waiting for another rank.
//!
//! It is waiting until the other rank has made its call, and no longer after that. Two cases can be told apart by what ran on the
//! core instead. Ranks that poll hand the core back within microseconds, so that time is all waiting. A rank that computes keeps
//! it for a whole time slice, in which the other's call comes halfway on average. That matters only for the busiest ranks, as the
//! others wait through many time slices. The two cases are taken to be mixed as the CPU time of all ranks is.

use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics;
use rankscope_model::symbols::Symbols;

use super::ranks::Ranks;

/// A rank that lacks a CPU in MPI for less than this share of the run has a core to itself.
const MIN_SHARE: f64 = 0.1;

/// The shares of one rank's time in MPI that its lack of a CPU accounts for.
#[derive(Clone, Copy)]
pub(super) struct WithoutCpu {
    /// The share that was waiting.
    pub waiting: f64,
    /// The share that came after the other ranks' calls.
    pub after_arrival: f64,
}

/// Returns the shares of each rank.
pub(super) fn shares(symbols: &Symbols, ranks: &Ranks<'_>) -> Vec<WithoutCpu> {
    let [cpu_ns, cpu_wait_ns, computing_wait_ns] =
        [metrics::CPU_TIME, metrics::CPU_WAIT, metrics::CPU_WAIT_COMPUTING].map(|name| {
            let id = metrics::counter(symbols, name);
            move |data: &FrameData| id.and_then(|id| data.counters.get(&id)).map_or(0.0, |&ns| ns as f64)
        });
    let in_mpi_ns =
        |data: &FrameData| (cpu_wait_ns(data) - computing_wait_ns(data)).clamp(0.0, data.mpi_ns as f64);
    let work_ns = |data: &FrameData| (data.compute_ns() as f64 - computing_wait_ns(data)).max(0.0);
    let all = || ranks.0.iter().map(|&(_, data)| data);
    let polling_ns: f64 = all().map(|data| data.mpi_ns as f64 - in_mpi_ns(data)).sum();
    let polling_share = (polling_ns / all().map(cpu_ns).sum::<f64>().max(1.0)).min(1.0);
    let most_work_ns = all().map(work_ns).fold(1.0, f64::max);
    let of_rank = |data: &FrameData| {
        let shares_core = in_mpi_ns(data) > MIN_SHARE * data.elapsed_ns as f64;
        let share = if shares_core { in_mpi_ns(data) / data.mpi_ns as f64 } else { 0.0 };
        WithoutCpu {
            waiting: share * polling_share,
            after_arrival: share * (1.0 - polling_share) * 0.5 * (work_ns(data) / most_work_ns).powi(2),
        }
    };
    all().map(of_rank).collect()
}
