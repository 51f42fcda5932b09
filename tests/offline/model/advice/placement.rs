//! Tests that placement advice finds the best placement, or nearly, on generated traffic.

use rankscope_analysis::placement::{Gain, advise, estimate};
use rankscope_model::communication::{Peer, TrafficKey, TrafficKind};
use rankscope_model::symbols::Symbol;

use crate::model::advice::{FACE, Job, STEPS, noise, shuffled, stencil};

/// The bytes that cross one face of the grid, in both directions.
const CUT: u64 = 2 * STEPS * FACE;

/// Returns the gain of the advice. Checks that each node keeps its number of ranks, and that the prediction
/// is right.
fn advised(job: &Job) -> Gain {
    let (run, slice) = job.run();
    let advice = advise(&run, &slice);
    let mut nodes = vec![u32::MAX; job.nodes.len()];
    for plan in &advice.nodes {
        assert_eq!(plan.advised.len(), job.nodes.iter().filter(|&&node| node == plan.leader).count());
        plan.advised.iter().for_each(|&rank| nodes[rank as usize] = plan.leader);
    }
    assert!(!nodes.contains(&u32::MAX));
    assert_eq!(
        [advice.gain.present, advice.gain.predicted],
        [off_node(job, &job.nodes), off_node(job, &nodes)]
    );
    assert!(advice.gain.predicted <= advice.gain.present);
    advice.gain
}

/// Counts the bytes between nodes if each rank were on the node that `nodes` gives.
fn off_node(job: &Job, nodes: &[u32]) -> u64 {
    let links =
        job.ranks.iter().zip(nodes).flat_map(|(own, node)| own.traffic.iter().map(move |row| (node, row)));
    let leaving =
        links.filter(|(node, (link, _))| matches!(link.peer, Peer::To(to) if nodes[to as usize] != **node));
    leaving.map(|(_, (_, stats))| stats.bytes).sum()
}

#[test]
fn scrambled_stencils_get_their_best_tiles() {
    for (dims, periodic, size, cuts) in [
        (&[48][..], true, 6, 8),
        (&[4, 4], false, 4, 8),
        (&[8, 4], true, 8, 4 * 4),
        (&[24, 24], false, 16, 2 * 5 * 24),
        (&[30, 20], true, 25, 6 * 20 + 4 * 30),
        (&[4, 4, 4], true, 8, 3 * 2 * 16),
        (&[12, 12, 12], false, 64, 3 * 2 * 144),
        (&[9, 9, 6], true, 27, 2 * 3 * 54 + 2 * 81),
    ] {
        let gain = advised(&stencil(dims, periodic, false, 1).on_nodes_of(size));
        assert_eq!(gain.predicted, cuts * CUT, "{dims:?}");
    }
}

/// One rank has 13 extra peers, so no grid is found. Its traffic adds at most 13 times [`CUT`] to the best
/// result.
#[test]
fn a_general_search_comes_near_the_best_tiles() {
    for (dims, size, cuts) in
        [(&[8, 8][..], 16, 16), (&[24, 24], 16, 240), (&[32, 32], 64, 192), (&[8, 8, 8], 64, 192)]
    {
        let (mut job, count) = (stencil(dims, false, false, 2).on_nodes_of(size), dims.iter().product());
        let ranks = shuffled(count, 2);
        (1..=13).for_each(|part| job.send(1, (ranks[0], ranks[count as usize * part / 14]), STEPS, 2 * FACE));
        let ratio = advised(&job).predicted as f64 / ((cuts + 13) * CUT) as f64;
        assert!(ratio <= 1.12, "{dims:?}: {ratio}");
    }
}

#[test]
fn small_random_graphs_on_unequal_nodes_get_nearly_what_brute_force_finds() {
    const NODES: [u32; 9] = [0, 0, 0, 0, 4, 4, 4, 7, 7];
    let placements = (0..3_u32.pow(9))
        .map(|code| (0..9).map(move |rank| [0, 4, 7][(code / 3_u32.pow(rank) % 3) as usize]));
    let is_whole =
        |nodes: &Vec<u32>| [0, 4].map(|node| nodes.iter().filter(|&&it| it == node).count()) == [4, 3];
    let placements: Vec<Vec<u32>> = placements.map(Iterator::collect).filter(is_whole).collect();
    for seed in 1..30 {
        let mut job = Job { nodes: NODES.into(), ..Job::new(9) };
        for edge in 0..20 {
            let [from, to, size] = [0, 1, 2].map(|part| noise(seed, 3 * edge + part));
            job.send(0, (from as u32 % 9, to as u32 % 9), 1, size % 1000);
        }
        let best = placements.iter().map(|nodes| off_node(&job, nodes)).min().unwrap();
        assert!(advised(&job).predicted <= best + best / 10, "seed {seed}");
    }
}

#[test]
fn an_optimal_placement_is_kept_and_the_advice_is_deterministic() {
    let (run, slice) = stencil(&[32], false, false, 0).on_nodes_of(8).run();
    assert!(advise(&run, &slice).nodes.iter().all(|plan| plan.advised == plan.present));
    let (run, slice) = stencil(&[7, 9], true, true, 3).on_nodes_of(10).run();
    assert_eq!(advise(&run, &slice), advise(&run, &slice));
    assert_eq!(advise(&run, &slice).nodes[0].advised[0], 0);
}

#[test]
fn one_sided_traffic_and_neighbourhood_collectives_count_but_other_collectives_do_not() {
    let predicted = |kind, function: &str| {
        let mut job = stencil(&[8], false, false, 1).on_nodes_of(4);
        job.ranks
            .iter_mut()
            .for_each(|own| own.traffic.rewrite(|link, stats| (TrafficKey { kind, ..link }, stats)));
        let (mut run, slice) = job.run();
        run.symbols.intern(Symbol::Function(function.into()));
        advise(&run, &slice).gain.predicted
    };
    assert_eq!(predicted(TrafficKind::OneSided, "MPI_Get"), 2 * CUT);
    assert_eq!(predicted(TrafficKind::Collective, "MPI_Ineighbor_alltoallv"), CUT);
    assert_eq!(predicted(TrafficKind::Collective, "MPI_Gather"), 0);
}

#[test]
fn the_finding_is_for_scrambled_ranks_and_not_for_well_placed_ones() {
    for (side, tile, is_exact) in [(4, 2, true), (32, 4, false)] {
        let job = stencil(&[side, side], false, false, 1).on_nodes_of(tile * tile);
        let ((run, slice), found) = (job.run(), job.findings("placement"));
        let (gain, best) = (estimate(&run, &slice), u64::from(2 * side * (side / tile - 1)) * CUT);
        assert_eq!((gain.1, found.len(), found[0].message.contains("about")), (is_exact, 1, !is_exact));
        assert!((best * 9 / 10..=best * 3 / 2).contains(&gain.0.predicted), "{gain:?} against {best}");

        let mut twin = stencil(&[side, side], false, false, 0);
        twin.nodes = (0..side * side)
            .map(|rank| rank / side / tile * tile * side + rank % side / tile * tile)
            .collect();
        assert_eq!(twin.findings("placement"), []);
    }
}
