//! Colours the patches of a scene by a metric, and chooses the metrics that are worth showing.
//!
//! A *scene* is the analysed data that one picture shows. A *slice* is each rank's data, summed over a range of steps. A
//! *patch* is a box of the program's mesh that one rank owns.

use rankscope_analysis::projection::{Origin, Projection, by_place, project};
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::rebalance::Plan;
use rankscope_config::view::{Level, Query};
use rankscope_model::gpu_load::UTILISATION;
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::time_category::TimeCategory;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::field_builder::{self, FieldBuilder};
use super::{Field, Scene, preview};
use crate::scale::Scale;

/// This many of the costliest tasks, and of the costliest functions, are notable.
const NOTABLE_PARTS: usize = 3;

/// What the patches are coloured by.
pub(super) struct Colouring<'a> {
    pub run: &'a Run,
    pub slice: &'a Slice,
    pub rank_map: &'a RankMap,
    pub query: &'a Query,
    pub metric: Metric,
    /// The rebalancing that is previewed.
    pub plan: Option<&'a Plan<'a>>,
}

impl Colouring<'_> {
    /// Returns the patches. `values` has the value that each rank is coloured by.
    pub(super) fn patches(&self, values: &[f64]) -> Option<Field> {
        let &Self { run, slice, rank_map, query, metric, plan } = self;
        let count = slice.ranks.values().map(|data| data.patches.len()).sum();
        let Projection { patches, origin } = match plan {
            Some(plan) => preview::moved(
                project(&run.symbols, slice, metric, Vec::new),
                plan,
                FieldBuilder::new(rank_map, count),
            ),
            None => project(&run.symbols, slice, metric, || FieldBuilder::new(rank_map, count)),
        };
        patches.into_field(if query.roll_up == Level::Rank { origin } else { Origin::Owner }, values)
    }

    /// Returns where the metric's amount lay in a mesh that has changed during the run, with its scale.
    pub(super) fn places(&self) -> Option<(Field, Scale)> {
        let has_own_values =
            self.slice.range.is_none() && self.plan.is_none() && self.query.roll_up == Level::Rank;
        let places = has_own_values.then(|| by_place(self.run, self.metric))??;
        let field = field_builder::places_field(self.rank_map, &places)?;
        let scale = Scale::linear(field.range, self.metric.unit(&self.run.symbols));
        Some((field, scale))
    }
}

impl Scene {
    /// Lists the metrics that say the most about `slice`, with the scene's own first. A metric comes only once.
    pub fn notable_metrics(&self, slice: &Slice) -> Vec<Metric> {
        let functions = self.symbols.functions();
        let of_part = |&(category, _): &(TimeCategory, f64)| match category {
            TimeCategory::Task(task) => Some(Metric::Task(task)),
            TimeCategory::Sampled(id) if functions.get(id).is_named() => {
                Some(Metric::Sampled(functions.get(id).namesake))
            }
            _ => None,
        };
        let breakdowns = [Some(&self.breakdown), self.by_function.as_ref()].into_iter().flatten();
        let parts = breakdowns.flat_map(|it| it.means.iter().filter_map(of_part).take(NOTABLE_PARTS));
        let has_much = |metric: &Metric| {
            let amount = |data| metric.amount(&self.symbols, 0, data).unwrap_or(0.0);
            slice.ranks.values().any(|data| amount(data) > 0.01 * data.elapsed_ns as f64)
        };
        let mut metrics = Vec::new();
        let candidates = ([self.metric, Metric::Compute, Metric::Mpi].into_iter())
            .chain(self.findings.first().map(|finding| finding.paint))
            .chain([Metric::Io, Metric::Idle, Metric::GpuWait].into_iter().filter(has_much))
            .chain(Metric::find(&self.symbols, UTILISATION))
            .chain(parts)
            .chain([Metric::BytesSent])
            .chain(Metric::find(&self.symbols, metrics::RESIDENT_MEMORY));
        for metric in candidates {
            if !metrics.contains(&metric) {
                metrics.push(metric);
            }
        }
        metrics
    }
}
