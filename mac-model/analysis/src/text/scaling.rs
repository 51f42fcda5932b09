//! Puts a scaling model into words: its laws, its prediction, the part that dominates, and the reasons for doubt.

use rankscope_model::text::{count, duration, number, percent, quantity};

use super::comparison::relative;
use super::phrases::long_time;
use crate::scaling::{
    Caveat, Count, Estimate, Factor, Fit, Law, Model, Parameters, Part, PartKind, Point, Prediction,
};

/// A warning names at most this many runs.
const MAX_NAMED_RUNS: usize = 3;
/// A longer time is given in minutes, hours or days.
const LONG_NS: f64 = 1000e9;

impl Count {
    /// Returns the count's name, and the base unit in which it is formatted.
    pub fn name_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Self::Calls => ("calls", ""),
            Self::Messages => ("messages", ""),
            Self::Bytes => ("bytes", "bytes"),
        }
    }
}

impl Part {
    /// Names the part, with its kind where the name does not tell that.
    pub fn label(&self) -> String {
        match self.kind {
            PartKind::Task => format!("task {}", self.name()),
            PartKind::File => format!("file {}", self.name()),
            PartKind::Reported => format!("reported {}", self.name()),
            _ => self.name(),
        }
    }
}

/// Formats a parameter's value, which is mostly a whole number.
pub fn size(value: f64) -> String {
    if value.fract() == 0.0 { format!("{value}") } else { number(value) }
}

impl Parameters {
    /// Formats a point, as in `n = 24, ranks = 8`.
    pub fn describe(&self, point: Point) -> String {
        Vec::from_iter(self.names.iter().zip(point).map(|(name, value)| format!("{name} = {}", size(value))))
            .join(", ")
    }
}

/// Formats a figure in the base unit `unit`.
pub fn figure(value: f64, unit: &str) -> String {
    if unit == "ns" && value >= LONG_NS { long_time(value / 1e9) } else { quantity(value, unit) }
}

/// Formats an estimate's interval, as in `38.1 s to 45.0 s`.
pub fn interval(estimate: Estimate, unit: &str) -> String {
    format!("{} to {}", figure(estimate.low, unit), figure(estimate.high, unit))
}

fn with_interval(estimate: Estimate) -> String {
    format!("{} (95% interval: {})", figure(estimate.value, "ns"), interval(estimate, "ns"))
}

/// Formats a factor, as in `n³`, `n^(2/3)` or `n·log₂²(n)`. The factor 1 gives nothing.
fn factor_text(name: &str, factor: Factor) -> impl Iterator<Item = String> {
    let raised = |power: i16| match power {
        1 => String::new(),
        _ => power
            .to_string()
            .chars()
            .map(|it| it.to_digit(10).and_then(|at| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(at as usize)).unwrap_or('⁻'))
            .collect(),
    };
    let power = match factor.fraction() {
        (0, _) => None,
        (power, 1) => Some(format!("{name}{}", raised(power))),
        (numerator, denominator) => Some(format!("{name}^({numerator}/{denominator})")),
    };
    power.into_iter().chain((factor.logs > 0).then(|| format!("log₂{}({name})", raised(factor.logs.into()))))
}

fn sum_of_terms(law: &Law, names: &[String], unit: &str) -> String {
    let mut text = String::new();
    for term in law.terms() {
        let factors = Vec::from_iter(
            names.iter().zip(term.factors).flat_map(|(name, factor)| factor_text(name, factor)),
        );
        // The least squares leave rounding errors in a whole coefficient.
        let (size, whole) = (term.coefficient.abs(), term.coefficient.abs().round());
        let coefficient = quantity(if (size - whole).abs() < 1e-6 * whole { whole } else { size }, unit);
        let shown = (coefficient != "1" || factors.is_empty()).then_some(coefficient);
        text +=
            [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(term.coefficient < 0.0)];
        text += &Vec::from_iter(shown.into_iter().chain(factors)).join("·");
    }
    if text.is_empty() { "0".into() } else { text }
}

/// Formats the best law of a figure, as in `41.2 µs·n³ + 2.31 ms`. That of a loop is `[turns] × [one turn]`.
pub fn law(fit: &Fit, names: &[String], unit: &str) -> String {
    let each = sum_of_terms(fit.law(), names, unit);
    fit.turns.as_ref().map_or(each.clone(), |turns| format!("[{}] × [{each}]", law(turns, names, "")))
}

