//! The measurements of `make bench`, one function each.
//!
//! Within a measurement the tools take turns, so that a change in the machine's load affects them all alike. A task is
//! a named region of code that a program times through rankscope's hooks.

use anyhow::{Context, Result, ensure};
use rankscope_analysis::overhead::{self, Background};
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_store::slice::Slice;
use tempfile::NamedTempFile;

use crate::bench::Bench;
use crate::job::number_after;
use crate::samples::Samples;
use crate::xvfb::Xvfb;

/// The paths of `call_cost.c`, in its order: the name of each one's figure, its description, and its calls in a round.
pub(crate) const PATHS: [(&str, &str, u32); 5] = [
    ("exchange", "Irecv, Isend and Waitall", 3),
    ("derived", "The same on a split communicator, with a derived type", 3),
    ("sendrecv", "Sendrecv", 1),
    ("allreduce", "Allreduce on a split communicator", 1),
    ("test", "Test of a pending request", 1),
];

/// Measures the time that each tool adds to an MPI call, on one rank that sends to itself.
pub(crate) fn call(bench: &Bench) -> Result<Samples> {
    let program = bench.compile("call_cost", false)?;
    let mut samples = Samples::new("Added to an MPI call, ns");
    for _ in 0..5 * bench.repeat {
        for tool in bench.tools() {
            let job = bench.run(tool, 1, &[&program])?;
            for (figure, path, _) in PATHS {
                samples.add(path, &tool.name, job.figure(figure)?);
            }
            samples.add("For scale: two clock_gettime", &bench.bare.name, job.figure("clocks")?);
        }
    }
    Ok(samples)
}

/// Counts the instructions that each tool adds to an MPI call. Unlike a time, this does not depend on the load.
pub(crate) fn instructions(bench: &Bench) -> Result<Samples> {
    const ROUNDS: u32 = 20_000;
    let (program, rounds) = (bench.compile("call_cost", false)?, ROUNDS.to_string());
    let callgrind =
        "valgrind --tool=callgrind --toggle-collect=counted --dump-after=counted --callgrind-out-file=counts";
    let words: Vec<_> = callgrind.split(' ').chain([&*program, &*rounds]).collect();
    let mut samples = Samples::new("Added to an MPI call, instructions");
    for tool in bench.tools() {
        let job = bench.run(tool, 1, &words)?;
        let file = |dump| std::fs::read_to_string(job.folder.path().join(format!("counts.{dump}")));
        let count = |dump: u32| number_after(&file(dump)?, "\ntotals:");
        // For each path, callgrind dumps the counts of the bare batch first, and then those of the batch through the
        // tool.
        for (at, (_, path, calls)) in (0..).zip(PATHS) {
            samples.add(
                path,
                &tool.name,
                (count(2 * at + 2)? - count(2 * at + 1)?) / f64::from(calls * ROUNDS),
            );
        }
    }
    Ok(samples)
}

/// Measures a task's begin and end hooks when the task is timed, when it is only counted, and when rankscope is off.
pub(crate) fn task(bench: &Bench) -> Result<Samples> {
    let program = bench.compile("task_cost", true)?;
    let states = [
        bench.rankscope.with_variable("timed", "RANKSCOPE_OVERHEAD_BUDGET=100"),
        bench.rankscope.with_variable("only counted", "RANKSCOPE_OVERHEAD_BUDGET=1"),
        bench.rankscope.with_variable("off", "RANKSCOPE_DISABLE=1"),
    ];
    let mut samples = Samples::new("A task's begin and end, ns");
    for _ in 0..5 * bench.repeat {
        for state in &states {
            let job = bench.run(state, 1, &[&program])?;
            samples.add("By handle", &state.name, job.figure("handle")?);
            samples.add("By name", &state.name, job.figure("name")?);
            samples.add("On a patch", &state.name, job.figure("patch")?);
            samples.add("For scale: two clock_gettime", &state.name, job.figure("clocks")?);
        }
    }
    Ok(samples)
}

/// Measures the step hook on 27 ranks, and the size of a frame, which is one rank's totals over a range of steps.
pub(crate) fn step(bench: &Bench) -> Result<Samples> {
    let program = bench.compile("step_cost", true)?;
    let mut samples = Samples::new("10 tasks and 26 neighbours");
    for _ in 0..bench.repeat {
        let job = bench.run(&bench.rankscope, 27, &[&program, "alone", "30000"])?;
        samples.add("Step hook, µs", "one rank at work", job.figure("step")? / 1e3);

        const STEPS: u32 = 6000;
        let job = bench.run(&bench.rankscope, 27, &[&program, "cube", &STEPS.to_string()])?;
        let (recording, all) = (job.recording()?, "27 ranks at work");
        let frames = recording.frames as f64;
        samples.add("Step hook, µs", all, job.figure("step")? / 1e3);
        samples.add("Steps in a frame", all, f64::from(27 * STEPS) / frames);
        samples.add("Bytes per rank and frame", all, recording.bytes as f64 / frames);
    }
    Ok(samples)
}

