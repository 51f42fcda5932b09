//! Predicts a run and each of its parts from a model, and what would change if some parts were faster.
//!
//! A *task* is a named, timed region of the application.

use std::collections::BTreeMap;

use rankscope_scaling::{Estimate, Fit, Point};

use super::dominance::Dominance;
use super::error::ModelError;
use super::measured::MeasuredRun;
use super::model::Model;
use super::part::{Count, Part, PartKind};
use super::sequence::Sequence;

/// A task matters if, with the tasks inside it, it may take this share of the predicted run.
const MATTERING_SHARE: f64 = 0.01;
/// Time in MPI is modelled by call site. So a task also matters if it sends messages, or was in MPI for this share of a run.
const MATTERING_MPI_SHARE: f64 = 0.001;

/// One figure of one part.
#[derive(Clone, Copy)]
pub struct Predicted<'a> {
    /// Its laws.
    pub fit: &'a Fit,
    /// Its value in the predicted run.
    pub estimate: Estimate,
}

/// What is predicted of one part.
pub struct PartPrediction<'a> {
    /// The part's index in the model.
    pub index: usize,
    /// The part.
    pub part: &'a Part,
    /// Its time in nanoseconds, in the slowest group of ranks if it has a share, and otherwise where it is longest.
    pub time: Option<Predicted<'a>>,
    /// Its counts, in the order of [`Count::ALL`]. One that is zero in every run is `None`.
    pub counts: [Option<Predicted<'a>>; 3],
    /// Its share of the elapsed time. It is `None` if its time is contained in other parts', or if it runs beside slower ones.
    pub share: Option<f64>,
    /// The elapsed time if the part were twice as fast.
    pub if_twice_as_fast: Estimate,
}

/// The answer to "what if these parts were faster?".
pub struct WhatIf {
    /// The names that the user has given, each with its speed-up.
    pub speed_ups: Vec<(String, f64)>,
    /// The elapsed time then.
    pub elapsed_ns: Estimate,
}

/// What a model predicts for its target.
pub struct Prediction<'a> {
    /// The model.
    pub model: &'a Model,
    /// The elapsed time.
    pub elapsed_ns: Estimate,
    /// The MPI calls, messages and bytes of all ranks.
    pub counts: [Estimate; 3],
    /// The compute time of each group of ranks, with the rank that it is named after. The slowest comes first.
    pub groups: Vec<(u32, Estimate)>,
    /// The parts, by their time and longest first.
    pub parts: Vec<PartPrediction<'a>>,
    /// The part that takes longest.
    pub dominance: Dominance,
    /// It is present if the user has asked.
    pub what_if: Option<WhatIf>,
}

/// A sequence's prediction.
struct Evaluated<'a> {
    sequence: &'a Sequence,
    members: Vec<Estimate>,
    sum: Estimate,
}

impl<'a> Evaluated<'a> {
    fn new(sequence: &'a Sequence, point: Point) -> Self {
        let (members, sum) = sequence.predict(point);
        Self { sequence, members, sum }
    }

    /// Returns a part's figure, and whether that is summed.
    fn find(&self, part: usize) -> Option<(Predicted<'a>, bool)> {
        let at = self.sequence.members.binary_search_by_key(&part, |member| member.part).ok()?;
        let member = &self.sequence.members[at];
        Some((Predicted { fit: &member.fit, estimate: self.members[at] }, member.is_summed))
    }

    /// Returns the sum if each of these parts were faster by its factor. The interval shrinks in proportion.
    fn sum_with(&self, speed_ups: &[(usize, f64)]) -> Estimate {
        let saved = |&(part, factor): &(usize, f64)| {
            Some(self.find(part)?.0.estimate.value.min(self.sum.value) * (1.0 - 1.0 / factor))
        };
        let saved: f64 = speed_ups.iter().filter_map(saved).sum();
        self.sum.scaled((1.0 - saved / self.sum.value.max(f64::MIN_POSITIVE)).max(0.0))
    }
}

/// The times of a model at one point.
struct Times<'a> {
    groups: Vec<Evaluated<'a>>,
    mpi: Evaluated<'a>,
}

impl<'a> Times<'a> {
    fn new(model: &'a Model, point: Point) -> Self {
        let groups = model.groups.iter().map(|(_, compute)| Evaluated::new(compute, point)).collect();
        Self { groups, mpi: Evaluated::new(&model.mpi, point) }
    }

