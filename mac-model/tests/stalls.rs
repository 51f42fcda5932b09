//! The diagnosis of ranks that stand still, and the board that they tell of it on.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_model::communication::Members;
use rankscope_model::machine::{Cpus, Placement};
use rankscope_model::stall::{
    Board, Envelope, Page, Party, Past, Posture, Stall, Stance, State, Wait, diagnose,
};
use rankscope_model::stream::Segment;

fn waiting(rank: u32, waits: Vec<Wait>) -> Posture {
    let state = if waits.is_empty() { State::Computing } else { State::Waiting };
    let threads = vec![Stance { state, call: "MPI_Call".into(), waits, ..Stance::default() }];
    Posture { rank, threads, messages: Some(Vec::new()), ..Posture::default() }
}

fn receive(from: u32) -> Wait {
    Wait::Receive { from, envelope: Envelope { lineage: 0, tag: Some(1) } }
}

fn collective(ranks: u32, root: i32) -> Wait {
    Wait::Collective { members: (0..ranks).collect(), party: Party { root, ..Party::default() } }
}

fn of(waits: impl IntoIterator<Item = Vec<Wait>>) -> Stall {
    let postures: Vec<_> = (0..).zip(waits).map(|(rank, waits)| waiting(rank, waits)).collect();
    diagnose(&postures, &(0..postures.len() as u32).collect())
}

#[test]
fn a_slow_transfer_is_no_deadlock_unless_its_tag_or_communicator_differs() {
    let pair = |lineage, tag| {
        let send = Wait::Send { to: 1, envelope: Envelope { lineage, tag: Some(tag) }, is_tallied: false };
        of([vec![send], vec![receive(0)]])
    };
    assert!(pair(0, 1).cycle.is_empty() && pair(0, 1).rows.iter().all(|row| row.doing.state == State::Busy));
    assert_eq!([pair(0, 2).cycle, pair(9, 1).cycle], [[0, 1]; 2]);
}

#[test]
fn a_slow_collective_is_no_deadlock_unless_its_root_differs() {
    let slow = of([0, 0, 0].map(|root| vec![collective(3, root)]));
    assert_eq!(slow.finding().map(|it| (it.kind, it.ranks)), Some(("stall", vec![0, 1, 2])));
    assert_eq!(of([0, 0, 1].map(|root| vec![collective(3, root)])).cycle, [2, 0, 1]);
}

#[test]
fn a_collective_that_others_have_left_early_is_no_deadlock_unless_they_made_another_call() {
    let cycle = |past: Option<Past>| {
        let left = Posture { communicators: Some(Vec::from_iter(past)), ..waiting(1, vec![receive(0)]) };
        diagnose(&[waiting(0, vec![collective(2, 0)]), left], &(0..2).collect()).cycle.len()
    };
    let past = |calls, marks| Some(Past { communicator: 0, calls, marks });
    assert_eq!([past(1, 0), past(2, 0x0007), past(99, u64::MAX), None].map(cycle), [0; 4]);
    assert_eq!([past(0, 0), past(1, 7), past(2, 0x0700)].map(cycle), [2; 3]);
}

#[test]
fn a_rank_may_wait_for_itself_and_ranks_that_all_compute_give_no_finding() {
    assert_eq!(of([vec![], vec![receive(1)]]).cycle, [1]);
    assert_eq!(of([vec![], vec![]]).finding(), None);
}

#[test]
fn those_in_a_collective_that_another_has_left_for_mpi_finalize_are_named_with_it() {
    let mut postures = [0, 1, 2].map(|rank| waiting(rank, vec![collective(3, 0)]));
    postures[2].threads = vec![Stance { state: State::Finalizing, ..Stance::default() }];
    assert_eq!(diagnose(&postures, &(0..3).collect()).cycle, [2, 0, 1]);
}

#[test]
fn a_hundred_thousand_ranks_in_a_chain_or_a_collective() {
    const RANKS: u32 = 100_000;
    let chain = of((0..RANKS).map(|rank| vec![receive(rank.checked_sub(1).unwrap_or(1))]));
    assert_eq!((chain.cycle, chain.behind), (vec![0, 1], RANKS - 2));

    let everyone = collective(RANKS, 0);
    let stall = of((0..RANKS).map(|rank| vec![if rank == 7 { receive(8) } else { everyone.clone() }]));
    assert_eq!((&stall.cycle[..], stall.behind), (&[7, 8][..], RANKS - 2));
    assert_eq!(stall.lines(&stall.rows).len(), 3);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    /// A rank is in the cycle if it can reach only ranks that can reach it, and none of them computes.
    #[test]
    fn the_cycle_is_what_reachability_says(peers in prop::collection::vec(prop::collection::vec(0..7_usize, 0..3), 7)) {
        let mut reaches = [[false; 7]; 7];
        peers.iter().enumerate().for_each(|(rank, peers)| peers.iter().for_each(|&peer| reaches[rank][peer] = true));
        for (via, from, to) in (0..343).map(|at| (at / 49, at / 7 % 7, at % 7)) {
            reaches[from][to] |= reaches[from][via] && reaches[via][to];
        }
        let is_in_it = |&rank: &usize| reaches[rank][rank] && (0..7).all(|to| !reaches[rank][to] || reaches[to][rank]);
        let stall = of(peers.iter().map(|peers| peers.iter().map(|&peer| receive(peer as u32)).collect()));
        prop_assert_eq!(stall.cycle, Vec::from_iter((0..7).filter(is_in_it).map(|rank| rank as u32)));
    }
}

#[test]
fn a_page_of_any_size_keeps_to_its_place_and_another_jobs_board_is_left_alone() {
    let folder = tempfile::TempDir::new().unwrap();
    let segment = Segment::claim(folder.path()).unwrap().0;
    let board = Board::create(&segment).unwrap();
    let small = Page { placement: Placement::default(), posture: waiting(1, vec![receive(0)]) };
    let mut large = Page {
        placement: Placement { cpus: Cpus((0..8192).collect()), ..Placement::default() },
        ..small.clone()
    };
    let scattered: Members = (0..9000).map(|rank| rank * rank).collect();
    let waits = vec![Wait::AnySource { members: scattered, envelope: Envelope::default() }];
    large.posture.threads =
        vec![Stance { state: State::Waiting, task: "é".repeat(9000), waits, ..Stance::default() }; 99];
    large.posture.threads.push(Stance::default());
    board.post(1, Some(small.clone())).unwrap();
    board.post(0, Some(large)).unwrap();
    let pages = board.read(2).unwrap();
    let threads = &pages[0].posture.threads;
    assert_eq!((threads[0].state, threads[1].state, &pages[1]), (State::Computing, State::Busy, &small));
    board.post(0, None).unwrap();
    assert_eq!(board.read(2).unwrap(), [small]);

    let later = Board::create(&segment).unwrap();
    assert!(board.post(0, None).is_err());
    board.remove();
    assert_eq!(later.read(2).unwrap(), []);
}