/// Measures rankscope's own cost, as its report gives it, in a job that has new patches in every step of 20 ms.
pub(crate) fn patches(bench: &Bench) -> Result<Samples> {
    let (mut samples, program) =
        (Samples::new("New patches in every step, % of the run"), bench.compile("regrid", true)?);
    for _ in 0..3 * bench.repeat {
        for (patches, steps) in [("10000", "20"), ("10000", "200"), ("100000", "20"), ("100000", "200")] {
            let run = bench.run(&bench.rankscope, 2, &[&program, patches, steps])?.recording()?.run;
            let share = overhead::share(&run.symbols, &Slice::whole(&run)).context("no cost was recorded")?;
            samples.add(&format!("{patches} patches"), &format!("{steps} steps"), 100.0 * share);
        }
    }
    Ok(samples)
}

/// Writes the input of LAMMPS's melt example to a temporary file, with `steps` steps in place of its own.
fn melt_input(steps: u32) -> Result<NamedTempFile> {
    let example = std::fs::read_to_string("/usr/share/lammps/examples/melt/in.melt")?;
    let set_up: Vec<_> = example.lines().filter(|line| !line.starts_with("run")).collect();
    let input = NamedTempFile::new()?;
    std::fs::write(&input, format!("{}\nrun {steps}\n", set_up.join("\n")))?;
    Ok(input)
}

