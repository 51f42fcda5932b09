//! Tests of the estimate of who waits for whom, on generated sums whose answer is known.

use std::sync::Arc;

use rankscope_analysis::waiting::Waiting;
use rankscope_model::call_site::{CallSite, CodeAddress};
use rankscope_model::communication::{CallStats, Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::machine::metrics;
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId, Symbols};
use rankscope_store::slice::Slice;

const MS: u64 = 1_000_000;

/// A generated run in which each rank ran for a second.
struct Job {
    symbols: Symbols,
    ranks: Vec<FrameData>,
}

impl Job {
    fn new(ranks: usize) -> Self {
        Self {
            symbols: Symbols::default(),
            ranks: vec![FrameData { elapsed_ns: 1000 * MS, ..FrameData::default() }; ranks],
        }
    }

    fn group(&mut self, ranks: &[u32]) -> Peer {
        Peer::ToGroup(self.symbols.intern(Symbol::Group(ranks.iter().copied().collect())))
    }

    /// Records one call of `function` at the code address `offset`, with a message of `bytes` for each of
    /// `peers`.
    fn call(&mut self, rank: usize, (function, offset): (&str, u64), ms: u64, peers: &[Peer], bytes: u64) {
        let address = CodeAddress { module: "solver".into(), offset };
        let site = self.symbols.intern(Symbol::Site(CallSite { function: function.into(), address }));
        let is_pairwise =
            ["Send", "Isend", "Recv", "Wait"].iter().any(|name| function[4..].starts_with(name));
        let (own, kind) = (
            &mut self.ranks[rank],
            if is_pairwise { TrafficKind::PointToPoint } else { TrafficKind::Collective },
        );
        own.mpi_ns += ms * MS;
        let calls = own.call_sites.row(site);
        *calls = CallStats { calls: calls.calls + 1, time_ns: calls.time_ns + ms * MS, bytes: 0 };
        for &peer in peers {
            let time_ns = ms * MS / peers.len() as u64;
            *own.traffic.row(TrafficKey { kind, peer, task: SymbolId::NONE, site }) =
                TrafficStats { messages: 1, bytes, time_ns };
        }
    }

    /// Records that a rank lacked a CPU for `ms`, all of it inside MPI, and otherwise had one.
    fn lack_cpu(&mut self, rank: usize, ms: u64) {
        for (name, ms) in [(metrics::CPU_WAIT, ms), (metrics::CPU_TIME, 1000 - ms)] {
            let (name, unit) = (name.into(), "ns".into());
            let counter = Symbol::Metric(MetricDescriptor {
                name,
                unit,
                domain: Domain::Machine,
                merge_rule: MergeRule::Counter,
            });
            *self.ranks[rank].counters.row(self.symbols.intern(counter)) = ms * MS;
        }
    }

    fn waiting(&self) -> Waiting {
        let ranks = (0..).zip(self.ranks.iter().cloned().map(Arc::new)).collect();
        Waiting::estimate(&self.symbols, &Slice { range: None, ranks })
    }

    /// Returns each wait as the waiting rank, the late rank and whole milliseconds.
    fn waits(&self) -> Vec<(u32, u32, u64)> {
        let waits = self
            .waiting()
            .waits
            .into_iter()
            .map(|wait| (wait.waiter, wait.late, (wait.ns / 1e6).round() as u64));
        waits.filter(|wait| wait.2 > 0).collect()
    }
}

#[test]
fn the_last_rank_to_enter_a_collective_is_blamed_within_its_own_group() {
    let mut job = Job::new(4);
    let rows = [job.group(&[0, 1]), job.group(&[2, 3])];
    for (rank, ms) in [310, 10, 10, 110].into_iter().enumerate() {
        job.call(rank, ("MPI_Allreduce", 1), ms, &[rows[rank / 2]], 100_000_000);
    }
    assert_eq!(job.waits(), [(0, 1, 300), (3, 2, 100)]);
}

#[test]
fn one_barrier_may_be_called_from_two_places() {
    let mut job = Job::new(3);
    let all = job.group(&[0, 1, 2]);
    for (rank, offset, ms) in [(0, 1, 0), (1, 2, 200), (2, 2, 150)] {
        job.call(rank, ("MPI_Barrier", offset), ms, &[all], 0);
    }
    assert_eq!(job.waits(), [(1, 0, 200), (2, 0, 150)]);
}

