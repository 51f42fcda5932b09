//! Sums up a metric over the ranks in a few statistics.
//!
//! Values are listed by slot, which is a rank's position when ranks are sorted by switch and node. NaN means no
//! value.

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
