//! Tests of deadlock detection on hand-built wait states, and of the stall file through which ranks share them.

use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_analysis::text::stall_finding;
use rankscope_deadlock::{Confirmation, diagnose};
use rankscope_format::Segment;
use rankscope_format::stall_file::{StallEntry, StallFile};
use rankscope_model::communication::Members;
use rankscope_model::machine::{Cpus, Placement};
use rankscope_model::stall::{
    CollectiveHistory, CollectiveId, Envelope, MessageCounts, PostedReceive, RankWaitState, RequiredMembers,
    SentEnvelopes, Stall, ThreadState, ThreadWaitState, Wait,
};

/// Returns the state of a rank that waits for these operations, or computes if there are none.
fn waiting(rank: u32, waits: Vec<Wait>) -> RankWaitState {
    let state = if waits.is_empty() { ThreadState::Computing } else { ThreadState::Waiting };
    let threads =
        vec![ThreadWaitState { state, call: "MPI_Call".into(), waits, ..ThreadWaitState::default() }];
    RankWaitState {
        rank,
        threads,
        message_counts: Some(Vec::new()),
        posted_receives: Some(Vec::new()),
        ..RankWaitState::default()
    }
}

fn receive(from: u32) -> Wait {
    Wait::Receive { from, envelope: envelope(1) }
}

fn envelope(tag: i32) -> Envelope {
    Envelope { creation_hash: 0, tag: Some(tag), dest: Some(0) }
}

fn send(to: u32) -> Wait {
    Wait::Send { to, envelope: envelope(1), is_counted: false }
}

fn deadlocked_ranks(states: &[RankWaitState]) -> Vec<u32> {
    diagnose(states, &(0..states.len() as u32).collect()).deadlocked
}

/// Returns the state of rank 1 after one send to rank 0 with this tag.
fn has_sent(tag: i32, waits: Vec<Wait>) -> RankWaitState {
    RankWaitState {
        message_counts: Some(vec![(0, MessageCounts { sent: 1, received: 0 })]),
        sent_envelopes: Some([SentEnvelopes::slot(0, tag)].into_iter().collect()),
        ..waiting(1, waits)
    }
}

fn collective(ranks: u32, root: i32) -> Wait {
    let id = CollectiveId { root, ..CollectiveId::default() };
    Wait::Collective { members: (0..ranks).collect(), id, needs: RequiredMembers::Receivers }
}

/// Diagnoses a job in which rank N waits for the Nth list of operations.
fn diagnose_waits(waits: impl IntoIterator<Item = Vec<Wait>>) -> Stall {
    let states: Vec<_> = (0..).zip(waits).map(|(rank, waits)| waiting(rank, waits)).collect();
    diagnose(&states, &(0..states.len() as u32).collect())
}

#[test]
fn a_slow_transfer_is_no_deadlock_unless_its_tag_or_communicator_differs() {
    let pair = |creation_hash, tag| {
        let send =
            Wait::Send { to: 1, envelope: Envelope { creation_hash, ..envelope(tag) }, is_counted: false };
        diagnose_waits([vec![send], vec![receive(0)]])
    };
    assert!(
        pair(0, 1).deadlocked.is_empty()
            && pair(0, 1).threads.iter().all(|thread| thread.current.state == ThreadState::Busy)
    );
    assert_eq!([pair(0, 2).deadlocked, pair(9, 1).deadlocked], [[0, 1]; 2]);
}

#[test]
fn a_receive_is_blocked_only_if_no_message_in_flight_can_match_it() {
    let any_source = Wait::AnySource { members: (0..2).collect(), envelope: envelope(1) };
    for wait in [receive(1), any_source] {
        let with = |sender| deadlocked_ranks(&[waiting(0, vec![wait.clone()]), sender]).len();
        let sent = |tag| has_sent(tag, vec![receive(0)]);
        let finalizing =
            vec![ThreadWaitState { state: ThreadState::Finalizing, ..ThreadWaitState::default() }];
        assert_eq!(with(sent(2)), 2);
        assert_eq!(with(sent(1)), 0);
        assert_eq!(with(RankWaitState { threads: finalizing, ..sent(1) }), 0);
        assert_eq!(with(RankWaitState { sent_envelopes: None, ..sent(2) }), 0);
        assert_eq!(with(RankWaitState { message_counts: None, ..sent(1) }), 0);
        assert_eq!(with(RankWaitState { message_counts: Some(Vec::new()), omits_peers: true, ..sent(1) }), 0);
    }
}

