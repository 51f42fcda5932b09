//! A run in memory, built by applying its records in order. The viewer, the images and the report all read this.
//!
//! Measurements arrive as frames: what one rank did over a range of steps, or of 10 ms ticks if the program has no
//! step hook. A node is identified by its leader, the first rank on it. A launch is one start of the job.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use rankscope_history::overview::Overview;
use rankscope_history::{RankHistory, Retention, StepMap};
use rankscope_model::annotations::Annotations;
use rankscope_model::call_site::{CodeAddress, SourceLocation};
use rankscope_model::frame::Axis;
use rankscope_model::machine::{Node, NodeDevices};
use rankscope_model::network::Network;
use rankscope_model::record::{Launch, Record};
use rankscope_model::secrets::Secrets;
use rankscope_model::steering::TimelineMarker;
use rankscope_model::steps::{StepOn, StepSource};
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::trace::TracePart;
use rankscope_trace::Trace;

use crate::steps::{Decision, Names, Overcount, Recorded, StepFinder};
use crate::traces::{TraceSource, TraceView, Traces, rank_parts};

/// A rank is no longer waited for once its next frame is overdue by this much.
pub(crate) const LAG_TOLERANCE_NS: u64 = 2_000_000_000;
/// With more ranks than this, the overview of other steps than the recorded ones is made without the ranks' own frames.
/// A frame of such a job mostly spans whole steps.
const MAX_RANKS_FOR_EXACT_PEAKS: usize = 4096;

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
    /// The events that were traced.
    pub traces: Traces,
    /// Whether every rank reached `MPI_Finalize`.
    pub complete: bool,
    /// A counter that changes with every record, for invalidating caches.
    pub revision: u64,
    /// A counter that changes with every record that may change the ranks, the nodes or their placement.
    pub layout_revision: u64,
    /// Which frames may be merged to save memory. Set it before the first record.
    pub retention: Retention,
    /// Whether the run was opened outside its job, so that its reader may use every core.
    pub(crate) uses_all_cores: bool,
    /// The reader's own choice of steps, which overrides the job's. [`Self::update_steps`] applies it.
    pub step_on: Option<StepOn>,
    /// It is present if the function that ends the steps does so several times in each turn of the main loop.
    pub overcount: Option<Overcount>,
    /// Whether some rank has timed a whole step, from one step hook to the next.
    has_steps: bool,
    step_finder: StepFinder,
    /// It is present while the run is shown with other steps than it has recorded.
    regrouped: Option<Regrouped>,
    /// The secrets in the launch's command line, such as passwords.
    secrets: Secrets,
}

/// The steps that a run is shown with, and what they have replaced.
#[derive(Debug)]
struct Regrouped {
    map: Arc<StepMap>,
    source: Option<StepSource>,
    recorded_overview: Overview,
}

impl Run {
    /// Returns an empty run that keeps the recording's full resolution at both ends of these steps, however long it
    /// gets.
    pub fn focused(focus: Option<RangeInclusive<i64>>) -> Self {
        Self { retention: Retention { focus, ..Retention::default() }, ..Self::default() }
    }

    /// Takes in the next record. A launch record discards all data so far, but keeps the reader's settings.
    pub fn apply(&mut self, mut record: Record) {
        if let Record::Launch(launch) = &record {
            self.clear();
            self.secrets = Secrets::in_command(&launch.command);
        }
        // Ranks mask secrets before they record, but the earliest recordings of format version 3 hold them in clear.
        self.secrets.mask_record(&mut record);
        self.revision += 1;
        let changes_layout = match &record {
            Record::Batch(batch) => !self.ranks.contains_key(&batch.rank),
            Record::Steering(_) | Record::Marker(_) | Record::Metadata(_) | Record::Warning(_) => false,
            Record::SourceLocation(_) | Record::CodeNames(_) | Record::Trace(_) => false,
            _ => true,
        };
        self.layout_revision += u64::from(changes_layout);
        match record {
            Record::Launch(launch) => (self.retention.ranks, self.launch) = (launch.ranks, launch),
            Record::Node(node) => drop(self.nodes.insert(node.leader, Arc::new(node))),
            Record::Placement(placement) => {
                let rank = self.ranks.entry(placement.rank).or_default();
                rank.placement = placement;
            }
            Record::Batch(batch) => {
                let rank = self.ranks.entry(batch.rank).or_default();
                let overview =
                    self.regrouped.as_mut().map_or(&mut self.overview, |it| &mut it.recorded_overview);
                let map = rank.set_step_map(None);
                rank.add_batch(batch, &mut self.symbols, overview, &self.retention);
                self.has_steps |= rank.total.steps.count > 1;
                rank.set_step_map(map);
            }
            Record::Grid(position) => {
                let rank = self.ranks.entry(position.rank).or_default();
                rank.grid = Some(position.into());
            }
            Record::NodeDevices(node) => drop(self.node_devices.insert(node.leader, node)),
            Record::SlurmName(node) => drop(self.slurm_names.insert(node.leader, node.name)),
            Record::Network(network) => self.network = network,
            Record::SourceLocation(source) => drop(self.sources.insert(source.address.clone(), source)),
            Record::CodeNames(names) => self.symbols.add_code_names(names),
            Record::Trace(part) => self.traces.add(part),
            Record::SummaryStart => self.recorded_overview().hold(),
            Record::SummaryEnd => self.recorded_overview().trim(),
            Record::End => (self.complete, self.annotations.stall) = (true, None),
            annotation => drop(self.annotations.apply(annotation)),
        }
    }

