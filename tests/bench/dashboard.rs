//! `make bench-dashboard`: times loading, drawing and mouse gestures on synthetic recordings of up to 100,000 ranks.
//!
//! Given a folder as its argument, it keeps the recordings there and reuses them. With `--timeline`, it times only the
//! timelines of traces. A scene is the data that the
//! dashboard draws for one range of steps and one metric.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use egui::{Event, Modifiers, PointerButton, Pos2, RawInput, Rect, Vec2, vec2};
use rankscope_config::options::{Graphics, ImageSize, Options};
use rankscope_config::view::View;
use rankscope_dashboard::{Dashboard, RunStatus, Scene, StepSelection};
use rankscope_format::{OpenSegment, Segment};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::{Progress, Reader};
use rankscope_tests::{Synthetic, SyntheticTrace};
use rankscope_viewer::ImageRenderer;

/// The `rankscope` command uses this allocator too, and the time to load depends on it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FULL_HD: ImageSize = ImageSize([1920, 1080]);
const LARGE: Synthetic =
    Synthetic { grid: [50, 50, 40], ranks_per_node: 128, patches: [5, 2], frames: 8, steps_per_frame: 256 };
const CASES: [(&str, Synthetic); 4] = [
    ("64", Synthetic { grid: [4, 4, 4], ranks_per_node: 16, frames: 200, steps_per_frame: 1, ..LARGE }),
    ("4096", Synthetic { grid: [16, 16, 16], frames: 32, steps_per_frame: 16, ..LARGE }),
    ("100000", LARGE),
    ("100000-flat", Synthetic { grid: [250, 400, 1], frames: 2, ..LARGE }),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, folder] = &arguments[..]
        && flag == "--measure"
    {
        return measure(Path::new(folder));
    }
    time_timelines();
    if arguments == ["--timeline"] {
        return;
    }
    let scratch = tempfile::tempdir().unwrap();
    for (name, case) in CASES {
        let folder = arguments.first().map_or(scratch.path(), Path::new).join(name);
        if !folder.exists() {
            case.write(&folder);
            let segment = OpenSegment::open(&Segment::find(&folder, None).unwrap().path()).unwrap();
            rankscope_history::index::write(segment, || false).unwrap();
        }
        let patches = case.ranks() * case.patches[0] * case.patches[1];
        println!("\nsynthetic: {:?} ranks, {patches} patches, {} frames a rank", case.grid, case.frames);
        // Each case runs in a new process, so that it has its own peak of memory.
        assert!(
            Command::new(std::env::current_exe().unwrap())
                .arg("--measure")
                .arg(&folder)
                .status()
                .unwrap()
                .success()
        );
    }
}

/// Returns the CPU time of all this process's threads.
fn cpu_ms() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a live local.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) }, 0);
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

/// Runs `work`, and prints its wall time and CPU time under the label `what`.
fn timed<T>(what: &str, work: impl FnOnce() -> T) -> T {
    let (started, cpu) = (Instant::now(), cpu_ms());
    let result = work();
    println!(
        "  {what:<44} {:7.0} ms, {:.0} ms of CPU",
        started.elapsed().as_secs_f64() * 1e3,
        cpu_ms() - cpu
    );
    result
}

/// Prints every figure for the recording in `folder`.
fn measure(folder: &Path) {
    let (mut run, view) = (Run::default(), View::default());
    let path = Segment::find(folder, None).unwrap().path();
    timed("load", || Reader::open(&path, &mut run, &Progress::default()).unwrap());
    let scene = |slice: &Slice| Scene::new(&run, slice, &view.query, RunStatus::Finished, None);
    for _ in 0..3 {
        timed("1080p PNG on the CPU, from the loaded run", || {
            ImageRenderer::new(&Graphics::Cpu)
                .unwrap()
                .png(&scene(&Slice::whole(&run)), &view, FULL_HD)
                .unwrap()
        });
    }
    let whole = scene(&Slice::whole(&run));
    let (for_images, _) = rankscope_viewer::describe_graphics();
    let mut renderer = ImageRenderer::new(&Graphics::Auto).unwrap();
    renderer.rgb(&whole, &view, FULL_HD).unwrap();
    timed(&format!("a 1080p frame on {for_images}, read back"), || {
        renderer.rgb(&whole, &view, FULL_HD).unwrap()
    });
    time_gestures(&whole);
    timed("a scene of the latest steps, off the window's thread", || {
        scene(&Slice::before(&run, run.max_progress(), 0))
    });
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    println!("  {:<44} {:7.0} MB", "peak resident memory", peak.unwrap() * 1024.0 / 1e6);
}

/// Does the CPU's work for each frame of a 1080p window, up to the triangles and cells that would go to the GPU.
struct SimulatedWindow<'a> {
    context: egui::Context,
    dashboard: Dashboard,
    scene: &'a Scene,
    frames_ms: Vec<f64>,
}

