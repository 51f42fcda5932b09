//! All that one picture shows, worked out from the run. It owns its data, so drawing holds no lock.

use std::collections::BTreeMap;

use egui::Color32;
use rankscope_model::analysis::breakdown::{Breakdown, Piece};
use rankscope_model::analysis::efficiency::Efficiency;
use rankscope_model::analysis::findings::{self, Finding};
use rankscope_model::analysis::metric::Metric;
use rankscope_model::analysis::patches::{self, Origin, Projection};
use rankscope_model::analysis::strip::Strip;
use rankscope_model::application::GridPlace;
use rankscope_model::machine::{Node, Placement, metrics};
use rankscope_model::run::{Run, STALE_NS};
use rankscope_model::slice::Slice;
use rankscope_model::symbols::Symbols;
use rankscope_model::text;

use crate::canvas::Fill;
use crate::scale::Scale;
use crate::theme;
use crate::traffic::Traffic;
use crate::view::Query;

const MOST_BARS: u64 = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Live,
    Finished,
    /// It has not finished, and no news is coming: it was killed, or is stuck, or this is a stored picture.
    Unfinished,
}

pub struct Rank {
    pub placement: Placement,
    pub grid: Option<GridPlace>,
    /// How far its news is behind the newest, if that is long.
    pub silent_ns: Option<u64>,
}

pub struct Scene {
    pub query: Query,
    pub status: Status,
    pub program: String,
    pub symbols: Symbols,
    pub nodes: BTreeMap<u32, Node>,
    pub ranks: BTreeMap<u32, Rank>,
    pub slice: Slice,
    pub efficiency: Option<Efficiency>,
    pub findings: Vec<Finding>,
    pub summary: String,
    pub breakdown: Breakdown,
    pub metrics: Vec<Metric>,
    /// The chosen metric, by rank.
    pub values: BTreeMap<u32, f64>,
    pub resident_bytes: BTreeMap<u32, f64>,
    pub projection: Projection,
    pub traffic: Traffic,
    pub strip: Strip,
    pub rank_scale: Scale,
    pub patch_scale: Scale,
    pub traffic_scale: Scale,
    pub strip_scale: Scale,
}

impl Scene {
    /// Scales are taken over from the `earlier` scene where they still serve.
    pub fn new(run: &Run, slice: Slice, query: Query, status: Status, earlier: Option<&Self>) -> Self {
        let symbols = &run.symbols;
        let earlier = earlier.filter(|old| old.query == query && old.slice.basis() == slice.basis());
        let metrics = Metric::all(run);
        let values = query.metric.by_rank(symbols, &slice);
        let unit = query.metric.unit(symbols);
        let rank_scale =
            Scale::linear(values.values().copied(), unit).or_keep(earlier.map(|old| &old.rank_scale));

        let projection = patches::project(symbols, &slice, query.metric);
        let patch_values = projection.patches.iter().filter_map(|patch| patch.value);
        let patch_scale = match projection.origin {
            Origin::Owner => rank_scale.clone(),
            Origin::Patch { .. } => {
                Scale::linear(patch_values, unit).or_keep(earlier.map(|old| &old.patch_scale))
            }
        };
        // A gauge means the same on a rank as on a patch, so one scale serves both.
        let rank_scale = match (query.metric, projection.origin) {
            (Metric::Gauge(_), Origin::Patch { .. })
                if values.values().all(|&value| patch_scale.holds(value)) =>
            {
                patch_scale.clone()
            }
            _ => rank_scale,
        };

        let traffic = Traffic::of(run, &slice, query.kind, query.count_messages);
        let traffic_values = traffic.cells.values().map(|pair| traffic.value(pair));
        let traffic_scale = Scale::log(traffic_values, if query.count_messages { "" } else { "bytes" })
            .or_keep(earlier.map(|old| &old.traffic_scale));

        let end = if status == Status::Live { run.frontier() } else { run.furthest() };
        let strip = Strip::of(run, end, MOST_BARS, theme::TASKS.len());
        let heights = strip.bars.iter().map(|bar| bar.layers.iter().sum::<f64>().max(bar.busiest));
        let strip_scale = Scale::linear(heights, "ns");

        let memory = metrics.iter().find(|metric| metric.name(symbols) == metrics::RESIDENT_MEMORY);
        let newest_ns = run.newest_ns();
        let rank = |history: &rankscope_model::history::RankHistory| Rank {
            placement: history.placement.clone(),
            grid: history.grid.clone(),
            silent_ns: Some(run.silence_ns(history, newest_ns))
                .filter(|&ns| ns >= STALE_NS && !history.finished),
        };
        Self {
            status,
            program: run.program().into(),
            symbols: symbols.clone(),
            nodes: run.nodes.clone(),
            ranks: run.ranks.iter().map(|(&number, history)| (number, rank(history))).collect(),
            efficiency: Efficiency::of(&slice),
            findings: findings::findings(run, &slice),
            summary: findings::summary(run, &slice),
            breakdown: Breakdown::of(symbols, &slice),
            resident_bytes: memory.map(|metric| metric.by_rank(symbols, &slice)).unwrap_or_default(),
            query,
            slice,
            metrics,
            values,
            projection,
            traffic,
            strip,
            rank_scale,
            patch_scale,
            traffic_scale,
            strip_scale,
        }
    }