    /// Discards all data, but keeps the reader's settings.
    pub(crate) fn clear(&mut self) {
        let Self {
            revision,
            layout_revision,
            network_override,
            retention,
            uses_all_cores,
            step_on,
            traces,
            ..
        } = std::mem::take(self);
        *self = Self {
            revision,
            layout_revision,
            network_override,
            retention,
            uses_all_cores,
            step_on,
            ..Self::default()
        };
        self.traces.event_limit = traces.event_limit;
    }

    /// Takes in the ranks' measurements all at once, in the place of their batches and before their other records.
    pub(crate) fn set_histories(&mut self, histories: BTreeMap<u32, RankHistory>) {
        self.ranks = histories;
        self.has_steps = self.ranks.values().any(|rank| rank.total.steps.count > 1);
        (self.revision, self.layout_revision) = (self.revision + 1, self.layout_revision + 1);
    }

    fn recorded_overview(&mut self) -> &mut Overview {
        self.regrouped.as_mut().map_or(&mut self.overview, |it| &mut it.recorded_overview)
    }

    /// Gives the run the steps of its main loop, or those that [`Self::step_on`] asks for. Call it again after more
    /// records. Until the first call, the run has the steps that it has recorded.
    pub fn update_steps(&mut self) {
        let (step_on, source) = (self.recorded_step_on(), self.recorded_step_source());
        let recorded = Recorded {
            ranks: &self.ranks,
            overview: self.regrouped.as_ref().map_or(&self.overview, |it| &it.recorded_overview),
            names: Names { symbols: &self.symbols, sources: &self.sources },
            source,
            step_on,
            is_complete: self.complete,
        };
        let Decision { map, source, overcount } = self.step_finder.decide(&recorded, self.step_on.as_ref());
        self.overcount = overcount;
        if let Some(old) = self.regrouped.take() {
            self.overview = old.recorded_overview;
        } else if map.is_none() {
            return;
        }
        let map = map.map(Arc::new);
        self.ranks.values_mut().for_each(|rank| drop(rank.set_step_map(map.clone())));
        self.revision += 1;
        self.regrouped = map.map(|map| {
            let ranks = self.ranks.iter().filter(|_| self.ranks.len() <= MAX_RANKS_FOR_EXACT_PEAKS);
            let times = ranks.flat_map(|(&rank, history)| {
                let frames =
                    history.timeline(map.shown_axis).overlapping(&(0..history.progress(map.shown_axis)));
                frames.iter().map(move |frame| (rank, frame.range, frame.times()))
            });
            let overview = self.overview.regrouped(&map, times);
            Regrouped { recorded_overview: std::mem::replace(&mut self.overview, overview), map, source }
        });
    }

    /// Returns the value of `step-on` that the job was given.
    fn recorded_step_on(&self) -> StepOn {
        let given = self.launch.options.iter().find(|(name, _)| name == "step-on");
        given.map(|(_, value)| value.as_str().into()).unwrap_or_default()
    }

    fn recorded_step_source(&self) -> Option<StepSource> {
        // Format version 3 does not say.
        let by_option = || match self.recorded_step_on() {
            StepOn::Function(_) => StepSource::StepOn,
            _ => StepSource::Hook,
        };
        self.has_steps.then(|| self.annotations.step_source.unwrap_or_else(by_option))
    }

    /// Returns where the run's steps come from, or `None` if it has none.
    pub fn step_source(&self) -> Option<StepSource> {
        self.regrouped.as_ref().map_or_else(|| self.recorded_step_source(), |it| it.source)
    }

    /// Returns the axis that the run is shown on: steps once a rank has timed a whole step, and ticks until then.
    pub fn axis(&self) -> Axis {
        if self.step_source().is_some() { Axis::Step } else { Axis::Tick }
    }

    /// Returns the markers of steering and of restarts, at the positions and steps that the run is shown with.
    pub fn markers(&self) -> Vec<TimelineMarker> {
        let shown = |marker: &TimelineMarker| match &self.regrouped {
            Some(Regrouped { map, .. }) => {
                let position = map.shown(marker.position);
                TimelineMarker { position, step: position.cast_signed(), ..marker.clone() }
            }
            None => marker.clone(),
        };
        self.annotations.markers.iter().map(shown).collect()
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
        let is_starting = self.ranks.len() < self.launch.ranks as usize && newest_ns < LAG_TOLERANCE_NS;
        // The older part of a compacted recording is stored a block of ranks at a time. The overview is held until
        // that part ends, because before then no step has the data of all ranks.
        if is_starting || self.overview.is_held() {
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

    /// Returns the part within `time_ns` of the newest trace that has any.
    pub fn trace_within(&self, time_ns: &Range<u64>) -> Option<TraceView> {
        self.traces.view(self, time_ns)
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

impl TraceSource for Run {
    fn open(&self, ranks: &BTreeMap<u32, Vec<TracePart>>) -> Trace {
        let known = ranks.iter().filter_map(|(rank, parts)| Some(rank_parts(parts, self.ranks.get(rank)?)));
        Trace::open(&Vec::from_iter(known), &self.symbols)
    }

    fn ranks_and_is_complete(&self) -> (u32, bool) {
        (self.launch.ranks, self.complete)
    }

    fn time_of(&self, steps: &RangeInclusive<i64>) -> Option<Range<u64>> {
        self.step_finder.time_of(steps).filter(|_| self.axis() == Axis::Step)
    }
}
