//! A time as it varies over the steps of a run, and the noise in the difference between two such series.
//!
//! Noise that is measured within the runs leaves out what differs from run to run, such as a machine that is busier all
//! through one of them. Only repeats show that.

use std::ops::Range;

use rankscope_scaling::student_t;

/// A series has at most this many values, which is enough for a chart.
pub(super) const MAX_BINS: usize = 240;
/// Neighbouring steps are correlated, so noise is measured between the means of at most this many long
/// batches.
const MAX_BATCHES: usize = 16;
/// Fewer batches than this give no usable measure of noise.
const MIN_BATCHES: usize = 4;

/// A list (`.0`) of nanoseconds per step, in bins that each cover an equal share of a run's steps.
#[derive(Clone, Debug, Default)]
pub struct Series(pub Vec<f64>);

impl Series {
    pub(super) fn zeros(bins: usize) -> Self {
        Self(vec![0.0; bins])
    }

    /// Adds a value that applies over `span`, a range of fractions of the run from 0 to 1. A bin gets it in
    /// proportion to the overlap.
    pub(super) fn add(&mut self, span: &Range<f64>, value: f64) {
        let bins = self.0.len();
        let (from, to) = (span.start * bins as f64, span.end * bins as f64);
        for bin in from as usize..(to.ceil() as usize).min(bins) {
            self.0[bin] += value * (to.min(bin as f64 + 1.0) - from.max(bin as f64));
        }
    }

    /// Returns the mean over all steps, or 0 for an empty series.
    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len().max(1) as f64
    }

    /// Returns the mean of several series, with as many bins as the shortest has.
    pub(super) fn mean_of(all: &[Self]) -> Self {
        let bins = all.iter().map(|series| series.0.len()).min().unwrap_or(0);
        let all = Vec::from_iter(all.iter().map(|series| series.in_bins(bins)));
        Self(
            (0..bins)
                .map(|bin| all.iter().map(|series| series.0[bin]).sum::<f64>() / all.len() as f64)
                .collect(),
        )
    }

    /// Resamples the series to this many bins, keeping its mean.
    fn in_bins(&self, bins: usize) -> Self {
        let (mut coarser, count) = (Self::zeros(bins), self.0.len() as f64);
        for (bin, &value) in self.0.iter().enumerate() {
            coarser.add(&(bin as f64 / count..(bin + 1) as f64 / count), value);
        }
        coarser
    }

    /// Returns half the width of the 95% interval for the difference of the two means, or `None` with too few
    /// values. Batches are compared in pairs, so a trend that both runs share, such as slowing down as a mesh
    /// grows, is not noise.
    pub(super) fn noise(&self, other: &Self) -> Option<f64> {
        let count = self.0.len().min(other.0.len()).min(MAX_BATCHES);
        if count < MIN_BATCHES {
            return None;
        }
        let pairs = self.in_bins(count).0.into_iter().zip(other.in_bins(count).0);
        let changes = Self(pairs.map(|(own, theirs)| theirs - own).collect());
        let (mean, freedom) = (changes.mean(), (count - 1) as f64);
        let variance = changes.0.iter().map(|change| (change - mean).powi(2)).sum::<f64>() / freedom;
        Some(student_t(freedom) * (variance / count as f64).sqrt())
    }
}

/// Returns half the width of the 95% interval for the difference between the means of two sets of repeats. Both are
/// taken to vary alike, so one of them may be a single run. Returns `None` with fewer than four runs in all.
pub(super) fn noise_between_runs(sides: [&[f64]; 2]) -> Option<f64> {
    let squares = |runs: &[f64]| {
        let mean = runs.iter().sum::<f64>() / runs.len() as f64;
        runs.iter().map(|ns| (ns - mean).powi(2)).sum::<f64>()
    };
    let [a, b] = sides.map(|runs| runs.len() as f64);
    let variance = (squares(sides[0]) + squares(sides[1])) / (a + b - 2.0);
    (a + b >= 4.0).then(|| student_t(a + b - 2.0) * (variance * (1.0 / a + 1.0 / b)).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coarser_bins_keep_the_mean() {
        let series = Series((0..37).map(|step| f64::from(step * step)).collect());
        assert!((1..37).all(|bins| (series.in_bins(bins).mean() - series.mean()).abs() < 1e-9));
    }
}
