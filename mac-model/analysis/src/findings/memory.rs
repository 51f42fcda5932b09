//! Resident memory keeps growing.

use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::table::Table;
use rankscope_model::text::{bytes, duration};

use super::{AnalysisContext, Finding, words};

/// The steps are cut into this many parts. Set-up may fill the first; memory must grow in all the others.
const PARTS: u64 = 5;
/// Less than this comes from the allocator, MPI and rankscope.
const LEAST_GROWTH: f64 = (32 << 20) as f64;
const LEAST_SPAN_NS: f64 = 500e6;

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let AnalysisContext { run, slice, .. } = case;
    let id = metrics::gauge(&run.symbols, metrics::RESIDENT_MEMORY)
        .filter(|_| case.elapsed_ns >= LEAST_SPAN_NS)?;
    let samples: Vec<(u64, f64)> = (case.columns().iter())
        .filter_map(|column| Some((column.range.end, column.mean_and_peak(Metric::Gauge(id))?[0])))
        .collect();
    let (first, last) = (samples.first()?.0, samples.last()?.0);
    // The last samples may lack ranks, or follow the freeing of all.
    let level = |part: u64| {
        let position = first + (last - first) / (2 * PARTS) * (2 * part + 1);
        samples[samples.partition_point(|sample| sample.0 < position)].1
    };
    let rises: Vec<f64> = (1..PARTS).map(|part| level(part) - level(part - 1)).collect();
    let mean_rise = rises[1..].iter().sum::<f64>() / (PARTS - 2) as f64;
    if mean_rise <= 0.0 || rises.iter().any(|&rise| rise < mean_rise / 3.0) {
        return None;
    }

    // Steady growth ends twice as far above where it began as its mean does.
    let growth = |(&rank, own): (&u32, &std::sync::Arc<rankscope_model::frame::FrameData>)| {
        let gauge = own.gauges.get(&id)?;
        Some((rank, 2.0 * (gauge.bounds.0?.1.0 - gauge.mean()?))).filter(|grown| grown.1 >= LEAST_GROWTH)
    };
    let grown: Table<u32, u64> =
        slice.ranks.iter().filter_map(growth).map(|(rank, bytes)| (rank, bytes as u64)).collect();
    let ranks = words::leading(grown.clone());
    let worst = *ranks.first()?;
    let (grew, most) = (*grown.get(&worst)? as f64, slice.ranks[&worst].gauges.get(&id)?.bounds.0?.1.0);
    let per_second = |bytes: f64| bytes / case.elapsed_ns * 1e9;

    let node = run.node_of(worst);
    let on_node = || slice.ranks.iter().filter(|&(&rank, _)| run.node_of(rank) == node);
    let used: f64 = on_node().filter_map(|(_, own)| Some(own.gauges.get(&id)?.bounds.0?.1.0)).sum();
    let node_rate =
        per_second(on_node().filter_map(|(rank, _)| grown.get(rank)).map(|&bytes| bytes as f64).sum());
    let free = node.and_then(|node| run.nodes.get(&node)).map(|node| node.memory_bytes() as f64 - used);
    let outlook = free.filter(|&free| free > 0.0).map_or(String::new(), |free| {
        format!(" At this rate {} is full in {}.", run.host(worst), words::long_time(free / node_rate))
    });
    Some(Finding {
        kind: "memory-growth",
        message: format!(
            "Memory keeps growing on {}, by up to {} a second.",
            words::ranks(&ranks).to_lowercase(),
            bytes(per_second(grew))
        ),
        detail: format!(
            "Look for what each step allocates and never frees, MPI requests and types included.{outlook}"
        ),
        evidence: vec![format!(
            "Rank {worst} grew by about {} in {}, to {}.",
            bytes(grew),
            duration(case.elapsed_ns),
            bytes(most)
        )],
        ranks,
        paint: Metric::Gauge(id),
        ..Finding::default()
    })
}
