//! Reduces a run to the figures that laws are fitted to. The result is small, so that hundreds fit in memory.
//!
//! Counts are summed over all ranks. Times are kept for a few ranks only: the busiest, and some that are evenly spaced. A
//! *slice* is a range of steps, with each rank's measurements summed over it.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_model::frame::FrameData;
use rankscope_model::functions::FunctionId;
use rankscope_model::machine::metrics;
use rankscope_model::rank_traffic::sent_for_key;
use rankscope_model::samples::Activity;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::total;
use rankscope_model::time_category::{TimeCategory, time_by_category};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

use super::error::ModelError;
use super::part::{Count, Part, PartKind};
use crate::sampled::owned_times;

/// The number of evenly spaced ranks whose times are kept.
const SPACED_RANKS: usize = 16;
/// A rank that waits for a CPU for this share of the time, and for longer than a start-up does, has shared its core.
const SHARED_CORE_SHARE: f64 = 0.2;
const SHARED_CORE_NS: f64 = 50e6;

/// One rank's time in one part, and its calls of it.
#[derive(Clone, Copy, Default)]
pub(super) struct PartTime {
    pub ns: f32,
    pub calls: f32,
    /// For a task, its time in MPI, which is not in `ns`.
    pub mpi_ns: f32,
}

/// The times of one rank.
pub(super) struct RankTimes {
    pub rank: u32,
    pub compute_ns: f64,
    /// The number of samples by which the compute time is divided among the functions.
    pub samples: f64,
    /// It is in the order of the run's parts.
    pub parts: Vec<PartTime>,
}

/// What a model keeps of one run.
pub struct MeasuredRun {
    /// The name under which the run is shown.
    pub name: String,
    /// The name of the executable.
    pub program: String,
    /// The number of ranks.
    pub ranks: u32,
    /// The elapsed time of the rank that took longest.
    pub elapsed_ns: f64,
    /// The value of the option `exclude`.
    pub excluded_tasks: String,
    pub(super) steps: f64,
    pub(super) nodes: usize,
    pub(super) has_shared_cores: bool,
    pub(super) numbers: BTreeMap<String, f64>,
    pub(super) parts: Vec<Part>,
    /// For each part, its counts in the order of [`Count::ALL`].
    pub(super) counts: Vec<[f64; 3]>,
    /// It is in the order of the ranks, and not empty.
    pub(super) kept: Vec<RankTimes>,
}

/// Returns the numbers of a run that can serve as parameters: `ranks`, and the metadata that are numbers.
pub fn numbers_of(run: &Run) -> BTreeMap<String, f64> {
    let as_number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
    let metadata = run.annotations.metadata.values();
    let numbers = metadata.filter_map(|entry| Some((entry.key.clone(), as_number(&entry.value)?)));
    numbers.chain([("ranks".into(), run.launch.ranks.into())]).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Task(SymbolId),
    Site(SymbolId),
    File(SymbolId),
    Function(FunctionId),
}

/// Numbers the parts of a run as they are met.
struct PartIndex<'a> {
    run: &'a Run,
    by_key: FxHashMap<Key, usize>,
    by_part: BTreeMap<Part, usize>,
}

impl PartIndex<'_> {
    /// Returns the element of `list` for a part, and first makes the list long enough.
    fn element<'b, T: Clone + Default>(&mut self, list: &'b mut Vec<T>, key: Key) -> &'b mut T {
        let next = self.by_part.len();
        let at = *self
            .by_key
            .entry(key)
            .or_insert_with(|| *self.by_part.entry(part_for(self.run, key)).or_insert(next));
        list.resize(list.len().max(at + 1), T::default());
        &mut list[at]
    }
}

