//! A run as its messages tell it. The window, the images and the report all read this.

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

use crate::history::{Budget, RankHistory};
use crate::overview::Overview;

/// The bytes of history that all ranks share as a rule, and at most.
const USUAL_HISTORY: usize = 128 << 20;
const MOST_HISTORY: usize = 240 << 20;
/// Keeps the work for one picture small where ranks are few.
const USUAL_PER_RANK: usize = 4 << 20;
/// A rank this far behind the newest, beyond what its frames may span, is not waited for.
pub const STALE_NS: u64 = 2_000_000_000;

#[derive(Debug, Default)]
pub struct Run {
    pub launch: Launch,
    pub symbols: Symbols,
    /// By leader.
    pub nodes: BTreeMap<u32, Arc<Node>>,
    /// By leader.
    pub node_devices: BTreeMap<u32, NodeDevices>,
    /// By leader.
    pub slurm_names: BTreeMap<u32, String>,
    pub network: Network,
    /// The reader's own topology file, which wins over the recorded one.
    pub network_override: Option<Network>,
    pub annotations: Annotations,
    pub sources: BTreeMap<CodeAddress, SourceLocation>,
    /// By world rank.
    pub ranks: BTreeMap<u32, RankHistory>,
    pub overview: Overview,
    /// Every rank reached `MPI_Finalize`.
    pub complete: bool,
    /// Changes with every message.
    pub revision: u64,
    /// Changes with every message that tells where ranks are.
    pub layout_revision: u64,
    /// No frame is merged to save memory. Set it before the first message.
    pub full_resolution: bool,
    stepped: bool,
    focus: Option<RangeInclusive<i64>>,
}

impl Run {
    /// A run that keeps the recording's full resolution at both ends of these steps, however long it gets.
    pub fn focused(focus: Option<RangeInclusive<i64>>) -> Self {
        Self { focus, ..Self::default() }
    }

    pub fn apply(&mut self, message: Record) {
        self.revision += 1;
        let moves_ranks = match &message {
            Record::Batch(batch) => !self.ranks.contains_key(&batch.rank),
            Record::Steering(_) | Record::Marker(_) | Record::Metadata(_) | Record::Warning(_) => false,
            Record::SourceLocation(_) => false,
            _ => true,
        };
        self.layout_revision += u64::from(moves_ranks);
        match message {
            Record::Launch(launch) => {
                let Self {
                    revision,
                    layout_revision: site_revision,
                    focus,
                    network_override: overlay,
                    full_resolution: is_unabridged,
                    ..
                } = std::mem::take(self);
                *self = Self {
                    launch,
                    revision,
                    layout_revision: site_revision,
                    focus,
                    network_override: overlay,
                    full_resolution: is_unabridged,
                    ..Self::default()
                };
            }

            Record::Node(node) => drop(self.nodes.insert(node.leader, Arc::new(node))),
            Record::Placement(placement) => {
                let rank = self.ranks.entry(placement.rank).or_default();
                rank.placement = placement;
            }
            Record::Batch(batch) => self.add_batch(batch),
            Record::Grid(place) => {
                let rank = self.ranks.entry(place.rank).or_default();
                rank.grid = Some(place);
            }
            Record::NodeDevices(node) => drop(self.node_devices.insert(node.leader, node)),
            Record::SlurmName(node) => drop(self.slurm_names.insert(node.leader, node.name)),
            Record::Network(network) => self.network = network,
            Record::SourceLocation(source) => drop(self.sources.insert(source.address.clone(), source)),
            Record::End => (self.complete, self.annotations.stall) = (true, None),
            annotation => drop(self.annotations.apply(annotation)),
        }
    }

