//! Corrects the laws of sampled parts by their sum, which a clock has measured.
//!
//! A part with few samples fits several laws about equally well, and those differ widely in a larger run. The sum has no sampling
//! error, so it tells which combination of the parts' laws is right. Each law's values at the measured points are taken to be normally
//! distributed, with the covariance from its own fit.

use std::ops::{Add, Sub};

use nalgebra::{Cholesky, DMatrix, DVector, Dyn, Matrix4xX, U4};

use crate::design::Design;
use crate::fit::Fit;
use crate::least_squares::Candidate;

/// No law is exact. The laws' sum is tried with each of these relative errors, and the one that explains the runs best is taken.
const ERRORS_OF_LAWS: [f64; 4] = [0.001, 0.004, 0.015, 0.05];
/// The sum's relative noise if there are too few repeats to measure that.
const EXPECTED_NOISE: f64 = 0.03;
const MIN_REPEATS: usize = 3;
/// A part with less than this share of the sum keeps its own best law.
const MIN_SHARE: f64 = 0.01;

/// A normal distribution of the values at all points.
#[derive(Clone)]
struct Values {
    mean: DVector<f64>,
    covariance: DMatrix<f64>,
}

impl Add<&Values> for Values {
    type Output = Self;

    fn add(self, other: &Self) -> Self {
        Self { mean: self.mean + &other.mean, covariance: self.covariance + &other.covariance }
    }
}

impl Sub<&Values> for Values {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        Self { mean: self.mean - &other.mean, covariance: self.covariance - &other.covariance }
    }
}

impl Values {
    /// Returns the logarithm of the density at zero, up to a constant.
    fn log_likelihood_of_zero(self) -> f64 {
        Cholesky::new(self.covariance)
            .map_or(f64::MIN, |it| -0.5 * (self.mean.dot(&it.solve(&self.mean)) + it.ln_determinant()))
    }
}

/// One law for each of the large parts.
struct Choice {
    /// The index of each part's candidate.
    candidates: Vec<usize>,
    /// The sum of the laws less the measured sum, which should be zero.
    excess: Values,
    /// The log-likelihood of the parts and of their sum.
    score: f64,
}

impl Design {
    /// Chooses the laws of `parts` together, and adjusts their coefficients, so that they add up to the sum of their measurements.
    pub fn fit_to_sum(&self, parts: &mut [&mut Fit]) {
        let size = |fit: &Fit| fit.measured.iter().sum::<f64>();
        parts.sort_by(|a, b| size(b).total_cmp(&size(a)));
        let whole: f64 = parts.iter().map(|fit| size(fit)).sum();
        let large = parts.partition_point(|fit| size(fit) >= MIN_SHARE * whole);
        let undecided = Vec::from_iter(parts[..large].iter().map(|fit| self.mixture(fit)));
        let small = parts[large..].iter().map(|fit| self.values(fit, &fit.candidates[0]));
        let measured = self.negated_sum(parts);
        let squares = DMatrix::from_diagonal(&measured.mean.map(|sum| sum * sum));
        let excess = small.chain(undecided.iter().cloned()).fold(measured, |sum, it| sum + &it);
        let choices = ERRORS_OF_LAWS.map(|error| {
            let covariance = &excess.covariance + &squares * (error * error);
            self.choose(&parts[..large], &undecided, Values { mean: excess.mean.clone(), covariance })
        });
        let Some(Choice { candidates, excess, .. }) =
            choices.into_iter().max_by(|a, b| a.score.total_cmp(&b.score))
        else {
            return;
        };
        // The other candidates keep their scores, so the intervals stay as wide as the samples alone make them.
        parts.iter_mut().zip(candidates).for_each(|(fit, chosen)| fit.candidates.swap(0, chosen));
        let Some(weighted) = Cholesky::new(excess.covariance).map(|it| it.solve(&excess.mean)) else {
            return;
        };
        for fit in parts {
            let (best, mut law) = (&fit.candidates[0], *fit.law());
            let changes = best.covariance * best.dispersion * self.bases(fit, best) * &weighted;
            law.0.iter_mut().zip(&changes).for_each(|(term, change)| term.coefficient -= change);
            if law.stays_positive() {
                fit.candidates[0].law = law;
            }
        }
    }

    /// Chooses the laws one by one, in the order of `parts`. In `excess`, each part has its `undecided` values.
    fn choose(&self, parts: &[&mut Fit], undecided: &[Values], mut excess: Values) -> Choice {
        let (mut candidates, mut score) = (Vec::new(), 0.0);
        for (fit, mixture) in parts.iter().zip(undecided) {
            let of_others = excess - mixture;
            let with_sum =
                |it: &Candidate| it.score + (self.values(fit, it) + &of_others).log_likelihood_of_zero();
            let best = fit.candidates.iter().map(with_sum).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            let chosen = best.map_or(0, |(at, _)| at);
            excess = of_others + &self.values(fit, &fit.candidates[chosen]);
            score += fit.candidates[chosen].score;
            candidates.push(chosen);
        }
        Choice { candidates, score: score + excess.clone().log_likelihood_of_zero(), excess }
    }

