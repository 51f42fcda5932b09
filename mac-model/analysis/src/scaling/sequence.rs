//! The laws of parts that follow each other on one rank, so that their figures add up.

use std::sync::Arc;

use rankscope_scaling::{Design, Estimate, Fit, Measurement, Point, Prior};
use rankscope_store::parallel;

/// The parts' errors are taken to be at least this correlated, as the preference for simple laws moves them all one way.
const MIN_CORRELATION: f64 = 0.2;

/// One part's figure in each run.
pub(super) struct Series {
    /// The index of the part.
    pub part: usize,
    /// False for a part whose figure is contained in those of others, as a file's time is in that of a function.
    pub is_summed: bool,
    pub runs: Vec<Measurement>,
    pub prior: Prior,
    /// How often the part was called in each run. It is empty if that is not known.
    pub calls: Vec<f64>,
}

/// One part of a sequence.
pub(super) struct Member {
    pub part: usize,
    pub is_summed: bool,
    pub fit: Fit,
}

pub(super) struct Sequence {
    /// They are in the order of their parts.
    pub members: Vec<Member>,
    /// The correlation of the members' errors.
    correlation: f64,
}

impl Sequence {
    /// Fits each series that is not all zeros. A part's loop is its own calls if those vary, and otherwise the `steps`.
    pub(super) fn new(design: &Design, mut all: Vec<Series>, steps: &Arc<Fit>) -> Self {
        all.retain(|series| series.runs.iter().any(|run| run.value > 0.0));
        all.sort_by_key(|series| series.part);
        let members = parallel::map(all, |Series { part, is_summed, runs, prior, calls }| {
            let varies = calls.iter().any(|&count| count != calls[0]);
            let calls = varies.then(|| {
                Arc::new(design.fit(&Vec::from_iter(calls.into_iter().map(Into::into)), Prior::COUNT))
            });
            Member { part, is_summed, fit: design.fit_in_loop(&runs, prior, calls.as_ref().unwrap_or(steps)) }
        });
        Self { members, correlation: 1.0 }
    }

    /// Corrects the laws of the summed members, which must be estimates from samples, by their measured sum.
    pub(super) fn fit_to_sum(&mut self, design: &Design) {
        let summed = self.members.iter_mut().filter(|member| member.is_summed);
        design.fit_to_sum(&mut Vec::from_iter(summed.map(|member| &mut member.fit)));
    }

    fn summed(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|member| member.is_summed)
    }

    /// Measures how far the members' laws miss the runs at these `points` in the same direction, as when a whole run was slow.
    pub(super) fn with_measured_correlation(mut self, points: &[Point]) -> Self {
        let sums = Vec::from_iter(
            (0..points.len()).map(|run| self.summed().map(|it| it.fit.measured[run]).sum::<f64>().max(1.0)),
        );
        let (mut joint, mut if_independent, mut if_alike) = (vec![0.0; points.len()], 0.0, 0.0);
        for Member { fit, .. } in self.summed() {
            let errors = Vec::from_iter(
                (0..points.len()).map(|run| (fit.measured[run] - fit.value(points[run])) / sums[run]),
            );
            joint.iter_mut().zip(&errors).for_each(|(sum, error)| *sum += error);
            let squares: f64 = errors.iter().map(|error| error * error).sum();
            (if_independent, if_alike) = (if_independent + squares, if_alike + squares.sqrt());
        }
        let squares: f64 = joint.iter().map(|error| error * error).sum();
        let correlation = (squares - if_independent) / (if_alike * if_alike - if_independent);
        self.correlation =
            if correlation.is_finite() { correlation.clamp(MIN_CORRELATION, 1.0) } else { 1.0 };
        self
    }

    /// Returns the value of each summed member, with the index of its part.
    pub(super) fn values(&self, point: Point) -> Vec<(usize, f64)> {
        self.summed().map(|member| (member.part, member.fit.value(point))).collect()
    }

    /// Predicts each member, and the sequence.
    pub(super) fn predict(&self, point: Point) -> (Vec<Estimate>, Estimate) {
        let each = Vec::from_iter(self.members.iter().map(|member| member.fit.predict(point)));
        let summed = each.iter().zip(&self.members).filter(|it| it.1.is_summed).map(|it| *it.0);
        let sum = Estimate::sum(summed, self.correlation);
        (each, sum)
    }
}