    fn add_batch(&mut self, batch: Batch) {
        let ranks = self.launch.ranks.max(1) as usize;
        let budget =
            Budget { usual: (USUAL_HISTORY / ranks).min(USUAL_PER_RANK), most: MOST_HISTORY / ranks };
        let rank = self.ranks.entry(batch.rank).or_default();
        let shared = |ids: &[SymbolId], own: SymbolId| {
            ids.get((own.0 as usize).wrapping_sub(1)).copied().unwrap_or_default()
        };
        for mut symbol in batch.new_symbols {
            if let Symbol::Task { parent, .. } = &mut symbol {
                *parent = shared(&rank.ids, *parent);
                // No recorder nests deeper; a file that does must not exhaust the stack.
                if self.symbols.is_reported(*parent) || self.symbols.enclosing(*parent).count() > TASK_DEPTH {
                    *parent = SymbolId::NONE;
                }
            }
            rank.ids.push(self.symbols.intern(symbol));
        }
        let last_window = batch.frames.last().filter(|_| batch.last).map(|frame| frame.range);
        for mut frame in batch.frames {
            frame.data.renumber(|own| shared(&rank.ids, own));
            let window = frame.range;
            rank.max_frame_gap_ns =
                OVERDUE_FRAMES.saturating_mul(target_frame_ns(frame.data.weight(), self.launch.ranks));
            self.overview.add(rank.add(&self.symbols, batch.rank, frame, Some(window) == last_window));
            if !self.full_resolution {
                rank.trim(window.axis, budget, self.focus.as_ref());
            }
        }
        rank.finished |= batch.last;
        self.stepped |= rank.total.steps.count > 1;
    }

    /// The axis that the run is shown on: steps, once a rank has timed one from hook to hook.
    pub fn axis(&self) -> Axis {
        if self.stepped { Axis::Step } else { Axis::Tick }
    }

    /// The program's file name.
    pub fn program(&self) -> &str {
        let path = self.launch.command.first().map_or("", String::as_str);
        Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
    }

    /// The latest moment that any rank has told of.
    pub fn newest_ns(&self) -> u64 {
        self.ranks.values().map(|rank| rank.total.end_ns()).max().unwrap_or(0)
    }

    /// How long before `newest_ns` a rank was last heard. A pause by steering is no silence.
    pub fn data_age_ns(&self, rank: &RankHistory, newest_ns: u64) -> u64 {
        let paused_until_ns = self.annotations.steering.as_ref().map_or(0, |panel| panel.paused_until_ns);
        newest_ns.saturating_sub(rank.total.end_ns().max(paused_until_ns))
    }

    /// Whether a rank's next frame is overdue. Where ranks are many, a frame may span minutes.
    pub fn is_overdue(&self, rank: &RankHistory, newest_ns: u64) -> bool {
        self.data_age_ns(rank, newest_ns) >= STALE_NS.saturating_add(rank.max_frame_gap_ns)
    }

    /// How far all ranks that are still heard from have got.
    pub fn common_progress(&self) -> u64 {
        let (axis, newest_ns) = (self.axis(), self.newest_ns());
        let on_axis = self.ranks.values().filter(|rank| (axis == Axis::Step) == rank.first_step.is_some());
        let awaited = on_axis.filter(|rank| !rank.finished && !self.is_overdue(rank, newest_ns));
        if self.ranks.len() < self.launch.ranks as usize && newest_ns < STALE_NS {
            return 0;
        }
        awaited.map(|rank| rank.progress(axis)).min().unwrap_or_else(|| self.max_progress())
    }

    /// How far the furthest rank has got.
    pub fn max_progress(&self) -> u64 {
        self.ranks.values().map(|rank| rank.progress(self.axis())).max().unwrap_or(0)
    }

    /// `MPI_Send in exchange (halo.c:42)`. `None` if `id` is no call site.
    pub fn call_site(&self, id: SymbolId) -> Option<String> {
        let site = self.symbols.call_site(id)?;
        Some(format!("{} in {}", site.function, site.address.describe(self.sources.get(&site.address))))
    }

    pub fn host(&self, rank: u32) -> &str {
        self.ranks.get(&rank).map_or("", |history| &history.placement.host)
    }

    pub fn node_of(&self, rank: u32) -> Option<u32> {
        self.ranks.get(&rank).map(|history| history.placement.node)
    }
}
