//! Spoilt recordings with right checksums, from the reader to the pixels.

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
use rankscope_format::Segment;
use rankscope_model::application::{GridPosition, Patch};
use rankscope_model::communication::TrafficKind;
use rankscope_model::metric::Metric;
use rankscope_model::network::{Network, Switch};
use rankscope_model::record::{Batch, Record};
use rankscope_model::stall::{CurrentCall, Stall, StalledThread, ThreadState};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_tests::{Synthetic, source};
use rankscope_viewer::ImageRenderer;

use crate::corrupt::{self, Corrupter};
use crate::for_seeds;

fn read(mut reader: Reader, mut take: impl FnMut(Record)) {
    let take = |message| {
        take(message);
        ControlFlow::Continue(())
    };
    reader.poll(take).unwrap();
}

/// Synthetic runs with every kind of record that is drawn, and a real one.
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
        let mut messages: Vec<_> = run.records().collect();
        messages.extend((0..run.ranks()).map(place));
        messages.push(Record::Network(Network { switches }));
        messages.push(Record::Marker(TimelineMarker { position: 2, step: 2, text: "paused".into() }));
        messages.push(Record::Steering(SteeringState { paused: true, ..SteeringState::default() }));
        let doing = |peer| CurrentCall {
            state: ThreadState::Waiting,
            peers: vec![peer],
            peer_count: 1,
            ..CurrentCall::default()
        };
        let rows = [0, 1].map(|rank| StalledThread { rank, since_ns: 1, current: doing(1 - rank) }).into();
        messages.extend((grid[2] == 2).then_some(Record::Stall(Stall {
            at_ns: 9,
            threads: rows,
            deadlocked: vec![0, 1],
            ..Stall::default()
        })));
        messages
    };
    let mut real = Vec::new();
    read(Reader::new(source("tests/fixtures/recordings/v3-hooks/segment-001.rankscope")), |message| {
        real.push(message)
    });
    vec![synthetic([2, 2, 1], 2), synthetic([2, 2, 2], 4), synthetic([2, 1, 1], 32), real]
});

fn pick<T: Clone>(rng: &mut Rng, values: &[T]) -> T {
    values[rng.usize(..values.len())].clone()
}

fn write_launch(rng: &mut Rng, folder: &Path, spoils_values: bool) {
    let (mut messages, mut spoiler) = (pick(rng, &SAMPLES), Corrupter::new(rng));
    if spoils_values {
        messages.iter_mut().for_each(|message| spoiler.message(message));
    }
    for _ in 0..rng.usize(..3) {
        let [from, to] = [(); 2].map(|()| rng.usize(1..messages.len()));
        messages[to] = messages[from].clone();
    }
    let mut file = rankscope_format::file_header();
    for message in &messages {
        let mut record = Vec::new();
        rankscope_format::encode(message, &mut record).unwrap();
        let whole = record.clone();
        if !spoils_values && rng.u8(..4) == 0 {
            corrupt::record(rng, &mut record);
        }
        // The reader stops at the first record that it refuses, which would hide the rest.
        file.extend(if rankscope_format::decode(&mut &record[..]).is_ok() { record } else { whole });
    }
    std::fs::write(Segment::claim(folder).unwrap().0.path(), file).unwrap();
}

fn load(rng: &mut Rng, spoils_values: bool) -> (Run, Slice) {
    let (folder, launches) = (tempfile::TempDir::new().unwrap(), pick(rng, &[1, 1, 2, 3]));
    (0..launches).for_each(|_| write_launch(rng, folder.path(), spoils_values));
    let reader = match launches {
        1 => Reader::new(Segment::find(folder.path(), None).unwrap().path()),
        _ => Reader::joining(folder.path().into()),
    };
    let mut run = Run::default();
    read(reader, |message| run.apply(message));
    let slices = [
        Slice::whole(&run),
        Slice::before(&run, run.common_progress(), 100_000_000),
        Slice::for_steps(&run, &pick(rng, &[3..=4, 1003..=1003, i64::MIN..=i64::MAX])).unwrap_or_default(),
    ];
    (run, pick(rng, &slices))
}

