//! Tests of efficiencies, load imbalance and the projection onto patches, on small generated runs whose
//! answers follow from arithmetic.

use rankscope_analysis::efficiency::Efficiency;
use rankscope_analysis::findings::{AnalysisContext, Problem, detect};
use rankscope_analysis::projection::{Origin, project};
use rankscope_analysis::strip::Strip;
use rankscope_analysis::text::findings;
use rankscope_model::application::{Patch, PatchStats, TaskTime};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps};
use rankscope_model::gauge::OrderedF64;
use rankscope_model::metric::Metric;
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::schema::{Entity, KeyKind, Rule, Schema};
use rankscope_model::symbols::{Domain, Symbol, SymbolId};
use rankscope_model::table::{Bounds, Max, Table};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

const STEP_NS: u64 = 1000;

/// Returns the frame of one step. The time that is not compute is in MPI.
fn step(position: u64, compute_ns: u64) -> Frame {
    let number = position as i64 + 1;
    let data = FrameData {
        span_ns: Bounds(Some((position * STEP_NS, (position + 1) * STEP_NS))),
        elapsed_ns: STEP_NS,
        mpi_ns: STEP_NS - compute_ns,
        steps: Steps { count: 1, numbers: Bounds(Some((number, number))), ..Steps::default() },
        ..FrameData::default()
    };
    Frame { range: StepRange { axis: Axis::Step, start: position, end: position + 1 }, data }
}

fn task_time(id: u32, compute_ns: u64) -> Table<SymbolId, TaskTime> {
    [(SymbolId(id), TaskTime { calls: 1, compute_ns, mpi_ns: 0 })].into_iter().collect()
}

/// Adds a rank's frames to the run. The names in `tasks` get the rank's next symbol ids, starting at 1.
fn add(run: &mut Run, rank: u32, tasks: &[&str], frames: Vec<Frame>) {
    let task = |name: &&str| Symbol::Task { parent: SymbolId::NONE, name: (*name).into(), reported: false };
    run.apply(Record::Batch(Batch {
        rank,
        new_symbols: tasks.iter().map(task).collect(),
        frames,
        last: false,
    }));
}

#[test]
fn efficiencies_are_the_pop_definitions_and_the_finding_names_rank_and_task() {
    let mut run = Run::default();
    for (rank, compute_ns, names, flux) in
        [(0, 200, ["io", "flux"], 2), (1, 800, ["flux", "io"], 1), (2, 200, ["io", "flux"], 2)]
    {
        let mut frame = step(0, compute_ns);
        frame.data.tasks = task_time(flux, compute_ns);
        add(&mut run, rank, &names, vec![frame]);
    }
    let slice = Slice::whole(&run);
    assert_eq!(
        Efficiency::compute(&slice),
        Some(Efficiency { load_balance: 0.5, communication: 0.8, parallel: 0.4 })
    );
    let finding = &findings(&run, &slice)[0];
    assert_eq!(
        (finding.kind, &finding.ranks[..], finding.task.as_deref()),
        ("load-imbalance", &[1][..], Some("flux"))
    );
    assert_eq!(
        Metric::all(&run.symbols).iter().filter(|metric| matches!(metric, Metric::Task(_))).count(),
        2
    );
}

#[test]
fn a_detector_returns_the_figures_of_its_finding() {
    let mut run = Run::default();
    (0..4).for_each(|rank| add(&mut run, rank, &[], vec![step(0, if rank == 3 { 800 } else { 400 })]));
    let slice = Slice::whole(&run);
    let context = AnalysisContext::new(&run, &slice);
    let [finding] = &detect(&context)[..] else { panic!("expected one finding") };
    let Problem::LoadImbalance { imbalance, .. } = &finding.problem else { panic!("{finding:?}") };
    assert_eq!((imbalance.max_ns, imbalance.mean_ns, finding.saving_ns), (800.0, 500.0, 300.0));
}

#[test]
fn even_ranks_have_no_finding() {
    let mut run = Run::default();
    (0..4).for_each(|rank| add(&mut run, rank, &[], vec![step(0, 900 + u64::from(rank))]));
    assert_eq!(findings(&run, &Slice::whole(&run)), []);
}

#[test]
fn a_rank_that_stands_out_is_named_although_mpi_takes_most_of_the_time() {
    let mut run = Run::default();
    (0..4).for_each(|rank| add(&mut run, rank, &[], vec![step(0, if rank == 3 { 150 } else { 50 })]));
    assert_eq!(findings(&run, &Slice::whole(&run))[0].ranks, [3]);
}

#[test]
fn tasks_on_several_threads_are_drawn_as_shares_of_the_wall_time() {
    let (mut run, mut frames) = (Run::default(), vec![step(0, 800), step(1, 800)]);
    for frame in &mut frames {
        frame.data.tasks = task_time(1, 3000).into_iter().chain(task_time(2, 1000)).collect();
    }
    add(&mut run, 0, &["flux", "source"], frames);
    let strip = Strip::new(&run, 2, 5, &[]);
    assert_eq!(strip.layers(&strip.bins[1]), [600.0, 200.0, 0.0, 200.0]);
}

