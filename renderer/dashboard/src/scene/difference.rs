//! Builds the scene of (run − base run), for two runs with the same ranks. It is an ordinary scene with
//! differences as its values and diverging scales, so the panes need no second way to draw.
//!
//! The *base* is run 0, which the other runs are compared with. A *scene* is the analysed data that one
//! picture shows. A *slice* is each rank's data, summed over a range of steps. A *patch* is a box of the
//! program's mesh that one rank owns.

use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::difference::Difference;
use rankscope_analysis::projection::Origin;
use rankscope_analysis::projection::roll_up;
use rankscope_analysis::traffic::Traffic;
use rankscope_config::view::{Level, Query};
use rankscope_model::metric::Metric;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::field_builder::FieldBuilder;
use super::{RunStatus, Scales, Scene};
use crate::scale::Scale;

/// A scale covers at least this share of the base run's greatest value, so that noise stays pale.
const MIN_SHARE: f64 = 0.2;

/// The greatest finite magnitude among `values`.
fn extreme(values: &[f64]) -> f64 {
    values.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most))
}

impl Scene {
    /// Builds the scene of `run` minus `base`, each summed over its own range of steps. The machine and the
    /// patches come from `run`, and `name` replaces the program's name in the header.
    pub(crate) fn difference(
        name: String,
        base: (&Run, &Slice),
        (run, slice): (&Run, &Slice),
        query: &Query,
    ) -> Self {
        let query = &Query { charts: Vec::new(), ..query.clone() };
        let scene = Self::new(run, slice, query, RunStatus::for_stored(run), None);
        let both = Difference::new((&base.0.symbols, base.1), (&run.symbols, slice));
        let (rank_map, symbols) = (&*scene.rank_map, &both.symbols);
        let metric = Metric::find(symbols, &query.colour_by).unwrap_or_default();
        let scale = |changes: &[f64], greatest: f64| {
            Scale::diverging(extreme(changes).max(MIN_SHARE * greatest), metric.unit(symbols))
        };

        let rolled_up = |values: &[f64]| roll_up(rank_map, values, query.roll_up, query.reduce);
        let (own, before) =
            (rank_map.by_slot(both.by_rank(metric)), rank_map.by_slot(both.base.by_rank(symbols, metric)));
        let values = rolled_up(&own);
        let rank = scale(&values, extreme(&rolled_up(&before)));

        let (projection, greatest) = both.on_patches(metric);
        // If every box has moved, as after a rebalancing, no patch has a change of its own.
        let has_own_values =
            query.roll_up == Level::Rank && projection.patches.iter().any(|it| !it.value.is_nan());
        let mut builder = FieldBuilder::new(rank_map, projection.patches.len());
        builder.extend(projection.patches);
        let origin = if has_own_values { projection.origin } else { Origin::Owner };
        let patches = builder.into_field(origin, &values);
        let with_own_values = patches.as_ref().filter(|_| origin != Origin::Owner);
        let patch = with_own_values.map_or(rank.clone(), |field| scale(&field.range, greatest));

        let minus = |own: &Breakdown, earlier: Breakdown| {
            let mut change = own.minus(&earlier);
            change.longest = change.longest.max(MIN_SHARE as f32 * earlier.longest);
            change
        };
        let breakdown = minus(&scene.breakdown, Breakdown::new(symbols, &both.base));
        let by_function = scene.by_function.as_ref().zip(Breakdown::by_function(symbols, &both.base));
        let by_function = by_function.map(|(own, earlier)| minus(own, earlier));

        let sent = Traffic::new(symbols, rank_map, &both.base, scene.traffic_filter);
        let traffic = scene.traffic.minus(&sent);
        let busiest = traffic.extreme().max(MIN_SHARE * sent.extreme());
        let scales = Scales {
            rank,
            own: scale(&own, extreme(&before)),
            patch,
            traffic: Scale::diverging(busiest, scene.traffic_filter.measure.unit()),
        };
        Self {
            is_difference: true,
            program: name,
            steering: None,
            timeline: None,
            threads: Default::default(),
            gpus: scene.gpus.without_values(),
            findings: Vec::new(),
            metrics: Metric::all(symbols),
            places: None,
            grid: scene.grid.and_then(|grid| grid.recoloured(rank_map, &values)),
            symbols: both.symbols,
            metric,
            own_values: own,
            shown_values: values,
            patches,
            breakdown,
            by_function,
            traffic,
            scales,
            ..scene
        }
    }
}
