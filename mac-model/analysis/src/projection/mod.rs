//! Projects a metric from the entities on which it was measured onto the others.
//!
//! A rank owns its patches (the boxes of the application's mesh) and its threads, and is placed in a NUMA domain, a
//! node and a switch. Every metric has a value on a rank, and the projection goes two ways from there:
//!
//! - Up, to a group of ranks, [`roll_up`] takes the sum, mean, minimum or maximum.
//! - Down, to a patch or a thread, it takes that entity's own [part](Metric::parts) of the metric. If the metric is
//!   not measured on such entities, each has its owner's value. See [`project`] and [`on_threads`].
//!
//! Nothing here depends on the kind of a metric, other than whether it is a level or adds up.

mod groups;
mod patches;
mod places;

use rankscope_model::basis::Basis;
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::schema::Entity;
use rankscope_model::symbols::Symbols;

pub use self::groups::roll_up;
pub use self::patches::{Origin, PatchValue, Projection, project};
pub use self::places::{Place, by_place};

/// Returns a function that gives a thread of the rank with this `data` its own value of `metric`, on this `basis`.
/// It gives `None` if the thread has only its owner's value.
pub fn on_threads(
    symbols: &Symbols,
    data: &FrameData,
    metric: Metric,
    basis: Basis,
) -> impl Fn(u32) -> Option<f64> {
    let (parts, divisor) = (metric.parts(symbols, data, Entity::Thread), basis.divisor_for(data));
    move |thread| {
        let part = parts.as_ref()?.get(&thread.into()).copied().unwrap_or_default();
        if metric.is_gauge() { (part.samples > 0).then(|| part.amount()) } else { Some(part.sum / divisor) }
    }
}
