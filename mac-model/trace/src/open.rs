//! Opens a trace from its records, by running the crate's stages in order.

use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::trace::EndReason;
use rustc_hash::FxHashMap;

use crate::clocks::{self, UNALIGNED_ERROR_NS};
use crate::loading::{self, EarlierCounts, RankParts};
use crate::trace::Trace;
use crate::{matching, wait_states};

impl Trace {
    /// Opens the trace that these `ranks` have recorded. They must be in order, and `symbols` are the run's.
    pub fn open(ranks: &[RankParts<'_>], symbols: &Symbols) -> Self {
        let (mut trace, mut earlier, mut origins) =
            (Self::default(), EarlierCounts::default(), FxHashMap::default());
        let asking_sites = loading::asking_sites(symbols);
        for rank in ranks {
            let origin_ns = *origins.entry(rank.node).or_insert(rank.parts[0].origin_node_ns);
            loading::add_rank(rank, origin_ns, &asking_sites, &mut earlier, &mut trace);
        }
        let Some(first) = ranks.first().map(|rank| &rank.parts[0]) else { return trace };
        matching::sort(&mut trace);
        trace.ambiguous_collectives =
            trace.collectives.len() - trace.collective_instances().map(<[_]>::len).sum::<usize>();
        matching::match_messages(&mut trace, &earlier, UNALIGNED_ERROR_NS);
        // With better clocks the matching can change, and the bounds that remain are closer.
        for _ in 0..if origins.len() > 1 { 2 } else { 0 } {
            let error_ns = clocks::align(&mut trace);
            trace.clock_error_ns = Some(error_ns);
            matching::match_messages(&mut trace, &earlier, error_ns.saturating_mul(2));
        }
        let (from_ns, to_ns) = (
            trace.threads[0].span_ns.start,
            first.start_ns.saturating_add(first.joined.time_ns).min(1 << 62),
        );
        trace.retime(|_, ns| (ns + to_ns).saturating_sub(from_ns));
        trace.find_span(ranks);
        trace.openmp_waits =
            (0..symbols.all().len() as u32).map(SymbolId).filter(|&id| symbols.is_openmp_wait(id)).collect();
        wait_states::find(&mut trace, symbols);
        trace
    }

    fn find_span(&mut self, ranks: &[RankParts<'_>]) {
        let with_span = |rank: &RankParts<'_>| {
            let last = &rank.parts[rank.parts.len() - 1];
            (
                last.rank,
                last.end,
                last.wanted_steps,
                self.threads[self.threads_of(last.rank).start].span_ns.clone(),
            )
        };
        // A rank that ends no step has traced from the start. It has no say if other ranks know the steps.
        let mut ranks = Vec::from_iter(ranks.iter().map(with_span));
        if ranks.iter().any(|rank| rank.2.is_none()) {
            ranks.retain(|rank| rank.2.is_none());
        }
        let early = ranks.iter().filter_map(|(rank, end, _, span)| {
            Some((span.end, *rank, end.filter(|it| it.1 != EndReason::Complete)?.1))
        });
        let early = early.min_by_key(|it| it.0);
        let traced = || ranks.iter().map(|rank| &rank.3).filter(|span| !span.is_empty());
        let start_ns = traced().map(|span| span.start).min().unwrap_or(ranks[0].3.start);
        let end_ns = early.map(|it| it.0).or(traced().map(|span| span.end).max()).unwrap_or(0);
        (self.span_ns, self.early_end) = (start_ns..end_ns.max(start_ns), early.map(|it| (it.1, it.2)));
    }
}
