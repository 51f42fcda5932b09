//! A run in memory, built by applying its records in order. The viewer, the images and the report all read this.
//!
//! Measurements arrive as frames: what one rank did over a range of steps, or of 10 ms ticks if the program has no
//! step hook. A node is identified by its leader, the first rank on it. A launch is one start of the job.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use rankscope_model::annotations::Annotations;
use rankscope_model::call_site::{CodeAddress, SourceLocation};
use rankscope_model::frame::{Axis, OVERDUE_FRAMES, target_frame_ns};
use rankscope_model::limits::TASK_DEPTH;
use rankscope_model::machine::{Node, NodeDevices};
use rankscope_model::network::Network;
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};

use crate::history::{HistoryBudget, RankHistory};
use crate::overview::Overview;

/// The bytes of frames that all ranks together normally keep.
const TARGET_HISTORY_BYTES: usize = 128 << 20;
/// The bytes of frames that all ranks together keep at most.
const MAX_HISTORY_BYTES: usize = 240 << 20;
/// The bytes of frames that one rank normally keeps. This bounds the work for one picture when the ranks are few.
const TARGET_BYTES_PER_RANK: usize = 4 << 20;
/// A rank is no longer waited for once its next frame is overdue by this much.
pub(crate) const LAG_TOLERANCE_NS: u64 = 2_000_000_000;

/// Everything that is known about a run so far.
#[derive(Debug, Default)]
pub struct Run {
    /// What was started, and on how many ranks.
    pub launch: Launch,
    /// The names that the measurements of all ranks refer to.
    pub symbols: Symbols,
    /// The hardware of each node, by leader.
    pub nodes: BTreeMap<u32, Arc<Node>>,
    /// The GPUs and switches of each node, by leader.
    pub node_devices: BTreeMap<u32, NodeDevices>,
    /// Slurm's name for each node, by leader.
    pub slurm_names: BTreeMap<u32, String>,
    /// The switches that the run recorded.
    pub network: Network,
    /// The switches from the reader's own topology file, which take precedence over the recorded ones.
    pub network_override: Option<Network>,
    /// The metadata, warnings, timeline markers, steering state and stall.
    pub annotations: Annotations,
    /// The source position of each MPI call site.
    pub sources: BTreeMap<CodeAddress, SourceLocation>,
    /// The history of each rank, by world rank.
    pub ranks: BTreeMap<u32, RankHistory>,
    /// The summary of all ranks over time.
    pub overview: Overview,
    /// Whether every rank reached `MPI_Finalize`.
    pub complete: bool,
    /// A counter that changes with every record, for invalidating caches.
    pub revision: u64,
    /// A counter that changes with every record that may change the ranks, the nodes or their placement.
    pub layout_revision: u64,
    /// If set, no frames are merged to save memory. Set it before the first record.
    pub full_resolution: bool,
    /// Whether some rank has timed a whole step, from one step hook to the next.
    has_steps: bool,
    /// The step numbers at whose ends no resolution is given up.
    focus: Option<RangeInclusive<i64>>,
}

impl Run {
    /// Returns an empty run that keeps the recording's full resolution at both ends of these steps, however long it
    /// gets.
    pub fn focused(focus: Option<RangeInclusive<i64>>) -> Self {
        Self { focus, ..Self::default() }
    }

    /// Takes in the next record. A launch record discards all data so far, but keeps the reader's settings.
    pub fn apply(&mut self, record: Record) {
        self.revision += 1;
        let changes_layout = match &record {
            Record::Batch(batch) => !self.ranks.contains_key(&batch.rank),
            Record::Steering(_) | Record::Marker(_) | Record::Metadata(_) | Record::Warning(_) => false,
            Record::SourceLocation(_) => false,
            _ => true,
        };
        self.layout_revision += u64::from(changes_layout);
        match record {
            Record::Launch(launch) => {
                let Self { revision, layout_revision, focus, network_override, full_resolution, .. } =
                    std::mem::take(self);
                *self = Self {
                    launch,
                    revision,
                    layout_revision,
                    focus,
                    network_override,
                    full_resolution,
                    ..Self::default()
                };
            }
            Record::Node(node) => drop(self.nodes.insert(node.leader, Arc::new(node))),
            Record::Placement(placement) => {
                let rank = self.ranks.entry(placement.rank).or_default();
                rank.placement = placement;
            }
            Record::Batch(batch) => self.add_batch(batch),
            Record::Grid(position) => {
                let rank = self.ranks.entry(position.rank).or_default();
                rank.grid = Some(position);
            }
            Record::NodeDevices(node) => drop(self.node_devices.insert(node.leader, node)),
            Record::SlurmName(node) => drop(self.slurm_names.insert(node.leader, node.name)),
            Record::Network(network) => self.network = network,
            Record::SourceLocation(source) => drop(self.sources.insert(source.address.clone(), source)),
            Record::End => (self.complete, self.annotations.stall) = (true, None),
            annotation => drop(self.annotations.apply(annotation)),
        }
    }

