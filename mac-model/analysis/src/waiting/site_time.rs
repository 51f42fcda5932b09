//! Splits each rank's time at each MPI call site into transfer and waiting.
//!
//! Transfer time is first bounded from the number of messages and bytes, by assuming a very slow network. The
//! rank that is quickest at the site, relative to its bound, shows how much faster the real network is, and
//! all bounds are scaled by that. The rest of the time is waiting. On a network that is slower than the
//! bound, some transfer time is counted as waiting.

use rankscope_model::communication::TrafficKind;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rustc_hash::FxHashMap;

use super::ranks::Ranks;
use super::shared_cores;
use super::wait::Wait;

/// No network that MPI runs on needs longer than this for a message.
const SLOWEST_MESSAGE_NS: f64 = 20_000.0;
/// The same bound for each byte of a message.
const SLOWEST_BYTE_NS: f64 = 2.0;
/// One pair of ranks may be much closer than another, so the quickest pair scales the bound of a
/// point-to-point call down to no less than this share.
const MIN_PAIRWISE_SHARE: f64 = 0.25;
/// A loop of polls spends at least about this long between one timed call and the next, mostly in rankscope's wrapper. That is a
/// third of such a wait, and the sums have it as compute time.
const BETWEEN_POLLS_NS: f64 = 15.0;

/// Which ranks a call can wait for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum WaitKind {
    /// The peers of its messages.
    Pairwise,
    /// The last rank to enter, as in a barrier or an all-reduce.
    Symmetric,
    /// The root, as in a broadcast or a scatter.
    FromRoot,
    /// The senders, as in a reduction or a gather.
    ToRoot,
}

/// One rank's time at one call site whose function can wait for other ranks.
pub(super) struct SiteTime {
    /// The rank's index in [`Ranks`].
    pub index: usize,
    pub site: SymbolId,
    pub kind: WaitKind,
    pub calls: u64,
    /// The time in the calls, and between them if they poll.
    pub time_ns: f64,
    /// The second part of that.
    pub between_polls_ns: f64,
    /// The part of `time_ns` that is not transfer.
    pub waiting_ns: f64,
    /// The longest that its transfers could have taken.
    max_transfer_ns: f64,
    /// The part of that which is due to their bytes.
    max_copying_ns: f64,
    /// The members of a collective's communicator. If the site was used with several, this is the last.
    group: SymbolId,
}

