//! What a detector returns: the kind of problem, the figures that show it, and where it lies.
//!
//! Times are totals over the analysed steps. Tasks (the application's timed regions) and call sites are ids
//! in the run's symbol table. The crate's `text` module turns these figures into sentences. A patch is a box
//! of the application's mesh that one rank owns.

use std::ops::Range;

use rankscope_config::view::Measure;
use rankscope_model::file_io::FileStats;
use rankscope_model::frame::StepRange;
use rankscope_model::functions::FunctionId;
use rankscope_model::machine::Cpus;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::time_category::TimeCategory;
use rankscope_trace::TaskGraph;

use super::figures::{
    CausedWaiting, CpuUse, GpuIdleTime, Imbalance, Moment, SlowCoreEvidence, StallDetails, TaskShortage,
    UnevenRank,
};
use crate::gpus::UsedGpu;
use crate::patterns::{HandWritten, Shape};
use crate::placement::Gain;
use crate::rebalance::Estimate;
use crate::roles::Role;
use crate::sampled::Excess;

/// One performance problem of a run.
#[derive(Debug)]
pub struct Finding<'a> {
    /// What is wrong, with the figures that show it.
    pub problem: Problem<'a>,
    /// The ranks that cause the problem, worst first.
    pub ranks: Vec<u32>,
    /// The task in which the problem lies, if one stands out.
    pub task: Option<SymbolId>,
    /// The sampled function that explains the problem, if one does.
    pub function: Option<FunctionId>,
    /// How the worst rank differs from the others in that function, if the problem is such a difference.
    pub excess: Option<Excess>,
    /// The MPI call site at which the problem shows, if one stands out.
    pub call_site: Option<SymbolId>,
    /// The first and last step concerned. A detector leaves it `None` to mean all analysed steps.
    pub steps: Option<(i64, i64)>,
    /// The elapsed time that fixing the problem could save. Findings are ranked by it. The savings of
    /// different findings overlap, so they do not add up.
    pub saving_ns: f64,
    /// The metric that shows the problem best in the dashboard.
    pub paint: Metric,
    /// The measure of the communication matrix that shows it best, if any does.
    pub traffic: Option<Measure>,
    /// The part of the timeline that shows it best, or `None` for all analysed steps.
    pub positions: Option<Range<u64>>,
}

impl<'a> Finding<'a> {
    /// Creates a finding that names no task, call site or steps. Detectors fill in what they know.
    pub(super) fn new(problem: Problem<'a>, ranks: Vec<u32>, saving_ns: f64) -> Self {
        let (task, function, excess, call_site, steps, paint, traffic, positions) = Default::default();
        Self {
            problem,
            ranks,
            task,
            function,
            excess,
            call_site,
            steps,
            saving_ns,
            paint,
            traffic,
            positions,
        }
    }

    /// Returns the class of the problem, as reports name it.
    pub fn kind(&self) -> Kind {
        match &self.problem {
            Problem::Deadlock(_) => Kind::Deadlock,
            Problem::Stall(_) => Kind::Stall,
            Problem::OwnOverhead { .. } => Kind::OwnOverhead,
            Problem::SharedCore { .. } => Kind::SharedCore,
            Problem::Oversubscribed { .. } => Kind::Oversubscribed,
            Problem::CpuTakenByOthers { .. } | Problem::SlowCore { .. } => Kind::SlowCore,
            Problem::Io { .. } => Kind::Io,
            Problem::Idle { .. } => Kind::Idle,
            Problem::SharedGpu { .. } => Kind::SharedGpu,
            Problem::DistantGpu { .. } => Kind::DistantGpu,
            Problem::ThrottledGpu { .. } => Kind::ThrottledGpu,
            Problem::IdleGpu(_) => Kind::IdleGpu,
            Problem::LoadImbalance { .. } => Kind::LoadImbalance,
            Problem::RoleImbalance { .. } => Kind::RoleImbalance,
            Problem::MovingImbalance { .. } => Kind::MovingImbalance,
            Problem::ThreadImbalance(_) => Kind::ThreadImbalance,
            Problem::IdleTaskThreads { shortage, .. } => Kind::IdleTaskThreads(*shortage),
            Problem::Spikes { .. } => Kind::Spikes,
            Problem::TinyMessages { .. } => Kind::TinyMessages,
            Problem::Serialisation { .. } => Kind::Serialisation,
            Problem::Synchronisation { .. } => Kind::Synchronisation,
            Problem::MemoryGrowth { .. } => Kind::MemoryGrowth,
            Problem::Placement { .. } => Kind::Placement,
            Problem::HandWritten { worst, .. } => Kind::HandWritten(worst.shape),
        }
    }
}

