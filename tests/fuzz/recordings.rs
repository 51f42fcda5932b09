//! Corrupt recordings whose checksums are right, followed from the reader through the analysis to the pixels.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use fastrand::Rng;
use rankscope_analysis::compare::{Comparison, Profile};
use rankscope_analysis::efficiency::{Efficiency, NodeBalance, subranges};
use rankscope_analysis::{findings, matrix, placement, rebalance};
use rankscope_config::options::{Graphics, ImageSize};
use rankscope_config::view::{Application, Level, Measure, RankOrder, Reduce, TrafficKindChoice, View};
use rankscope_dashboard::{ComparisonView, RunStatus, Scene};
use rankscope_format::{OpenSegment, Segment};
use rankscope_model::application::{GridPosition, Patch};
use rankscope_model::communication::TrafficKind;
use rankscope_model::metric::Metric;
use rankscope_model::network::{Network, Switch};
use rankscope_model::record::{Batch, Record};
use rankscope_model::stall::{CurrentCall, Stall, StalledThread, ThreadState};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::{Progress, Reader};
use rankscope_tests::{Synthetic, SyntheticTrace, source};
use rankscope_viewer::ImageRenderer;

use crate::corrupt::{self, Corrupter};
use crate::for_seeds;

/// Passes every record of `reader` to `take`.
fn read(mut reader: Reader, mut take: impl FnMut(Record)) {
    let take = |record| {
        take(record);
        ControlFlow::Continue(())
    };
    reader.poll(take).unwrap();
}

/// The intact recordings that are corrupted: generated ones with every kind of record that is drawn, and real
/// ones. Among those are a table from a collector, samples, and a trace with OpenMP tasks.
static SAMPLES: LazyLock<Vec<Vec<Record>>> = LazyLock::new(|| {
    let synthetic = |grid: [u32; 3], ranks_per_node| {
        let run = Synthetic { grid, ranks_per_node, patches: [2, 1], frames: 4, steps_per_frame: 2 };
        let switch = |name: &str, parent, hosts: &[&str]| Switch {
            name: name.into(),
            parent,
            hosts: hosts.iter().map(|&host| host.into()).collect(),
        };
        let switches = vec![
            switch("top", None, &[]),
            switch("a", Some(0), &["node000", "idle"]),
            switch("b", Some(0), &["node001"]),
        ];
        let place = |rank| {
            let coords = vec![rank % grid[0], rank / grid[0] % grid[1], rank / grid[0] / grid[1]];
            Record::Grid(GridPosition { rank, dims: grid.into(), coords })
        };
        let mut records = SyntheticTrace { rounds: 3, ..SyntheticTrace::new(run, 1) }.records();
        records.retain(|record| grid[2] == 1 || !matches!(record, Record::Trace(_)));
        records.extend((0..run.ranks()).map(place));
        records.push(Record::Network(Network { switches }));
        records.push(Record::Marker(TimelineMarker { position: 2, step: 2, text: "paused".into() }));
        records.push(Record::Steering(SteeringState { paused: true, ..SteeringState::default() }));
        let waiting_for = |peer| CurrentCall {
            state: ThreadState::Waiting,
            peers: vec![peer],
            peer_count: 1,
            ..CurrentCall::default()
        };
        let rows =
            [0, 1].map(|rank| StalledThread { rank, since_ns: 1, current: waiting_for(1 - rank) }).into();
        records.extend((grid[2] == 2).then_some(Record::Stall(Stall {
            at_ns: 9,
            threads: rows,
            deadlocked: vec![0, 1],
            ..Stall::default()
        })));
        records
    };
    let real = |name: &str| {
        let (path, mut records) =
            (format!("tests/fixtures/recordings/{name}/segment-001.rankscope"), Vec::new());
        read(Reader::new(source(&path)), |record| records.push(record));
        records
    };
    let generated = [synthetic([2, 2, 1], 2), synthetic([2, 2, 2], 4), synthetic([2, 1, 1], 32)];
    generated.into_iter().chain(["v3-hooks", "v4-collector", "v4-sampled", "v4-traced"].map(real)).collect()
});

fn pick<T: Clone>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.usize(..values.len())].clone()
}