fn part_for(run: &Run, key: Key) -> Part {
    let symbols = &run.symbols;
    match key {
        Key::Task(id) if symbols.is_reported(id) => Part::named(PartKind::Reported, symbols.name(id)),
        Key::Task(id) => {
            let own_name = |id| {
                if let Symbol::Task { name, .. } = symbols.get(id) { name.clone() } else { String::new() }
            };
            let mut names = Vec::from_iter(symbols.enclosing(id).map(own_name));
            names.reverse();
            Part { kind: PartKind::Task, names }
        }
        Key::Site(id) => {
            let Some(site) = symbols.call_site(id) else {
                return Part::other_mpi();
            };
            // An address would differ in a program that is built anew for each size.
            let place = match run.sources.get(&site.address) {
                Some(source) if source.line == 0 && !source.function.is_empty() => source.function.clone(),
                source => site.address.describe(source),
            };
            Part::named(PartKind::CallSite, format!("{} in {place}", site.function))
        }
        // Files that are numbered by step, rank or size are one part. The recorder writes `*` for numbers too, once it has many paths.
        Key::File(id) => {
            let mut path =
                Vec::from_iter(symbols.name(id).chars().map(|it| if it.is_ascii_digit() { '*' } else { it }));
            path.dedup_by(|a, b| [*a, *b] == ['*'; 2]);
            Part::named(PartKind::File, String::from_iter(path))
        }
        Key::Function(id) => Part::named(PartKind::Function, &symbols.functions().get(id).name),
    }
}

impl MeasuredRun {
    /// Measures `slice`, which is the whole run or the range that the user has selected.
    pub fn new(name: String, run: &Run, slice: &Slice) -> Result<Self, ModelError> {
        let busiest = slice.ranks.iter().max_by_key(|(_, data)| data.compute_ns()).map(|(&rank, _)| rank);
        let Some(busiest) = busiest.filter(|_| run.complete || slice.range.is_some()) else {
            return Err(ModelError::Unfinished(name));
        };
        let mut index = PartIndex { run, by_key: FxHashMap::default(), by_part: BTreeMap::new() };
        let mut counts = Vec::new();
        slice.ranks.iter().for_each(|(&rank, data)| add_counts(&mut index, rank, data, &mut counts));
        let ranks = Vec::from_iter(slice.ranks.keys().copied());
        let spaced = (0..SPACED_RANKS).map(|at| ranks[at * (ranks.len() - 1) / (SPACED_RANKS - 1)]);
        let kept = BTreeSet::from_iter(spaced.chain([busiest]));
        let kept = kept.into_iter().map(|rank| rank_times(&mut index, rank, &slice.ranks[&rank])).collect();
        let mut parts = Vec::from_iter(index.by_part);
        parts.sort_by_key(|(_, at)| *at);
        let option = run.launch.options.iter().find(|(name, _)| name == "exclude");
        Ok(Self {
            name,
            program: run.program().into(),
            ranks: run.launch.ranks,
            elapsed_ns: slice.ranks.values().map(|data| data.elapsed_ns).max().unwrap_or(0) as f64,
            excluded_tasks: option.map_or(String::new(), |(_, value)| value.clone()),
            steps: slice.ranks.values().map(|data| data.steps.count).max().unwrap_or(0) as f64,
            nodes: run.nodes.len(),
            has_shared_cores: has_shared_cores(run, &slice.ranks[&busiest]),
            numbers: numbers_of(run),
            parts: parts.into_iter().map(|(part, _)| part).collect(),
            counts,
            kept,
        })
    }

    /// Puts the counts and the times into the order of `all`, which is sorted and has the run's own parts.
    pub(super) fn use_order_of(&mut self, all: &[Part]) {
        fn moved<T: Copy + Default>(list: &[T], places: &[usize], length: usize) -> Vec<T> {
            let mut moved = vec![T::default(); length];
            list.iter().zip(places).for_each(|(&item, &at)| moved[at] = item);
            moved
        }
        let places = Vec::from_iter(
            std::mem::take(&mut self.parts).iter().map(|own| all.partition_point(|it| it < own)),
        );
        self.counts = moved(&self.counts, &places, all.len());
        self.kept.iter_mut().for_each(|rank| rank.parts = moved(&rank.parts, &places, all.len()));
    }
}

