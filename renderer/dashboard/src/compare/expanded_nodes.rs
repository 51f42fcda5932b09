//! Which parts of the hierarchy have an axis in the parallel coordinates.

use std::collections::BTreeSet;

use rankscope_analysis::compare::{Comparison, ProfileEntry};

/// At first, parts are unfolded while the axes stay this few.
const USUAL_AXES: usize = 11;
/// Of the parts inside one, only the costliest have an axis.
const MOST_INSIDE: usize = 6;

/// The parts that show those inside them.
pub(crate) struct Unfolding(BTreeSet<ProfileEntry>);

impl Unfolding {
    /// Unfolded where the runs differ most.
    pub(crate) fn telling(comparison: &Comparison) -> Self {
        let spread = |part: &ProfileEntry| {
            let times = || comparison.runs.iter().map(|run| run.mean(part));
            times().fold(0.0, f64::max) - times().fold(f64::MAX, f64::min)
        };
        let (mut unfolding, mut tried) = (Self(BTreeSet::new()), BTreeSet::new());
        loop {
            let axes = unfolding.axes(comparison);
            let untried = axes.iter().filter(|part| !tried.contains(**part));
            let Some(&widest) = untried.max_by(|a, b| spread(a).total_cmp(&spread(b))) else {
                return unfolding;
            };
            tried.insert(widest);
            if axes.len() + inside(comparison, widest).count() <= USUAL_AXES {
                unfolding.toggle(comparison, widest);
            }
        }
    }

    pub(crate) fn is_unfolded(&self, part: &ProfileEntry) -> bool {
        self.0.contains(part)
    }

    pub(crate) fn toggle(&mut self, comparison: &Comparison, part: &ProfileEntry) {
        if !self.0.remove(part) && inside(comparison, part).next().is_some() {
            self.0.insert(part.clone());
        }
    }

    /// Each before those inside it.
    pub(crate) fn axes<'a>(&self, comparison: &'a Comparison) -> Vec<&'a ProfileEntry> {
        let outermost =
            comparison.parts.iter().filter(|part| part.parent().is_none() && comparison.is_notable(part));
        let (mut axes, mut waiting) = (Vec::new(), Vec::from_iter(outermost.take(3)));
        while !waiting.is_empty() {
            let part = waiting.remove(0);
            axes.push(part);
            if self.is_unfolded(part) {
                waiting.splice(0..0, inside(comparison, part));
            }
        }
        axes
    }
}

pub(crate) fn inside<'a>(
    comparison: &'a Comparison,
    outer: &ProfileEntry,
) -> impl Iterator<Item = &'a ProfileEntry> {
    let all = comparison.parts.iter().filter(move |part| part.parent().as_ref() == Some(outer));
    all.filter(|part| comparison.is_notable(part)).take(MOST_INSIDE)
}
