//! Tests of comparisons, on generated runs whose true differences are known.

use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::compare::{
    Comparison, Figure, Gate, Outcome, Profile, ProfileEntry, ProfileError, Verdict,
};
use rankscope_analysis::difference::Difference;
use rankscope_model::application::TaskTime;
use rankscope_model::communication::CallStats;
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps};
use rankscope_model::metric::Metric;
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId};
use rankscope_model::table::Bounds;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

const STEPS: u64 = 65;

/// The milliseconds in `solve/flux`, in `solve/limit`, and in MPI within `halo`.
type Times = [f64; 3];

/// Generates a run in which `times` gives each rank's times in each step. The set-up and the wind-down take a
/// minute each, which a comparison must leave out. A rank executes one instruction for each nanosecond in
/// `flux`.
fn run(ranks: u32, times: impl Fn(u32, u64) -> Times) -> Run {
    let task =
        |parent, name: &str| Symbol::Task { parent: SymbolId(parent), name: name.into(), reported: false };
    let (name, unit) = ("instructions".into(), String::new());
    let counter = MetricDescriptor { name, unit, domain: Domain::Machine, merge_rule: MergeRule::Counter };
    let mut symbols = vec![task(0, "solve"), task(1, "flux"), task(1, "limit"), task(0, "halo")];
    symbols.extend(["MPI_Barrier", "MPI_Testall"].map(|name| Symbol::Function(name.into())));
    symbols.push(Symbol::Metric(counter));
    let frame = |rank, position: u64| {
        let is_timed = (1..STEPS).contains(&position);
        let [flux, limit, mpi_ns] =
            if is_timed { times(rank, position).map(|ms| (ms * 1e6) as u64) } else { [0; 3] };
        let time = |compute_ns, mpi_ns| TaskTime { calls: 1, compute_ns, mpi_ns };
        let number = Some((position as i64 + 1, position as i64 + 1)).filter(|_| position < STEPS);
        let (barrier, polls) = (
            CallStats { calls: 1, time_ns: mpi_ns, bytes: 0 },
            CallStats { calls: mpi_ns, ..CallStats::default() },
        );
        let data = FrameData {
            span_ns: Bounds(Some((position, position + 1))),
            elapsed_ns: if is_timed { flux + limit + mpi_ns } else { 60_000_000_000 },
            mpi_ns,
            steps: Steps { count: number.is_some().into(), numbers: Bounds(number), ..Steps::default() },
            tasks: [
                (SymbolId(2), time(flux, 0)),
                (SymbolId(3), time(limit, 0)),
                (SymbolId(4), time(0, mpi_ns)),
            ]
            .into_iter()
            .collect(),
            functions: [(SymbolId(5), barrier), (SymbolId(6), polls)].into_iter().collect(),
            counters: [(SymbolId(7), flux)].into_iter().collect(),
            ..FrameData::default()
        };
        let axis = if position == 0 { Axis::Tick } else { Axis::Step };
        Frame { range: StepRange { axis, start: position, end: position + 1 }, data }
    };
    let mut run = Run::default();
    run.apply(Record::Launch(Launch { command: vec!["synthetic".into()], ranks, ..Launch::default() }));
    for rank in 0..ranks {
        let frames = (0..=STEPS).map(|position| frame(rank, position)).collect();
        run.apply(Record::Batch(Batch { rank, new_symbols: symbols.clone(), frames, last: true }));
    }
    run.apply(Record::End);
    run
}

/// Generates a run with the same times on every rank and in every step.
fn steady(ranks: u32, times: Times) -> Run {
    run(ranks, |_, _| times)
}

/// Compares runs with the first. They are named `a`, `b` and so on.
fn compare(runs: &[Run]) -> Comparison {
    let profile = |(run, name): (&Run, char)| Profile::new(name.into(), run, &Slice::whole(run)).unwrap();
    let mut profiles: Vec<_> = runs.iter().zip('a'..).map(profile).collect();
    Comparison::new(profiles.remove(0), profiles).unwrap()
}

fn judge(comparison: &Comparison, figure: Figure, percent: f64) -> Outcome {
    Gate { figure, percent }.judge(&comparison.runs[0], &comparison.runs[1]).unwrap().outcome
}

#[test]
fn a_slower_task_is_found_down_the_hierarchy_without_the_set_up() {
    let both = compare(&[steady(4, [10.0, 4.0, 1.0]), steady(4, [13.0, 4.0, 1.0])]);
    let rows = both.main_changes(1, 99).into_iter();
    let rows: Vec<_> =
        rows.map(|it| (it.part.name(true), (it.delta_ns() / 1e3).round(), it.word())).collect();
    let expected = [
        ("step", 3000.0, "slower"),
        ("compute", 3000.0, "slower"),
        ("solve", 3000.0, "slower"),
        ("solve/flux", 3000.0, "slower"),
        ("solve/limit", 0.0, ""),
        ("MPI", 0.0, ""),
        ("MPI_Barrier", 0.0, ""),
    ];
    assert_eq!(rows, expected.map(|(name, by, word)| (name.into(), by, word)));
    assert_eq!(
        both.headline(1),
        "b is slower than a (+20% per step): task “solve/flux” went from 10.0 ms to 13.0 ms (+30%)."
    );
    assert_eq!(
        [19.0, 20.0].map(|limit| judge(&both, Figure::Time, limit)),
        [Outcome::Above, Outcome::Within]
    );
    assert_eq!(judge(&both, Figure::Instructions, 29.0), Outcome::Above);
    assert_eq!(both.main_changes(1, 5).len(), 5);
}