impl SiteTime {
    /// Appends `ns` of this site's waiting to `waits`, shared evenly among the `late` ranks.
    pub(super) fn attribute(
        &self,
        ranks: &Ranks<'_>,
        late: &[u32],
        ns: f64,
        task: SymbolId,
        waits: &mut Vec<Wait>,
    ) {
        let (waiter, in_collective) = (ranks.rank(self.index), self.kind != WaitKind::Pairwise);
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

/// How an MPI function waits.
#[derive(Clone, Copy)]
struct CallSemantics {
    kind: WaitKind,
    function: SymbolId,
    /// It completes requests that were posted elsewhere, as `MPI_Wait` does.
    completes: bool,
    /// It is called repeatedly until a message has come, so its number of calls says nothing about transfer.
    polls: bool,
    /// It receives a block from every rank.
    gathers: bool,
}

impl CallSemantics {
    /// Classifies a function by its name. Returns `None` if it is taken to wait for no other rank, as are
    /// file I/O and all one-sided calls but `MPI_Win_fence`.
    fn new(symbols: &Symbols, function: &str) -> Option<Self> {
        let name = function.trim_start_matches("MPI_").trim_end_matches("_c");
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        // This matches `Probe`, `Iprobe`, `Mprobe` and `Improbe`.
        let is_probe = name.ends_with("robe");
        let kind = match name {
            _ if name.ends_with("_init") => return None,
            "Bcast" | "Scatter" | "Scatterv" => WaitKind::FromRoot,
            "Reduce" | "Gather" | "Gatherv" => WaitKind::ToRoot,
            "Barrier" | "Scan" | "Exscan" | "Comm_dup" | "Cart_create" | "Win_fence" | "rankscope_steer" => {
                WaitKind::Symmetric
            }
            _ if starts(&["Allreduce", "Allgather", "Alltoall", "Reduce_scatter", "Comm_split"]) => {
                WaitKind::Symmetric
            }
            "Send" | "Ssend" | "Rsend" | "Recv" | "Mrecv" => WaitKind::Pairwise,
            _ if starts(&["Sendrecv", "Wait", "Test", "Neighbor_"]) || is_probe => WaitKind::Pairwise,
            _ => return None,
        };
        Some(Self {
            kind,
            function: symbols.find(&Symbol::Function(function.into())).unwrap_or_default(),
            completes: starts(&["Wait", "Test"]),
            polls: starts(&["Test", "Iprobe", "Improbe"]),
            gathers: starts(&["Gather", "Allgather"]),
        })
    }
}

/// Returns the split for every rank and every call site that can wait, in rank order.
pub(super) fn site_times(symbols: &Symbols, ranks: &Ranks<'_>) -> Vec<SiteTime> {
    let semantics = |symbol: &Symbol| {
        if let Symbol::Site(site) = symbol { CallSemantics::new(symbols, &site.function) } else { None }
    };
    let semantics_by_site: Vec<Option<CallSemantics>> = symbols.all().iter().map(semantics).collect();
    let mut site_times = Vec::new();
    let mut site_traffic = vec![SiteTraffic::default(); semantics_by_site.len()];
    (0..ranks.0.len()).for_each(|index| {
        add_site_times(symbols, &semantics_by_site, ranks, index, &mut site_traffic, &mut site_times)
    });
    // The rank that arrives last sees pure transfer, so its share of the bound shows the network's speed.
    let mut quickest: FxHashMap<(SymbolId, SymbolId), f64> = FxHashMap::default();
    for site_time in &site_times {
        let share = quickest.entry((site_time.site, site_time.group)).or_insert(1.0);
        *share = share.min(site_time.time_ns / site_time.max_transfer_ns);
    }
    let without_cpu = shared_cores::shares(symbols, ranks);
    for site_time in &mut site_times {
        let least = if site_time.kind == WaitKind::Pairwise { MIN_PAIRWISE_SHARE } else { 0.0 };
        let transfer_ns = site_time.max_transfer_ns * quickest[&(site_time.site, site_time.group)].max(least);
        let (time_ns, without_cpu) = (site_time.time_ns, without_cpu[site_time.index]);
        let waiting_ns = time_ns - transfer_ns.max(time_ns * without_cpu.after_arrival);
        // A rank that has the core inside MPI may be copying a large message, and not polling.
        let least_ns = (time_ns - site_time.max_copying_ns).clamp(0.0, time_ns * without_cpu.waiting);
        site_time.waiting_ns = waiting_ns.max(least_ns).floor();
    }
    site_times
}

/// The traffic that one rank recorded at one call site.
#[derive(Clone, Copy, Default)]
struct SiteTraffic {
    messages: f64,
    bytes: f64,
    group: SymbolId,
}

/// Appends the entries of the rank at `index`, with their bounds but without their waiting.
/// `semantics_by_site` and the scratch space `site_traffic` are indexed by symbol id.
fn add_site_times(
    symbols: &Symbols,
    semantics_by_site: &[Option<CallSemantics>],
    ranks: &Ranks<'_>,
    index: usize,
    site_traffic: &mut [SiteTraffic],
    site_times: &mut Vec<SiteTime>,
) {
    let ((rank, data), ranks) = (ranks.0[index], ranks.0.len() as f64);
    let semantics = |site: SymbolId| semantics_by_site.get(site.0 as usize).copied().flatten();
    let sites = || data.call_sites.iter().filter_map(|(&site, calls)| Some((site, calls, semantics(site)?)));
    sites().for_each(|(site, ..)| site_traffic[site.0 as usize] = SiteTraffic::default());
    // Bytes that nonblocking sends posted are transferred in the calls that complete them.
    let mut posted_bytes = 0.0;
    for (link, stats) in data.traffic.iter().filter(|(link, _)| link.kind != TrafficKind::OneSided) {
        if semantics(link.site).is_some() {
            let traffic = &mut site_traffic[link.site.0 as usize];
            traffic.messages += stats.messages as f64;
            traffic.bytes += stats.bytes as f64;
            traffic.group = link.peer.group().unwrap_or(traffic.group);
        } else {
            posted_bytes +=
                rankscope_model::rank_traffic::sent_for_key(symbols, rank, link, stats).bytes as f64;
        }
    }
    let completing_ns: f64 = sites().filter(|site| site.2.completes).map(|site| site.1.time_ns as f64).sum();
    for (site, own, semantics) in sites() {
        let (SiteTraffic { messages, mut bytes, group }, calls, time_ns) =
            (site_traffic[site.0 as usize], own.calls as f64, own.time_ns as f64);
        let mut messages = if semantics.polls { messages.max(1.0) } else { messages.max(calls).max(1.0) };
        if semantics.completes {
            bytes += posted_bytes * time_ns / completing_ns.max(1.0);
        } else if semantics.kind != WaitKind::Pairwise {
            // A collective takes about log₂(ranks) rounds of messages.
            let function = data.functions.get(&semantics.function).copied().unwrap_or_default();
            let hops = ranks.log2().max(1.0);
            bytes = bytes.max(function.bytes as f64 * calls / function.calls.max(1) as f64);
            (messages, bytes) = (messages * hops, bytes * if semantics.gathers { ranks } else { hops });
        }
        let max_copying_ns = bytes * SLOWEST_BYTE_NS;
        let between_polls_ns =
            if semantics.polls { (calls * BETWEEN_POLLS_NS).min(data.compute_ns() as f64) } else { 0.0 };
        site_times.push(SiteTime {
            index,
            site,
            kind: semantics.kind,
            calls: own.calls,
            time_ns: time_ns + between_polls_ns,
            between_polls_ns,
            waiting_ns: 0.0,
            max_transfer_ns: messages * SLOWEST_MESSAGE_NS + max_copying_ns,
            max_copying_ns,
            group,
        });
    }
}
