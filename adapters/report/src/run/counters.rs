//! The report's table of counters, in text and JSON.
//!
//! It has the counters that no other section shows: those of the kernel that `--counters` asked for, and the byte
//! counts that frameworks such as Kokkos report.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::collections::BTreeMap;

use rankscope_config::frameworks::Counter;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Domain, MetricDescriptor, SymbolId, Symbols};
use rankscope_model::text::quantity;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

pub(super) const HEADER: &[&str] = &["Counter", "Mean", "Max", "On rank"];

/// Returns the counters of one rank's data that belong in this section, each with its count.
fn listed_counters<'a>(
    symbols: &'a Symbols,
    data: &FrameData,
) -> impl Iterator<Item = (&'a MetricDescriptor, u64)> {
    let is_listed = |counter: &&MetricDescriptor| match counter.domain {
        Domain::Machine => Counter::NAMED.iter().any(|(name, _)| *name == counter.name),
        Domain::Application => counter.unit == "bytes",
        Domain::Communication => false,
    };
    let with_descriptor =
        move |(&id, &count): (&SymbolId, &u64)| Some((symbols.descriptor(id).filter(is_listed)?, count));
    data.counters.iter().filter_map(with_descriptor)
}

/// Returns the JSON's `counters` of one rank: each count by its counter's name.
pub(super) fn entries(symbols: &Symbols, data: &FrameData) -> BTreeMap<String, u64> {
    listed_counters(symbols, data).map(|(counter, count)| (counter.name.clone(), count)).collect()
}

/// Returns a row of [`HEADER`]'s columns for each counter, over the ranks that have it.
pub(super) fn rows(run: &Run, slice: &Slice) -> Vec<Vec<String>> {
    // For each counter's name and unit, every rank's count with that rank's number.
    let mut by_counter: BTreeMap<(&str, &str), Vec<(u64, u32)>> = BTreeMap::new();
    for (&rank, data) in &slice.ranks {
        for (counter, count) in listed_counters(&run.symbols, data) {
            by_counter.entry((&counter.name, &counter.unit)).or_default().push((count, rank));
        }
    }
    let row = |((name, unit), counts): ((&str, &str), Vec<(u64, u32)>)| {
        let mean = counts.iter().map(|&(count, _)| count as f64).sum::<f64>() / counts.len() as f64;
        let (max, rank) = counts.into_iter().max().unwrap_or_default();
        vec![name.into(), quantity(mean, unit), quantity(max as f64, unit), rank.to_string()]
    };
    by_counter.into_iter().map(row).collect()
}