    pub fn metric_name(&self) -> String {
        self.query.metric.name(&self.symbols)
    }

    /// `compute time per rank, per step`.
    pub fn metric_caption(&self, per: &str) -> String {
        format!("{} per {per}, {}", self.metric_name(), self.query.metric.summary(self.slice.basis()))
    }

    pub fn rank_fill(&self, rank: u32) -> Fill {
        Fill::of(self.values.get(&rank).copied(), &self.rank_scale)
    }

    /// The rank with the highest value, which stands for a group that shares a cell.
    pub fn worst(&self, ranks: impl IntoIterator<Item = u32>) -> Option<u32> {
        let value = |rank: &u32| self.values.get(rank).copied().unwrap_or(f64::NEG_INFINITY);
        ranks.into_iter().max_by(|a, b| value(a).total_cmp(&value(b)))
    }

    pub fn rank_value(&self, rank: u32) -> String {
        self.values.get(&rank).map_or("no data".into(), |&value| self.rank_scale.show(value))
    }

    /// `node03 · CPUs 0-3`.
    pub fn whereabouts(&self, rank: u32) -> String {
        let Some(Rank { placement: Placement { host, cpus, .. }, .. }) = self.ranks.get(&rank) else {
            return String::new();
        };
        format!("{host} · CPU{} {cpus}", if cpus.0.len() == 1 { "" } else { "s" })
    }

    pub fn rank_tooltip(&self, rank: u32) -> String {
        let silence = self.ranks.get(&rank).and_then(|rank| rank.silent_ns);
        let silence =
            silence.map_or(String::new(), |ns| format!("\nlast heard {} ago", text::duration(ns as f64)));
        let (place, caption) = (self.whereabouts(rank), self.metric_caption("rank"));
        format!("Rank {rank} · {place}\n{caption}: {}{silence}", self.rank_value(rank))
    }

    pub fn piece_name(&self, piece: Piece) -> String {
        piece.name(&self.symbols, self.breakdown.has_tasks())
    }

    /// A task has the colour that it has in the strip.
    pub fn task_colour(&self, piece: Piece) -> Color32 {
        let index = self.strip.tasks.iter().position(|&task| Piece::Task(task) == piece);
        match (piece, index) {
            (Piece::Function(_), _) => theme::MPI,
            (_, Some(index)) => theme::TASKS[index],
            _ if self.strip.tasks.is_empty() => theme::TASKS[0],
            _ => theme::OTHER_COMPUTE,
        }
    }
}
