//! A metric's values over the ranks: rolled up the machine, and summed up in a few figures.

use rankscope_config::view::{Level, Reduce};

use crate::rank_map::RankMap;

/// Gives each rank that has a value that of its NUMA domain, node or switch. Values are by slot, with NaN for none.
pub fn roll_up(site: &RankMap, values: &[f64], level: Level, reduce: Reduce) -> Vec<f64> {
    let group = |slot: usize| {
        let address = site.resources[slot];
        match level {
            Level::Rank => slot,
            // A node's ranks that are in no one domain go together.
            Level::Numa => address.numa.map_or(values.len() + address.host as usize, |first| first as usize),
            Level::Node => address.host as usize,
            Level::Switch => address.switch as usize,
        }
    };
    let mut groups = vec![(f64::NAN, 0.0); values.len() + site.hosts.len() + site.switches.len()];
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// Each with the first slot that holds it.
    pub min: (f64, u32),
    pub max: (f64, u32),
    pub mean: f64,
    /// The standard deviation of the population.
    pub deviation: f64,
}

impl Spread {
    /// Over those of `slots` that have a value.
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