impl Prediction<'_> {
    /// Says how long the predicted run takes.
    pub fn headline(&self) -> String {
        let parameters = &self.model.parameters;
        format!(
            "At {}, a run takes {}.",
            parameters.describe(parameters.target),
            with_interval(self.elapsed_ns)
        )
    }

    /// Says which part takes longest, and from what size.
    pub fn dominance_sentence(&self) -> String {
        let (Model { parameters, parts, .. }, dominance) = (self.model, self.dominance);
        let at = |size: f64| format!("{} ≈ {}", parameters.names[parameters.axis], number(size));
        let is_beyond_runs = parameters.reach(parameters.axis) >= 1.0;
        let always = if is_beyond_runs { ", as at every size that was measured" } else { "" };
        let since = dominance.since.map_or(always.into(), |(size, before)| {
            format!("; it overtakes {} at {}", parts[before].label(), at(size))
        });
        let until = dominance
            .until
            .map(|(size, next)| format!(" From {} on, {} takes longer.", at(size), parts[next].label()));
        let (name, share) = (parts[dominance.part].label(), percent(self.share_of(dominance.part)));
        format!("The longest part is {name}, with {share} of the time{since}.{}", until.unwrap_or_default())
    }

    /// Says which ranks are slowest, if some do other work than the rest.
    pub fn groups_sentence(&self) -> Option<String> {
        let [(slowest, own), (next, theirs), ..] = self.groups[..] else { return None };
        Some(format!(
            "The ranks work in {} side by side. That of rank {slowest} is the slowest, and computes for {}. That of rank {next} computes for {}.",
            count(self.groups.len(), "group"),
            figure(own.value, "ns"),
            figure(theirs.value, "ns")
        ))
    }

    /// Says what the run would take if some parts were faster: those that the user has named, or else the longest.
    pub fn what_if_sentence(&self) -> Option<String> {
        let (speed_ups, elapsed_ns) = match &self.what_if {
            Some(asked) => (asked.speed_ups.clone(), asked.elapsed_ns),
            None => {
                let longest = self.parts.iter().find(|it| it.index == self.dominance.part)?;
                (vec![(longest.part.label(), 2.0)], longest.if_twice_as_fast)
            }
        };
        let changes = Vec::from_iter(
            speed_ups.iter().map(|(name, factor)| format!("{name} were {}× as fast", size(*factor))),
        );
        let change = relative(self.elapsed_ns.value, elapsed_ns.value);
        Some(format!(
            "If {}, the run would take {}, a change of {change}.",
            changes.join(" and "),
            with_interval(elapsed_ns)
        ))
    }
}

impl Model {
    /// Says what the model is made from, as in `5 runs of lmp, with n from 4 to 12`.
    pub fn basis(&self) -> String {
        let range = |(name, [least, greatest]): (&String, [f64; 2])| {
            format!("{name} from {} to {}", size(least), size(greatest))
        };
        let ranges = Vec::from_iter(self.parameters.names.iter().zip(self.parameters.ranges).map(range));
        format!(
            "{} of {}, with {}",
            count(self.runs.len(), "run"),
            self.runs[0].program,
            ranges.join(" and ")
        )
    }

    /// Returns a line for each reason to doubt the prediction.
    pub fn warnings(&self) -> Vec<String> {
        let Self { runs, parameters, .. } = self;
        let line = |caveat: &Caveat| {
            match *caveat {
            Caveat::UnlikePrograms(ref one, ref other) => {
                format!("{one} and {other} may be runs of unlike programs, for which one law does not hold")
            }
            Caveat::SharedCores(ref shared) => {
                let names = Vec::from_iter(shared.iter().take(MAX_NAMED_RUNS).map(|&at| &*runs[at].name)).join(", ");
                let more = if shared.len() > MAX_NAMED_RUNS { " and more" } else { "" };
                format!("the ranks shared cores in {names}{more}, so the times do not hold for ranks with a core each; the counts do")
            }
            Caveat::PoorFit(at, ns) => format!(
                "the laws fit poorly: {} took {} at {}, where they give {}; check the parameter's values and their order, or add repeats",
                runs[at].name,
                duration(runs[at].elapsed_ns),
                parameters.describe(parameters.points[at]),
                duration(ns)
            ),
            Caveat::RanksVary => {
                "the number of ranks varies but is no parameter, so the laws hold only if it goes on growing as in these runs".into()
            }
            Caveat::OneNode => "every run had one node, so the prediction has no cost of the network".into(),
            Caveat::FarBelow(at) => format!("the prediction is for under half the least {} that was measured, where the laws may not hold", parameters.names[at]),
            Caveat::PartlyInTurns => "the groups of ranks may partly take turns, as even the busiest is in MPI for over a quarter of the time; \
                                      the model then counts one group's work as another's time in MPI".into(),
            Caveat::OneAtATime => {
                "only one parameter was varied at a time, which hardly tells a sum from a product; add runs that vary both".into()
            }
            Caveat::FarBeyond(at) => format!(
                "the prediction is for {} times the greatest {} that was measured, where limits of memory or of the network may change the laws",
                number(parameters.reach(at)),
                parameters.names[at]
            ),
        }
        };
        self.caveats.iter().map(line).collect()
    }
}
