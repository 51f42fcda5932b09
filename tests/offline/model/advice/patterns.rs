//! Tests that communication patterns and hand-written collectives are recognised in generated traffic.

use rankscope_analysis::patterns::{Arrangement, Pattern, Patterns};
use rankscope_model::application::GridPosition;
use rankscope_model::record::Record;

use crate::model::advice::{ELAPSED_NS, FACE, Job, STEPS, shuffled, stencil};

/// Describes the run's patterns, and checks that no hand-written collective is reported.
#[track_caller]
fn patterns_without_collectives(job: &Job) -> String {
    assert_eq!(job.findings("hand-written"), []);
    described_patterns(job)
}

fn described_patterns(job: &Job) -> String {
    let (run, slice) = job.run();
    Patterns::detect(&run, &slice).named.iter().map(Pattern::describe).collect::<Vec<_>>().join("; ")
}

/// Returns every ordered pair of different ranks.
fn pairs(ranks: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..ranks).flat_map(move |from| (0..ranks).map(move |to| (from, to))).filter(|(from, to)| from != to)
}

#[test]
fn halo_exchanges_are_named_with_their_grids_in_any_order_of_ranks() {
    for (dims, periodic, corners, expected) in [
        (&[2][..], false, false, "1-D halo exchange among 2 ranks"),
        (&[3], true, false, "1-D halo exchange among 3 ranks, periodic"),
        (&[4], false, false, "1-D halo exchange among 4 ranks, not periodic"),
        (&[7], true, false, "1-D halo exchange among 7 ranks, periodic"),
        (&[2, 2], false, true, "2-D halo exchange on a grid of 2 × 2, with corners"),
        (&[2, 2], true, true, "2-D halo exchange on a grid of 2 × 2, with corners"),
        (&[3, 3], true, true, "2-D halo exchange on a grid of 3 × 3, periodic, with corners"),
        (&[4, 4], true, false, "2-D halo exchange on a grid of 4 × 4, periodic, faces only"),
        (&[40, 30], false, true, "2-D halo exchange on a grid of 40 × 30, not periodic, with corners"),
        (&[2, 2, 2], false, true, "3-D halo exchange on a grid of 2 × 2 × 2, with corners"),
        (&[3, 3, 3], true, true, "3-D halo exchange on a grid of 3 × 3 × 3, periodic, with corners"),
        (&[6, 4, 3], true, false, "3-D halo exchange on a grid of 6 × 4 × 3, periodic, faces only"),
    ] {
        for seed in 0..3 {
            assert_eq!(
                patterns_without_collectives(&stencil(dims, periodic, corners, seed)),
                expected,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_cartesian_communicator_gives_the_axes_only_if_the_messages_fit_it() {
    let (mut job, ranks) = (Job::new(15), shuffled(15, 4));
    job.halo(&[3, 5], &[false, true], false, &ranks, FACE);
    let with_grid = |across: u32| {
        let (mut run, slice) = job.run();
        for (place, &rank) in (0..).zip(&ranks) {
            let (dims, coords) = (vec![15 / across, 1, across], vec![place / across, 0, place % across]);
            run.apply(Record::Grid(GridPosition { rank, dims, coords }));
        }
        Patterns::detect(&run, &slice).named.remove(0)
    };
    assert_eq!(
        with_grid(5).describe(),
        "2-D halo exchange on a grid of 3 × 5, periodic along axis 2, faces only"
    );
    assert!(matches!(with_grid(5), Pattern::Halo { is_declared: true, .. }));
    assert!(matches!(with_grid(3), Pattern::Halo { is_declared: false, .. }));
}

#[test]
fn rings_pipelines_and_meshes_are_told_apart() {
    let (mut ring, mut pipeline, mut mesh) = (Job::new(5), Job::new(5), Job::new(4));
    (0..5).for_each(|rank| ring.send(u32::from(rank == 0), (rank, (rank + 2) % 5), STEPS, 8));
    (0..4).for_each(|rank| pipeline.send(0, (rank, rank + 1), STEPS, 8));
    pairs(4).filter(|pair| pair.0.abs_diff(pair.1) < 3).for_each(|pair| mesh.send(0, pair, STEPS, 8));
    assert_eq!([ring, pipeline].each_ref().map(patterns_without_collectives), ["ring of 5 ranks", ""]);
    assert_eq!(
        patterns_without_collectives(&mesh),
        "irregular halo exchange, with up to 3 neighbours a rank"
    );

    let mut both = stencil(&[3, 3], false, false, 0);
    (0..9).for_each(|rank| both.send(1, (rank, (rank + 1) % 9), STEPS, 8));
    assert_eq!(
        patterns_without_collectives(&both),
        "2-D halo exchange on a grid of 3 × 3, not periodic, faces only; ring of 9 ranks"
    );
}

#[test]
fn master_worker_is_not_a_collective_but_a_root_that_also_computes_broadcasts_and_gathers() {
    let star = |tasks: fn(u32) -> u64, master_ns| {
        let mut job = Job::new(4);
        job.compute(2, master_ns);
        for worker in [0, 1, 3] {
            job.send(1, (2, worker), tasks(worker), 4);
            job.send(2, (worker, 2), tasks(worker), 800);
        }
        job
    };
    for master_worker in [star(|worker| 30 + u64::from(worker), ELAPSED_NS / 2), star(|_| 30, 1000)] {
        assert_eq!(
            patterns_without_collectives(&master_worker),
            "master-worker, with rank 2 serving 3 workers"
        );
    }
    let found = star(|_| 30, ELAPSED_NS / 2).findings("hand-written");
    assert_eq!(
        Vec::from_iter(found.iter().map(|it| it.kind)),
        ["hand-written-gather", "hand-written-broadcast"]
    );
}

#[test]
fn each_collective_is_found_beside_a_halo_exchange_with_its_site_and_its_remedy() {
    type Size = fn(u32, u32) -> u64;
    type Case = (fn(u32, u32) -> bool, Size, &'static str, &'static str, &'static str);
    let (equal, unequal): (Size, Size) = (|_, _| 64, |from, to| 64 + 8 * u64::from(from + 3 * to));
    let cases: [Case; 9] = [
        (
            |from, _| from == 3,
            equal,
            "broadcast",
            "Rank 3 broadcasts to 15 ranks",
            "MPI_Bcast, or MPI_Scatter ",
        ),
        (|from, _| from == 0, unequal, "broadcast", "Rank 0 scatters to 15 ranks", "MPI_Scatterv."),
        (
            |from, to| from == to & to.wrapping_sub(1),
            equal,
            "broadcast",
            "Rank 0 broadcasts to 15 ranks",
            "MPI_Bcast.",
        ),
        (|_, to| to == 0, equal, "gather", "Rank 0 gathers from 15 ranks", "MPI_Gather, or MPI_Reduce "),
        (
            |from, to| to == from / 4 * 4,
            unequal,
            "gather",
            "4 roots, such as rank 0, gather from 3 ranks",
            "MPI_Gatherv.",
        ),
        (|_, _| true, equal, "all-to-all", "16 ranks do an all-to-all", "MPI_Alltoall, or MPI_Allgather "),
        (|_, _| true, unequal, "all-to-all", "16 ranks do an all-to-all", "MPI_Alltoallv."),
        (
            |_, _| true,
            |from, _| 8 + u64::from(from),
            "all-to-all",
            "16 ranks do an all-to-all",
            "MPI_Alltoallv, or MPI_Allgatherv",
        ),
        (
            |from, to| from % 4 == to % 4,
            equal,
            "all-to-all",
            "Groups of 4 ranks do an all-to-all",
            "MPI_Alltoall,",
        ),
    ];
    for (sends, size, kind, action, remedy) in cases {
        let mut job = stencil(&[4, 4], true, false, 0);
        pairs(16)
            .filter(|it| sends(it.0, it.1))
            .for_each(|pair| job.send(1, pair, STEPS, size(pair.0, pair.1)));
        let [found] = &job.findings("hand-written")[..] else { panic!("{action}") };
        assert_eq!(found.kind, format!("hand-written-{kind}"));
        assert_eq!(found.message, format!("{action} by hand, at MPI_Send in solver+0x1."));
        assert!(found.detail.starts_with(&format!("Use {remedy}")), "{}", found.detail);
        assert_eq!(described_patterns(&job), "2-D halo exchange on a grid of 4 × 4, periodic, faces only");
    }
}

#[test]
fn an_all_to_all_may_have_one_call_for_lower_ranks_and_one_for_higher() {
    let mut job = Job::new(4);
    pairs(4).for_each(|pair| job.send(u32::from(pair.0 < pair.1), pair, STEPS, 64));
    assert_eq!(job.findings("hand-written")[0].kind, "hand-written-all-to-all");
}

#[test]
fn set_up_traffic_rare_rounds_and_a_writer_that_requests_each_part_are_not_reported() {
    let mut job = stencil(&[6], false, false, 0);
    for rank in 1..6 {
        job.send_in_set_up(1, (0, rank), 40);
        job.send(2, (rank, 0), 3, 1 << 30);
    }
    assert_eq!(patterns_without_collectives(&job), "1-D halo exchange among 6 ranks, not periodic");

    let mut writer = Job::new(6);
    for rank in 1..6 {
        writer.send(1, (0, rank), STEPS, 0);
        writer.send(2, (rank, 0), STEPS, 4096);
    }
    assert_eq!(patterns_without_collectives(&writer), "");
}

#[test]
fn ranks_without_geometry_are_arranged_with_their_neighbours_next_to_them() {
    let arrangement = |job: &Job| {
        let (run, slice) = job.run();
        Patterns::detect(&run, &slice).arrangement
    };
    let (mut job, ranks) = (Job::new(20), shuffled(20, 2));
    job.halo(&[4, 5], &[false, false], false, &ranks, FACE);
    let Some(Arrangement::Grid(places)) = arrangement(&job) else { panic!("no grid") };
    let coords = |at: usize| &places.iter().find(|place| place.rank == ranks[at]).unwrap().coords;
    for (a, b) in (0..15).map(|at| (at, at + 5)).chain((0..20).filter(|at| at % 5 < 4).map(|at| (at, at + 1)))
    {
        assert_eq!(coords(a).iter().zip(coords(b)).map(|(a, b)| a.abs_diff(*b)).sum::<u32>(), 1);
    }

    // A strip of triangles is no grid.
    let mut strip = Job::new(12);
    pairs(12).filter(|pair| pair.0.abs_diff(pair.1) < 3).for_each(|pair| strip.send(0, pair, STEPS, 8));
    let Some(Arrangement::Graph(graph)) = arrangement(&strip) else { panic!("no graph") };
    let distance = |[a, b]: [usize; 2]| {
        let ([ax, ay], [bx, by]) = (graph.ranks[a].1, graph.ranks[b].1);
        (ax - bx).hypot(ay - by)
    };
    assert_eq!(graph.edges.len(), 21);
    assert!(graph.edges.iter().all(|&edge| (0.5..1.5).contains(&distance(edge))) && distance([0, 11]) > 4.0);
}
