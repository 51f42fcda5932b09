//! Decides which entries of a profile have an axis in the parallel coordinates of a comparison, the chart in
//! which each run is a line across one vertical axis per entry.
//!
//! A profile is a tree of times: compute contains the tasks (timed parts of the program), and MPI contains
//! its functions. The top entries always have an axis, and so do the children of an expanded entry.

use std::collections::BTreeSet;

use rankscope_analysis::compare::{Comparison, ProfileEntry};

/// The initial view expands entries only while it has at most this many axes.
const MAX_INITIAL_AXES: usize = 11;
/// Only this many children of an entry get an axis, the costliest ones.
const MAX_CHILDREN: usize = 6;

/// The set of entries whose children have axes.
pub(crate) struct ExpandedNodes(BTreeSet<ProfileEntry>);

impl ExpandedNodes {
    /// Expands the entries whose times differ most between the runs, for as long as the axes stay few.
    pub(crate) fn initial(comparison: &Comparison) -> Self {
        let spread = |entry: &ProfileEntry| {
            let times = || comparison.runs.iter().map(|run| run.mean(entry));
            times().fold(0.0, f64::max) - times().fold(f64::MAX, f64::min)
        };
        let (mut expanded, mut tried) = (Self(BTreeSet::new()), BTreeSet::new());
        loop {
            let axes = expanded.axes(comparison);
            let untried = axes.iter().filter(|entry| !tried.contains(**entry));
            let Some(&widest) = untried.max_by(|a, b| spread(a).total_cmp(&spread(b))) else {
                return expanded;
            };
            tried.insert(widest);
            if axes.len() + children(comparison, widest).count() <= MAX_INITIAL_AXES {
                expanded.toggle(comparison, widest);
            }
        }
    }

    pub(crate) fn is_expanded(&self, entry: &ProfileEntry) -> bool {
        self.0.contains(entry)
    }

    /// Collapses `entry` if it is expanded, and otherwise expands it if it has children.
    pub(crate) fn toggle(&mut self, comparison: &Comparison, entry: &ProfileEntry) {
        if !self.0.remove(entry) && children(comparison, entry).next().is_some() {
            self.0.insert(entry.clone());
        }
    }

    /// The entries that have an axis, in depth-first order, so each comes before its children.
    pub(crate) fn axes<'a>(&self, comparison: &'a Comparison) -> Vec<&'a ProfileEntry> {
        let outermost =
            comparison.parts.iter().filter(|entry| entry.parent().is_none() && comparison.is_notable(entry));
        let (mut axes, mut waiting) = (Vec::new(), Vec::from_iter(outermost.take(3)));
        while !waiting.is_empty() {
            let entry = waiting.remove(0);
            axes.push(entry);
            if self.is_expanded(entry) {
                waiting.splice(0..0, children(comparison, entry));
            }
        }
        axes
    }
}

/// The children of `outer` that are large enough to get an axis.
pub(crate) fn children<'a>(
    comparison: &'a Comparison,
    outer: &ProfileEntry,
) -> impl Iterator<Item = &'a ProfileEntry> {
    let all = comparison.parts.iter().filter(move |entry| entry.parent().as_ref() == Some(outer));
    all.filter(|entry| comparison.is_notable(entry)).take(MAX_CHILDREN)
}
