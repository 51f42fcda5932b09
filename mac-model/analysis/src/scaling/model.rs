//! Fits the laws of all parts, and arranges them as the program runs them.
//!
//! The elapsed time is the compute time of the slowest group of ranks, plus the time in MPI of the busiest ranks. The other ranks'
//! time in MPI is mostly waiting for those, and so is no part of its own. A *task* is a named, timed region of the application.

use std::collections::BTreeSet;
use std::sync::Arc;

use rankscope_scaling::{Design, Fit, Measurement, Point, Prior};

use super::caveats::{self, Caveat};
use super::error::ModelError;
use super::groups::{self, BusyRanks};
use super::measured::MeasuredRun;
use super::parameters::{Parameters, Request};
use super::part::{Count, Part, PartKind};
use super::sequence::{Sequence, Series};
use crate::sampled::MIN_SAMPLES;

/// The compute time is divided by tasks if those have this share of it, and otherwise by sampled functions.
const MIN_TASK_SHARE: f64 = 0.5;
/// If even the busiest group of ranks computes for less than this share of the time, it may be waiting for the others.
const MIN_BUSY_SHARE: f64 = 0.75;

/// The scaling laws of a program.
pub struct Model {
    /// The runs, in the order in which they were given.
    pub runs: Vec<MeasuredRun>,
    /// The parameters, and the point to predict.
    pub parameters: Parameters,
    /// The parts of any run, sorted.
    pub parts: Vec<Part>,
    /// What makes the prediction less certain than its interval says.
    pub caveats: Vec<Caveat>,
    /// For each group of ranks, the rank that it is named after and its compute time.
    pub(super) groups: Vec<(u32, Sequence)>,
    pub(super) mpi: Sequence,
    /// They are in the order of [`Count::ALL`]. Only call sites are summed.
    pub(super) counts: [Sequence; 3],
}

/// What the sequences of times have in common.
struct Fitter<'a> {
    design: &'a Design,
    parts: &'a [Part],
    parameters: &'a Parameters,
    steps: Arc<Fit>,
}

fn exact(values: impl Iterator<Item = f64>) -> Vec<Measurement> {
    values.map(Measurement::from).collect()
}

impl Model {
    /// Fits a model to these runs, of which there must be at least one.
    pub fn new(mut runs: Vec<MeasuredRun>, request: &Request) -> Result<Self, ModelError> {
        let longest =
            (0..runs.len()).max_by(|&a, &b| runs[a].elapsed_ns.total_cmp(&runs[b].elapsed_ns)).unwrap_or(0);
        let mut caveats = Vec::from_iter(caveats::compare_programs(&runs, &runs[longest])?);
        let (parameters, design) = Parameters::new(request, &runs)?;
        let others = [Part::named(PartKind::OtherCompute, "other compute"), Part::other_mpi()];
        let parts = Vec::from_iter(
            BTreeSet::from_iter(runs.iter().flat_map(|run| &run.parts).chain(&others)).into_iter().cloned(),
        );
        runs.iter_mut().for_each(|run| run.use_order_of(&parts));

        // The run that is most like the predicted one shows best which ranks differ, and how the time is to be divided.
        let distance = |at: usize| {
            parameters.points[at]
                .iter()
                .zip(parameters.target)
                .map(|(own, target)| (own / target).ln().abs())
                .sum::<f64>()
        };
        let nearest = (0..runs.len()).min_by(|&a, &b| distance(a).total_cmp(&distance(b))).unwrap_or(0);
        let steps = Arc::new(design.fit(&exact(runs.iter().map(|run| run.steps)), Prior::COUNT));
        let fitter = Fitter { design: &design, parts: &parts, parameters: &parameters, steps };
        let mut groups = groups::find(&runs, &runs[nearest], &parts);
        let joined = groups::join_if_taking_turns(&mut groups, &runs).then(|| &groups[0].in_runs[..]);
        let busiest = Vec::from_iter(runs.iter().map(|run| BusyRanks::among(run.kept.iter())));
        let mpi = fitter.mpi(&runs, &busiest, joined);
        caveats.extend(
            (groups.len() > 1 && busiest[nearest].compute_ns() < MIN_BUSY_SHARE * runs[nearest].elapsed_ns)
                .then_some(Caveat::PartlyInTurns),
        );
        let groups =
            groups.iter().map(|group| (group.leader, fitter.compute(&group.in_runs, nearest))).collect();
        let counts = Count::ALL.map(|count| fitter.count(&runs, count));
        let mut model = Self { runs, parameters, parts, caveats, groups, mpi, counts };
        let fitted_ns = Vec::from_iter(model.parameters.points.iter().map(|&point| model.elapsed_ns(point)));
        model.caveats.extend(caveats::of_runs(&model.runs, &model.parameters, &design, &fitted_ns));
        Ok(model)
    }

    /// Returns the parts that make up the elapsed time at `point`, each by its index and with its time.
    pub fn times(&self, point: Point) -> Vec<(usize, f64)> {
        let sum = |times: &Vec<(usize, f64)>| times.iter().map(|it| it.1).sum::<f64>();
        let slowest = self
            .groups
            .iter()
            .map(|(_, compute)| compute.values(point))
            .max_by(|a, b| sum(a).total_cmp(&sum(b)));
        [slowest.unwrap_or_default(), self.mpi.values(point)].concat()
    }

