//! Tests that rebalancing evens out generated patch costs with few moves.

use rankscope_analysis::efficiency::Efficiency;
use rankscope_analysis::rebalance::{Plan, estimate, plan};
use rankscope_model::application::Patch;
use rankscope_model::gauge::OrderedF64;
use rankscope_store::slice::Slice;

use crate::model::advice::{Job, noise};

const MS: u64 = 1_000_000;

/// Returns a run whose patches are unit squares, `side` to a row. `patches` gives each one's owner and cost.
fn squares(ranks: u32, side: u32, patches: &[(u32, u64)], is_timed: bool) -> Job {
    let mut job = Job::new(ranks);
    (0..ranks).for_each(|rank| job.compute(rank, 0));
    for (id, &(owner, ns)) in (0..).zip(patches) {
        let bounds = [id % side, id / side]
            .into_iter()
            .map(|at| [at, at + 1].map(|end| OrderedF64(end.into())))
            .collect();
        job.patch(owner, Patch { id: id.into(), level: 0, cells: 64, bounds }, ns, is_timed);
    }
    job
}

/// Returns the predicted load balance, and each move as a patch id and a new owner. Checks the prediction by
/// carrying out the plan.
fn moves(ranks: u32, side: u32, patches: &[(u32, u64)]) -> (f64, Vec<(u64, u32)>) {
    let (run, slice) = squares(ranks, side, patches, true).run();
    let Plan { present, predicted, moves, .. } = plan(&run, &slice).unwrap();
    let mut after = patches.to_vec();
    for it in &moves {
        assert_eq!(std::mem::replace(&mut after[it.patch.id as usize].0, it.to), it.from);
    }
    for (slice, balance) in [(&slice, present), (&squares(ranks, side, &after, true).run().1, predicted)] {
        assert!((Efficiency::compute(slice).unwrap().load_balance - balance).abs() < 1e-5);
    }
    assert!(predicted >= present);
    (predicted, moves.iter().map(|it| (it.patch.id, it.to)).collect())
}

#[test]
fn the_patches_that_move_are_the_fewest_and_lie_along_the_border() {
    let patches: Vec<_> = (0..64).map(|id| (u32::from(id % 8 >= 5), MS)).collect();
    assert_eq!(moves(2, 8, &patches), (1.0, (0..8).map(|row| (8 * row + 4, 1)).collect()));
}

#[test]
fn a_hot_spot_moves_rather_than_the_many_cheap_patches_round_it() {
    let cost = |id| if [0, 1, 8, 9].contains(&id) { 50 * MS } else { MS };
    let patches: Vec<_> = (0..64).map(|id| (id / 32 * 2 + id % 8 / 4, cost(id))).collect();
    let (balance, moves) = moves(4, 8, &patches);
    assert!(balance > 0.98 && moves.len() <= 5, "{balance} by {moves:?}");
}

#[test]
fn a_rank_makes_room_for_a_patch_that_fits_nowhere() {
    let patches: Vec<_> = [(0, 20 * MS); 2].into_iter().chain((0..60).map(|id| (1 + id / 20, MS))).collect();
    assert!(moves(4, 62, &patches).0 > 0.96);
}

#[test]
fn nothing_moves_where_nothing_helps() {
    assert_eq!(moves(2, 2, &[(0, 100 * MS), (0, 101 * MS), (1, 100 * MS), (1, 100 * MS)]).1, []);
    assert_eq!(moves(2, 2, &[(0, 100 * MS), (1, MS), (1, MS)]).1, []);
    let (run, slice) = Job::new(2).run();
    assert_eq!((plan(&run, &slice), estimate(&run, &slice)), (None, None));
}

#[test]
fn random_costs_come_within_a_few_percent_of_even() {
    for seed in 1..20 {
        let cost =
            |id: u32| 1000 * (1 + noise(seed, id.into()) % 100) * u64::from(1 + id % 16 * (id / 16) / 16);
        let patches: Vec<_> = (0..256).map(|id| (id / 64 * 4 + id % 16 / 4, cost(id))).collect();
        let (balance, moves) = moves(16, 16, &patches);
        assert!(balance > 0.95 && moves.len() < 64, "seed {seed}: {balance} by {}", moves.len());
    }
}

#[test]
fn time_outside_the_patches_stays_with_its_rank_in_any_range_of_steps() {
    let mut job = squares(2, 8, &Vec::from_iter((0..8).map(|id| (id / 4, 100 * MS))), true);
    job.compute(0, 800 * MS);
    let (run, whole) = job.run();
    for slice in [whole, Slice::at(&run, 0..100)] {
        assert_eq!(
            estimate(&run, &slice).unwrap().sentence(),
            "Moving 2 patches would raise the load balance from 75% to 100% and save up to 20% of the time."
        );
    }
}

#[test]
fn untimed_patches_are_weighted_by_cells_and_very_many_patches_get_only_a_bound() {
    let patches = |count: u32| {
        Vec::from_iter((0..count).map(|id| (u32::from(id >= count / 4 * 3), 800 * MS / u64::from(count))))
    };
    let sentence = |count, is_timed| {
        let (run, slice) = squares(2, 80, &patches(count), is_timed).run();
        estimate(&run, &slice).unwrap().sentence()
    };
    assert!(
        sentence(8, false)
            .ends_with("from 67% to 100% and save up to 20% of the time, going by cell counts.")
    );
    assert!(
        sentence(6400, true)
            .starts_with("Moving patches would raise the load balance from 67% to at best 100%")
    );
}