/// What `report` and `export` work out.
fn analyse(run: &Run, slice: &Slice) {
    rankscope_analysis::text::findings(run, slice);
    rankscope_analysis::text::summary(&findings::AnalysisContext::new(run, slice));
    Efficiency::compute(slice);
    findings::AnalysisContext::new(run, slice).waiting().root_cause();
    subranges(run, slice, 4).for_each(|stretch| _ = NodeBalance::compute(run, &stretch));
    slice.describe();
    placement::advise(run, slice);
    rebalance::plan(run, slice);
    for (&rank, activity) in &slice.ranks {
        rankscope_model::rank_traffic::sent(&run.symbols, rank, activity);
        rankscope_model::time_category::inclusive(&run.symbols, &activity.tasks);
    }
    TrafficKind::ALL.into_iter().for_each(|kind| drop(matrix::pairs(&run.symbols, slice, kind)));
}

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
        [view.zoom_machine, view.zoom_application, view.zoom_communication, view.zoom_steps] =
            ["20,0.4,0.6"; 4].map(|zoom| zoom.parse().unwrap());
    }
    let query = &mut view.query;
    (query.colour_by, query.charts) = (pick(rng, &names), vec![pick(rng, &names)]);
    (query.roll_up, query.reduce) = (pick(rng, Level::ALL), pick(rng, Reduce::ALL));
    (query.traffic, query.traffic_kind) = (pick(rng, Measure::ALL), pick(rng, TrafficKindChoice::ALL));
    (query.order, query.rebalance) = (pick(rng, RankOrder::ALL), rng.u8(..4) == 0);
    view
}

fn with_camera(shoot: impl FnOnce(&mut ImageRenderer)) {
    // Kept from case to case, since setting up its fonts takes longer than a picture.
    static CAMERA: Mutex<Option<ImageRenderer>> = Mutex::new(None);
    let mut camera =
        CAMERA.lock().unwrap().take().unwrap_or_else(|| ImageRenderer::new(&Graphics::Cpu).unwrap());
    shoot(&mut camera);
    *CAMERA.lock().unwrap() = Some(camera);
}

fn draw(run: &Run, slice: &Slice, view: &View, status: RunStatus) {
    let scene = Scene::new(run, slice, &view.query, status, None);
    with_camera(|camera| {
        assert_eq!(camera.rgb(&scene, view, ImageSize([640, 360])).unwrap().len(), 640 * 360 * 3)
    });
}

/// Against an unspoilt run, or else against itself. `None` if it is refused.
fn compare(rng: &mut Rng, run: Run, slice: &Slice, view: View) -> Option<()> {
    let mut base = Run::default();
    pick(rng, &SAMPLES).into_iter().for_each(|message| base.apply(message));
    let profile = Profile::new("spoilt".into(), &run, slice).ok()?;
    let others = vec![profile.clone(); rng.usize(1..=2)];
    let against =
        Comparison::new(Profile::new("base".into(), &base, &Slice::whole(&base)).ok()?, others.clone());
    let runs = if against.is_ok() && others.len() == 1 { vec![base, run] } else { Vec::new() };
    let comparison = against.or_else(|_| Comparison::new(profile, others)).unwrap();
    let picture = tempfile::NamedTempFile::new().unwrap();
    let mut board = ComparisonView::new(comparison, runs, view);
    with_camera(|camera| camera.save_comparison(&mut board, ImageSize([640, 360]), picture.path()).unwrap());
    Some(())
}

#[test]
fn comparing_survives_spoilt_values() {
    for_seeds(0..40, |rng| {
        let (run, slice) = load(rng, true);
        let view = any_view(rng, &run);
        compare(rng, run, &slice, view);
    });
}

fn use_a_recording(rng: &mut Rng, spoils_values: bool) {
    let (run, slice) = load(rng, spoils_values);
    analyse(&run, &slice);
    if spoils_values || rng.u8(..4) == 0 {
        let view = any_view(rng, &run);
        draw(&run, &slice, &view, pick(rng, &[RunStatus::Live, RunStatus::Finished]));
    }
}

#[test]
fn reading_and_drawing_survive_spoilt_values() {
    for_seeds(0..150, |rng| use_a_recording(rng, true));
}

#[test]
fn reading_and_drawing_survive_spoilt_bytes() {
    for_seeds(0..100, |rng| use_a_recording(rng, false));
}

fn draw_whole(messages: Vec<Record>) {
    let mut run = Run::default();
    messages.into_iter().for_each(|message| run.apply(message));
    draw(&run, &Slice::whole(&run), &View::default(), RunStatus::Finished);
}

#[test]
fn patches_on_the_first_and_the_last_level_are_drawn() {
    let mut messages = SAMPLES[0].clone();
    for message in &mut messages {
        if let Record::Batch(Batch { rank: 1, frames, .. }) = message {
            frames[0].data.patches.rewrite(|patch, own| (Patch { level: u32::MAX, ..patch }, own));
        }
    }
    draw_whole(messages);
}
