//! The groups of figures that the problems of findings are made of.
//!
//! Times are totals over the analysed steps. A task is a named, timed region of the application.

use rankscope_model::functions::FunctionId;
use rankscope_model::machine::Cpus;
use rankscope_model::stall::{Stall, StallGroup};
use rankscope_model::symbols::SymbolId;

use crate::efficiency::NodeBalance;
use crate::waiting::Wait;

/// The state of the ranks in a deadlock or a stall.
#[derive(Debug)]
pub struct StallDetails<'a> {
    /// Rank 0's diagnosis of the ranks that make no progress.
    pub stall: &'a Stall,
    /// The ranks, grouped by what they are doing. The groups that cause the stall come first.
    pub groups: Vec<StallGroup>,
    /// The group that explains the stall best.
    pub lead: StallGroup,
    /// The number of ranks whose threads all wait for other ranks.
    pub waiting_ranks: usize,
}

/// How far the busiest rank's compute time is above the mean. Time without a CPU is not counted.
#[derive(Debug)]
pub struct Imbalance<'a> {
    /// The busiest rank's compute time.
    pub max_ns: f64,
    /// The mean compute time over the ranks.
    pub mean_ns: f64,
    /// What the two figures leave out.
    pub scope: Scope,
    /// The busiest rank's whole compute time and the mean over all ranks, as the dashboard shows them.
    pub whole_ns: [f64; 2],
    /// The load balance between and within nodes, if there are several nodes.
    pub nodes: Option<NodeBalance>,
    /// The busiest rank's cells, if it declares patches.
    pub cells: Option<CellLoad>,
    /// The busiest rank's CPU use.
    pub cpu: Option<CpuUse<'a>>,
    /// The waiting that the overloaded ranks cause, directly or through other ranks.
    pub waiting: Option<CausedWaiting>,
}

/// What the figures of an imbalance leave out of the compute time, as far as that is notable.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scope {
    /// The ranks of other roles.
    pub without_other_roles: bool,
    /// The slow steps, which have a finding of their own.
    pub without_spikes: bool,
    /// The time without a CPU.
    pub without_cpu_wait: bool,
    /// File I/O and sleep.
    pub without_blocked_time: bool,
}

/// What shows that a rank's core is slow.
#[derive(Clone, Copy, Debug)]
pub enum SlowCoreEvidence {
    /// It has no more cells, and is slower by the same factor in this many large tasks.
    Tasks(usize),
    /// Its clock rate is this share of the mean.
    ClockRate(f64),
}

/// A point in a run.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    /// The start of the step with this number.
    Step(i64),
    /// The nanoseconds since the recording began.
    Time(u64),
}

/// The code in which threads share work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SharedCode {
    /// A task, whose times are measured.
    Task(SymbolId),
    /// A function, whose times are sampled.
    Function(FunctionId),
}

/// One rank's mesh cells, relative to the mean over the ranks.
#[derive(Clone, Copy, Debug)]
pub struct CellLoad {
    /// Its number of cells over the mean.
    pub cells_ratio: f64,
    /// Its compute time per cell over the mean.
    pub cost_ratio: f64,
}

/// The kernel's scheduling statistics for one rank.
#[derive(Debug)]
pub struct CpuUse<'a> {
    /// The rank.
    pub rank: u32,
    /// The CPUs that it is bound to.
    pub cpus: &'a Cpus,
    /// Its elapsed time.
    pub elapsed_ns: f64,
    /// Its time on a CPU.
    pub cpu_ns: f64,
    /// The time in which it was ready to run but had no CPU.
    pub cpu_wait_ns: f64,
    /// Its involuntary context switches.
    pub switches: f64,
}

/// How much of all ranks' waiting the ranks of a finding cause, directly or through other ranks.
#[derive(Debug)]
pub struct CausedWaiting {
    /// The waiting of all ranks together.
    pub total_ns: f64,
    /// The part of it that the finding's ranks cause.
    pub caused_ns: f64,
    /// The longest wait for the worst rank, then the longest wait for that waiter, and so on.
    pub chain: Vec<Wait>,
}

/// A rank whose threads share work unevenly.
#[derive(Clone, Copy, Debug)]
pub struct UnevenRank {
    /// The rank.
    pub rank: u32,
    /// What an even split of all its shared tasks would save.
    pub saving_ns: f64,
    /// Its most uneven task or function.
    pub code: SharedCode,
    /// How the work there is split.
    pub spread: ThreadSpread,
}

/// How some work is split over the threads that take part in it.
#[derive(Clone, Copy, Debug)]
pub struct ThreadSpread {
    /// The number of those threads.
    pub threads: usize,
    /// The thread with the most work.
    pub busiest: u32,
    /// That thread's work.
    pub max_ns: f64,
    /// The mean work over those threads.
    pub mean_ns: f64,
}

/// What a rank does while it does not wait for its GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostActivity {
    /// It is in MPI.
    Mpi,
    /// It reads or writes files.
    Io,
    /// It computes, sleeps, or launches kernels.
    Code,
}

/// How long the GPUs stand idle, and what their ranks do. The times are means over those ranks.
#[derive(Debug)]
pub struct GpuIdleTime {
    /// The mean over the GPUs of the share of the time in which a kernel runs.
    pub busy_share: f64,
    /// The same share on the busiest GPU.
    pub most_busy_share: f64,
    /// The time for which a rank waits for its GPU.
    pub wait_ns: f64,
    /// The rest of its time, longest first.
    pub parts: [(HostActivity, f64); 3],
    /// Whether the first part leads the idle time, however the GPUs' work overlaps the parts.
    pub is_clear: bool,
}

/// Why a thread has no OpenMP task to run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TaskShortage {
    /// The tasks that have not begun all wait for others.
    Dependences,
    /// The tasks have not been created yet.
    Creation,
    /// There is no shortage: tasks are ready, and the thread does not take them.
    None,
}
