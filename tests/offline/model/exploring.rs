//! Tests of the rank map, roll-ups, selections, the traffic matrix and view options, on small generated runs
//! whose answers follow from arithmetic.

use rankscope_analysis::matrix;
use rankscope_analysis::projection::roll_up;
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::selection::Selection;
use rankscope_analysis::spread::Spread;
use rankscope_analysis::strip::Strip;
use rankscope_analysis::traffic::{Filter, Traffic};
use rankscope_config::options::{Options, VIEW_SPECS};
use rankscope_config::view::{Level, Measure, RankOrder, Reduce};
use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps};
use rankscope_model::machine::{Cpus, HardwareKind, HardwareObject, Node, NodeDevices, Placement};
use rankscope_model::metric::Metric;
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Bounds;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// Places ranks round-robin on four nodes, with two nodes under each switch. A node's ranks alternate between
/// two NUMA domains.
fn round_robin(ranks: u32) -> Run {
    let mut run = Run::default();
    for rank in 0..ranks {
        let (node, cpus) = (rank % 4, Cpus(vec![rank / 4 % 2]));
        run.apply(Record::Placement(Placement { rank, node, host: format!("n{node}"), cpus }));
    }
    for leader in 0..4 {
        let parts = (0..2).map(|index| HardwareObject {
            kind: HardwareKind::Numa,
            index,
            cpus: Cpus(vec![index]),
            bytes: 0,
        });
        run.apply(Record::Node(Node { leader, objects: parts.collect(), ..Node::default() }));
        let switches = vec![format!("sw{}", leader % 2)];
        run.apply(Record::NodeDevices(NodeDevices { leader, switches, gpus: Vec::new() }));
    }
    run
}

/// Returns a frame of the step at `position`, which lasts 1000 ns. `count` is 1 if the step ends in this
/// frame, and 0 if the frame is only a part of it.
fn step(position: u64, compute_ns: u64, elapsed_ns: u64, count: u64) -> Frame {
    let numbers = Bounds((count > 0).then_some((position as i64 + 1, position as i64 + 1)));
    let data = FrameData {
        span_ns: Bounds(Some((position * 1000, position * 1000 + 1000))),
        elapsed_ns,
        mpi_ns: elapsed_ns - compute_ns,
        steps: Steps { count, numbers, ..Steps::default() },
        ..FrameData::default()
    };
    Frame { range: StepRange { axis: Axis::Step, start: position, end: position + 1 }, data }
}

fn add(run: &mut Run, rank: u32, new_symbols: Vec<Symbol>, frame: Frame) {
    run.apply(Record::Batch(Batch { rank, new_symbols, frames: vec![frame], last: false }));
}

#[test]
fn values_roll_up_by_numa_domain_node_and_switch() {
    let map = RankMap::new(&round_robin(16));
    assert_eq!(
        map.all().map(|slot| map.rank(slot)).take(9).collect::<Vec<_>>(),
        [0, 4, 8, 12, 2, 6, 10, 14, 1]
    );
    let values = map.by_slot((0..15).map(|rank| (rank, f64::from(rank))));
    let of_rank_7 = |level, reduce| roll_up(&map, &values, level, reduce)[map.slot(7).unwrap() as usize];
    // Rank 15, which shares its NUMA domain, has no value.
    assert_eq!(
        Level::ALL.iter().map(|&level| of_rank_7(level, Reduce::Sum)).collect::<Vec<_>>(),
        [7.0, 7.0, 21.0, 49.0]
    );
    assert_eq!(
        [Reduce::Min, Reduce::Mean, Reduce::Max].map(|reduce| of_rank_7(Level::Switch, reduce)),
        [1.0, 7.0, 13.0]
    );
    assert!(roll_up(&map, &values, Level::Node, Reduce::Mean)[map.slot(15).unwrap() as usize].is_nan());
    let spread = Spread::compute(&values, Selection::parse(&map, "n3").0.slots().iter().copied()).unwrap();
    assert_eq!((map.rank(spread.min.1), map.rank(spread.max.1), spread.mean), (3, 11, 7.0));
    assert!((spread.deviation - (32.0_f64 / 3.0).sqrt()).abs() < 1e-12);
}

#[test]
fn selections_are_read_as_they_are_typed() {
    let map = RankMap::new(&round_robin(8));
    let read = |text| {
        let (selection, unknown) = Selection::parse(&map, text);
        (selection.text(&map), unknown)
    };
    assert_eq!(read(" r2,5-4000000000 ,N0"), ("0,2,4-7".into(), None));
    assert_eq!(read("SW1"), ("1,3,5,7".into(), None));
    assert_eq!(read("w0 9 é"), ("0,2,4,6".into(), Some("9")));
}