impl SimulatedWindow<'_> {
    /// Draws one frame with the given input, and adds its CPU time to `frames_ms`.
    fn frame(&mut self, events: Vec<Event>) {
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, vec2(1440.0, 810.0)));
        let mut input = RawInput { screen_rect, events, ..RawInput::default() };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point = Some(4.0 / 3.0);
        let started = cpu_ms();
        let mut pass = self.context.run_ui(input, |ui| drop(self.dashboard.show(ui, self.scene)));
        std::hint::black_box(self.context.tessellate(pass.shapes, pass.pixels_per_point));
        self.frames_ms.push(cpu_ms() - started);
        pass.textures_delta.clear();
    }

    /// Presses a button at `from`, moves the pointer by `by` over `frames` frames, and releases it. With no movement,
    /// this is a click.
    fn drag(&mut self, button: PointerButton, modifiers: Modifiers, from: Pos2, by: Vec2, frames: u32) {
        let press = |pos, pressed| Event::PointerButton { pos, button, pressed, modifiers };
        self.frame(vec![Event::ModifiersChanged(modifiers), Event::PointerMoved(from), press(from, true)]);
        (1..=frames).for_each(|frame| {
            self.frame(vec![Event::PointerMoved(from + by * frame as f32 / frames as f32)])
        });
        self.frame(vec![press(from + by, false)]);
        self.frame(vec![Event::ModifiersChanged(Modifiers::NONE)]);
    }
}

/// Prints the median and the longest CPU time of a frame while `act` works a window with these view `options`.
fn time_frames(
    scene: &Scene,
    what: &str,
    options: &[(&str, &str)],
    act: &dyn Fn(&mut SimulatedWindow, [Rect; 4]),
) {
    let mut all = Options::default();
    options.iter().for_each(|(name, value)| all.set(name, value).unwrap());
    let dashboard = Dashboard::new(all.view, StepSelection::Whole);
    let mut window =
        SimulatedWindow { context: egui::Context::default(), dashboard, scene, frames_ms: Vec::new() };
    rankscope_dashboard::install_style(&window.context);
    (0..2).for_each(|_| window.frame(Vec::new()));
    window.frames_ms.clear();
    let areas = window.dashboard.pane_areas();
    act(&mut window, areas);
    window.frames_ms.sort_by(f64::total_cmp);
    let [median, most] =
        [window.frames_ms.len() / 2, window.frames_ms.len() - 1].map(|at| window.frames_ms[at]);
    println!("  {what:<44} {median:7.1} ms of CPU a frame, at most {most:.1}");
}

/// Times the frames of a whole window while its timeline of 10 million events is panned.
fn time_timelines() {
    for (side, steps, rounds) in [(2, 1390, 200), (8, 87, 200), (64, 14, 20)] {
        let run = SyntheticTrace::square(side, steps, rounds).run();
        println!("\nsynthetic: a trace of 10 million events on {} ranks", side * side);
        let scene = Scene::new(&run, &Slice::whole(&run), &View::default().query, RunStatus::Finished, None);
        for factor in ["1.3", "30", "1000"] {
            time_frames(
                &scene,
                &format!("pan timeline at {factor}×"),
                &[("zoom-timeline", factor)],
                &|window, areas| {
                    window.drag(
                        PointerButton::Secondary,
                        Modifiers::NONE,
                        areas[3].center(),
                        vec2(55.0, 40.0),
                        30,
                    )
                },
            );
        }
    }
}

/// Times the frames while each pane is panned, clicked in and dragged in.
fn time_gestures(scene: &Scene) {
    for (pane, name) in ["machine", "application", "communication"].into_iter().enumerate() {
        for factor in ["1.3", "4", "30"] {
            time_frames(
                scene,
                &format!("pan {name} at {factor}×"),
                &[(&format!("zoom-{name}"), factor)],
                &|window, areas| {
                    window.drag(
                        PointerButton::Secondary,
                        Modifiers::NONE,
                        areas[pane].center(),
                        vec2(55.0, 40.0),
                        30,
                    )
                },
            );
        }
        time_frames(scene, &format!("click and box in {name}"), &[], &|window, areas| {
            for along in [0.2, 0.35, 0.5, 0.65] {
                let at = areas[pane].lerp_inside(vec2(along, along));
                window.drag(PointerButton::Primary, Modifiers::NONE, at, Vec2::ZERO, 0);
                window.drag(PointerButton::Primary, Modifiers::SHIFT, at, areas[pane].size() * 0.3, 3);
            }
        });
    }
    for slice in ["z", "none"] {
        time_frames(
            scene,
            &format!("drag in application, slice {slice}"),
            &[("slice", slice)],
            &|window, areas| {
                window.drag(PointerButton::Primary, Modifiers::NONE, areas[1].center(), vec2(120.0, 30.0), 30)
            },
        );
    }
}
