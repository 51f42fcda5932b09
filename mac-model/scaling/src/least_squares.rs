//! Finds the coefficients of one candidate law by weighted least squares, and cross-validates it.
//!
//! Each point is weighted by the inverse of the variance that is expected there. Noise in run times grows with the time, so
//! without weights the largest run alone would decide the law.

use nalgebra::{Matrix4, Vector4};
use tinyvec::ArrayVec;

use crate::design::Design;
use crate::law::{Law, MAX_TERMS, Term};

/// The expected noise counts as much as this many measured residuals.
const EXPECTED_NOISE_WEIGHT: f64 = 2.0;
/// A point with more leverage than this cannot be predicted from the others.
const MAX_LEVERAGE: f64 = 1.0 - 1e-9;

/// One figure of one run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measurement {
    /// The figure.
    pub value: f64,
    /// The square of its standard error, if it was estimated from samples, and otherwise 0.
    pub sampling_variance: f64,
}

impl From<f64> for Measurement {
    fn from(value: f64) -> Self {
        Self { value, sampling_variance: 0.0 }
    }
}

/// The terms of a candidate law. Each is an index into the design's columns, for each parameter.
pub(crate) type Shape = ArrayVec<[[usize; 2]; MAX_TERMS]>;

/// A candidate law with its coefficients.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    pub law: Law,
    /// The log-likelihood of each point under the fit to the others, summed.
    pub score: f64,
    /// The covariance of the coefficients, if the noise is as expected.
    pub covariance: Matrix4<f64>,
    /// The variance that the residuals show, over the variance that was expected.
    pub dispersion: f64,
    /// The degrees of freedom of `dispersion`.
    pub freedom: f64,
}

/// The measurements of one figure, as a mean and a weight at each point.
pub(crate) struct Problem<'a> {
    pub design: &'a Design,
    pub means: Vec<f64>,
    /// The square roots of the weights.
    scales: Vec<f64>,
    /// The weighted squares of the repeats' differences from their means.
    repeat_squares: f64,
    /// The rows of the weighted matrix of the last candidate.
    rows: Vec<Vector4<f64>>,
}

impl<'a> Problem<'a> {
    /// `variance` is given a point's index and its mean, and returns the variance of one run there, without sampling error.
    pub(crate) fn new(
        design: &'a Design,
        runs: &[Measurement],
        variance: impl Fn(usize, f64) -> f64,
    ) -> Self {
        let mut sums = vec![[0.0; 3]; design.points.len()];
        for (run, &point) in runs.iter().zip(&design.point_of_run) {
            let [count, value, sampling] = &mut sums[point];
            (*count, *value, *sampling) =
                (*count + 1.0, *value + run.value, *sampling + run.sampling_variance);
        }
        let means = Vec::from_iter(sums.iter().map(|[count, value, _]| value / count));
        let of_one_run = |point: usize| variance(point, means[point]) + sums[point][2] / sums[point][0];
        let square =
            |(run, &point): (&Measurement, &usize)| (run.value - means[point]).powi(2) / of_one_run(point);
        Self {
            design,
            scales: (0..means.len()).map(|point| (sums[point][0] / of_one_run(point)).sqrt()).collect(),
            repeat_squares: runs.iter().zip(&design.point_of_run).map(square).sum(),
            rows: vec![Vector4::zeros(); means.len()],
            means,
        }
    }

    /// Solves the normal equations, and returns the coefficients and their covariance. The rows and columns past the
    /// shape's terms are those of the identity.
    fn solve(&mut self, shape: &Shape) -> Option<(Vector4<f64>, nalgebra::Cholesky<f64, nalgebra::U4>)> {
        let (mut normal, mut right) = (Matrix4::zeros(), Vector4::zeros());
        let [first, second] = &self.design.columns;
        for (point, row) in self.rows.iter_mut().enumerate() {
            *row = Vector4::zeros();
            for (cell, &[a, b]) in row.iter_mut().zip(shape) {
                *cell = first[a].values[point] * second[b].values[point] * self.scales[point];
            }
            normal += *row * row.transpose();
            right += *row * (self.means[point] * self.scales[point]);
        }
        (shape.len()..MAX_TERMS).for_each(|unused| normal[(unused, unused)] = 1.0);
        let cholesky = normal.cholesky()?;
        Some((cholesky.solve(&right), cholesky))
    }

