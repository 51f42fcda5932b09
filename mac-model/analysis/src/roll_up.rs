//! Reduces a metric over the ranks: to NUMA domains, nodes or switches, or to a few statistics.
//!
//! Values are listed by slot, which is a rank's position in the node order of a [`RankMap`]. NaN means no
//! value.

use rankscope_config::view::{Level, Reduce};

use crate::rank_map::RankMap;

/// Replaces each rank's value with the sum, mean, minimum or maximum over its NUMA domain, node or switch. A
/// rank without a value stays NaN.
pub fn roll_up(rank_map: &RankMap, values: &[f64], level: Level, reduce: Reduce) -> Vec<f64> {
    let group = |slot: usize| {
        let resources = rank_map.resources[slot];
        match level {
            Level::Rank => slot,
            // The ranks of a node that are not bound to one domain form a group of their own.
            Level::Numa => {
                resources.numa.map_or(values.len() + resources.host as usize, |first| first as usize)
            }
            Level::Node => resources.host as usize,
            Level::Switch => resources.switch as usize,
        }
    };
    // For each group: the reduction so far, and its number of values.
    let mut groups = vec![(f64::NAN, 0.0); values.len() + rank_map.hosts.len() + rank_map.switches.len()];
    for (slot, &value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
        let (so_far, count) = &mut groups[group(slot)];
        *so_far = match reduce {
            Reduce::Sum | Reduce::Mean if *count > 0.0 => *so_far + value,
            Reduce::Min => so_far.min(value),
            _ => so_far.max(value),
        };
        *count += 1.0;
    }
    let value = |(value, count): (f64, f64)| if reduce == Reduce::Mean { value / count } else { value };
    (0..values.len())
        .map(|slot| if values[slot].is_nan() { f64::NAN } else { value(groups[group(slot)]) })
        .collect()
}

/// Statistics of a metric over some ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// The least value, with the first slot that has it.
    pub min: (f64, u32),
    /// The greatest value, with the first slot that has it.
    pub max: (f64, u32),
    /// The mean.
    pub mean: f64,
    /// The standard deviation of the population.
    pub deviation: f64,
}

impl Spread {
    /// Computes the statistics over those of `slots` that have a value. Returns `None` if none has.
    pub fn compute(values: &[f64], slots: impl Iterator<Item = u32> + Clone) -> Option<Self> {
        let known = slots.map(|slot| (values[slot as usize], slot)).filter(|(value, _)| !value.is_nan());
        let first = known.clone().next()?;
        let (mut min, mut max, mut sum, mut count) = (first, first, 0.0, 0.0);
        for entry in known.clone() {
            min = if entry.0 < min.0 { entry } else { min };
            max = if entry.0 > max.0 { entry } else { max };
            (sum, count) = (sum + entry.0, count + 1.0);
        }
        let mean = sum / count;
        let variance = known.map(|(value, _)| (value - mean).powi(2)).sum::<f64>() / count;
        Some(Self { min, max, mean, deviation: variance.sqrt() })
    }
}
