//! The parsed options of a run, with their defaults.
//!
//! A snapshot is a PNG of the dashboard. A task is a named, timed region of the application. A launch is one start
//! of the job.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use rankscope_model::limits::IMAGE_SIZE;
use rankscope_model::steps::StepOn;

use crate::frameworks::{Counter, Framework};
use crate::overhead::TaskFilter;
use crate::view::View;

/// How a run is shown while it is in progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Display {
    /// Opens a window if possible, and otherwise saves PNGs.
    #[default]
    Auto,
    /// Opens a window. If that fails, warns and saves PNGs.
    Window,
    /// Only saves PNGs.
    Headless,
    /// Shows nothing, and only records the run.
    None,
}

impl FromStr for Display {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Auto, Self::Window, Self::Headless, Self::None]
            .into_iter()
            .find(|mode| mode.to_string().eq_ignore_ascii_case(text.trim()))
            .ok_or_else(|| "expected auto, window, headless or none".into())
    }
}

impl fmt::Display for Display {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// The width and height of an image, in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ImageSize(pub [u32; 2]);

impl FromStr for ImageSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [[min_w, min_h], [max_w, max_h]] = IMAGE_SIZE;
        let sides = text.split_once(['x', 'X', '×']).map(|(w, h)| (w.trim().parse(), h.trim().parse()));
        match sides {
            Some((Ok(w), Ok(h))) if (min_w..=max_w).contains(&w) && (min_h..=max_h).contains(&h) => {
                Ok(Self([w, h]))
            }
            _ => Err(format!("expected WIDTHxHEIGHT, from {min_w}x{min_h} to {max_w}x{max_h}")),
        }
    }
}

/// The device that draws the dashboard.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Graphics {
    /// One of the job's GPUs if there is one, else the CPU.
    #[default]
    Auto,
    /// The CPU rasteriser.
    Cpu,
    /// A graphics API such as `vulkan`, or a part of an adapter's name, in lower case.
    Named(String),
}

crate::choice!(
    /// What makes a thread take a sample of its stack: a perf event, or a signal from a CPU timer.
    Sampler: Perf "perf", Signal "signal"
);

/// The thresholds above which an image of a step is saved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Triggers {
    /// The threshold for the duration of a step.
    pub step_ns: Option<f64>,
    /// The threshold for the busiest rank's compute time, as a multiple of the mean.
    pub imbalance: Option<f64>,
    /// How many of the steps before the one that exceeded a threshold also get an image.
    pub before: usize,
}

/// The value of every option.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The folder for the recording and its snapshots.
    pub output: PathBuf,
    /// How the run is shown while it is in progress.
    pub display: Display,
    /// The time between snapshots. Zero means never, and with `None` the display mode decides.
    pub snapshot_interval: Option<Duration>,
    /// The number of steps between snapshots. Zero means never.
    pub snapshot_steps: u64,
    /// The size of a snapshot.
    pub snapshot_size: ImageSize,
    /// The most snapshots that a launch keeps.
    pub snapshot_count: usize,
    /// The limit on the size of the recording. With `None` it depends on the size of the job.
    pub recording_bytes: Option<u64>,
    /// The file that lists the cluster's switches.
    pub topology: Option<PathBuf>,
    /// The conditions under which extra snapshots are saved.
    pub triggers: Triggers,
    /// How long a rank must make no progress before it is reported as stalled. Zero means never.
    pub stall_timeout: Duration,
    /// The device that draws the dashboard.
    pub graphics: Graphics,
    /// What the dashboard shows.
    pub view: View,
    /// Which tasks are recorded, and how much their timing may cost.
    pub task_filter: TaskFilter,
    /// What ends a step in a program without step hooks.
    pub step_on: StepOn,
    /// The steps of which every event is kept.
    pub trace_steps: Option<RangeInclusive<i64>>,
    /// The time since the recording began of which every event is kept.
    pub trace_time_ns: Option<Range<u64>>,
    /// The frameworks whose regions are recorded as tasks.
    pub frameworks: BTreeSet<Framework>,
    /// Whether Kokkos is made to wait for each kernel to finish.
    pub kokkos_fences: bool,
    /// The perf counters that are recorded.
    pub counters: BTreeSet<Counter>,
    /// How many samples of its stack a thread takes in a second of CPU time. Zero means none.
    pub sample_hertz: u32,
    /// What makes a thread take a sample.
    pub sampler: Sampler,
    /// Whether file I/O and sleep are measured.
    pub io: bool,
    /// Whether the messages at the start and the end of the job are hidden.
    pub quiet: bool,
    /// Whether rankscope is turned off.
    pub disable: bool,
    /// The text of each option that the user set, by name, after later sources have overridden earlier ones.
    pub explicit: BTreeMap<String, String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            output: "rankscope-out".into(),
            display: Display::Auto,
            snapshot_interval: None,
            snapshot_steps: 0,
            snapshot_size: ImageSize([1920, 1080]),
            snapshot_count: 500,
            recording_bytes: None,
            topology: None,
            triggers: Triggers { step_ns: None, imbalance: None, before: 3 },
            stall_timeout: Duration::from_secs(60),
            graphics: Graphics::Auto,
            view: View::default(),
            task_filter: TaskFilter::default(),
            step_on: StepOn::Auto,
            trace_steps: None,
            trace_time_ns: None,
            frameworks: Framework::NAMED.map(|(_, framework)| framework).into(),
            kokkos_fences: false,
            counters: BTreeSet::new(),
            // A prime, so that the samples do not keep step with a timer of the program or the kernel.
            sample_hertz: 79,
            sampler: Sampler::Perf,
            io: true,
            quiet: false,
            disable: false,
            explicit: BTreeMap::new(),
        }
    }
}