#[test]
fn counts_that_have_missed_a_send_prove_nothing() {
    let message_counts = Some(vec![(1, MessageCounts { sent: 0, received: 2 })]);
    assert_eq!(
        deadlocked_ranks(&[
            RankWaitState { message_counts, ..waiting(0, vec![receive(1)]) },
            has_sent(1, vec![receive(0)])
        ]),
        [0; 0]
    );
}

#[test]
fn a_send_is_blocked_only_if_no_posted_receive_can_match_it() {
    let with = |posted_receives| {
        deadlocked_ranks(&[
            RankWaitState { posted_receives, ..waiting(0, vec![send(1)]) },
            waiting(1, vec![send(0)]),
        ])
        .len()
    };
    let posted = |from, tag| Some(vec![PostedReceive { from, envelope: envelope(tag) }]);
    assert_eq!([posted(Some(1), 1), posted(None, 1), None].map(with), [0; 3]);
    assert_eq!([posted(Some(1), 2), posted(Some(0), 1), Some(Vec::new())].map(with), [2; 3]);
}

#[test]
fn a_send_that_may_be_buffered_proves_nothing_while_its_rank_may_be_copying_another_message() {
    let with = |tag| {
        let posted_receives = Some(vec![PostedReceive { from: Some(1), envelope: envelope(tag) }]);
        let own = RankWaitState { posted_receives, ..waiting(0, vec![send(2)]) };
        deadlocked_ranks(&[
            own,
            has_sent(1, Vec::new()),
            waiting(2, vec![Wait::Receive { from: 0, envelope: envelope(2) }]),
        ])
    };
    assert_eq!([1, 2].map(with), [vec![], vec![0, 2]]);
}

#[test]
fn one_request_that_may_complete_frees_mpi_waitany_but_not_mpi_waitall() {
    let with = |call: &str, other: Wait| {
        let mut own = waiting(0, vec![Wait::Receive { from: 1, envelope: envelope(2) }, other]);
        own.threads[0].call = call.into();
        deadlocked_ranks(&[own, has_sent(1, vec![receive(0)])]).len()
    };
    for other in [receive(1), Wait::Unknown] {
        assert_eq!(
            ["MPI_Waitany", "MPI_Waitsome", "MPI_Waitall"].map(|call| with(call, other.clone())),
            [0, 0, 2]
        );
    }
    assert_eq!(diagnose_waits([vec![Wait::Unknown], vec![receive(0)]]).deadlocked, [0; 0]);
}

#[test]
fn a_collective_is_blocked_only_by_an_absent_member_that_it_needs() {
    let with = |needs| {
        let wait = Wait::Collective { members: (0..3).collect(), id: CollectiveId::default(), needs };
        diagnose_waits([vec![wait.clone()], vec![wait], vec![receive(1)]]).deadlocked.len()
    };
    assert_eq!([RequiredMembers::AllMembers, RequiredMembers::Root(2)].map(with), [2; 2]);
    assert_eq!(
        [RequiredMembers::Root(0), RequiredMembers::Receivers, RequiredMembers::Unknown].map(with),
        [0; 3]
    );
}