#[test]
fn a_large_collective_is_binned_and_shared_out_as_if_it_had_been_spread() {
    const RANKS: u32 = 300;
    let mut run = round_robin(RANKS);
    for rank in 0..RANKS {
        let mut frame = step(0, 0, 1000, 1);
        let link = |peer, bytes| {
            (
                TrafficKey {
                    kind: TrafficKind::Collective,
                    peer,
                    task: SymbolId::NONE,
                    site: SymbolId::NONE,
                },
                TrafficStats { messages: 1, bytes, time_ns: 0 },
            )
        };
        let to_all = (rank % 2 == 0).then(|| link(Peer::ToGroup(SymbolId(1)), u64::from(rank) + 1));
        frame.data.traffic = to_all.into_iter().chain([link(Peer::To(7), 1000)]).collect();
        add(&mut run, rank, vec![Symbol::Group((0..RANKS).step_by(2).collect())], frame);
    }
    let (map, slice) = (RankMap::new(&run), Slice::whole(&run));
    let spread = matrix::pairs(&run.symbols, &slice, TrafficKind::Collective);
    for (order, side) in
        [(RankOrder::Node, 1), (RankOrder::Rank, 1), (RankOrder::Node, 16), (RankOrder::Rank, 64)]
    {
        let filter = Filter { kind: TrafficKind::Collective, measure: Measure::Bytes, task: None, order };
        let (traffic, bins) = (Traffic::new(&run.symbols, &map, &slice, filter), RANKS.div_ceil(side));
        let (mut expected, mut by_distance) = (vec![None; (bins * bins) as usize], [0.0; 4]);
        for (&(from, to), stats) in spread.iter() {
            let [row, column] = [from, to].map(|rank| traffic.rows[map.slot(rank).unwrap() as usize] / side);
            let bin = &mut expected[(row * bins + column) as usize];
            *bin = Some(stats.bytes).max(*bin);
            by_distance[[8, 4, 2, 1].iter().position(|every| from % every == to % every).unwrap()] +=
                stats.bytes as f64;
        }
        let binned = traffic.binned(0..bins, 0..bins, side);
        assert_eq!(binned.iter().map(|bin| bin.map(|pair| pair.value as u64)).collect::<Vec<_>>(), expected);
        assert_eq!(traffic.by_distance, by_distance);
    }
    assert_eq!(rankscope_model::rank_traffic::sent(&run.symbols, 4, &slice.ranks[&4]).bytes, 149 * 5 + 1000);
}

#[test]
fn a_step_that_comes_in_parts_counts_whole_and_moving_imbalance_survives_a_wide_bar() {
    let mut run = Run::default();
    for position in 0..4 {
        let busy = position as u32 % 2;
        add(&mut run, busy, Vec::new(), step(position, 500, 500, 0));
        add(&mut run, 1 - busy, Vec::new(), step(position, 100, 1000, 1));
        add(&mut run, busy, Vec::new(), step(position, 400, 500, 1));
    }
    let strip = Strip::new(&run, 4, 5, &[]);
    for width in [1, 4] {
        let bars = strip.bars(&(0..4), width);
        assert_eq!(bars.len() as u64, 4 / width);
        assert!(
            bars.iter().all(|bar| bar.mean_and_peak(Metric::Compute) == Some([500.0, 900.0])),
            "{bars:?}"
        );
    }
}

#[test]
fn in_a_huge_job_a_rank_keeps_little_history_but_its_newest_step_and_the_strip_stay_exact() {
    let mut run = Run::default();
    run.apply(Record::Launch(Launch { ranks: 1_000_000, ..Launch::default() }));
    (0..500).for_each(|position| add(&mut run, 0, Vec::new(), step(position, position, 1000, 1)));
    assert!(run.ranks[&0].timeline(Axis::Step).weight() < 1000);
    assert_eq!(Slice::before(&run, 500, 0).describe(), "step 500");
    assert_eq!(Slice::at(&run, 0..500).ranks[&0].compute_ns(), 499 * 250);
    assert_eq!(Strip::new(&run, 500, 5, &[]).bins.len(), 500);
}

#[test]
fn every_part_of_a_view_is_an_option_that_reads_back() {
    let values = [
        "task a/b",
        "NUMA",
        "sum",
        "3,n1",
        "true",
        "tasks",
        "true",
        "1",
        "-20.0,45.5",
        "y=0.25",
        "time",
        "rma",
        "halo",
        "rank",
        r"a\,b,mpi",
        "1",
        "light",
        "2.00,0.2500,0.7500",
        "3.00,0.5000,0.5000",
        "4.00,0.5000,0.5000",
        "5.00,0.1000,0.5000",
        "6.00,0.1000,0.5000",
    ];
    let given: Vec<_> =
        VIEW_SPECS.iter().zip(values).map(|(spec, value)| (spec.name, value.to_owned())).collect();
    let mut options = Options::default();
    given.iter().for_each(|(name, value)| options.set(name, value).unwrap());
    assert_eq!((given.len(), options.view.options()), (VIEW_SPECS.len(), given));
    assert_eq!(options.view.query.charts, ["a,b", "mpi"]);
    for (name, value) in [
        ("zoom-steps", "nan"),
        ("zoom-machine", "2,1.5"),
        ("orbit", "0,91"),
        ("slice", "z="),
        ("charts", "a,b,c,d"),
    ] {
        assert!(options.set(name, value).is_err(), "{name}");
    }
}
