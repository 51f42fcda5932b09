//! Groups the ranks by their *roles*, such as a master and its workers, an I/O server, or two coupled codes.
//!
//! Ranks of different roles are not meant to do the same work, so the difference between them is no load imbalance.
//! Two ranks have different roles if they run different programs. They also do if they work in different functions
//! and communicate differently too. One of those is not enough: a rank with extra work in a function of its own is
//! what a load imbalance looks like.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_model::call_site::CallSite;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::frame::FrameData;
use rankscope_model::function_kind::FunctionKind;
use rankscope_model::functions::FunctionId;
use rankscope_model::rank_traffic::members;
use rankscope_model::samples::{Activity, Sampled};
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::table::{Merge, Table, total};
use rankscope_store::run::Run;

use crate::sampled::{MIN_SAMPLES, owned_times};

/// A call site or a communicator is part of a rank's work if it was used this often.
const RECURRING: u64 = 4;
/// Ranks work in different functions if less than this share of their time is in the same ones.
const MAX_SHARED_WORK: f64 = 0.25;
/// Ranks that look more different than in this many ways are taken to have one role.
const MAX_SIGNATURES: usize = 256;
/// A role only serves the others if it has at most this share of the ranks, or one rank,
const MAX_SERVING_RANKS: f64 = 0.25;
/// and its ranks have less than this share of the useful time of the busiest role's.
const MAX_SERVING_LOAD: f64 = 0.2;

/// Ranks that do the same kind of work.
#[derive(Clone, Debug)]
pub struct Role {
    /// The ranks, in order.
    pub ranks: Vec<u32>,
    /// The path of their program, if the samples show it.
    pub program: Option<String>,
    /// The function in which they spend most of their time outside MPI, if the samples show it.
    pub function: Option<FunctionId>,
    /// Whether they hardly compute, as a master or an I/O server.
    pub is_serving: bool,
}

/// With whom a rank exchanges messages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Peers {
    One,
    Most,
    Other,
}

/// An MPI function, the function that calls it, and the exact call site if that is needed too.
type Site<'a> = (&'a str, &'a str, Option<SymbolId>);

/// Compilers copy a loop for each side of a condition in it, so the address alone would tell ranks apart that run the
/// same lines. It is kept for the blocking point-to-point calls, in which a master and its workers differ.
fn site(run: &Run, id: SymbolId) -> Option<Site<'_>> {
    let site = run.symbols.call_site(id)?;
    let caller = run.sources.get(&site.address).map_or("", |source| &source.function);
    let is_exact = caller.is_empty() || matches!(&*site.function, "MPI_Send" | "MPI_Recv" | "MPI_Probe");
    Some((&site.function, caller, is_exact.then_some(id)))
}

/// What a rank runs and how it communicates.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Signature<'a> {
    program: Option<&'a str>,
    sites: BTreeSet<Site<'a>>,
    /// Those of its sites at which it waits for all other members of a communicator.
    meetings: BTreeSet<Site<'a>>,
    /// The largest communicator that it uses for collectives, short of all ranks.
    communicator: Option<SymbolId>,
    peers: Peers,
}