/// The classes of problem that reports tell apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Ranks wait for each other in a cycle.
    Deadlock,
    /// The run makes no progress, but may resume.
    Stall,
    /// rankscope takes CPU time from the ranks.
    OwnOverhead,
    /// Ranks share CPUs while cores are idle.
    SharedCore,
    /// A node has more ranks than CPUs.
    Oversubscribed,
    /// A rank has no more work than the others, but does it more slowly.
    SlowCore,
    /// File I/O, or the formatting of its data, takes the time.
    Io,
    /// Ranks sleep outside MPI.
    Idle,
    /// Ranks share a GPU while others are free.
    SharedGpu,
    /// A rank is bound far from its GPU.
    DistantGpu,
    /// A power limit or heat holds a GPU's clock down.
    ThrottledGpu,
    /// The GPUs stand idle while their ranks do other things.
    IdleGpu,
    /// Some ranks have more work.
    LoadImbalance,
    /// The ranks of one role have more work than those of another.
    RoleImbalance,
    /// Each step is uneven, but the totals are not.
    MovingImbalance,
    /// Some threads of a rank have more work.
    ThreadImbalance,
    /// Threads stand idle while their rank has OpenMP tasks.
    IdleTaskThreads(TaskShortage),
    /// A few steps are slow.
    Spikes,
    /// The latency of many tiny messages takes the time.
    TinyMessages,
    /// The ranks work one after the other.
    Serialisation,
    /// All ranks wait equally at one call site.
    Synchronisation,
    /// Resident memory does not level off.
    MemoryGrowth,
    /// Ranks that exchange many bytes are on different nodes.
    Placement,
    /// Sends and receives do the work of a collective.
    HandWritten(Shape),
}

