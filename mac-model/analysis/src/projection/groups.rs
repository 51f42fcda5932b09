//! Reduces a metric over groups of ranks: NUMA domains, nodes or switches.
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