impl<'a> Signature<'a> {
    fn new(run: &'a Run, rank: u32, data: &FrameData) -> Self {
        let (symbols, ranks) = (&run.symbols, run.ranks.len());
        let functions = symbols.functions();
        let of_main = data.stacks.iter().filter(|(key, _)| key.thread == 0);
        let stack = of_main.max_by_key(|(_, sampled)| sampled.count).map(|(key, _)| key.stack.0);
        let outermost = stack.and_then(|stack| Some(functions.get(functions.places(stack).last()?.function)));
        let recurring =
            || data.traffic.iter().filter(|(_, stats)| stats.messages >= RECURRING).map(|row| row.0);
        let groups = recurring().rev().take_while(|key| key.kind == TrafficKind::Collective);
        let sized = groups.filter_map(|key| {
            Some((members(symbols, key.peer.group()?)?.receiver_count(rank, false) + 1, key.peer.group()?))
        });
        let mut peers = Vec::from_iter(recurring().filter_map(|key| match (key.kind, key.peer) {
            (TrafficKind::PointToPoint, Peer::To(peer)) => Some(peer),
            _ => None,
        }));
        peers.dedup();
        let sites = || data.call_sites.iter().filter(|(_, stats)| stats.calls >= RECURRING).map(|row| *row.0);
        let meetings = sites().filter(|&id| symbols.call_site(id).is_some_and(CallSite::involves_all));
        Self {
            program: outermost.filter(|it| it.kind == FunctionKind::Program).map(|it| &*it.module),
            sites: sites().filter_map(|id| site(run, id)).collect(),
            meetings: meetings.filter_map(|id| site(run, id)).collect(),
            communicator: sized.filter(|&(size, _)| (size as usize) < ranks).max().map(|(_, group)| group),
            peers: match peers.len() {
                1 => Peers::One,
                count if count >= (ranks / 2).max(3) => Peers::Most,
                _ => Peers::Other,
            },
        }
    }

    fn communicates_like(&self, other: &Self) -> bool {
        // Ranks that take the same steps together may still send and receive in another order, as even and odd ranks do.
        let is_in_step = !self.meetings.is_disjoint(&other.meetings);
        let [own, theirs] = [self, other].map(|it| {
            BTreeSet::from_iter(
                it.sites
                    .iter()
                    .map(|&(mpi, caller, id)| (mpi, caller, id.filter(|_| !is_in_step || caller.is_empty()))),
            )
        });
        let (shared, fewer) = (own.intersection(&theirs).count(), own.len().min(theirs.len()));
        let is_master_and_worker =
            (self.peers.min(other.peers), self.peers.max(other.peers)) == (Peers::One, Peers::Most);
        (2 * shared > fewer || fewer == 0) && self.communicator == other.communicator && !is_master_and_worker
    }
}

/// Where some ranks spend their time outside MPI.
#[derive(Default)]
struct Work {
    functions: Table<FunctionId, Sampled>,
    tasks: Table<SymbolId, u64>,
    /// The greatest useful time of one of them.
    useful_ns: u64,
    ranks: u32,
}

impl Work {
    fn add(&mut self, symbols: &Symbols, data: &FrameData) {
        self.functions.merge(&owned_times(symbols.functions(), data, |key| key.activity != Activity::Mpi));
        self.tasks.merge(&data.tasks.iter().map(|(&task, time)| (task, time.compute_ns)).collect());
        self.ranks += 1;
        self.useful_ns = self.useful_ns.max(data.useful_ns());
    }

    /// Returns whether the two are alike, or nothing shows that they are not.
    fn is_like(&self, other: &Self) -> bool {
        fn shared<K: Ord>(a: &Table<K, u64>, b: &Table<K, u64>) -> f64 {
            let share = |ns: &u64, all: u64| *ns as f64 / all.max(1) as f64;
            let [all_a, all_b] = [a, b].map(|times| total(times.values()));
            a.iter().filter_map(|(key, ns)| Some(share(ns, all_a).min(share(b.get(key)?, all_b)))).sum()
        }
        if !self.tasks.is_empty() && !other.tasks.is_empty() {
            return shared(&self.tasks, &other.tasks) >= MAX_SHARED_WORK;
        }
        let times = |work: &Self| Table::from_iter(work.functions.iter().map(|(&id, it)| (id, it.time_ns)));
        let samples = [self, other].map(|work| total(work.functions.values()).count);
        let (fewer, more) = (samples[0].min(samples[1]), samples[0].max(samples[1]));
        // The few samples of ranks that hardly compute may all be from the set-up.
        let hardly_computes = fewer < MIN_SAMPLES
            && self.useful_ns.min(other.useful_ns) <= self.useful_ns.max(other.useful_ns) / 10;
        more < MIN_SAMPLES
            || (!hardly_computes
                && (fewer == 0
                    || shared(&times(self), &times(other)) >= MAX_SHARED_WORK
                    || self.includes(other)
                    || other.includes(self)))
    }

