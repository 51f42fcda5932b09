//! Estimates who waits for whom. rankscope keeps no trace and adds no message, so it uses each rank's total
//! time at each MPI call site in a slice (a range of steps, summed for each rank).
//!
//! There are three stages. `site_time` splits each rank's time at each MPI call site into transfer and
//! waiting. `pairwise` and `collective` attribute that waiting to the ranks that were late. `chain` then
//! handles the ranks that were late only because they waited themselves: it attributes the waiting that they
//! caused to the ranks that they waited for.
//!
//! The totals do not say when a rank was late. If different ranks are late in different steps, their times
//! even out, and the waiting may be attributed to the wrong rank.

mod chain;
mod collective;
mod pairwise;
mod ranks;
mod shared_cores;
mod site_time;
mod wait;

use collective::Collectives;
use pairwise::LatePeers;
use ranks::Ranks;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;
use site_time::WaitKind;
pub use wait::{RankWaiting, Wait};

use crate::breakdown::index_by;

/// The estimated waiting of all ranks, as totals over a range of steps.
#[derive(Debug, Default)]
pub struct Waiting {
    /// Each wait of one rank for another at one call site, in the order of the waiting ranks.
    pub waits: Vec<Wait>,
    /// Each rank's totals, in rank order. Empty for a recording without call sites.
    pub ranks: Vec<RankWaiting>,
}

impl Waiting {
    /// Estimates the waiting in a slice.
    pub fn estimate(symbols: &Symbols, slice: &Slice) -> Self {
        if slice.ranks.values().all(|data| data.call_sites.is_empty()) {
            return Self::default();
        }
        let ranks = Ranks(slice.ranks.iter().map(|(&rank, data)| (rank, &**data)).collect());
        let site_times = site_time::site_times(symbols, &ranks);
        let (collectives, late_peers) =
            (Collectives::new(symbols, &ranks, &site_times), LatePeers::new(&ranks));
        let totals =
            ranks.0.iter().map(|&(rank, _)| RankWaiting { rank, ..RankWaiting::default() }).collect();
        let mut waiting = Self { waits: Vec::new(), ranks: totals };
        let mut most_ns = Vec::from_iter(ranks.0.iter().map(|(_, data)| data.mpi_ns as f64));
        for site_time in site_times.iter().filter(|site_time| site_time.waiting_ns > 0.0) {
            most_ns[site_time.index] += site_time.between_polls_ns;
            waiting.ranks[site_time.index].waiting_ns += site_time.waiting_ns;
            match site_time.kind {
                WaitKind::Pairwise => late_peers.attribute(&ranks, site_time, &mut waiting.waits),
                _ => collectives.attribute(&ranks, site_time, &mut waiting.waits),
            }
        }
        // Several threads may have waited at once, so a rank's sum is capped at its time in MPI and between polls.
        for (totals, most_ns) in waiting.ranks.iter_mut().zip(most_ns) {
            totals.waiting_ns = totals.waiting_ns.min(most_ns);
        }
        chain::follow(&ranks, &waiting.waits, &mut waiting.ranks);
        waiting
    }

    /// Returns a rank's totals, or `None` if it has no data.
    pub fn for_rank(&self, rank: u32) -> Option<&RankWaiting> {
        Some(&self.ranks[index_by(&self.ranks, rank, |totals| totals.rank)?])
    }

    /// Returns the waiting of all ranks together.
    pub fn total_ns(&self) -> f64 {
        self.ranks.iter().map(|totals| totals.waiting_ns).sum()
    }

    /// Takes the rank that causes the most waiting, and follows the ranks that hold it up to the start of the
    /// chain.
    pub fn root_cause(&self) -> Option<u32> {
        let worst = self
            .ranks
            .iter()
            .max_by(|a, b| a.caused_ns.total_cmp(&b.caused_ns))
            .filter(|it| it.caused_ns > 0.0);
        // `held_up_by` never forms a cycle, so this ends.
        Some(std::iter::successors(worst, |totals| self.for_rank(totals.held_up_by?)).last()?.rank)
    }

    /// Returns the longest wait for `root`, then the longest wait for that waiter, and so on, up to `max_len`
    /// waits. Only the first wait may be in a collective, and it is then the whole chain. Later waits are
    /// point-to-point, and at least a quarter as long as the first.
    pub fn chain(&self, root: u32, max_len: usize) -> Vec<Wait> {
        let mut chain: Vec<Wait> = Vec::new();
        while chain.len() < max_len {
            let late = chain.last().map_or(root, |wait| wait.waiter);
            let is_next = |wait: &&Wait| {
                wait.late == late
                    && wait.waiter != root
                    && chain.iter().all(|earlier| earlier.waiter != wait.waiter)
                    && chain.first().is_none_or(|first| !wait.in_collective && wait.ns >= first.ns / 4.0)
            };
            let Some(&next) = self.waits.iter().filter(is_next).max_by(|a, b| a.ns.total_cmp(&b.ns)) else {
                break;
            };
            chain.push(next);
            if next.in_collective {
                break;
            }
        }
        chain
    }
}
