//! Detects ranks that send so many tiny messages that their latency takes the time.
//!
//! A rank's sends are counted separately for each peer, call site and task (a timed region of the
//! application). Such a count is a *flood* if its messages are tiny on average, and frequent enough that
//! packing them would help.

use rankscope_config::view::Measure;
use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::function_kind::FunctionKind;
use rankscope_model::functions::FunctionId;
use rankscope_model::metric::Metric;
use rankscope_model::steps::StepSource;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Table, total};

use super::context::{AnalysisContext, leading_ranks};
use super::finding::{Finding, Problem};

/// Up to this mean size, a message costs latency rather than bandwidth.
const MAX_MEAN_BYTES: u64 = 256;
/// Fewer messages to one peer in a step are hardly worth packing.
const MIN_PER_STEP: u64 = 32;
/// In a run without steps, messages to one peer must come this often (20,000 a second). Rarer ones might each
/// be the only one of their step.
const MAX_GAP_NS: u64 = 50_000;
/// Sending and receiving a tiny message costs at most this. Time in MPI beyond that is waiting.
const MAX_COST_NS: f64 = 10_000.0;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let &AnalysisContext { run, slice, .. } = context;
    // An inferred step may be one turn of the very loop that sends the messages.
    let are_steps_sure = run.step_source() != Some(StepSource::Inferred) && run.overcount.is_none();
    let floods = |data| floods(data, are_steps_sure);
    let flood_total = |data: &'a FrameData| -> TrafficStats { total(floods(data).map(|(_, stats)| stats)) };
    let long_in_mpi = slice.ranks.iter().filter(|(_, data)| context.is_significant(data.mpi_ns as f64));
    let ranks = leading_ranks(long_in_mpi.map(|(&rank, data)| (rank, flood_total(data).messages)).collect());
    let worst = &slice.ranks[ranks.first()?];
    let TrafficStats { messages, bytes, .. } = flood_total(worst);
    // Only the least MPI time among these ranks counts. A rank's time beyond that is waiting for a busier
    // rank.
    let least_mpi_ns = ranks.iter().map(|rank| slice.ranks[rank].mpi_ns).min()? as f64;
    let lost_ns = least_mpi_ns.min(messages as f64 * MAX_COST_NS);
    if !context.is_significant(lost_ns) {
        return None;
    }
    let by_origin: Table<(SymbolId, SymbolId), TrafficStats> =
        floods(worst).map(|(link, &stats)| ((link.site, link.task), stats)).collect();
    let ((site, task), _) = by_origin.into_iter().max_by_key(|(_, stats)| stats.messages)?;
    let (steps, elapsed_ns, mpi_ns) = (worst.steps.count, worst.elapsed_ns, worst.mpi_ns);
    Some(Finding {
        task: Some(task).filter(|&task| !run.symbols.name(task).is_empty()),
        function: caller(context, site),
        call_site: Some(site),
        paint: Metric::MessagesSent,
        traffic: Some(Measure::Messages),
        ..Finding::new(Problem::TinyMessages { messages, bytes, steps, elapsed_ns, mpi_ns }, ranks, lost_ns)
    })
}

/// Returns the program's function that makes the calls at `site`, if it has been sampled.
fn caller(context: &AnalysisContext<'_>, site: SymbolId) -> Option<FunctionId> {
    let (run, functions) = (context.run, context.run.symbols.functions());
    context.callers().above_layer(functions, site).map(|place| place.function).or_else(|| {
        let name = &run.sources.get(&run.symbols.call_site(site)?.address)?.function;
        functions
            .all()
            .iter()
            .find(|it| it.name == *name && it.kind == FunctionKind::Program)
            .map(|it| it.namesake)
    })
}

fn floods(data: &FrameData, are_steps_sure: bool) -> impl Iterator<Item = (&TrafficKey, &TrafficStats)> {
    // A rank's traffic is sorted with the point-to-point sends first.
    let is_send =
        |link: &TrafficKey| link.kind == TrafficKind::PointToPoint && matches!(link.peer, Peer::To(_));
    let min_messages = match data.steps.count {
        ..=1 => data.elapsed_ns / MAX_GAP_NS,
        steps if are_steps_sure => steps.saturating_mul(MIN_PER_STEP),
        steps => steps.saturating_mul(MIN_PER_STEP).min(data.elapsed_ns / MAX_GAP_NS),
    };
    data.traffic.iter().take_while(move |(link, _)| is_send(link)).filter(move |(_, stats)| {
        stats.bytes <= stats.messages.saturating_mul(MAX_MEAN_BYTES) && stats.messages >= min_messages
    })
}