    /// Returns the elapsed time at `point`.
    pub fn elapsed_ns(&self, point: Point) -> f64 {
        self.times(point).iter().map(|it| it.1).sum()
    }
}

impl Fitter<'_> {
    /// Returns the times of each part of these `kinds`, on the given ranks of each run.
    fn series(&self, ranks: &[BusyRanks<'_>], kinds: &[PartKind], is_summed: bool) -> Vec<Series> {
        let series = |(at, part): (usize, &Part)| Series {
            part: at,
            is_summed,
            runs: ranks.iter().map(|own| own.time(at, part)).collect(),
            prior: if part.kind == PartKind::Function { Prior::SAMPLED_TIME } else { Prior::TIME },
            calls: ranks.iter().map(|own| own.mean(|rank| rank.parts[at].calls.into())).collect(),
        };
        self.parts.iter().enumerate().filter(|(_, part)| kinds.contains(&part.kind)).map(series).collect()
    }

    /// Fits `all`, and the part of this `kind`, which has what the summed ones leave of each run's `whole_ns`. If those are sampled,
    /// `sampled_on` has the ranks of each run.
    fn with_rest(
        &self,
        mut all: Vec<Series>,
        kind: PartKind,
        whole_ns: &[f64],
        sampled_on: Option<&[BusyRanks<'_>]>,
    ) -> Sequence {
        let rest = |(run, whole_ns): (usize, &f64)| {
            let ns = (whole_ns
                - all.iter().filter(|it| it.is_summed).map(|it| it.runs[run].value).sum::<f64>())
            .max(0.0);
            // The parts' times are stored with seven digits.
            let ns = if ns > 1e-6 * whole_ns { ns } else { 0.0 };
            sampled_on.map_or(ns.into(), |ranks| ranks[run].sampled(ns))
        };
        all.push(Series {
            part: self.parts.partition_point(|part| part.kind < kind),
            is_summed: true,
            runs: whole_ns.iter().enumerate().map(rest).collect(),
            prior: if sampled_on.is_some() { Prior::SAMPLED_TIME } else { Prior::TIME },
            calls: Vec::new(),
        });
        let mut sequence = Sequence::new(self.design, all, &self.steps);
        if sampled_on.is_some() {
            sequence.fit_to_sum(self.design);
        }
        sequence.with_measured_correlation(&self.parameters.points)
    }

    /// Fits the compute time of one group, which these `ranks` stand for. `nearest` is the index of the run nearest to the target.
    fn compute(&self, ranks: &[BusyRanks<'_>], nearest: usize) -> Sequence {
        let compute_ns = Vec::from_iter(ranks.iter().map(BusyRanks::compute_ns));
        let [mut tasks, mut functions] =
            [PartKind::Task, PartKind::Function].map(|kind| self.series(ranks, &[kind], false));
        functions.retain(|it| {
            ranks.iter().zip(&it.runs).map(|(own, ns)| own.samples_in(ns.value)).sum::<f64>()
                >= MIN_SAMPLES as f64
        });
        let in_tasks_ns: f64 = tasks.iter().map(|it| it.runs[nearest].value).sum();
        let is_sampled = !functions.is_empty() && in_tasks_ns < MIN_TASK_SHARE * compute_ns[nearest];
        if is_sampled { &mut functions } else { &mut tasks }.iter_mut().for_each(|it| it.is_summed = true);
        let all = [tasks, functions, self.series(ranks, &[PartKind::File, PartKind::Reported], false)]
            .into_iter()
            .flatten();
        self.with_rest(all.collect(), PartKind::OtherCompute, &compute_ns, is_sampled.then_some(ranks))
    }

    /// Fits the busiest ranks' time in MPI. `in_turns` stand for groups that take turns, whose waiting for each other is left out.
    fn mpi(
        &self,
        runs: &[MeasuredRun],
        busiest: &[BusyRanks<'_>],
        in_turns: Option<&[BusyRanks<'_>]>,
    ) -> Sequence {
        let rest_ns = |ranks: &[BusyRanks<'_>]| {
            Vec::from_iter(
                runs.iter().zip(ranks).map(|(run, own)| (run.elapsed_ns - own.compute_ns()).max(0.0)),
            )
        };
        let (with_waiting_ns, mpi_ns) = (rest_ns(busiest), rest_ns(in_turns.unwrap_or(busiest)));
        let mut sites = self.series(busiest, &[PartKind::CallSite], true);
        for (run, time) in sites.iter_mut().flat_map(|site| site.runs.iter_mut().enumerate()) {
            time.value *= mpi_ns[run] / with_waiting_ns[run].max(1.0);
        }
        self.with_rest(sites, PartKind::OtherMpi, &mpi_ns, None)
    }

    fn count(&self, runs: &[MeasuredRun], count: Count) -> Sequence {
        let series = |(at, part): (usize, &Part)| Series {
            part: at,
            is_summed: part.is_mpi(),
            runs: exact(runs.iter().map(|run| run.counts[at][count as usize])),
            prior: Prior::COUNT,
            calls: Vec::new(),
        };
        Sequence::new(self.design, self.parts.iter().enumerate().map(series).collect(), &self.steps)
    }
}