#[test]
fn a_deadlock_is_reported_once_all_its_ranks_confirm_the_same_round_and_then_stays() {
    let (mut confirmation, start, mut round) =
        (Confirmation::new(Duration::from_secs(10)), Instant::now(), 0);
    let mut states = vec![waiting(0, vec![receive(1)]), waiting(1, vec![receive(0)])];
    let mut diagnose_at = |states: &[RankWaitState], rounds: &[u64], seconds| {
        let (now, world) = (start + Duration::from_secs(seconds), (0..3).collect());
        let stall = confirmation.diagnose(states, rounds, &world, now, |new| {
            round = new;
            true
        });
        (stall.map(|stall| (stall.deadlocked, stall.blocked_behind)), round)
    };
    assert_eq!(diagnose_at(&states, &[0, 0], 0), (None, 1));
    assert_eq!(diagnose_at(&states, &[1, 0], 9), (None, 1));
    assert_eq!(diagnose_at(&states, &[1, 0], 10), (Some((vec![], 0)), 1));
    // Rank 1 has made progress since the round began, so the two answers are not of one moment.
    states[1].since_ns += 1;
    assert_eq!(diagnose_at(&states, &[1, 1], 11), (Some((vec![], 0)), 2));
    assert_eq!(diagnose_at(&states, &[1, 2], 12), (Some((vec![], 0)), 2));
    assert_eq!(diagnose_at(&states, &[2, 2], 13), (Some((vec![0, 1], 0)), 2));
    // Only a rank that blocks later has to answer.
    states.push(waiting(2, vec![receive(0)]));
    assert_eq!(diagnose_at(&states, &[2, 2, 0], 14), (None, 3));
    assert_eq!(diagnose_at(&states, &[2, 2, 3], 15), (Some((vec![0, 1], 1)), 3));
}

#[test]
fn ranks_with_more_peers_than_fit_a_slot_keep_the_counts_that_prove_their_deadlock() {
    let folder = tempfile::TempDir::new().unwrap();
    let stall_file = StallFile::new(&Segment::claim(folder.path()).unwrap().0);
    stall_file.create().unwrap();
    for rank in 0..2 {
        let counts = |peer: u32| MessageCounts {
            sent: u64::from(peer / 2).pow(3),
            received: u64::from(peer / 2).pow(3),
        };
        let message_counts = Some((0..9000).map(|peer| (peer, counts(peer))).collect());
        let state = RankWaitState { message_counts, ..waiting(rank, vec![receive(1 - rank)]) };
        stall_file
            .write_entry(
                rank,
                Some(StallEntry { placement: Placement::default(), wait_state: state, round: 0 }),
            )
            .unwrap();
    }
    let states = Vec::from_iter(stall_file.read(2).unwrap().into_iter().map(|entry| entry.wait_state));
    assert!(states[0].omits_peers);
    assert_eq!(deadlocked_ranks(&states), [0, 1]);
}

#[test]
fn a_slow_collective_is_no_deadlock_unless_its_root_differs() {
    let slow = diagnose_waits([0, 0, 0].map(|root| vec![collective(3, root)]));
    assert_eq!(stall_finding(&slow).map(|it| (it.kind, it.ranks)), Some(("stall", vec![0, 1, 2])));
    assert_eq!(diagnose_waits([0, 0, 1].map(|root| vec![collective(3, root)])).deadlocked, [2, 0, 1]);
}

#[test]
fn a_collective_that_others_have_left_early_is_no_deadlock_unless_they_made_another_call() {
    let deadlocked_ranks = |history: Option<CollectiveHistory>| {
        let left = RankWaitState {
            collective_histories: Some(Vec::from_iter(history)),
            ..waiting(1, vec![receive(0)])
        };
        diagnose(&[waiting(0, vec![collective(2, 0)]), left], &(0..2).collect()).deadlocked.len()
    };
    let history = |calls, signatures| Some(CollectiveHistory { communicator: 0, calls, signatures });
    assert_eq!(
        [history(1, 0), history(2, 0x0007), history(99, u64::MAX), None].map(deadlocked_ranks),
        [0; 4]
    );
    assert_eq!([history(0, 0), history(1, 7), history(2, 0x0700)].map(deadlocked_ranks), [2; 3]);
}

#[test]
fn a_rank_may_wait_for_itself_and_ranks_that_all_compute_give_no_finding() {
    assert_eq!(diagnose_waits([vec![], vec![receive(1)]]).deadlocked, [1]);
    assert_eq!(stall_finding(&diagnose_waits([vec![], vec![]])), None);
}

#[test]
fn a_rank_in_mpi_finalize_is_deadlocked_with_the_ranks_whose_collective_it_skipped() {
    let mut states = [0, 1, 2].map(|rank| waiting(rank, vec![collective(3, 0)]));
    states[2].threads =
        vec![ThreadWaitState { state: ThreadState::Finalizing, ..ThreadWaitState::default() }];
    assert_eq!(diagnose(&states, &(0..3).collect()).deadlocked, [2, 0, 1]);
}

