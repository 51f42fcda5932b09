//! Splits the time at each call site into transfer and waiting.

use rankscope_model::communication::TrafficKind;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rustc_hash::FxHashMap;

use super::Ranks;

/// No network that MPI runs on needs longer than this for a message, and for each of its bytes.
const SLOWEST_MESSAGE_NS: f64 = 20_000.0;
const SLOWEST_BYTE_NS: f64 = 2.0;
/// One pair of ranks may be much closer than another, so the quickest pair lowers those bounds no further than this.
const LEAST_PAIRWISE_SHARE: f64 = 0.25;

/// Whom a call can wait for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WaitKind {
    Pairwise,
    /// The last rank to enter.
    Together,
    FromRoot,
    ToRoot,
}

/// One rank's time at one call site that can wait.
pub struct SiteTime {
    pub index: usize,
    pub site: SymbolId,
    pub manner: WaitKind,
    pub calls: u64,
    pub time_ns: f64,
    pub waiting_ns: f64,
    /// The longest that its transfers could have taken.
    most_ns: f64,
    /// A collective's group, or the last of several.
    group: SymbolId,
}

#[derive(Clone, Copy)]
struct Habit {
    manner: WaitKind,
    function: SymbolId,
    /// It completes sends that were posted elsewhere.
    completes: bool,
    /// It is called until something has come.
    polls: bool,
    /// It takes in a block from every rank.
    gathers: bool,
}

impl Habit {
    /// `None` for a function that waits for no other rank.
    fn of(symbols: &Symbols, function: &str) -> Option<Self> {
        let name = function.trim_start_matches("MPI_").trim_end_matches("_c");
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let manner = match name {
            _ if name.ends_with("_init") => return None,
            "Bcast" | "Scatter" | "Scatterv" => WaitKind::FromRoot,
            "Reduce" | "Gather" | "Gatherv" => WaitKind::ToRoot,
            "Barrier" | "Scan" | "Exscan" | "Comm_dup" | "Cart_create" | "Win_fence" | "rankscope_steer" => {
                WaitKind::Together
            }
            _ if starts(&["Allreduce", "Allgather", "Alltoall", "Reduce_scatter", "Comm_split"]) => {
                WaitKind::Together
            }
            "Send" | "Ssend" | "Rsend" | "Recv" | "Mrecv" => WaitKind::Pairwise,
            _ if starts(&["Sendrecv", "Wait", "Test", "Neighbor_"]) || name.ends_with("robe") => {
                WaitKind::Pairwise
            }
            _ => return None,
        };
        Some(Self {
            manner,
            function: symbols.find(&Symbol::Function(function.into())).unwrap_or_default(),
            completes: starts(&["Wait", "Test"]),
            polls: starts(&["Test", "Iprobe", "Improbe"]),
            gathers: starts(&["Gather", "Allgather"]),
        })
    }
}

/// In the order of their ranks.
pub fn stays(symbols: &Symbols, ranks: &Ranks<'_>) -> Vec<SiteTime> {
    let habit = |symbol: &Symbol| {
        if let Symbol::Site(site) = symbol { Habit::of(symbols, &site.function) } else { None }
    };
    let habits: Vec<Option<Habit>> = symbols.all().iter().map(habit).collect();
    let mut stays = Vec::new();
    let mut volumes = vec![Moved::default(); habits.len()];
    (0..ranks.0.len()).for_each(|index| add_stays(symbols, &habits, ranks, index, &mut volumes, &mut stays));
    // The rank that comes last sees pure transfer, and so shows how much quicker this network is.
    let mut quickest: FxHashMap<(SymbolId, SymbolId), f64> = FxHashMap::default();
    for stay in &stays {
        let share = quickest.entry((stay.site, stay.group)).or_insert(1.0);
        *share = share.min(stay.time_ns / stay.most_ns);
    }
    for stay in &mut stays {
        let least = if stay.manner == WaitKind::Pairwise { LEAST_PAIRWISE_SHARE } else { 0.0 };
        stay.waiting_ns =
            (stay.time_ns - stay.most_ns * quickest[&(stay.site, stay.group)].max(least)).floor().max(0.0);
    }
    stays
}

/// What one rank's links say of a site.
#[derive(Clone, Copy, Default)]
struct Moved {
    messages: f64,
    bytes: f64,
    group: SymbolId,
}

/// `volumes` is room for each site.
fn add_stays(
    symbols: &Symbols,
    habits: &[Option<Habit>],
    ranks: &Ranks<'_>,
    index: usize,
    volumes: &mut [Moved],
    stays: &mut Vec<SiteTime>,
) {
    let ((rank, activity), ranks) = (ranks.0[index], ranks.0.len() as f64);
    let habit = |site: SymbolId| habits.get(site.0 as usize).copied().flatten();
    let sites = || activity.call_sites.iter().filter_map(|(&site, calls)| Some((site, calls, habit(site)?)));
    sites().for_each(|(site, ..)| volumes[site.0 as usize] = Moved::default());
    let mut posted_bytes = 0.0;
    for (link, volume) in activity.traffic.iter().filter(|(link, _)| link.kind != TrafficKind::OneSided) {
        if habit(link.site).is_some() {
            let moved = &mut volumes[link.site.0 as usize];
            moved.messages += volume.messages as f64;
            moved.bytes += volume.bytes as f64;
            moved.group = link.peer.group().unwrap_or(moved.group);
        } else {
            posted_bytes +=
                rankscope_model::rank_traffic::sent_for_key(symbols, rank, link, volume).bytes as f64;
        }
    }
    let completing_ns: f64 = sites().filter(|site| site.2.completes).map(|site| site.1.time_ns as f64).sum();
    for (site, own, habit) in sites() {
        let (Moved { messages, mut bytes, group }, calls, time_ns) =
            (volumes[site.0 as usize], own.calls as f64, own.time_ns as f64);
        let mut messages = if habit.polls { messages.max(1.0) } else { messages.max(calls).max(1.0) };
        if habit.completes {
            bytes += posted_bytes * time_ns / completing_ns.max(1.0);
        } else if habit.manner != WaitKind::Pairwise {
            let function = activity.functions.get(&habit.function).copied().unwrap_or_default();
            let hops = ranks.log2().max(1.0);
            bytes = bytes.max(function.bytes as f64 * calls / function.calls.max(1) as f64);
            (messages, bytes) = (messages * hops, bytes * if habit.gathers { ranks } else { hops });
        }
        let most_ns = messages * SLOWEST_MESSAGE_NS + bytes * SLOWEST_BYTE_NS;
        stays.push(SiteTime {
            index,
            site,
            manner: habit.manner,
            calls: own.calls,
            time_ns,
            waiting_ns: 0.0,
            most_ns,
            group,
        });
    }
}