    /// Returns each row of the last candidate with its weighted residual.
    fn residuals(&self, coefficients: Vector4<f64>) -> impl Iterator<Item = (&Vector4<f64>, f64)> {
        let weighted = self.means.iter().zip(&self.scales).map(|(mean, scale)| mean * scale);
        self.rows.iter().zip(weighted).map(move |(row, mean)| (row, mean - row.dot(&coefficients)))
    }

    /// Returns the logarithm of the likelihood, up to a constant, given the weighted squares of the points' errors.
    fn log_likelihood(&self, squares: f64) -> f64 {
        let runs = self.design.point_of_run.len() as f64;
        -0.5 * (EXPECTED_NOISE_WEIGHT + runs) * (EXPECTED_NOISE_WEIGHT + self.repeat_squares + squares).ln()
    }

    /// Scores a shape without cross-validation. That is quicker, and serves to rank shapes that have equally many terms.
    pub(crate) fn quick_score(&mut self, shape: &Shape) -> Option<f64> {
        let (coefficients, _) = self.solve(shape)?;
        Some(self.log_likelihood(self.residuals(coefficients).map(|(_, residual)| residual.powi(2)).sum()))
    }

    /// Fits a shape. Returns `None` if the points do not determine it, or if it would turn negative.
    pub(crate) fn candidate(&mut self, shape: &Shape) -> Option<Candidate> {
        let (coefficients, cholesky) = self.solve(shape)?;
        let term = |(&[a, b], &coefficient): (&[usize; 2], &f64)| Term {
            coefficient,
            factors: [self.design.columns[0][a].factor, self.design.columns[1][b].factor],
        };
        let law =
            Some(Law(shape.iter().zip(&coefficients).map(term).collect())).filter(Law::stays_positive)?;
        let (covariance, mut squares, mut left_out_squares, mut sharpness) =
            (cholesky.inverse(), 0.0, 0.0, 1.0);
        for (row, residual) in self.residuals(coefficients) {
            // If a point with the leverage h is left out, the others miss it by residual / (1 - h), with a variance of 1 / (1 - h).
            let leverage = Some(row.dot(&(covariance * row))).filter(|&it| it < MAX_LEVERAGE)?;
            squares += residual.powi(2);
            left_out_squares += residual.powi(2) / (1.0 - leverage);
            sharpness *= 1.0 - leverage;
        }
        // Repeats narrow the estimate of the noise, unless the law misses their means by more than they differ.
        let [points, runs] =
            [self.means.len(), self.design.point_of_run.len()].map(|it| it as f64 - shape.len() as f64);
        let both = [(squares, points), (squares + self.repeat_squares, runs)]
            .map(|(squares, freedom)| (EXPECTED_NOISE_WEIGHT + squares, EXPECTED_NOISE_WEIGHT + freedom))
            .map(|(squares, freedom)| (squares / freedom, freedom));
        let (dispersion, freedom) = both[usize::from(both[1].0 >= both[0].0)];
        let score = self.log_likelihood(left_out_squares) + 0.5 * sharpness.ln();
        // A term within its standard error of zero is left to the law that lacks it, or a constant would have many growing rivals.
        let is_supported =
            |at: usize| shape[at] == [0, 0] || coefficients[at].powi(2) > dispersion * covariance[(at, at)];
        (score.is_finite() && (0..shape.len()).all(is_supported)).then_some(Candidate {
            law,
            score,
            covariance,
            dispersion,
            freedom,
        })
    }
}