#[test]
fn a_deadlock_is_found_among_100_000_ranks_in_a_chain_or_a_collective() {
    const RANKS: u32 = 100_000;
    let chain = diagnose_waits((0..RANKS).map(|rank| vec![receive(rank.checked_sub(1).unwrap_or(1))]));
    assert_eq!((chain.deadlocked, chain.blocked_behind), (vec![0, 1], RANKS - 2));

    let everyone = Wait::Collective {
        members: (0..RANKS).collect(),
        id: CollectiveId::default(),
        needs: RequiredMembers::AllMembers,
    };
    let stall =
        diagnose_waits((0..RANKS).map(|rank| vec![if rank == 7 { receive(8) } else { everyone.clone() }]));
    assert_eq!((&stall.deadlocked[..], stall.blocked_behind), (&[7, 8][..], RANKS - 2));
    assert_eq!(stall.groups(&stall.threads).len(), 3);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    /// A rank is deadlocked if it can reach only ranks that can reach it, and none of them computes.
    #[test]
    fn the_deadlocked_ranks_agree_with_a_brute_force_search(peers in prop::collection::vec(prop::collection::vec(0..7_usize, 0..3), 7)) {
        let mut reaches = [[false; 7]; 7];
        peers.iter().enumerate().for_each(|(rank, peers)| peers.iter().for_each(|&peer| reaches[rank][peer] = true));
        for (via, from, to) in (0..343).map(|at| (at / 49, at / 7 % 7, at % 7)) {
            reaches[from][to] |= reaches[from][via] && reaches[via][to];
        }
        let is_in_it = |&rank: &usize| reaches[rank][rank] && (0..7).all(|to| !reaches[rank][to] || reaches[to][rank]);
        let stall = diagnose_waits(peers.iter().map(|peers| peers.iter().map(|&peer| receive(peer as u32)).collect()));
        prop_assert_eq!(stall.deadlocked, Vec::from_iter((0..7).filter(is_in_it).map(|rank| rank as u32)));
    }
}

#[test]
fn an_entry_of_any_size_stays_in_its_slot_and_another_jobs_file_is_left_alone() {
    let folder = tempfile::TempDir::new().unwrap();
    let segment = Segment::claim(folder.path()).unwrap().0;
    let stall_file = StallFile::new(&segment);
    assert!(
        !stall_file.path.exists(),
        "an application's thread calls `new`, so it must not touch the file system"
    );
    stall_file.create().unwrap();
    let small =
        StallEntry { placement: Placement::default(), wait_state: waiting(1, vec![receive(0)]), round: 7 };
    let mut large = StallEntry {
        placement: Placement { cpus: Cpus((0..8192).collect()), ..Placement::default() },
        ..small.clone()
    };
    let scattered: Members = (0..9000).map(|rank| rank * rank).collect();
    let waits = vec![Wait::AnySource { members: scattered, envelope: Envelope::default() }];
    large.wait_state.threads = vec![
        ThreadWaitState {
            state: ThreadState::Waiting,
            task: "é".repeat(9000),
            waits,
            ..ThreadWaitState::default()
        };
        99
    ];
    large.wait_state.threads.push(ThreadWaitState::default());
    stall_file.write_entry(1, Some(small.clone())).unwrap();
    stall_file.write_entry(0, Some(large)).unwrap();
    let entries = stall_file.read(2).unwrap();
    let threads = &entries[0].wait_state.threads;
    assert_eq!(
        (threads[0].state, threads[1].state, &entries[1]),
        (ThreadState::Computing, ThreadState::Busy, &small)
    );
    stall_file.write_entry(0, None).unwrap();
    assert_eq!(stall_file.read(2).unwrap(), [small]);

    let later = StallFile::new(&segment);
    later.create().unwrap();
    assert!(stall_file.write_entry(0, None).is_err());
    stall_file.remove();
    assert_eq!(later.read(2).unwrap(), []);
}