/// Measures the time that each tool adds to LAMMPS. A preloaded library, `alternate.c`, turns the tool on and off
/// within each run, so that drift in the machine's speed cancels. A run with a planted cost checks the method.
pub(crate) fn lammps(bench: &Bench, steps: u32) -> Result<Samples> {
    let input = melt_input(steps)?;
    let (shim, input) = (bench.compile_library("alternate")?, input.path().display());
    // The command is put in a script, because EZTrace's launcher splits arguments at their spaces.
    let script = NamedTempFile::new()?;
    std::fs::write(&script, format!(r#"LD_PRELOAD="{shim}:$LD_PRELOAD" exec lmp -log none -in "{input}""#))?;
    let words = ["sh", &script.path().to_string_lossy()];
    let planted = bench.bare.with_variable("0.3% planted", "PLANTED_PERCENT=0.3");
    let mut tools = bench.unsampled_tools();
    tools.insert(1, planted);
    let mut samples = Samples::new(format!("LAMMPS melt, 2 ranks, {steps} steps"));
    for _ in 0..3 * bench.repeat {
        for tool in &tools {
            let job = bench.run(tool, 2, &words)?;
            samples.add("Loop time, s", &tool.name, number_after(&job.output, "Loop time of")?);
            let (calls, threads) = (job.figure("calls")?, job.figure("threads")?);
            samples.add("Added by the calls, %", &tool.name, calls);
            samples.add("Its standard error", &tool.name, job.figure("error")?);
            samples.add("CPU time of other threads, %", &tool.name, threads);
            samples.add("Both, %", &tool.name, calls + threads);
        }
    }
    Ok(samples)
}

/// Measures what the sampler and the wrappers of file I/O add, as the difference between runs with and without them.
pub(crate) fn sampling(bench: &Bench, steps: u32) -> Result<Samples> {
    let (program, input) = (bench.compile("sample_cost", false)?, melt_input(steps)?);
    let without =
        bench.rankscope.with_variable("", "RANKSCOPE_SAMPLE_HERTZ=0").with_variable("", "RANKSCOPE_IO=0");
    let measure = |tool| -> Result<[f64; 6]> {
        let job = bench.run(tool, 1, &[&program])?;
        let run = bench
            .run(tool, 2, &["lmp", "-log", "none", "-in", &input.path().to_string_lossy()])?
            .recording()?
            .run;
        let slice = Slice::whole(&run);
        let memory =
            Metric::find(&run.symbols, metrics::RESIDENT_MEMORY).context("no memory was recorded")?;
        Ok([
            job.figure("interrupted")?,
            100.0 * overhead::share(&run.symbols, &slice).context("no cost was recorded")?,
            slice.by_rank(&run.symbols, memory).into_values().fold(0.0, f64::max) / 1e6,
            job.figure("fwrite")?,
            job.figure("fprintf")?,
            job.figure("write")?,
        ])
    };
    let mut samples = Samples::new("Sampling and the wrappers of file I/O");
    let rows = [
        "Interrupts, %",
        "LAMMPS: the cost in the report, %",
        "LAMMPS: a rank's memory, MB",
        "fwrite, ns",
        "fprintf, ns",
        "write, ns",
    ];
    for _ in 0..5 * bench.repeat {
        for ((row, off), on) in rows.into_iter().zip(measure(&without)?).zip(measure(&bench.rankscope)?) {
            samples.add(row, "without", off);
            samples.add(row, "added", on - off);
        }
    }
    Ok(samples)
}

/// Measures LAMMPS with a rank on every CPU and a live window that nobody touches. Each such run is compared with the
/// mean of the bare runs before and after it.
pub(crate) fn window(bench: &Bench, steps: u32) -> Result<Samples> {
    let (input, xvfb) = (melt_input(steps)?, Xvfb::start()?);
    let words = ["lmp", "-log", "none", "-in", &input.path().to_string_lossy()];
    let ranks = u32::try_from(std::thread::available_parallelism()?.get())?;
    let variables = ["RANKSCOPE_DISPLAY=window", "WAYLAND_DISPLAY=", &format!("DISPLAY={}", xvfb.display)];
    let tool = variables
        .iter()
        .fold(bench.rankscope.clone(), |tool, variable| tool.with_variable("with a window", variable));
    let run_bare = || number_after(&bench.run(&bench.bare, ranks, &words)?.output, "Loop time of");

    let mut samples = Samples::new(format!("LAMMPS melt, {ranks} ranks, {steps} steps"));
    let mut before_s = run_bare()?;
    samples.add("Loop time, s", &bench.bare.name, before_s);
    for _ in 0..5 * bench.repeat {
        let job = bench.run(&tool, ranks, &words)?;
        ensure!(
            !job.errors.contains("rankscope: warning:"),
            "the window may not have opened:\n{}",
            job.errors
        );
        let (loop_s, after_s) = (number_after(&job.output, "Loop time of")?, run_bare()?);
        samples.add("Loop time, s", &tool.name, loop_s);
        samples.add("Loop time, s", &bench.bare.name, after_s);
        samples.add("Added, %", &tool.name, 100.0 * (loop_s / before_s.midpoint(after_s) - 1.0));
        before_s = after_s;

        // The CPU times in the recording do not rely on the machine being equally fast from run to run.
        let run = job.recording()?.run;
        let slice = Slice::whole(&run);
        let percent = |ns: u64| 100.0 * ns as f64 / run.newest_ns() as f64;
        let background = Background::measure(&run.symbols, &slice).context("no CPU time was recorded")?;
        samples.add("Renderer, % of one CPU", &tool.name, percent(background.renderer_ns));
        samples.add("Writer, % of one CPU", &tool.name, percent(background.writer_ns));
        if let Some(id) = metrics::counter(&run.symbols, metrics::CPU_WAIT) {
            let waited_ns = slice.ranks.values().filter_map(|rank| rank.counters.get(&id)).sum();
            samples.add("Ranks' summed wait for a CPU, % of the run", &tool.name, percent(waited_ns));
        }
    }
    Ok(samples)
}

/// Measures the time that each tool adds to a job that only initialises and finalises MPI.
pub(crate) fn start(bench: &Bench) -> Result<Samples> {
    let program = bench.compile("empty", false)?;
    let mut samples = Samples::new("Init and finalize, 64 ranks");
    for _ in 0..3 * bench.repeat {
        let mut bare_s = None;
        for tool in bench.tools() {
            let seconds = bench.run(tool, 64, &[&program])?.seconds;
            samples.add("The whole job, s", &tool.name, seconds);
            samples.add("Added, s", &tool.name, seconds - *bare_s.get_or_insert(seconds));
        }
    }
    Ok(samples)
}

/// Measures the resident memory that each tool adds to a rank, early and late in a long run.
pub(crate) fn memory(bench: &Bench) -> Result<Samples> {
    let mut samples = Samples::new("Resident memory added to a rank, MB");
    let mut bare = None;
    for tool in &bench.unsampled_tools() {
        let job = bench.run(tool, 2, &[&bench.compile("memory", tool.name == bench.rankscope.name)?])?;
        let own = [job.figure("early")?, job.figure("late")?];
        let bare = *bare.get_or_insert(own);
        samples.add("After 200,000 steps", &tool.name, own[0] - bare[0]);
        samples.add("After 2,000,000 steps", &tool.name, own[1] - bare[1]);
    }
    Ok(samples)
}