/// Adds a corrupt copy of a sample to `folder`. The damage is to the values of its records if
/// `corrupts_values`, and otherwise to their bytes. A few records also overwrite others.
fn write_launch(rng: &mut Rng, folder: &Path, corrupts_values: bool) {
    let (mut records, mut corrupter) = (pick(rng, &SAMPLES), Corrupter::new(rng));
    if corrupts_values {
        records.iter_mut().for_each(|record| corrupter.record(record));
    }
    for _ in 0..rng.usize(..3) {
        let [from, to] = [(); 2].map(|()| rng.usize(1..records.len()));
        records[to] = records[from].clone();
    }
    let mut file = rankscope_format::file_header();
    for record in &records {
        let mut bytes = Vec::new();
        rankscope_format::encode(record, &mut bytes).unwrap();
        let whole = bytes.clone();
        if !corrupts_values && rng.u8(..4) == 0 {
            corrupt::record(rng, &mut bytes);
        }
        // The reader stops at the first record that it refuses, which would hide the rest.
        file.extend(if rankscope_format::decode(&mut &bytes[..]).is_ok() { bytes } else { whole });
    }
    std::fs::write(Segment::claim(folder).unwrap().0.path(), file).unwrap();
}

/// Writes and loads one to three corrupt launches, and returns the run with a random range of its steps.
fn load(rng: &mut Rng, corrupts_values: bool) -> (Run, Slice) {
    let (folder, launches) = (tempfile::TempDir::new().unwrap(), pick(rng, &[1, 1, 2, 3]));
    (0..launches).for_each(|_| write_launch(rng, folder.path(), corrupts_values));
    let (mut run, path) = (Run::default(), Segment::find(folder.path(), None).unwrap().path());
    match (launches, rng.u8(..3)) {
        (1, 0) => Reader::new(path).apply_to(&mut run).unwrap(),
        (1, way) => {
            if way == 1 {
                rankscope_history::index::write(OpenSegment::open(&path).unwrap(), || false).unwrap();
            }
            Reader::open(&path, &mut run, &Progress::default()).unwrap();
        }
        _ => Reader::joining(folder.path().into()).apply_to(&mut run).unwrap(),
    }
    let slices = [
        Slice::whole(&run),
        Slice::before(&run, run.common_progress(), 100_000_000),
        Slice::for_steps(&run, &pick(rng, &[3..=4, 1003..=1003, i64::MIN..=i64::MAX])).unwrap_or_default(),
    ];
    (run, pick(rng, &slices))
}

/// Runs the analyses that `rankscope report` and `rankscope export` use.
pub(crate) fn analyse(run: &Run, slice: &Slice) {
    rankscope_analysis::text::findings(run, slice);
    rankscope_analysis::text::summary(&findings::AnalysisContext::new(run, slice));
    Efficiency::compute(slice);
    findings::AnalysisContext::new(run, slice).waiting().root_cause();
    subranges(run, slice, 4).for_each(|stretch| _ = NodeBalance::compute(run, &stretch));
    slice.describe();
    placement::advise(run, slice);
    rebalance::plan(run, slice);
    for (&rank, data) in &slice.ranks {
        rankscope_model::rank_traffic::sent(&run.symbols, rank, data);
        rankscope_model::time_category::inclusive(&run.symbols, &data.tasks);
    }
    TrafficKind::ALL.into_iter().for_each(|kind| drop(matrix::pairs(&run.symbols, slice, kind)));
}

/// Returns a view with random options.
fn any_view(rng: &mut Rng, run: &Run) -> View {
    let names: Vec<_> = Metric::all(&run.symbols).iter().map(|it| it.short_name(&run.symbols)).collect();
    let mut view = View {
        application: pick(rng, &[Application::ALL, &[Application::Patches; 3]].concat()),
        idle_nodes: rng.bool(),
        select: pick(rng, &["", "1", "0-3,node001"]).into(),
        slice: pick(rng, &["z", "x=0.5", "none"]).parse().unwrap(),
        ..View::default()
    };
    if rng.u8(..4) == 0 {
        [
            view.zoom_machine,
            view.zoom_application,
            view.zoom_communication,
            view.zoom_steps,
            view.zoom_timeline,
        ] = ["20,0.4,0.6"; 5].map(|zoom| zoom.parse().unwrap());
    }
    let query = &mut view.query;
    (query.colour_by, query.charts) = (pick(rng, &names), vec![pick(rng, &names)]);
    (query.roll_up, query.reduce) = (pick(rng, Level::ALL), pick(rng, Reduce::ALL));
    (query.traffic, query.traffic_kind) = (pick(rng, Measure::ALL), pick(rng, TrafficKindChoice::ALL));
    (query.order, query.rebalance) = (pick(rng, RankOrder::ALL), rng.u8(..4) == 0);
    view
}

fn with_renderer(use_renderer: impl FnOnce(&mut ImageRenderer)) {
    // The renderer is kept from case to case, since setting up its fonts takes longer than drawing a picture.
    static RENDERER: Mutex<Option<ImageRenderer>> = Mutex::new(None);
    let mut renderer =
        RENDERER.lock().unwrap().take().unwrap_or_else(|| ImageRenderer::new(&Graphics::Cpu).unwrap());
    use_renderer(&mut renderer);
    *RENDERER.lock().unwrap() = Some(renderer);
}

