//! The options of a run. Each has one name, as a flag, a variable, a setting in code and a TOML key.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::File;
use std::io::{Read, read_to_string};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use rankscope_model::limits::{CONFIG_BYTES, IMAGE_SIZE, MIN_SNAPSHOTS};

use crate::frameworks::{Counter, Framework, choice};
use crate::overhead::{NamePatterns, TaskFilter};
use crate::view::{self, View};

pub struct OptionSpec {
    pub name: &'static str,
    pub placeholder: &'static str,
    pub help: &'static str,
    pub(crate) apply: fn(&mut Options, &str) -> Result<(), String>,
}

pub const SPECS: &[OptionSpec] = &[
    OptionSpec {
        name: "output",
        placeholder: "DIR",
        help: "The folder for the recording and its snapshots [default: rankscope-out]",
        apply: |options, text| path(text).map(|path| options.output = path),
    },
    OptionSpec {
        name: "display",
        placeholder: "MODE",
        help: "auto (a window if one opens, else headless), window, headless (PNGs) or none [default: auto]",
        apply: |options, text| text.parse().map(|display| options.display = display),
    },
    OptionSpec {
        name: "snapshot-seconds",
        placeholder: "SECONDS",
        help: "Save a PNG this often; 0 for never [default: 30 when headless, unless snapshot-steps is set]",
        apply: |options, text| {
            let seconds = text.trim().parse().ok().and_then(|s| Duration::try_from_secs_f64(s).ok());
            options.snapshot_interval =
                Some(seconds.ok_or("expected a number of seconds, such as 30 or 0.5")?);
            Ok(())
        },
    },
    OptionSpec {
        name: "snapshot-steps",
        placeholder: "N",
        help: "Save a PNG every N steps; 0 for never [default: 0]",
        apply: |options, text| {
            options.snapshot_steps = text.trim().parse().or(Err("expected a whole number of steps"))?;
            Ok(())
        },
    },
    OptionSpec {
        name: "snapshot-size",
        placeholder: "WxH",
        help: "The size of PNGs in pixels [default: 1920x1080]",
        apply: |options, text| text.parse().map(|size| options.snapshot_size = size),
    },
    OptionSpec {
        name: "snapshot-count",
        placeholder: "N",
        help: "Keep at most this many PNGs, spread evenly over the run [default: 500]",
        apply: |options, text| {
            let count = text.trim().parse().ok().filter(|&count| count >= MIN_SNAPSHOTS);
            options.snapshot_count = count.ok_or(format!("expected a whole number from {MIN_SNAPSHOTS}"))?;
            Ok(())
        },
    },
    OptionSpec {
        name: "recording-megabytes",
        placeholder: "MB",
        help: "Keep the recording to this size by merging old steps [default: 32, and up to 600 for a large job]",
        apply: |options, text| {
            let megabytes = above(0.0, text).filter(|&megabytes| megabytes >= 0.1);
            options.recording_bytes =
                Some((megabytes.ok_or("expected a number of megabytes from 0.1")? * 1e6) as u64);
            Ok(())
        },
    },
    OptionSpec {
        name: "topology",
        placeholder: "FILE",
        help: "The cluster's switches: Slurm's topology.conf or topology.yaml, or ibnetdiscover's output",
        apply: |options, text| path(text).map(|path| options.topology = Some(path)),
    },
    OptionSpec {
        name: "trigger-step-seconds",
        placeholder: "SECONDS",
        help: "Save a PNG when a step takes longer than this",
        apply: |options, text| {
            let seconds = above(0.0, text).ok_or("expected a number of seconds above 0")?;
            options.triggers.step_ns = Some(seconds * 1e9);
            Ok(())
        },
    },
    OptionSpec {
        name: "trigger-imbalance",
        placeholder: "RATIO",
        help: "Save a PNG when the busiest rank computes more than this times the mean",
        apply: |options, text| {
            options.triggers.imbalance =
                Some(above(1.0, text).ok_or("expected a ratio above 1, such as 1.5")?);
            Ok(())
        },
    },
    OptionSpec {
        name: "trigger-before",
        placeholder: "N",
        help: "How many steps before a trigger are saved too, up to 16 [default: 3]",
        apply: |options, text| {
            let steps = text.trim().parse().ok().filter(|&steps| steps <= 16);
            options.triggers.before = steps.ok_or("expected a number of steps from 0 to 16")?;
            Ok(())
        },
    },
    OptionSpec {
        name: "stall-seconds",
        placeholder: "SECONDS",
        help: "Show where each rank stands, and any deadlock, when nothing has moved for this long; 0 for never [default: 60]",
        apply: |options, text| {
            let seconds = text.trim().parse().ok().filter(|&s| s == 0.0 || (0.1..=1e9).contains(&s));
            options.stall_timeout =
                Duration::from_secs_f64(seconds.ok_or("expected a number of seconds from 0.1, or 0")?);
            Ok(())
        },
    },
    OptionSpec {
        name: "graphics",
        placeholder: "WHAT",
        help: "What draws: auto (a GPU of the job, else the CPU), cpu, vulkan, gl, or part of an adapter's name [default: auto]",
        apply: |options, text| {
            options.graphics = match text.trim().to_lowercase().as_str() {
                "" => return Err("expected auto, cpu, vulkan, gl, or part of an adapter's name".into()),
                "auto" => Graphics::Auto,
                "cpu" => Graphics::Cpu,
                words => Graphics::Named(words.into()),
            };
            Ok(())
        },
    },
    OptionSpec {
        name: "step-on",
        placeholder: "FUNCTION",
        help: "Without hooks, end a step at each call of this MPI function, or each visit to this caller of MPI",
        apply: |options, text| {
            options.step_on = text.trim().into();
            Ok(())
        },
    },
    OptionSpec {
        name: "overhead-budget",
        placeholder: "PERCENT",
        help: "Past this cost, tiny and frequent tasks are counted but not timed; 100 for no limit [default: 1]",
        apply: |options, text| text.parse().map(|budget| options.task_filter.budget = budget),
    },
    OptionSpec {
        name: "include",
        placeholder: "PATTERNS",
        help: "Record only the tasks with these names, as in 'solve*,halo' [default: all]",
        apply: |options, text| {
            options.task_filter.include = NamePatterns::new(text);
            Ok(())
        },
    },
    OptionSpec {
        name: "exclude",
        placeholder: "PATTERNS",
        help: "Leave out the tasks with these names",
        apply: |options, text| {
            options.task_filter.exclude = NamePatterns::new(text);
            Ok(())
        },
    },
    OptionSpec {
        name: "frameworks",
        placeholder: "NAMES",
        help: "Whose annotations become tasks: some of kokkos,perfstubs,openmp,functions, or none [default: all]",
        apply: |options, text| choice(&Framework::NAMED, text).map(|chosen| options.frameworks = chosen),
    },
    OptionSpec {
        name: "kokkos-fences",
        placeholder: "BOOL",
        help: "1 has Kokkos wait for each kernel, so that a GPU's are timed to their end [default: 0]",
        apply: |options, text| flag(text).map(|fences| options.kokkos_fences = fences),
    },
    OptionSpec {
        name: "counters",
        placeholder: "NAMES",
        help: "Some of instructions,cycles,cache-misses,page-faults,task-clock, or all [default: none]",
        apply: |options, text| choice(&Counter::NAMED, text).map(|chosen| options.counters = chosen),
    },
    OptionSpec {
        name: "quiet",
        placeholder: "BOOL",
        help: "1 leaves out the lines at the start and the end of the job, but no warning [default: 0]",
        apply: |options, text| flag(text).map(|quiet| options.quiet = quiet),
    },
    OptionSpec {
        name: "config",
        placeholder: "FILE",
        help: "A TOML file of these options",
        apply: |_, text| path(text).map(drop),
    },
    OptionSpec {
        name: "disable",
        placeholder: "BOOL",
        help: "1 turns rankscope off [default: 0]",
        apply: |options, text| flag(text).map(|disable| options.disable = disable),
    },
];