    /// Adds a rank's new symbols and frames, translating its symbol IDs to the run's.
    fn add_batch(&mut self, batch: Batch) {
        let ranks = self.launch.ranks.max(1) as usize;
        let budget = HistoryBudget {
            target: (TARGET_HISTORY_BYTES / ranks).min(TARGET_BYTES_PER_RANK),
            hard_limit: MAX_HISTORY_BYTES / ranks,
        };
        let rank = self.ranks.entry(batch.rank).or_default();
        let to_run_id = |run_ids: &[SymbolId], own: SymbolId| {
            run_ids.get((own.0 as usize).wrapping_sub(1)).copied().unwrap_or_default()
        };
        for mut symbol in batch.new_symbols {
            if let Symbol::Task { parent, .. } = &mut symbol {
                *parent = to_run_id(&rank.run_ids, *parent);
                // The recorder never nests deeper, and a file that does must not overflow the stack.
                if self.symbols.is_reported(*parent) || self.symbols.enclosing(*parent).count() > TASK_DEPTH {
                    *parent = SymbolId::NONE;
                }
            }
            rank.run_ids.push(self.symbols.intern(symbol));
        }
        let last_range = batch.frames.last().filter(|_| batch.last).map(|frame| frame.range);
        for mut frame in batch.frames {
            frame.data.renumber(|own| to_run_id(&rank.run_ids, own));
            let range = frame.range;
            rank.max_frame_gap_ns =
                OVERDUE_FRAMES.saturating_mul(target_frame_ns(frame.data.weight(), self.launch.ranks));
            self.overview.add(rank.add(&self.symbols, batch.rank, frame, Some(range) == last_range));
            if !self.full_resolution {
                rank.trim(range.axis, budget, self.focus.as_ref());
            }
        }
        rank.finished |= batch.last;
        self.has_steps |= rank.total.steps.count > 1;
    }

    /// Returns the axis that the run is shown on: steps once a rank has timed a whole step, and ticks until then.
    pub fn axis(&self) -> Axis {
        if self.has_steps { Axis::Step } else { Axis::Tick }
    }

    /// Returns the program's file name.
    pub fn program(&self) -> &str {
        let path = self.launch.command.first().map_or("", String::as_str);
        Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
    }

    /// Returns the end of the newest frame of any rank, in nanoseconds since the recording began.
    pub fn newest_ns(&self) -> u64 {
        self.ranks.values().map(|rank| rank.total.end_ns()).max().unwrap_or(0)
    }

    /// Returns how long before `newest_ns` the rank's newest frame ended. A pause by steering does not count.
    pub fn data_age_ns(&self, rank: &RankHistory, newest_ns: u64) -> u64 {
        let paused_until_ns = self.annotations.steering.as_ref().map_or(0, |state| state.paused_until_ns);
        newest_ns.saturating_sub(rank.total.end_ns().max(paused_until_ns))
    }

    /// Returns whether the rank's next frame is overdue. In a job of many ranks, a frame may rightly span minutes.
    pub fn is_overdue(&self, rank: &RankHistory, newest_ns: u64) -> bool {
        self.data_age_ns(rank, newest_ns) >= LAG_TOLERANCE_NS.saturating_add(rank.max_frame_gap_ns)
    }

    /// Returns the position that all ranks have reached, ignoring those that have finished or are overdue.
    pub fn common_progress(&self) -> u64 {
        let (axis, newest_ns) = (self.axis(), self.newest_ns());
        let on_axis = self.ranks.values().filter(|rank| (axis == Axis::Step) == rank.first_step.is_some());
        let awaited = on_axis.filter(|rank| !rank.finished && !self.is_overdue(rank, newest_ns));
        // Just after the start, wait for the ranks that have not sent anything yet.
        if self.ranks.len() < self.launch.ranks as usize && newest_ns < LAG_TOLERANCE_NS {
            return 0;
        }
        awaited.map(|rank| rank.progress(axis)).min().unwrap_or_else(|| self.max_progress())
    }

    /// Returns the position that the furthest rank has reached.
    pub fn max_progress(&self) -> u64 {
        self.ranks.values().map(|rank| rank.progress(self.axis())).max().unwrap_or(0)
    }

    /// Describes a call site, as in `MPI_Send in exchange (halo.c:42)`. Returns `None` if `id` is not a call site.
    pub fn call_site(&self, id: SymbolId) -> Option<String> {
        let site = self.symbols.call_site(id)?;
        Some(format!("{} in {}", site.function, site.address.describe(self.sources.get(&site.address))))
    }

    /// Returns the host name of `rank`, or an empty string for an unknown rank.
    pub fn host(&self, rank: u32) -> &str {
        self.ranks.get(&rank).map_or("", |history| &history.placement.host)
    }

    /// Returns the leader of the node of `rank`.
    pub fn node_of(&self, rank: u32) -> Option<u32> {
        self.ranks.get(&rank).map(|history| history.placement.node)
    }
}
