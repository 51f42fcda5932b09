//! Finds the events that end a step when the user names a function after the run.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_model::call_site::{CodeAddress, SourceLocation};
use rankscope_model::frame::FrameData;
use rankscope_model::steps::{is_named, names_mpi_function};
use rankscope_model::symbols::{SymbolId, Symbols};

use super::call_graph::CallGraph;
use super::main_loop::MIN_PERIOD;
use super::series::{Event, Marker};

/// A function is suggested if its count is within this share of the steps.
const CLOSE: f64 = 0.03;
/// At most this many functions are suggested.
const MAX_SUGGESTED: usize = 3;

/// The names behind the call sites of a run.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub symbols: &'a Symbols,
    pub sources: &'a BTreeMap<CodeAddress, SourceLocation>,
}

impl<'a> Names<'a> {
    /// Returns the MPI function of a call site, and the function that calls it.
    fn of(self, site: SymbolId) -> Option<[&'a str; 2]> {
        let site = self.symbols.call_site(site)?;
        Some([&site.function, self.sources.get(&site.address).map_or("", |source| &source.function)])
    }

    /// Returns the marker of the calls of an MPI function, or of the times that another function is called. `total` is all
    /// that a rank has done, and `graph` the order of its calls.
    pub(super) fn marker(self, wanted: &str, total: &FrameData, graph: &CallGraph) -> Marker {
        let is_wanted = |site: SymbolId| {
            self.of(site).is_some_and(|[mpi, caller]| match names_mpi_function(wanted) {
                true => mpi.eq_ignore_ascii_case(wanted),
                false => is_named(caller, wanted),
            })
        };
        let sites = total.call_sites.iter().filter(|row| is_wanted(*row.0));
        if names_mpi_function(wanted) {
            return sites.map(|row| Event::Call(*row.0)).collect();
        }
        let sites = BTreeMap::from_iter(sites.map(|(&site, stats)| (site, stats.calls)));
        let calls = Vec::from_iter(
            graph.points.iter().map(|point| point.is_some_and(|point| sites.contains_key(&point.site))),
        );
        // A long computation between two of the function's calls is either a stage of it, or lies between two of its turns.
        let mut with_stages =
            Vec::from_iter((0..calls.len()).map(|node| calls[node] || graph.points[node].is_none()));
        for edge in &graph.edges {
            for (node, neighbour) in [(edge.from, edge.to), (edge.to, edge.from)] {
                with_stages[node] &= calls[node] || calls[neighbour];
            }
        }
        let (whole, split) = (graph.entries(&with_stages), graph.entries(&calls));
        match if split.1 < MIN_PERIOD.saturating_mul(whole.1) { whole } else { split } {
            (marker, 2..) => marker,
            // Without the order of the calls, or if nothing comes between the function's, its rarest call that repeats is
            // taken to be made once each time.
            _ => {
                let most = sites.values().copied().max().unwrap_or(0);
                let regular = sites.into_iter().filter(|&(_, calls)| calls > most / 64);
                regular
                    .min_by_key(|&(_, calls)| calls)
                    .map(|(site, _)| Event::Call(site))
                    .into_iter()
                    .collect()
            }
        }
    }

    /// Returns the names that give about this many `steps`, the closest first.
    pub(super) fn suggestions(self, steps: u64, total: &FrameData, graph: &CallGraph) -> Vec<String> {
        let names: BTreeSet<&str> =
            total.call_sites.iter().filter_map(|row| self.of(*row.0)).flatten().collect();
        let error = |name: &'a str| (self.marker(name, total, graph).count_in(total).abs_diff(steps), name);
        let mut errors = Vec::from_iter(names.into_iter().filter(|name| !name.is_empty()).map(error));
        errors.retain(|&(error, _)| error as f64 <= (CLOSE * steps as f64).max(1.0));
        errors.sort();
        errors.into_iter().take(MAX_SUGGESTED).map(|(_, name)| name.into()).collect()
    }
}
