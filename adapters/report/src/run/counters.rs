//! The counts that have no place of their own in the report: the kernel's, and the frameworks'.

use std::collections::BTreeMap;

use rankscope_config::frameworks::Counter;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Domain, MetricDescriptor, SymbolId, Symbols};
use rankscope_model::text::quantity;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

pub const HEADER: &[&str] = &["Counter", "Mean", "Max", "On rank"];

fn listed<'a>(
    symbols: &'a Symbols,
    activity: &FrameData,
) -> impl Iterator<Item = (&'a MetricDescriptor, u64)> {
    let is_listed = |counter: &&MetricDescriptor| match counter.domain {
        Domain::Machine => Counter::NAMED.iter().any(|(name, _)| *name == counter.name),
        Domain::Application => counter.unit == "bytes",
        Domain::Communication => false,
    };
    let row =
        move |(&id, &count): (&SymbolId, &u64)| Some((symbols.descriptor(id).filter(is_listed)?, count));
    activity.counters.iter().filter_map(row)
}

pub fn entries(symbols: &Symbols, activity: &FrameData) -> BTreeMap<String, u64> {
    listed(symbols, activity).map(|(counter, count)| (counter.name.clone(), count)).collect()
}

pub fn rows(run: &Run, slice: &Slice) -> Vec<Vec<String>> {
    let mut all: BTreeMap<(&str, &str), Vec<(u64, u32)>> = BTreeMap::new();
    for (&rank, activity) in &slice.ranks {
        for (counter, count) in listed(&run.symbols, activity) {
            all.entry((&counter.name, &counter.unit)).or_default().push((count, rank));
        }
    }
    let row = |((name, unit), counts): ((&str, &str), Vec<(u64, u32)>)| {
        let mean = counts.iter().map(|&(count, _)| count as f64).sum::<f64>() / counts.len() as f64;
        let (most, rank) = counts.into_iter().max().unwrap_or_default();
        vec![name.into(), quantity(mean, unit), quantity(most as f64, unit), rank.to_string()]
    };
    all.into_iter().map(row).collect()
}
