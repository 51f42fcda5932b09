//! The POP efficiencies, with useful time being time outside MPI.

use serde::Serialize;

use crate::slice::Slice;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Efficiency {
    /// Mean useful time over the greatest. Over many steps it is an upper bound on that of each step.
    pub load_balance: f64,
    /// The greatest useful time over the elapsed time.
    pub communication: f64,
    /// Their product.
    pub parallel: f64,
}

impl Efficiency {
    /// The POP method calls for a closer look below this.
    pub const ACCEPTABLE: f64 = 0.8;

    /// `None` until some useful time has been recorded.
    pub fn of(slice: &Slice) -> Option<Self> {
        let (ranks, presence) = (|| slice.ranks.values(), slice.presence());
        let loads = ranks().map(|activity| activity.compute_ns() as f64 / presence(activity));
        let most = loads.reduce(f64::max).filter(|&most| most > 0.0)?;
        let mean = ranks().map(|own| own.compute_ns() as f64).sum::<f64>()
            / ranks().map(|own| presence(own)).sum::<f64>();
        let elapsed = slice.ranks.values().map(|activity| activity.elapsed_ns).max()? as f64;
        Some(Self { load_balance: mean / most, communication: most / elapsed, parallel: mean / elapsed })
    }
}
