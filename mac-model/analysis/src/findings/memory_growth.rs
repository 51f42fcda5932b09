//! Detects resident memory that keeps growing, as it does with a leak.
//!
//! The ranks' mean must rise steadily through the analysed steps, and at least one rank must have grown by a
//! large amount. The finding has no saving in time.

use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Table;

use super::context::{AnalysisContext, leading_ranks};
use super::finding::{Finding, Problem};

/// The steps are cut into this many parts, and memory must rise from each to the next.
const PARTS: u64 = 5;
/// A rank must grow by this many bytes. Less can come from the allocator, MPI or rankscope.
const MIN_GROWTH_BYTES: f64 = (32 << 20) as f64;
/// A shorter range of steps has too few samples of memory to show a trend.
const MIN_ELAPSED_NS: f64 = 500e6;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let &AnalysisContext { run, slice, elapsed_ns, .. } = context;
    let gauge = metrics::gauge(&run.symbols, metrics::RESIDENT_MEMORY)?;
    if elapsed_ns < MIN_ELAPSED_NS || !mean_rises_steadily(context, gauge) {
        return None;
    }
    // `bounds` wraps the lowest and the highest sample, and each sample wraps an `f64`.
    let peak = |data: &FrameData| data.gauges.get(&gauge)?.bounds.0.map(|(_, highest)| highest.0);
    // With steady growth, the peak is twice as far above the start as it is above the mean.
    let growth = |data: &FrameData| Some(2.0 * (peak(data)? - data.gauges.get(&gauge)?.mean()?));
    let grown: Table<u32, u64> = (slice.ranks.iter())
        .filter_map(|(&rank, data)| {
            Some((rank, growth(data).filter(|&bytes| bytes >= MIN_GROWTH_BYTES)? as u64))
        })
        .collect();
    let ranks = leading_ranks(grown.clone());
    let worst = *ranks.first()?;

    let node = run.node_of(worst);
    let on_node = || slice.ranks.iter().filter(|&(&rank, _)| run.node_of(rank) == node);
    let used: f64 = on_node().filter_map(|(_, data)| peak(data)).sum();
    let node_growth: f64 = on_node().filter_map(|(rank, _)| grown.get(rank)).map(|&bytes| bytes as f64).sum();
    let free = node.and_then(|node| run.nodes.get(&node)).map(|node| node.memory_bytes() as f64 - used);
    let problem = Problem::MemoryGrowth {
        grown_bytes: *grown.get(&worst)? as f64,
        peak_bytes: peak(&slice.ranks[&worst])?,
        seconds_to_full: free.filter(|&free| free > 0.0).map(|free| free / (node_growth / elapsed_ns * 1e9)),
    };
    Some(Finding { paint: Metric::Gauge(gauge), ..Finding::new(problem, ranks, 0.0) })
}

/// Returns whether each rise between two parts is at least a third of the mean rise. The first rise may
/// include the set-up, so it is left out of that mean.
fn mean_rises_steadily(context: &AnalysisContext<'_>, gauge: SymbolId) -> bool {
    let samples: Vec<(u64, f64)> = (context.bins().iter())
        .filter_map(|bin| Some((bin.range.end, bin.mean_and_peak(Metric::Gauge(gauge))?[0])))
        .collect();
    let (Some(&(first, _)), Some(&(last, _))) = (samples.first(), samples.last()) else { return false };
    // Each part is read at its middle, since the last samples may lack ranks or come after all was freed.
    let level = |part: u64| {
        let middle = first + (last - first) / (2 * PARTS) * (2 * part + 1);
        samples[samples.partition_point(|&(position, _)| position < middle)].1
    };
    let rises: Vec<f64> = (1..PARTS).map(|part| level(part) - level(part - 1)).collect();
    let mean_rise = rises[1..].iter().sum::<f64>() / (PARTS - 2) as f64;
    mean_rise > 0.0 && rises.iter().all(|&rise| rise >= mean_rise / 3.0)
}