#[test]
fn a_broadcast_waits_for_its_root_and_a_reduction_for_its_busiest_sender() {
    let mut job = Job::new(3);
    let all = job.group(&[0, 1, 2]);
    job.call(0, ("MPI_Bcast", 1), 300, &[], 0);
    job.call(1, ("MPI_Bcast", 2), 0, &[all], 8);
    job.call(2, ("MPI_Bcast", 1), 100, &[], 0);
    job.call(0, ("MPI_Reduce", 3), 0, &[Peer::To(2)], 8);
    job.call(1, ("MPI_Reduce", 3), 0, &[Peer::To(2)], 8);
    job.call(2, ("MPI_Reduce", 3), 50, &[], 0);
    assert_eq!(job.waits(), [(0, 1, 300), (2, 1, 100), (2, 1, 50)]);
}

#[test]
fn large_messages_are_transfer_wherever_they_complete() {
    let mut job = Job::new(2);
    for rank in 0..2 {
        job.call(rank, ("MPI_Isend", 1), 0, &[Peer::To(1 - rank as u32)], 1 << 30);
        job.call(rank, ("MPI_Wait", 2), 400, &[], 0);
    }
    assert_eq!(job.waits(), []);
}

#[test]
fn each_receive_of_a_loop_is_charged_to_its_own_sender() {
    let mut job = Job::new(3);
    job.call(0, ("MPI_Recv", 1), 20, &[Peer::From(1)], 8);
    job.call(0, ("MPI_Recv", 1), 500, &[Peer::From(2)], 8);
    assert_eq!(job.waits(), [(0, 1, 20), (0, 2, 500)]);
}

#[test]
fn all_waiting_round_a_ring_goes_back_to_its_one_slow_rank() {
    let mut job = Job::new(1000);
    for rank in 0..1000 {
        let sides = [Peer::From((rank + 999) % 1000), Peer::From((rank + 1) % 1000)];
        job.call(rank as usize, ("MPI_Waitall", 1), if rank == 600 { 0 } else { 400 }, &sides, 8);
    }
    let waiting = job.waiting();
    assert_eq!(waiting.root_cause(), Some(600));
    assert!(waiting.for_rank(600).unwrap().caused_ns > 0.999 * waiting.total_ns());
    assert_eq!(Vec::from_iter(waiting.chain(600, 3).iter().map(|wait| wait.waiter.abs_diff(600))), [1, 2, 3]);
}

#[test]
fn an_edge_rank_that_receives_nothing_does_not_make_transfer_pass_for_waiting() {
    let mut job = Job::new(3);
    job.call(0, ("MPI_Recv", 1), 0, &[], 0);
    (1..3).for_each(|rank| job.call(rank, ("MPI_Recv", 1), 200, &[Peer::From(rank as u32 - 1)], 1 << 30));
    assert_eq!(job.waits(), []);
}

#[test]
fn rows_that_exchange_unequal_blocks_or_scatter_them_blame_their_own_members() {
    let mut job = Job::new(4);
    for (rank, ms) in [100, 20, 0, 100].into_iter().enumerate() {
        job.call(rank, ("MPI_Alltoallv", 1), ms, &[Peer::To(rank as u32 ^ 1)], 8);
    }
    assert_eq!(job.waits(), [(0, 1, 100), (1, 0, 20), (3, 2, 100)]);
    let mut job = Job::new(4);
    for root in [0, 2] {
        job.call(root, ("MPI_Scatterv", 1), 0, &[Peer::To(root as u32 + 1)], 8);
        job.call(root + 1, ("MPI_Scatterv", 1), 70, &[], 0);
    }
    assert_eq!(job.waits(), [(1, 0, 70), (3, 2, 70)]);
}

#[test]
fn a_busy_rank_that_lacks_a_cpu_in_mpi_waits_for_only_half_of_that_time() {
    let mut job = Job::new(2);
    for (rank, peer) in [(0, 1), (1, 0)] {
        job.call(rank, ("MPI_Recv", 1), 500, &[Peer::From(peer)], 8);
        job.lack_cpu(rank, 500);
    }
    assert_eq!(job.waits(), [(0, 1, 250), (1, 0, 250)]);
}

#[test]
fn time_without_a_cpu_among_polling_ranks_is_waiting_unless_the_bytes_explain_it() {
    for (bytes, waits) in [(8, vec![(0, 1, 500), (1, 0, 500)]), (1 << 30, vec![])] {
        let mut job = Job::new(2);
        for (rank, peer) in [(0, 1), (1, 0)] {
            job.call(rank, ("MPI_Recv", 1), 1000, &[Peer::From(peer)], bytes);
            let sites = &mut job.ranks[rank].call_sites;
            let site = *sites.iter().next().unwrap().0;
            sites.row(site).calls = 300_000;
            job.lack_cpu(rank, 500);
        }
        assert_eq!(job.waits(), waits);
    }
}
