//! Who waits for whom, from sums rather than a trace. `docs/findings.md` says what is measured here, and what
//! is estimated.

mod chain;
mod collective;
mod pairwise;
mod split;

use collective::Meetings;
use pairwise::Lateness;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_store::slice::Slice;
use split::{SiteTime, WaitKind};
use tinyvec::ArrayVec;

use crate::breakdown::index_by;

/// One call site's waiting is charged to at most this many ranks that are equally late.
const MOST_LATE: usize = 4;
type Late = ArrayVec<[u32; MOST_LATE]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub waiter: u32,
    pub late: u32,
    pub ns: f64,
    /// The waiter's call site, and its task where a message tells it.
    pub site: SymbolId,
    pub task: SymbolId,
    pub in_collective: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RankWaiting {
    pub rank: u32,
    /// The part of its MPI time that is not transfer.
    pub waiting_ns: f64,
    /// The waiting of all other ranks whose chain ends here.
    pub caused_ns: f64,
    /// The rank that it passes much of its blame on to.
    held_up_by: Option<u32>,
}

/// Totals over a slice.
#[derive(Debug, Default)]
pub struct Waiting {
    /// In the order of their waiters.
    pub waits: Vec<Wait>,
    /// In order. Empty for a recording without call sites.
    pub ranks: Vec<RankWaiting>,
}

/// The ranks of a slice, by index.
struct Ranks<'a>(Vec<(u32, &'a FrameData)>);

impl Ranks<'_> {
    fn index(&self, rank: u32) -> Option<usize> {
        index_by(&self.0, rank, |entry| entry.0)
    }
}

impl Waiting {
    pub fn estimate(symbols: &Symbols, slice: &Slice) -> Self {
        if slice.ranks.values().all(|activity| activity.call_sites.is_empty()) {
            return Self::default();
        }
        let ranks = Ranks(slice.ranks.iter().map(|(&rank, activity)| (rank, &**activity)).collect());
        let stays = split::stays(symbols, &ranks);
        let (meetings, lateness) = (Meetings::of(symbols, &ranks, &stays), Lateness::of(&ranks));
        let accounts =
            ranks.0.iter().map(|&(rank, _)| RankWaiting { rank, ..RankWaiting::default() }).collect();
        let mut waiting = Self { waits: Vec::new(), ranks: accounts };
        for stay in stays.iter().filter(|stay| stay.waiting_ns > 0.0) {
            waiting.ranks[stay.index].waiting_ns += stay.waiting_ns;
            match stay.manner {
                WaitKind::Pairwise => lateness.charge(&ranks, stay, &mut waiting.waits),
                _ => meetings.charge(&ranks, stay, &mut waiting.waits),
            }
        }
        // Several threads may have waited at once.
        for (account, (_, activity)) in waiting.ranks.iter_mut().zip(&ranks.0) {
            account.waiting_ns = account.waiting_ns.min(activity.mpi_ns as f64);
        }
        chain::follow(&ranks, &waiting.waits, &mut waiting.ranks);
        waiting
    }

    pub fn for_rank(&self, rank: u32) -> Option<&RankWaiting> {
        Some(&self.ranks[index_by(&self.ranks, rank, |account| account.rank)?])
    }

    pub fn total_ns(&self) -> f64 {
        self.ranks.iter().map(|account| account.waiting_ns).sum()
    }

    /// The start of the chain that holds the rank which causes the most waiting.
    pub fn root_cause(&self) -> Option<u32> {
        let worst = self
            .ranks
            .iter()
            .max_by(|a, b| a.caused_ns.total_cmp(&b.caused_ns))
            .filter(|it| it.caused_ns > 0.0);
        // No blame is passed round a cycle, so this ends.
        Some(std::iter::successors(worst, |account| self.for_rank(account.held_up_by?)).last()?.rank)
    }

    /// The longest wait for `root`, then the longest for that waiter, and so on, while each is held up by the last.
    pub fn chain(&self, root: u32, most: usize) -> Vec<Wait> {
        let mut chain: Vec<Wait> = Vec::new();
        while chain.len() < most {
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

impl SiteTime {
    /// Shares `ns` of its waiting evenly among these ranks.
    fn charge(&self, ranks: &Ranks<'_>, late: &[u32], ns: f64, task: SymbolId, waits: &mut Vec<Wait>) {
        let (waiter, in_collective) = (ranks.0[self.index].0, self.manner != WaitKind::Pairwise);
        let ns = ns / late.len() as f64;
        waits.extend(late.iter().map(|&late| Wait {
            waiter,
            late,
            ns,
            site: self.site,
            task,
            in_collective,
        }));
    }
}