    /// Returns what each of a candidate's coefficients is multiplied by, with a column for each point.
    fn bases(&self, fit: &Fit, candidate: &Candidate) -> Matrix4xX<f64> {
        Matrix4xX::from_fn_generic(U4, Dyn(self.points.len()), |term, at| {
            candidate
                .law
                .0
                .get(term)
                .map_or(0.0, |it| it.basis_at(self.points[at]) * fit.turns_at(self.points[at]))
        })
    }

    fn values(&self, fit: &Fit, candidate: &Candidate) -> Values {
        let bases = self.bases(fit, candidate);
        let value = |&point| candidate.law.at(point) * fit.turns_at(point);
        Values {
            mean: DVector::from_iterator(self.points.len(), self.points.iter().map(value)),
            covariance: bases.transpose() * (candidate.covariance * candidate.dispersion) * bases,
        }
    }

    /// Returns the mean and the covariance of a part's values while its law is not yet chosen.
    fn mixture(&self, fit: &Fit) -> Values {
        let each =
            Vec::from_iter(fit.weighted_candidates().map(|(weight, it)| (weight, self.values(fit, it))));
        let mean: DVector<f64> = each.iter().map(|(weight, it)| &it.mean * *weight).sum();
        let spread = |it: &Values| &it.covariance + (&it.mean - &mean) * (&it.mean - &mean).transpose();
        Values { covariance: each.iter().map(|(weight, it)| spread(it) * *weight).sum(), mean }
    }

    /// Returns the measured sum at each point, negated, with the noise that its repeats show.
    fn negated_sum(&self, parts: &[&mut Fit]) -> Values {
        let sum_in = |run: usize| parts.iter().map(|fit| fit.measured[run]).sum::<f64>().max(1.0);
        let mut sums = vec![Vec::new(); self.points.len()];
        self.point_of_run.iter().enumerate().for_each(|(run, &point)| sums[point].push(sum_in(run)));
        let mean = DVector::from_iterator(
            sums.len(),
            sums.iter().map(|it| it.iter().sum::<f64>() / it.len() as f64),
        );
        let squares = sums
            .iter()
            .zip(&mean)
            .flat_map(|(runs, mean)| runs.iter().map(move |it| (it / mean - 1.0).powi(2)));
        let noise = match self.point_of_run.len() - self.points.len() {
            repeats @ MIN_REPEATS.. => (squares.sum::<f64>() / repeats as f64).sqrt(),
            _ => EXPECTED_NOISE,
        };
        let variances =
            DVector::from_fn(sums.len(), |at, _| (noise * mean[at]).powi(2) / sums[at].len() as f64);
        Values { mean: -mean, covariance: DMatrix::from_diagonal(&variances) }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::{Estimate, Measurement, Prior};

    const SAMPLE_NS: f64 = 12.66e6;

    fn true_parts_ns(n: f64) -> [f64; 4] {
        [50.0, 25.0 * n, 2.5 * n * n, 0.15 * n.powi(3)].map(|ms| ms * 1e6)
    }

    /// Returns the parts' times in a synthetic run whose sum is measured within 0.5%.
    fn sampled_run(n: f64, random: &mut Rng) -> [Measurement; 4] {
        let (parts_ns, mut counts) = (true_parts_ns(n), [0.0; 4]);
        let sum_ns: f64 = parts_ns.iter().sum();
        let samples = (sum_ns / SAMPLE_NS).floor();
        for _ in 0..samples as usize {
            let at_ns = random.f64() * sum_ns;
            counts[(1..4).filter(|&end| parts_ns[..end].iter().sum::<f64>() < at_ns).count()] += 1.0;
        }
        let measured_ns = sum_ns * (0.995 + 0.01 * random.f64());
        counts.map(|count| Measurement {
            value: measured_ns * count / samples,
            sampling_variance: (count + 1.0) * SAMPLE_NS * SAMPLE_NS,
        })
    }

    #[test]
    fn the_measured_sum_corrects_parts_that_have_few_samples() {
        let (sizes, mut random) = ([4.0, 6.0, 8.0, 10.0, 12.0].repeat(3), Rng::with_seed(1));
        let design = Design::new(&Vec::from_iter(sizes.iter().map(|&n| [n, 1.0])));
        let truth_ns: f64 = true_parts_ns(24.0).iter().sum();
        let predict = |fits: &[Fit; 4]| Estimate::sum(fits.iter().map(|fit| fit.predict([24.0, 1.0])), 0.0);
        let is_close = |estimate: Estimate| u32::from((estimate.value / truth_ns - 1.0).abs() <= 0.1);
        let (mut apart, mut together, mut covered) = (0, 0, 0);
        for _ in 0..100 {
            let runs = Vec::from_iter(sizes.iter().map(|&n| sampled_run(n, &mut random)));
            let of_part = |part: usize| Vec::from_iter(runs.iter().map(|run| run[part]));
            let mut fits = [0, 1, 2, 3].map(|part| design.fit(&of_part(part), Prior::SAMPLED_TIME));
            apart += is_close(predict(&fits));
            design.fit_to_sum(&mut fits.each_mut());
            let estimate = predict(&fits);
            together += is_close(estimate);
            covered += u32::from((estimate.low..=estimate.high).contains(&truth_ns));
        }
        assert!(together >= 95 && together > apart && covered >= 95, "{apart} {together} {covered}");
    }
}
