//! The scales of one picture.

use rankscope_analysis::patches::Origin;
use rankscope_config::view::Level;

use super::Scene;
use crate::scale::Scale;

#[derive(Clone)]
pub struct Scales {
    /// Of the values that ranks are painted with, and of their own values before the roll-up.
    pub rank: Scale,
    pub own: Scale,
    pub patch: Scale,
    pub traffic: Scale,
}

impl Default for Scales {
    fn default() -> Self {
        let none = Scale::linear([], "");
        Self { rank: none.clone(), own: none.clone(), patch: none, traffic: Scale::log([], "") }
    }
}

impl Scales {
    /// Each is kept from the `earlier` ones for as long as it serves.
    pub(super) fn of(scene: &Scene, earlier: Option<&Self>) -> Self {
        let unit = scene.metric.unit(&scene.symbols);
        let linear = |values: &[f64], old: fn(&Self) -> &Scale| {
            Scale::linear(values.iter().copied(), unit).or_keep(earlier.map(old))
        };
        let painted: Vec<f64> = scene.values.iter().copied().chain(scene.threads.values()).collect();
        let mut rank = linear(&painted, |old| &old.rank);
        let patch = match scene.patches.as_ref().filter(|field| field.origin != Origin::Owner) {
            Some(field) => linear(&field.range, |old| &old.patch),
            None => rank.clone(),
        };
        // A gauge means the same on a rank as on a patch, so one scale serves both.
        if scene.metric.is_gauge() && scene.values.iter().all(|&value| value.is_nan() || patch.holds(value)) {
            rank = patch.clone();
        }
        let is_rolled_up = scene.query.roll_up != Level::Rank;
        Self {
            own: if is_rolled_up { linear(&scene.own, |old| &old.own) } else { rank.clone() },
            traffic: Scale::log(scene.traffic.bounds().into_iter().flatten(), scene.filter.measure.unit())
                .or_keep(earlier.map(|old| &old.traffic)),
            rank,
            patch,
        }
    }

    /// Scales that serve both pictures.
    pub fn joined(&self, other: &Self) -> Self {
        Self {
            rank: self.rank.joined(&other.rank),
            own: self.own.joined(&other.own),
            patch: self.patch.joined(&other.patch),
            traffic: self.traffic.joined(&other.traffic),
        }
    }
}