/// Returns a patch that is owned throughout `frame`. Its box differs from step to step.
fn owned_patch(id: u64, cells: u64, frame: &Frame) -> (Patch, PatchStats) {
    let patch = Patch {
        id,
        level: 0,
        cells,
        bounds: [[OrderedF64(frame.range.start as f64), OrderedF64(1e9)]].into_iter().collect(),
    };
    (patch, PatchStats { owned_ns: STEP_NS, steps: 1, until_ns: Max(frame.data.end_ns()) })
}

#[test]
fn time_that_was_not_measured_on_patches_is_shared_by_cells_and_called_an_estimate() {
    let (mut run, mut frame) = (Run::default(), step(0, 1000));
    frame.data.tasks = task_time(1, 600);
    frame.data.patch_tasks = frame.data.tasks.iter().map(|(&task, &time)| ((1, task), time)).collect();
    frame.data.patches = [owned_patch(1, 10, &frame), owned_patch(2, 30, &frame)].into_iter().collect();
    add(&mut run, 0, &["flux"], vec![frame]);

    let shown = |metric| {
        let slice = Slice::whole(&run);
        let projection = project(&run.symbols, &slice, metric, Vec::new);
        (projection.patches.iter().map(|patch| patch.value).collect::<Vec<_>>(), projection.origin)
    };
    assert_eq!(shown(Metric::Compute), (vec![700.0, 300.0], Origin::Patch { estimated: 0.4 }));
    assert_eq!(shown(Metric::Task(SymbolId(1))), (vec![600.0, 0.0], Origin::Patch { estimated: 0.0 }));
    assert_eq!(shown(Metric::Mpi).1, Origin::Owner);
}

#[test]
fn a_patch_that_changes_owner_is_shown_once_with_all_its_time_and_one_that_vanished_is_not() {
    let (mut run, mut early, mut late) = (Run::default(), step(0, 100), step(1, 300));
    early.data.patches = [owned_patch(7, 1, &early), owned_patch(8, 1, &early)].into_iter().collect();
    late.data.patches = [owned_patch(7, 1, &late)].into_iter().collect();
    add(&mut run, 0, &[], vec![early, step(1, 0)]);
    add(&mut run, 1, &[], vec![step(0, 0), late]);
    let slice = Slice::whole(&run);
    let patches = project(&run.symbols, &slice, Metric::Compute, Vec::new).patches;
    assert_eq!(
        patches.iter().map(|shown| (shown.patch.id, shown.owner, shown.value)).collect::<Vec<_>>(),
        [(7, 1, 350.0)]
    );
}

#[test]
fn a_long_run_with_moving_patches_stays_small_and_keeps_the_steps_in_focus() {
    let mut run = Run::focused(Some(5001..=5003));
    run.apply(Record::Launch(Launch { ranks: 1000, ..Launch::default() }));
    for position in 0..40_000 {
        let mut frame = step(position, position % 1000);
        frame.data.patches = [owned_patch(1, 1, &frame)].into_iter().collect();
        add(&mut run, 0, &[], vec![frame]);
    }
    assert!(run.ranks[&0].timeline(Axis::Step).weight() < 200_000);
    assert!(run.ranks[&0].total.patches.len() < 40);
    let whole = project(&run.symbols, &Slice::whole(&run), Metric::Compute, Vec::new).patches[0].value;
    assert!((whole / (40.0 * 499_500.0) - 1.0).abs() < 1e-6, "the patch keeps the time of its old boxes");
    assert_eq!(run.ranks[&0].total.steps.count, 40_000);
    let slice = Slice::for_steps(&run, &(5001..=5003)).unwrap();
    assert_eq!((slice.describe().as_str(), slice.ranks[&0].compute_ns()), ("steps 5001–5003", 3));
}

#[test]
fn a_collected_maximum_stays_the_maximum_when_its_patch_changes_owner() {
    let schema = Schema::new("solver", Domain::Application)
        .key("patch", KeyKind::Entity(Entity::Patch))
        .value("depth", "", Rule::Max);
    let (mut run, mut frames) = (Run::default(), [step(0, 100), step(1, 100)]);
    for (frame, depth) in frames.iter_mut().zip([100, 10]) {
        frame.data.patches = [owned_patch(7, 1, frame)].into_iter().collect();
        frame.data.add_collected_rows(SymbolId(1), &schema.shape.clone().into(), &[7, depth]).unwrap();
    }
    let [early, late] = frames;
    for (rank, frames) in [(0, vec![early, step(1, 0)]), (1, vec![step(0, 0), late])] {
        let new_symbols = vec![Symbol::Table(schema.clone().into())];
        run.apply(Record::Batch(Batch { rank, new_symbols, frames, last: false }));
    }
    let (slice, depth) = (Slice::whole(&run), Metric::find(&run.symbols, "solver depth").unwrap());
    assert_eq!(slice.by_rank(&run.symbols, depth), [(0, 100.0), (1, 10.0)].into());
    assert_eq!(project(&run.symbols, &slice, depth, Vec::new).patches[0].value, 100.0);
}
