//! Fits one figure of all runs, and predicts it at other points.
//!
//! The value of a prediction is that of the best law. Its interval covers the error of the coefficients, the noise of a run, and
//! the other laws that fit nearly as well. With few points, the last is the greatest.

use std::sync::Arc;

use nalgebra::Vector4;

use crate::design::Design;
use crate::estimate::{Estimate, Forecast, student_t};
use crate::law::{Factor, Law, Point, Term};
use crate::least_squares::{Candidate, Measurement, Problem};
use crate::prior::Prior;
use crate::search::best_candidates;

/// Above this relative noise, weights that come from the measurements would favour the low ones. They then come from a first fit.
const HIGH_NOISE: f64 = 0.15;
/// The turns of a loop are a factor of a law only if their own law is this exact.
const MAX_NOISE_OF_TURNS: f64 = 0.01;
/// A law per turn of a loop is simpler than the same law for all turns. So it is chosen unless it scores this much lower.
const PREFERENCE_FOR_LOOP: f64 = 0.5;

/// The best of many candidates fits partly by chance, so in the interval their differences in score count only this much.
const TRUST_IN_SCORES: f64 = 0.8;

/// The laws that fit one figure.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The figure in each run.
    pub measured: Vec<f64>,
    /// The turns of the loop by which the laws are multiplied, if they are laws of one turn.
    pub turns: Option<Arc<Fit>>,
    /// The best first. There is always one.
    pub(crate) candidates: Vec<Candidate>,
    relative_noise: f64,
    /// The least and the greatest measured value of each parameter.
    ranges: [[f64; 2]; 2],
}

impl Design {
    /// Fits a figure, given in the order of the design's runs.
    pub fn fit(&self, runs: &[Measurement], prior: Prior) -> Fit {
        self.fit_per_turn(runs, prior, None)
    }

    /// Works as [`Self::fit`] does, but also tries the laws of one turn of a loop, such as one call or one step.
    pub fn fit_in_loop(&self, runs: &[Measurement], prior: Prior, turns: &Arc<Fit>) -> Fit {
        let whole = self.fit(runs, prior);
        let varies = turns.measured.iter().any(|&count| count != turns.measured[0]);
        if !varies || turns.measured.contains(&0.0) || turns.noise() > MAX_NOISE_OF_TURNS {
            return whole;
        }
        // The weights are relative, so the two scores can be compared.
        let per_turn = self.fit_per_turn(runs, prior, Some(turns));
        if per_turn.candidates[0].score > whole.candidates[0].score - PREFERENCE_FOR_LOOP {
            per_turn
        } else {
            whole
        }
    }

    fn fit_per_turn(&self, runs: &[Measurement], prior: Prior, turns: Option<&Arc<Fit>>) -> Fit {
        let turns_in = |run: usize| turns.map_or(1.0, |turns| turns.measured[run]);
        let per_turn = Vec::from_iter(runs.iter().enumerate().map(|(at, run)| Measurement {
            value: run.value / turns_in(at),
            sampling_variance: (run.sampling_variance + prior.least_noise.powi(2)) / turns_in(at).powi(2),
        }));
        // A figure that is zero in some runs has the noise of its least other value there.
        let smallest =
            per_turn.iter().map(|run| run.value).filter(|&value| value > 0.0).fold(f64::MAX, f64::min);
        let variance = |size: f64| (prior.relative_noise * size.max(smallest)).powi(2);
        let mut fit = Fit {
            measured: runs.iter().map(|run| run.value).collect(),
            turns: turns.cloned(),
            candidates: Vec::new(),
            relative_noise: prior.relative_noise,
            ranges: self.ranges,
        };
        let is_constant = per_turn
            .iter()
            .all(|run| run.value == per_turn[0].value && (run.value == 0.0 || run.sampling_variance == 0.0));
        if !is_constant {
            fit.candidates =
                best_candidates(prior, &mut Problem::new(self, &per_turn, |_, mean| variance(mean)));
        }
        if fit.candidates.is_empty() {
            fit.candidates.push(exact_constant(per_turn[0].value));
        } else if fit.noise() > HIGH_NOISE {
            let law = *fit.law();
            let reweighted = best_candidates(
                prior,
                &mut Problem::new(self, &per_turn, |at, mean| {
                    variance(law.at(self.points[at]).midpoint(mean))
                }),
            );
            fit.candidates = if reweighted.is_empty() { fit.candidates } else { reweighted };
        }
        fit
    }
}

fn exact_constant(coefficient: f64) -> Candidate {
    let term = (coefficient > 0.0).then_some(Term { coefficient, factors: [Factor::ONE; 2] });
    Candidate {
        law: Law(term.into_iter().collect()),
        score: 0.0,
        covariance: Default::default(),
        dispersion: 0.0,
        freedom: 1.0,
    }
}

impl Fit {
    /// Returns the best law. If there are [`Self::turns`], it is the law of one turn.
    pub fn law(&self) -> &Law {
        &self.candidates[0].law
    }

    /// Returns by what fraction a run typically differs from the best law, apart from sampling error.
    pub fn noise(&self) -> f64 {
        self.relative_noise * self.candidates[0].dispersion.sqrt()
    }

    /// Returns the value of [`Self::predict`], in a fraction of its time.
    pub fn value(&self, point: Point) -> f64 {
        self.law().at(point) * self.turns_at(point)
    }

    pub(crate) fn turns_at(&self, point: Point) -> f64 {
        self.turns.as_ref().map_or(1.0, |turns| turns.value(point))
    }

    /// Returns each candidate, with the probability that it is the right one.
    pub(crate) fn weighted_candidates(&self) -> impl Iterator<Item = (f64, &Candidate)> {
        let likelihood = |it: &Candidate| (TRUST_IN_SCORES * (it.score - self.candidates[0].score)).exp();
        let all: f64 = self.candidates.iter().map(likelihood).sum();
        self.candidates.iter().map(move |it| (likelihood(it) / all, it))
    }

    /// Predicts the figure of a run at `point`.
    pub fn predict(&self, point: Point) -> Estimate {
        // No law is exact, and what it misses grows with the distance from the measured points.
        let doublings =
            |(x, [least, greatest]): (f64, [f64; 2])| (x / greatest).max(least / x).log2().max(0.0).powi(2);
        let relative_variance = self.relative_noise.powi(2)
            * (1.0 + point.into_iter().zip(self.ranges).map(doublings).sum::<f64>());
        let forecast = |(weight, candidate): (f64, &Candidate)| {
            let row =
                Vector4::from_fn(|at, _| candidate.law.0.get(at).map_or(0.0, |term| term.basis_at(point)));
            let value = candidate.law.at(point);
            let variance =
                row.dot(&(candidate.covariance * row)).max(0.0) + relative_variance * value * value;
            let margin = student_t(candidate.freedom) * (candidate.dispersion * variance).sqrt();
            Forecast { weight, value, margin }
        };
        let each = Estimate::from_mixture(&Vec::from_iter(self.weighted_candidates().map(forecast)));
        self.turns.as_ref().map_or(each, |turns| each.zip(turns.predict(point), |each, turns| each * turns))
    }
}