#[test]
fn one_slow_rank_among_many_is_blamed_and_not_the_waiting_that_it_causes() {
    let slow = run(100, |rank, _| if rank == 77 { [13.0, 4.0, 1.0] } else { [10.0, 4.0, 4.0] });
    let both = compare(&[steady(100, [10.0, 4.0, 1.0]), slow]);
    let cause = both.contrasts[1].cause.as_ref().unwrap();
    assert_eq!((&*cause.part.name(true), cause.rank), ("solve/flux", Some(77)));
}

#[test]
fn slower_messages_are_blamed_on_their_function_and_task_and_polls_are_not_counted() {
    let both = compare(&[steady(2, [10.0, 4.0, 1.0]), steady(2, [10.0, 4.0, 5.0])]);
    assert!(both.headline(1).contains("MPI_Barrier in task “halo” went from 1.00 ms to 5.00 ms"));
    assert_eq!(judge(&both, Figure::Calls, 0.0), Outcome::Within);
}

#[test]
fn one_slow_step_is_noise_but_a_trend_that_both_runs_share_is_not() {
    let one_slow_step = run(2, |_, step| [if step == 30 { 300.0 } else { 10.0 }, 4.0, 1.0]);
    let both = compare(&[steady(2, [10.0, 4.0, 1.0]), one_slow_step]);
    assert_eq!((both.contrasts[1].changes[0].verdict, &both.contrasts[1].cause), (Verdict::Same, &None));
    assert_eq!(judge(&both, Figure::Time, 10.0), Outcome::Noise);

    let growing = |by: f64| run(2, move |_, step| [by * step as f64, 4.0, 1.0]);
    assert_eq!(judge(&compare(&[growing(1.0), growing(1.05)]), Figure::Time, 3.0), Outcome::Above);
}

#[test]
fn similar_runs_are_grouped_and_all_are_ranked() {
    let kinds = [[10.0, 4.0, 1.0], [10.0, 4.0, 4.0], [13.0, 4.0, 1.0]];
    let runs =
        (0..9_u8).map(|run| steady(2, kinds[usize::from(run % 3)].map(|ms| ms + 0.01 * f64::from(run))));
    let all = compare(&runs.collect::<Vec<_>>());
    let mut groups = all.groups.clone();
    groups.iter_mut().for_each(|group| group.sort());
    groups.sort();
    assert_eq!(groups, [[0, 3, 6], [1, 4, 7], [2, 5, 8]]);
    assert_eq!(all.ranking, [0, 3, 6, 1, 2, 4, 5, 7, 8]);
    assert!(all.scaling(1).is_none());
}

#[test]
fn runs_with_more_ranks_get_a_speed_up_and_an_efficiency() {
    let all = compare(&[steady(2, [12.0, 4.0, 0.0]), steady(8, [3.0, 1.0, 1.0])]);
    assert_eq!(all.headline(1), "b on 8 ranks is 3.20× as fast as a on 2, an efficiency of 80%.");
}

#[test]
fn chosen_steps_are_compared_alone_and_the_first_is_not_enough() {
    let run = run(2, |_, position| [position as f64, 0.0, 0.0]);
    let profile = |steps| Profile::new(String::new(), &run, &Slice::for_steps(&run, &steps).unwrap());
    assert_eq!(profile(11..=13).unwrap().mean(&ProfileEntry::ALL).round(), 11e6);
    assert!(matches!(profile(1..=1), Err(ProfileError::NoWholeStep)));
}

#[test]
fn a_difference_matches_tasks_by_name_and_keeps_those_that_are_gone() {
    let (base, mut other) = (steady(2, [10.0, 4.0, 1.0]), Run::default());
    let tasks = [(0, "setup"), (0, "solve"), (2, "limit")];
    let new_symbols = tasks.map(|(parent, name)| Symbol::Task {
        parent: SymbolId(parent),
        name: name.into(),
        reported: false,
    });
    let mut frame = base.ranks[&1].timeline(Axis::Step).frames()[0].unpack();
    frame.data.tasks =
        [(SymbolId(3), TaskTime { calls: 1, compute_ns: 5_000_000, mpi_ns: 0 })].into_iter().collect();
    other.apply(Record::Batch(Batch {
        rank: 1,
        new_symbols: new_symbols.into(),
        frames: vec![frame],
        last: true,
    }));
    let after = Slice { range: Slice::at(&base, 1..2).range, ..Slice::whole(&other) };
    let both = Difference::new((&base.symbols, &Slice::at(&base, 1..STEPS)), (&other.symbols, &after));
    let change = |task| Vec::from_iter(both.by_rank(Metric::find(&both.symbols, task).unwrap()));
    assert_eq!([change("solve/limit"), change("solve/flux")], [[(1, 1e6)], [(1, -10e6)]]);

    let changes = Breakdown::new(&both.symbols, &after).minus(&Breakdown::new(&both.symbols, &both.base));
    let named = |&(place, ns): &(u32, f32)| (changes.means[place as usize].0.name(&both.symbols, true), ns);
    assert!(changes.of_rank(1).iter().map(named).any(|row| row == ("solve/flux".into(), -10e6)));
    assert_eq!(changes.longest, 10e6);
}

#[test]
fn a_run_at_full_resolution_keeps_frames_that_the_budget_would_merge() {
    let frames = steady(1, [1.0; 3]).ranks[&0].timeline(Axis::Step).frames().to_vec();
    let kept = |full_resolution| {
        let mut run = Run::default();
        run.retention.full_resolution = full_resolution;
        run.apply(Record::Launch(Launch { ranks: 100_000, ..Launch::default() }));
        run.apply(Record::Batch(Batch {
            frames: frames.iter().map(|it| it.unpack()).collect(),
            ..Batch::default()
        }));
        run.ranks[&0].timeline(Axis::Step).frames().len()
    };
    assert!(kept(false) < frames.len() && kept(true) == frames.len());
}