fn add_counts(index: &mut PartIndex<'_>, rank: u32, data: &FrameData, counts: &mut Vec<[f64; 3]>) {
    let symbols = &index.run.symbols;
    let mut add =
        |key, count: Count, amount: u64| index.element(counts, key)[count as usize] += amount as f64;
    data.tasks.iter().for_each(|(&id, time)| add(Key::Task(id), Count::Calls, time.calls));
    data.call_sites.iter().for_each(|(&id, stats)| add(Key::Site(id), Count::Calls, stats.calls));
    for (&id, stats) in data.files.iter() {
        add(Key::File(id), Count::Calls, stats.calls);
        add(Key::File(id), Count::Bytes, stats.read_bytes.saturating_add(stats.written_bytes));
    }
    for (link, stats) in data.traffic.iter() {
        let (sent, task) = (sent_for_key(symbols, rank, link, stats), link.task);
        for key in
            [Key::Site(link.site)].into_iter().chain((task != SymbolId::NONE).then_some(Key::Task(task)))
        {
            add(key, Count::Messages, sent.messages);
            add(key, Count::Bytes, sent.bytes);
        }
    }
}

fn rank_times(index: &mut PartIndex<'_>, rank: u32, data: &FrameData) -> RankTimes {
    let (symbols, compute_ns, mut parts) =
        (&index.run.symbols, data.compute_ns() as f64, Vec::<PartTime>::new());
    let mut add = |key, ns: f64, calls: u64| {
        let part = index.element(&mut parts, key);
        (part.ns, part.calls) = (part.ns + ns as f32, part.calls + calls as f32);
    };
    for (&id, time) in data.tasks.iter() {
        add(Key::Task(id), if symbols.is_reported(id) { time.total_ns() as f64 } else { 0.0 }, time.calls);
    }
    for (category, ns) in time_by_category(symbols, data) {
        if let TimeCategory::Task(id) = category {
            add(Key::Task(id), ns as f64, 0);
        }
    }
    // The calls of several threads can take longer than the rank was in MPI.
    let to_wall_time = (data.mpi_ns as f64 / total(data.call_sites.values()).time_ns.max(1) as f64).min(1.0);
    data.call_sites
        .iter()
        .for_each(|(&id, it)| add(Key::Site(id), it.time_ns as f64 * to_wall_time, it.calls));
    data.files.iter().for_each(|(&id, it)| add(Key::File(id), it.time_ns as f64, it.calls));
    let functions =
        owned_times(symbols.functions(), data, |key| key.thread == 0 && key.activity != Activity::Mpi);
    let sampled = total(functions.values());
    for (&id, own) in functions.iter() {
        add(Key::Function(id), compute_ns * own.time_ns as f64 / sampled.time_ns.max(1) as f64, 0);
    }
    data.tasks
        .iter()
        .for_each(|(&id, time)| index.element(&mut parts, Key::Task(id)).mpi_ns += time.mpi_ns as f32);
    RankTimes { rank, compute_ns, samples: sampled.count as f64, parts }
}

/// Returns whether a node had more ranks than CPUs for them, or the busiest rank waited long for a CPU.
fn has_shared_cores(run: &Run, busiest: &FrameData) -> bool {
    let mut nodes = BTreeMap::<u32, (usize, BTreeSet<u32>)>::new();
    for placement in run.ranks.values().map(|rank| &rank.placement) {
        let (ranks, cpus) = nodes.entry(placement.node).or_default();
        *ranks += 1;
        cpus.extend(&placement.cpus.0);
    }
    let cpu_wait = metrics::counter(&run.symbols, metrics::CPU_WAIT).and_then(|id| busiest.counters.get(&id));
    nodes.values().any(|(ranks, cpus)| !cpus.is_empty() && *ranks > cpus.len())
        || cpu_wait
            .is_some_and(|&ns| ns as f64 > SHARED_CORE_NS.max(SHARED_CORE_SHARE * busiest.elapsed_ns as f64))
}