    fn elapsed_ns(&self, speed_ups: &[(usize, f64)]) -> Estimate {
        let slowest = self
            .groups
            .iter()
            .fold(Estimate::default(), |slowest, it| slowest.zip(it.sum_with(speed_ups), f64::max));
        // A busy machine slows both, so their errors are taken to add up.
        slowest.zip(self.mpi.sum_with(speed_ups), |compute, mpi| compute + mpi)
    }
}

impl Model {
    /// Predicts the elapsed time at any point.
    pub fn predict_elapsed_ns(&self, point: Point) -> Estimate {
        Times::new(self, point).elapsed_ns(&[])
    }

    /// Predicts the target. `speed_ups` name the parts for [`Prediction::what_if`], each with its factor.
    pub fn predict(&self, speed_ups: &[(String, f64)]) -> Result<Prediction<'_>, ModelError> {
        let point = self.parameters.target;
        let (times, counts) =
            (Times::new(self, point), self.counts.each_ref().map(|it| Evaluated::new(it, point)));
        let elapsed_ns = times.elapsed_ns(&[]);
        let mut groups = Vec::from_iter(self.groups.iter().map(|it| it.0).zip(&times.groups));
        groups.sort_by(|a, b| b.1.sum.value.total_cmp(&a.1.sum.value));
        let part = |index: usize| {
            let everywhere = times.groups.iter().chain([&times.mpi]).filter_map(|it| Some(it.find(index)?.0));
            let on_slowest =
                groups[0].1.find(index).or(times.mpi.find(index)).filter(|(_, is_summed)| *is_summed);
            let time = on_slowest
                .map(|it| it.0)
                .or(everywhere.max_by(|a, b| a.estimate.value.total_cmp(&b.estimate.value)));
            let share =
                on_slowest.map(|(own, _)| own.estimate.value / elapsed_ns.value.max(f64::MIN_POSITIVE));
            PartPrediction {
                index,
                part: &self.parts[index],
                time,
                counts: counts.each_ref().map(|it| Some(it.find(index)?.0)),
                share,
                if_twice_as_fast: times.elapsed_ns(&[(index, 2.0)]),
            }
        };
        let mut parts = Vec::from_iter((0..self.parts.len()).map(part));
        parts.retain(|it| it.time.is_some() || it.counts.iter().any(Option::is_some));
        let time_ns = |it: &PartPrediction<'_>| it.time.map_or(0.0, |time| time.estimate.value);
        parts.sort_by(|a, b| time_ns(b).total_cmp(&time_ns(a)));

        let mut faster = BTreeMap::new();
        for (name, factor) in speed_ups {
            let named = || parts.iter().filter(|it| it.time.is_some() && it.part.answers_to(name));
            // A task and a function of one name are the same time.
            let kind =
                named().map(|it| it.part.kind).min().ok_or_else(|| ModelError::UnknownPart(name.clone()))?;
            faster.extend(named().filter(|it| it.part.kind == kind).map(|it| (it.index, *factor)));
        }
        let what_if = (!faster.is_empty()).then(|| WhatIf {
            speed_ups: speed_ups.into(),
            elapsed_ns: times.elapsed_ns(&Vec::from_iter(faster)),
        });
        Ok(Prediction {
            model: self,
            elapsed_ns,
            counts: counts.each_ref().map(|it| it.sum),
            groups: groups.iter().map(|(rank, it)| (*rank, it.sum)).collect(),
            parts,
            dominance: self.dominance(),
            what_if,
        })
    }
}

impl Prediction<'_> {
    /// Returns the share of the elapsed time that the part with this index has.
    pub fn share_of(&self, part: usize) -> f64 {
        self.parts.iter().find(|it| it.index == part).and_then(|it| it.share).unwrap_or(0.0)
    }

    /// Returns each name that tasks have, and whether those tasks matter in the predicted run. The upper ends of their intervals
    /// decide that.
    pub fn task_names(&self) -> BTreeMap<&str, bool> {
        let mut times_ns = BTreeMap::<&str, f64>::new();
        for own in self.parts.iter().filter(|it| it.part.kind == PartKind::Task) {
            let waits = |run: &MeasuredRun| {
                run.kept.iter().any(|rank| {
                    f64::from(rank.parts[own.index].mpi_ns) >= MATTERING_MPI_SHARE * run.elapsed_ns
                })
            };
            let communicates =
                own.counts[Count::Messages as usize].is_some() || self.model.runs.iter().any(waits);
            let ns =
                if communicates { f64::INFINITY } else { own.time.map_or(0.0, |time| time.estimate.high) };
            own.part.names.iter().for_each(|name| *times_ns.entry(name).or_default() += ns);
        }
        times_ns.into_iter().map(|(name, ns)| (name, ns >= MATTERING_SHARE * self.elapsed_ns.value)).collect()
    }
}