/// The options of a run, and those of its view.
pub fn all_specs() -> impl Iterator<Item = &'static OptionSpec> {
    SPECS.iter().chain(view::SPECS)
}

pub(crate) fn flag(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("expected 1 or 0".into()),
    }
}

fn above(least: f64, text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number > least)
}

fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("expected a path".into()) } else { Ok(text.into()) }
}

impl OptionSpec {
    pub fn variable(&self) -> String {
        format!("RANKSCOPE_{}", self.name.to_uppercase().replace('-', "_"))
    }

    pub fn check(&self, text: &str) -> Result<(), String> {
        (self.apply)(&mut Options::default(), text)
    }
}

/// How a run is shown while it goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Display {
    /// A window if one opens, else headless.
    #[default]
    Auto,
    /// A window; if none opens, a warning and PNGs.
    Window,
    /// PNGs only.
    Headless,
    /// Nothing: the run is only recorded.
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

/// Width and height in pixels.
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

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Graphics {
    #[default]
    Auto,
    Cpu,
    /// A back end, or a part of an adapter's name, in lower case.
    Named(String),
}

/// The limits above which a snapshot is saved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Triggers {
    pub step_ns: Option<f64>,
    pub imbalance: Option<f64>,
    /// How many earlier steps are saved with it.
    pub before: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    pub output: PathBuf,
    pub display: Display,
    /// `None` leaves it to the display mode; zero is never.
    pub snapshot_interval: Option<Duration>,
    pub snapshot_steps: u64,
    pub snapshot_size: ImageSize,
    pub snapshot_count: usize,
    /// `None` leaves it to the size of the job.
    pub recording_bytes: Option<u64>,
    pub topology: Option<PathBuf>,
    pub triggers: Triggers,
    /// Zero is never.
    pub stall_timeout: Duration,
    pub graphics: Graphics,
    pub view: View,
    pub task_filter: TaskFilter,
    /// Empty for none.
    pub step_on: String,
    pub frameworks: BTreeSet<Framework>,
    pub kokkos_fences: bool,
    pub counters: BTreeSet<Counter>,
    pub quiet: bool,
    pub disable: bool,
    /// The values that won, by name.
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
            step_on: String::new(),
            frameworks: Framework::NAMED.map(|(_, framework)| framework).into(),
            kokkos_fences: false,
            counters: BTreeSet::new(),
            quiet: false,
            disable: false,
            explicit: BTreeMap::new(),
        }
    }
}

