//! A time from step to step, and how far its mean can be trusted.

use std::ops::Range;

/// A series has at most this many values.
pub(super) const MOST_BINS: usize = 240;
/// Neighbouring steps are alike, so noise is taken between the means of a few long stretches.
const MOST_STRETCHES: usize = 16;
const LEAST_STRETCHES: usize = 4;

/// Nanoseconds a step, over equal parts of a run's steps.
#[derive(Clone, Debug, Default)]
pub struct Series(pub Vec<f64>);

impl Series {
    pub(super) fn zeros(bins: usize) -> Self {
        Self(vec![0.0; bins])
    }

    /// Adds a `value` that holds over this `span` of the fractions from 0 to 1.
    pub(super) fn add(&mut self, span: &Range<f64>, value: f64) {
        let bins = self.0.len();
        let (from, to) = (span.start * bins as f64, span.end * bins as f64);
        for bin in from as usize..(to.ceil() as usize).min(bins) {
            self.0[bin] += value * (to.min(bin as f64 + 1.0) - from.max(bin as f64));
        }
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len().max(1) as f64
    }

    fn in_bins(&self, bins: usize) -> Self {
        let (mut coarser, count) = (Self::zeros(bins), self.0.len() as f64);
        for (bin, &value) in self.0.iter().enumerate() {
            coarser.add(&(bin as f64 / count..(bin + 1) as f64 / count), value);
        }
        coarser
    }

    /// Half the width of the 95% interval for the difference of the means, or `None` with too few values.
    /// Stretches are paired, so what both runs do alike, such as slowing down as a mesh grows, is no noise.
    pub(super) fn noise(&self, other: &Self) -> Option<f64> {
        let count = self.0.len().min(other.0.len()).min(MOST_STRETCHES);
        if count < LEAST_STRETCHES {
            return None;
        }
        let pairs = self.in_bins(count).0.into_iter().zip(other.in_bins(count).0);
        let changes = Self(pairs.map(|(own, theirs)| theirs - own).collect());
        let (mean, freedom) = (changes.mean(), (count - 1) as f64);
        let variance = changes.0.iter().map(|change| (change - mean).powi(2)).sum::<f64>() / freedom;
        Some(student_t(freedom) * (variance / count as f64).sqrt())
    }
}

/// The 97.5% point of Student's distribution, by its expansion about the normal one.
fn student_t(freedom: f64) -> f64 {
    1.96 + 2.372 / freedom + 2.823 / freedom.powi(2) + 2.556 / freedom.powi(3) + 1.59 / freedom.powi(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn students_t_matches_the_tables() {
        for (freedom, value) in [(3.0, 3.182), (7.0, 2.365), (15.0, 2.131)] {
            assert!((student_t(freedom) - value).abs() < 0.005, "{freedom}");
        }
    }

    #[test]
    fn coarser_bins_keep_the_mean() {
        let series = Series((0..37).map(|step| f64::from(step * step)).collect());
        assert!((1..37).all(|bins| (series.in_bins(bins).mean() - series.mean()).abs() < 1e-9));
    }
}