/// A problem, with the figures that show it. "The worst rank" is the first of [`Finding::ranks`].
#[derive(Debug)]
pub enum Problem<'a> {
    /// Ranks wait for each other in a cycle.
    Deadlock(StallDetails<'a>),
    /// The run makes no progress, but no cycle of waits was found.
    Stall(StallDetails<'a>),
    /// rankscope's renderer and writer take CPU time from the ranks of their node.
    OwnOverhead {
        /// The name of that node.
        host: &'a str,
        /// The renderer's CPU time.
        renderer_ns: u64,
        /// The writer's CPU time.
        writer_ns: u64,
        /// The CPU use of the rank that waited longest for a CPU.
        cpu: Option<CpuUse<'a>>,
    },
    /// Ranks are bound to the same CPUs, while other cores of the node are idle.
    SharedCore {
        /// The name of the node.
        host: &'a str,
        /// The number of shared CPUs, or `None` if they all belong to one core.
        cpus: Option<usize>,
        /// The number of the job's cores that no rank is bound to.
        idle_cores: usize,
        /// The CPU use of the most affected rank.
        cpu: Option<CpuUse<'a>>,
    },
    /// Ranks outnumber their CPUs, and no core is idle.
    Oversubscribed {
        /// The name of the node.
        host: &'a str,
        /// The number of shared CPUs.
        cpus: usize,
        /// The CPU use of the most affected rank.
        cpu: Option<CpuUse<'a>>,
    },
    /// A rank waits for a CPU that neither another rank nor rankscope uses.
    CpuTakenByOthers {
        /// The most affected rank.
        rank: u32,
        /// Its CPU use.
        cpu: Option<CpuUse<'a>>,
    },
    /// The worst rank is slower than the others, and something apart from its time shows that it has no more work.
    SlowCore {
        /// How uneven the compute times are.
        imbalance: Imbalance<'a>,
        /// What shows it.
        evidence: SlowCoreEvidence,
    },
    /// File I/O, or the formatting of its data, takes the time. The figures are the worst rank's.
    Io {
        /// The time in I/O calls.
        io_ns: u64,
        /// The sampled time in formatting, parsing and compressing.
        formatting_ns: u64,
        /// The rank's elapsed time.
        elapsed_ns: u64,
        /// The path and the counts of the costliest file.
        file: Option<(SymbolId, FileStats)>,
        /// The functions in which that time is spent, costliest first.
        functions: Vec<FunctionId>,
    },
    /// Ranks sleep outside MPI. The figures are the worst rank's.
    Idle {
        /// The time asleep.
        idle_ns: u64,
        /// The rank's elapsed time.
        elapsed_ns: u64,
    },
    /// Ranks share a GPU while others of their node are free.
    SharedGpu {
        /// The GPU where that costs most.
        gpu: &'a UsedGpu<'a>,
        /// The number of free GPUs on its node.
        free: usize,
        /// The number of nodes on which it happens.
        nodes: usize,
    },
    /// Ranks are bound to none of the CPUs near their GPUs. The figures are the worst rank's.
    DistantGpu {
        /// Its GPU.
        gpu: &'a UsedGpu<'a>,
        /// The CPUs that it is bound to.
        cpus: &'a Cpus,
        /// The time for which it waits for that GPU.
        wait_ns: f64,
        /// The mean of that time over the ranks that are near their GPUs, if there are any.
        near_wait_ns: Option<f64>,
    },
    /// A power limit or heat holds the clock of GPUs down.
    ThrottledGpu {
        /// The GPU that loses most.
        gpu: &'a UsedGpu<'a>,
        /// The number of such GPUs.
        count: usize,
    },
    /// Even the busiest GPU stands idle for much of the time.
    IdleGpu(GpuIdleTime),
    /// Some ranks have more work.
    LoadImbalance {
        /// The first step of the imbalance, if the run had little before.
        since_step: Option<i64>,
        /// How uneven the compute times are.
        imbalance: Imbalance<'a>,
        /// What moving patches between ranks would gain, if it would help.
        rebalancing: Option<Estimate>,
        /// The MPI function whose mean time over the ranks exceeds the worst rank's time by the most.
        awaited_in: Option<TimeCategory>,
        /// Whether a slower core would explain the figures just as well.
        may_be_slow_core: bool,
    },
    /// The ranks of one role have more work than those of another, and wait for them.
    RoleImbalance {
        /// The mean work of a rank in the busiest role.
        busiest_ns: f64,
        /// The role with the least work, and the mean work of its ranks.
        lightest: (Role, f64),
        /// The number of ranks at which the busiest role would have its share.
        fair_ranks: f64,
    },
    /// Each step is uneven, but the busiest rank changes, so the totals look even.
    MovingImbalance {
        /// The busiest rank's compute time above the mean, summed step by step.
        excess_ns: f64,
        /// The mean compute time over the ranks.
        mean_ns: f64,
        /// The load balance that the totals show.
        total_load_balance: f64,
        /// The share of the elapsed time that balancing every step would save.
        saving_share: f64,
        /// The longest range that was summed into one sample. Imbalance inside a sample is not seen.
        sample: StepRange,
        /// If the load moves only a few times: each busiest rank in turn, and when it becomes that.
        moves: Vec<(u32, Moment)>,
    },
    /// The threads of these ranks share work unevenly. The list is not empty, and has the worst rank first.
    ThreadImbalance(Vec<UnevenRank>),
    /// Threads stand idle while their rank has OpenMP tasks.
    IdleTaskThreads {
        /// The worst rank's graphs.
        graph: &'a TaskGraph,
        /// The main reason.
        shortage: TaskShortage,
        /// The time that was traced.
        traced_ns: f64,
    },
    /// A few steps take far longer than those around them.
    Spikes {
        /// The numbers of the slow steps, in order.
        slow_steps: Vec<i64>,
        /// The number of the slowest step.
        worst_step: i64,
        /// The duration of that step.
        worst_ns: f64,
        /// The median duration of the steps around it.
        usual_ns: f64,
    },
    /// The worst rank sends so many tiny messages that their latency takes the time.
    TinyMessages {
        /// How many it sent. This is not zero.
        messages: u64,
        /// Their total size.
        bytes: u64,
        /// The rank's number of steps.
        steps: u64,
        /// The rank's elapsed time.
        elapsed_ns: u64,
        /// The rank's time in MPI.
        mpi_ns: u64,
    },
    /// Even the busiest rank waits, and the chain of waiting starts at the worst rank.
    Serialisation {
        /// The rank that computes most.
        busiest: u32,
        /// The waiting that the worst rank causes, directly or through other ranks.
        waiting: Option<CausedWaiting>,
    },
    /// Even the busiest rank waits, and all ranks wait about equally at the finding's call site.
    Synchronisation {
        /// The rank that computes most.
        busiest: u32,
        /// Whether the job has several nodes, so that the network may be the cause.
        has_network: bool,
    },
    /// Resident memory keeps growing.
    MemoryGrowth {
        /// The worst rank's estimated growth.
        grown_bytes: f64,
        /// The worst rank's largest resident size.
        peak_bytes: f64,
        /// The time until that rank's node is full at this rate, if its memory size is known.
        seconds_to_full: Option<f64>,
    },
    /// Another placement of the ranks would keep more bytes within the nodes.
    Placement {
        /// The bytes between nodes, now and with that placement.
        gain: Gain,
        /// False if the prediction was extrapolated from a few nodes.
        is_exact: bool,
        /// The time on messages between nodes, averaged over the ranks.
        off_node_ns: f64,
    },
    /// Sends and receives do the work of a collective.
    HandWritten {
        /// The costliest such collective of its shape.
        worst: &'a HandWritten,
        /// The sending call sites of the other collectives of that shape.
        other_sites: Vec<SymbolId>,
    },
}