    /// Returns whether one of these ranks also does most of the work of one of the `other`, whatever it does besides.
    fn includes(&self, other: &Self) -> bool {
        let on_a_rank = |work: &Self, id| {
            work.functions.get(id).map_or(0.0, |it| it.time_ns as f64 / f64::from(work.ranks))
        };
        let ids = || other.functions.iter().map(|row| row.0);
        let done_too: f64 = ids().map(|id| on_a_rank(other, id).min(on_a_rank(self, id))).sum();
        done_too >= 0.5 * ids().map(|id| on_a_rank(other, id)).sum::<f64>()
    }
}

/// Returns the roles in the order of their first ranks. They come from the whole run, so they hold for any part of it.
pub fn find(run: &Run) -> Vec<Role> {
    let symbols = &run.symbols;
    let one_role = || {
        vec![Role {
            ranks: run.ranks.keys().copied().collect(),
            program: None,
            function: None,
            is_serving: false,
        }]
    };
    let mut classes: BTreeMap<Signature<'_>, Vec<u32>> = BTreeMap::new();
    for (&rank, history) in &run.ranks {
        classes.entry(Signature::new(run, rank, &history.total)).or_default().push(rank);
        if classes.len() > MAX_SIGNATURES {
            return one_role();
        }
    }
    if classes.len() <= 1 {
        return one_role();
    }
    let work_of = |ranks: &[u32]| {
        let mut work = Work::default();
        // A few hundred ranks show what all of them do.
        ranks
            .iter()
            .step_by(ranks.len().div_ceil(256))
            .for_each(|rank| work.add(symbols, &run.ranks[rank].total));
        work
    };
    let classes =
        Vec::from_iter(classes.into_iter().map(|(signature, ranks)| (signature, work_of(&ranks), ranks)));
    let mut groups: Vec<BTreeSet<usize>> = Vec::new();
    for (at, (signature, work, _)) in classes.iter().enumerate() {
        let is_alike = |&other: &usize| {
            let (theirs, their_work, _) = &classes[other];
            let is_same_program = signature.program.zip(theirs.program).is_none_or(|(a, b)| a == b);
            is_same_program && (signature.communicates_like(theirs) || work.is_like(their_work))
        };
        let joined =
            groups.extract_if(.., |group| group.iter().any(is_alike)).flatten().chain([at]).collect();
        groups.push(joined);
    }
    let mut roles = Vec::from_iter(groups.iter().map(|group| {
        let mut ranks = Vec::from_iter(group.iter().flat_map(|&at| classes[at].2.iter().copied()));
        ranks.sort_unstable();
        let costliest = work_of(&ranks).functions.into_iter().max_by_key(|(_, sampled)| sampled.time_ns);
        Role {
            program: group.iter().find_map(|&at| classes[at].0.program).map(String::from),
            function: costliest.filter(|(_, sampled)| sampled.count >= MIN_SAMPLES).map(|(id, _)| id),
            is_serving: false,
            ranks,
        }
    }));
    let load_ns = |role: &Role| {
        role.ranks.iter().map(|rank| run.ranks[rank].total.useful_ns() as f64).sum::<f64>()
            / role.ranks.len() as f64
    };
    let most_ns = roles.iter().map(load_ns).fold(0.0, f64::max);
    for role in &mut roles {
        let is_small = role.ranks.len() as f64 <= (MAX_SERVING_RANKS * run.ranks.len() as f64).max(1.0);
        role.is_serving = is_small && load_ns(role) < MAX_SERVING_LOAD * most_ns;
    }
    roles.sort_by_key(|role| role.ranks[0]);
    roles
}
