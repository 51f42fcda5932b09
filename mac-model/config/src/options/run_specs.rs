//! The table of the options that control a run: where it is recorded, what is recorded, and when images are saved.
//!
//! The help texts are printed by `rankscope run --help`. A task is a named, timed region of the application.

use std::time::Duration;

use rankscope_model::limits::{MIN_SNAPSHOTS, SAMPLE_HERTZ};

use super::spec::OptionSpec;
use super::values::Graphics;
use crate::frameworks::{Counter, Framework};
use crate::overhead::NamePatterns;
use crate::parse::{flag, name_set, number_above, path};
use crate::ranges::{parse_steps, parse_time};

/// The options that control a run, in the order of `--help`.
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
        help: "How to show the run: window, headless (save PNGs), none (only record), or auto (a window if one can open, else headless) [default: auto]",
        apply: |options, text| text.parse().map(|display| options.display = display),
    },
    OptionSpec {
        name: "snapshot-seconds",
        placeholder: "SECONDS",
        help: "Save a PNG every so many seconds; 0 for never [default: 30 when headless, unless snapshot-steps is set]",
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
        help: "Keep the recording below this size by merging old steps [default: 32, and up to 600 for a large job]",
        apply: |options, text| {
            let megabytes = number_above(0.0, text).filter(|&megabytes| megabytes >= 0.1);
            options.recording_bytes =
                Some((megabytes.ok_or("expected a number of megabytes from 0.1")? * 1e6) as u64);
            Ok(())
        },
    },
    OptionSpec {
        name: "topology",
        placeholder: "FILE",
        help: "A file that lists the cluster's switches: Slurm's topology.conf or topology.yaml, or the output of ibnetdiscover",
        apply: |options, text| path(text).map(|path| options.topology = Some(path)),
    },
    OptionSpec {
        name: "trigger-step-seconds",
        placeholder: "SECONDS",
        help: "Save a PNG when a step takes longer than this",
        apply: |options, text| {
            let seconds = number_above(0.0, text).ok_or("expected a number of seconds above 0")?;
            options.triggers.step_ns = Some(seconds * 1e9);
            Ok(())
        },
    },
    OptionSpec {
        name: "trigger-imbalance",
        placeholder: "RATIO",
        help: "Save a PNG when the busiest rank's compute time is more than RATIO times the mean",
        apply: |options, text| {
            options.triggers.imbalance =
                Some(number_above(1.0, text).ok_or("expected a ratio above 1, such as 1.5")?);
            Ok(())
        },
    },
    OptionSpec {
        name: "trigger-before",
        placeholder: "N",
        help: "When a trigger saves a PNG, also save this many earlier steps, up to 16 [default: 3]",
        apply: |options, text| {
            let steps = text.trim().parse().ok().filter(|&steps| steps <= 16);
            options.triggers.before = steps.ok_or("expected a number of steps from 0 to 16")?;
            Ok(())
        },
    },
    OptionSpec {
        name: "stall-seconds",
        placeholder: "SECONDS",
        help: "When ranks make no progress for this long, show which call each is in and check for a deadlock; 0 for never [default: 60]",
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
        help: "The device that draws the images: auto (one of the job's GPUs, else the CPU), cpu, vulkan, gl, or part of a graphics adapter's name [default: auto]",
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
        help: "What ends a step without the step hook: auto, none, an MPI function, or a function that calls MPI [default: auto]",
        apply: |options, text| {
            options.step_on = text.into();
            Ok(())
        },
    },
    OptionSpec {
        name: "trace-steps",
        placeholder: "A..B",
        help: "Keep every event of steps A to B, both included, for a timeline and the critical path; A or B may be left out",
        apply: |options, text| {
            options.trace_steps = Some(parse_steps(text)?);
            Ok(())
        },
    },
    OptionSpec {
        name: "trace-time",
        placeholder: "A..B",
        help: "Keep every event of the seconds A to B since MPI_Init; A or B may be left out",
        apply: |options, text| {
            options.trace_time_ns = Some(parse_time(text)?);
            Ok(())
        },
    },
    OptionSpec {
        name: "sample-hertz",
        placeholder: "N",
        help: "Sample each thread's call stack this many times in a second of CPU time; 0 for never [default: 79]",
        apply: |options, text| {
            let hertz = text.trim().parse().ok().filter(|&hertz| hertz <= SAMPLE_HERTZ);
            options.sample_hertz =
                hertz.ok_or(format!("expected a whole number from 0 to {SAMPLE_HERTZ}"))?;
            Ok(())
        },
    },
    OptionSpec {
        name: "sampler",
        placeholder: "KIND",
        help: "How stacks are sampled: perf, or signal where perf is forbidden. Signals can interrupt the program's system calls [default: perf]",
        apply: |options, text| text.parse().map(|sampler| options.sampler = sampler),
    },
    OptionSpec {
        name: "io",
        placeholder: "BOOL",
        help: "0 leaves the C library's functions unwrapped, so that file I/O and sleep count as computation [default: 1]",
        apply: |options, text| flag(text).map(|io| options.io = io),
    },
    OptionSpec {
        name: "overhead-budget",
        placeholder: "PERCENT",
        help: "When timing tasks costs more than this percentage of a thread's time, count short, frequent tasks without timing them; 100 for no limit [default: 1]",
        apply: |options, text| text.parse().map(|budget| options.task_filter.budget = budget),
    },
    OptionSpec {
        name: "include",
        placeholder: "PATTERNS",
        help: "Record only the tasks whose names match these patterns, as in 'solve*,halo' [default: all]",
        apply: |options, text| {
            options.task_filter.include = NamePatterns::new(text);
            Ok(())
        },
    },
    OptionSpec {
        name: "exclude",
        placeholder: "PATTERNS",
        help: "Do not record the tasks whose names match these patterns",
        apply: |options, text| {
            options.task_filter.exclude = NamePatterns::new(text);
            Ok(())
        },
    },
    OptionSpec {
        name: "frameworks",
        placeholder: "NAMES",
        help: "Record what these frameworks know: any of kokkos,perfstubs,openmp,functions,lammps,petsc,nvtx,roctx,nvml, or none [default: all]",
        apply: |options, text| name_set(&Framework::NAMED, text).map(|chosen| options.frameworks = chosen),
    },
    OptionSpec {
        name: "kokkos-fences",
        placeholder: "BOOL",
        help: "1 makes Kokkos wait for each kernel to finish, so that GPU kernels are timed in full [default: 0]",
        apply: |options, text| flag(text).map(|fences| options.kokkos_fences = fences),
    },
    OptionSpec {
        name: "counters",
        placeholder: "NAMES",
        help: "The perf counters to record: any of instructions,cycles,cache-misses,page-faults,task-clock, or all [default: none]",
        apply: |options, text| name_set(&Counter::NAMED, text).map(|chosen| options.counters = chosen),
    },
    OptionSpec {
        name: "quiet",
        placeholder: "BOOL",
        help: "1 hides rankscope's messages at the start and the end of the job; warnings are still printed [default: 0]",
        apply: |options, text| flag(text).map(|quiet| options.quiet = quiet),
    },
    OptionSpec {
        name: "config",
        placeholder: "FILE",
        help: "Read these options from a TOML file; flags and variables override it",
        apply: |_, text| path(text).map(drop),
    },
    OptionSpec {
        name: "disable",
        placeholder: "BOOL",
        help: "1 turns rankscope off [default: 0]",
        apply: |options, text| flag(text).map(|disable| options.disable = disable),
    },
];
