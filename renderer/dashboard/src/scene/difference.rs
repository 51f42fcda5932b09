//! A scene of one run less another with the same ranks.

use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::difference::Difference;
use rankscope_analysis::patches::Origin;
use rankscope_analysis::roll_up::roll_up;
use rankscope_analysis::traffic::Traffic;
use rankscope_config::view::{Level, Query};
use rankscope_model::metric::Metric;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::field_builder::{self, Boxes};
use super::{RunStatus, Scales, Scene};
use crate::scale::Scale;

/// A scale reaches at least this share of the base's greatest value, so that noise stays pale.
const LEAST_SHARE: f64 = 0.2;

fn extreme(values: &[f64]) -> f64 {
    values.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most))
}

impl Scene {
    /// On the machine and the patches of `run`.
    pub(crate) fn difference(
        name: String,
        base: (&Run, &Slice),
        (run, slice): (&Run, &Slice),
        query: &Query,
    ) -> Self {
        let query = &Query { charts: Vec::new(), ..query.clone() };
        let scene = Self::new(run, slice, query, RunStatus::for_stored(run), None);
        let both = Difference::new((&base.0.symbols, base.1), (&run.symbols, slice));
        let (site, symbols) = (&*scene.site, &both.symbols);
        let metric = Metric::find(symbols, &query.colour_by).unwrap_or_default();
        let scale = |changes: &[f64], greatest: f64| {
            Scale::diverging(extreme(changes).max(LEAST_SHARE * greatest), metric.unit(symbols))
        };

        let rolled_up = |values: &[f64]| roll_up(site, values, query.roll_up, query.reduce);
        let (own, before) =
            (site.by_slot(both.by_rank(metric)), site.by_slot(both.base.by_rank(symbols, metric)));
        let values = rolled_up(&own);
        let rank = scale(&values, extreme(&rolled_up(&before)));

        let (projection, greatest) = both.on_patches(metric);
        let mut boxes = Boxes::new(site, projection.patches.len());
        boxes.extend(projection.patches);
        let origin = if query.roll_up == Level::Rank { projection.origin } else { Origin::Owner };
        let patches = boxes.into_field(origin, &values);
        let of_their_own = patches.as_ref().filter(|_| origin != Origin::Owner);
        let patch = of_their_own.map_or(rank.clone(), |field| scale(&field.range, greatest));

        let earlier = Breakdown::new(symbols, &both.base);
        let mut breakdown = scene.breakdown.minus(&earlier);
        breakdown.longest = breakdown.longest.max(LEAST_SHARE as f32 * earlier.longest);

        let sent = Traffic::new(symbols, site, &both.base, scene.filter);
        let traffic = scene.traffic.minus(&sent);
        let busiest = traffic.extreme().max(LEAST_SHARE * sent.extreme());
        let scales = Scales {
            rank,
            own: scale(&own, extreme(&before)),
            patch,
            traffic: Scale::diverging(busiest, scene.filter.measure.unit()),
        };
        Self {
            is_difference: true,
            program: name,
            panel: None,
            threads: Default::default(),
            findings: Vec::new(),
            metrics: Metric::all(symbols),
            grid: field_builder::of_grid(site, &values),
            symbols: both.symbols,
            metric,
            own,
            values,
            patches,
            breakdown,
            traffic,
            scales,
            ..scene
        }
    }
}