fn draw(run: &Run, slice: &Slice, view: &View, status: RunStatus) {
    let scene = Scene::new(run, slice, &view.query, status, None);
    with_renderer(|renderer| {
        assert_eq!(renderer.rgb(&scene, view, ImageSize([640, 360])).unwrap().len(), 640 * 360 * 3)
    });
}

/// Compares a corrupt run with an intact one, or with itself if those two are incomparable, and draws the
/// result. Returns `None` if the run is refused, which is a valid outcome.
fn compare(rng: &mut Rng, run: Run, slice: &Slice, view: View) -> Option<()> {
    let mut base = Run::default();
    pick(rng, &SAMPLES).into_iter().for_each(|record| base.apply(record));
    let profile = Profile::new("corrupt".into(), &run, slice).ok()?;
    let others = vec![profile.clone(); rng.usize(1..=2)];
    let against =
        Comparison::new(Profile::new("base".into(), &base, &Slice::whole(&base)).ok()?, others.clone());
    let runs = if against.is_ok() && others.len() == 1 { vec![base, run] } else { Vec::new() };
    let comparison = against.or_else(|_| Comparison::new(profile, others)).unwrap();
    let picture = tempfile::NamedTempFile::new().unwrap();
    let mut comparison_view = ComparisonView::new(comparison, runs, view);
    with_renderer(|renderer| {
        renderer.save_comparison(&mut comparison_view, ImageSize([640, 360]), picture.path()).unwrap()
    });
    Some(())
}

#[test]
fn comparing_survives_corrupt_values() {
    for_seeds(0..40, |rng| {
        let (run, slice) = load(rng, true);
        let view = any_view(rng, &run);
        compare(rng, run, &slice, view);
    });
}

fn use_a_recording(rng: &mut Rng, corrupts_values: bool) {
    let (run, slice) = load(rng, corrupts_values);
    analyse(&run, &slice);
    if corrupts_values || rng.u8(..4) == 0 {
        let view = any_view(rng, &run);
        draw(&run, &slice, &view, pick(rng, &[RunStatus::Live, RunStatus::Finished]));
    }
}

#[test]
fn reading_and_drawing_survive_corrupt_values() {
    for_seeds(0..150, |rng| use_a_recording(rng, true));
}

#[test]
fn reading_and_drawing_survive_corrupt_bytes() {
    for_seeds(0..100, |rng| use_a_recording(rng, false));
}

#[test]
fn opening_survives_corrupt_bytes_in_a_recording_of_version_3() {
    for_seeds(0..100, |rng| {
        let name = pick(rng, &["hooks", "threads", "heat"]);
        let whole =
            std::fs::read(source(&format!("tests/fixtures/recordings/v3-{name}/segment-001.rankscope")))
                .unwrap();
        let (header, mut rest) = whole.split_at(rankscope_format::file_header().len());
        let (file, mut bytes) = (tempfile::NamedTempFile::new().unwrap(), header.to_vec());
        while !rest.is_empty() {
            let mut record = Vec::new();
            rankscope_format::read_record(&mut rest, &mut record).unwrap();
            if rng.u8(..8) == 0 {
                corrupt::record(rng, &mut record);
            }
            bytes.extend(record);
        }
        std::fs::write(&file, bytes).unwrap();
        let (mut opened, mut applied) = (Run::default(), Run::default());
        let mut reader = Reader::new(file.path().into());
        reader.apply_to(&mut applied).unwrap();
        assert_eq!(
            Reader::open(file.path(), &mut opened, &Progress::default()).unwrap().damage(),
            reader.damage()
        );
        let elapsed_ns = |run: &Run| Vec::from_iter(run.ranks.values().map(|rank| rank.total.elapsed_ns));
        assert_eq!(elapsed_ns(&opened), elapsed_ns(&applied));
        analyse(&opened, &Slice::at(&opened, 1..4));
    });
}

fn draw_whole(records: Vec<Record>) {
    let mut run = Run::default();
    records.into_iter().for_each(|record| run.apply(record));
    draw(&run, &Slice::whole(&run), &View::default(), RunStatus::Finished);
}

#[test]
fn patches_on_the_first_and_the_last_level_are_drawn() {
    let mut records = SAMPLES[0].clone();
    for record in &mut records {
        if let Record::Batch(Batch { rank: 1, frames, .. }) = record {
            frames[0].data.patches.rewrite(|patch, own| (Patch { level: u32::MAX, ..patch }, own));
        }
    }
    draw_whole(records);
}