impl Options {
    /// Takes the config file, then the settings in code, then the variables; later ones win. Flags reach a
    /// run as variables. A bad value changes nothing, and is described in the list of problems.
    pub fn resolve(
        code: &[(String, String)],
        variable: impl Fn(&str) -> Option<String>,
    ) -> (Self, Vec<String>) {
        let variables = all_specs().filter_map(|spec| {
            let value = variable(&spec.variable()).filter(|value| !value.trim().is_empty())?;
            Some((spec.variable(), spec.name.to_owned(), value))
        });
        let mut layers: Vec<_> = code
            .iter()
            .map(|(name, value)| ("in code".into(), name.clone(), value.clone()))
            .chain(variables)
            .collect();
        let mut problems = Vec::new();
        if let Some((_, _, file)) = layers.iter().rfind(|(_, name, _)| canonical(name) == "config").cloned() {
            match read_config(&file) {
                Ok(keys) => drop(layers.splice(..0, keys.into_iter().map(|(k, v)| (file.clone(), k, v)))),
                Err(problem) => problems.push(format!("{file}: {problem}")),
            }
        }
        let mut options = Self::default();
        for (source, name, value) in layers {
            problems.extend(options.set(&name, &value).err().map(|problem| format!("{source}: {problem}")));
        }
        (options, problems)
    }

    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let Some(spec) = all_specs().find(|spec| spec.name == canonical(name)) else {
            return Err(format!("there is no option '{name}'; `rankscope run --help` lists them"));
        };
        (spec.apply)(self, value)
            .map_err(|expected| format!("'{value}' is no value for {name}: {expected}"))?;
        self.explicit.insert(spec.name.into(), value.into());
        Ok(())
    }
}

fn canonical(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-").replace("color", "colour")
}

fn read_config(file: &str) -> Result<Vec<(String, String)>, String> {
    let text = File::open(file).and_then(|file| read_to_string(file.take(CONFIG_BYTES + 1)));
    let text = text.map_err(|error| error.to_string())?;
    if text.len() as u64 > CONFIG_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", CONFIG_BYTES >> 20));
    }
    let table: toml::Table = toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        format!("line {line}: {}", error.message().trim())
    })?;
    let mut keys = BTreeMap::new();
    for (key, value) in table {
        let text = match value {
            toml::Value::String(text) => text,
            toml::Value::Integer(number) => number.to_string(),
            toml::Value::Float(number) => number.to_string(),
            toml::Value::Boolean(flag) => flag.to_string(),
            _ => {
                return Err(format!(
                    "'{key}' must be a plain value at the top level, not a {}",
                    value.type_str()
                ));
            }
        };
        if keys.insert(canonical(&key), text).is_some() {
            return Err(format!("'{key}' is set twice"));
        }
    }
    Ok(keys.into_iter().collect())
}
