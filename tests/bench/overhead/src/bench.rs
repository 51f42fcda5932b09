//! Compiles the benchmark programs, and runs them under `mpirun` with each of the tools that are compared.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::job::{Job, number_after};

const TIME_LIMIT_S: &str = "600";

/// A way to run a program: bare, under rankscope with some options, or under another profiler.
#[derive(Clone)]
pub(crate) struct Tool {
    pub name: String,
    /// The words between the launcher and the program. Every tool starts with `env`, so that all pay its cost.
    command_prefix: Vec<String>,
}

impl Tool {
    fn new(name: &str, command_prefix: &[&str]) -> Self {
        Self {
            name: name.into(),
            command_prefix: ["env"].iter().chain(command_prefix).map(|&word| word.into()).collect(),
        }
    }

    /// Parses `NAME=LIBRARY` into a tool that preloads that library.
    pub(crate) fn preloaded(text: &str) -> Result<Self, String> {
        let (name, library) = text.split_once('=').ok_or("expected NAME=LIBRARY")?;
        let library = std::fs::canonicalize(library).map_err(|error| format!("{library}: {error}"))?;
        Ok(Self::new(name, &[&format!("LD_PRELOAD={}", library.display())]))
    }

    /// Returns a copy of this tool under another name, with one more `VARIABLE=VALUE` set.
    pub(crate) fn with_variable(&self, name: &str, variable: &str) -> Self {
        // `env` takes variables only up to the first other word, such as a tool's launcher.
        let mut command_prefix = self.command_prefix.clone();
        let variables = command_prefix[1..].iter().take_while(|word| word.contains('=')).count();
        command_prefix.insert(1 + variables, variable.into());
        Self { name: name.into(), command_prefix }
    }
}

/// The tools to compare, and a temporary folder for the compiled programs.
pub(crate) struct Bench {
    /// Runs the program with no tool. It is the baseline.
    pub bare: Tool,
    /// Records the program with rankscope, and draws nothing.
    pub rankscope: Tool,
    pub eztrace: Tool,
    other_tools: Vec<Tool>,
    /// The factor on each measurement's usual number of runs.
    pub repeat: usize,
    /// The folder that rankscope is installed in.
    pub prefix: PathBuf,
    programs: TempDir,
}

impl Bench {
    pub(crate) fn new(prefix: &Path, others: Vec<Tool>, repeat: usize) -> Result<Self> {
        let prefix = std::path::absolute(prefix)?;
        let library = format!("rankscope={}/lib/librankscope-openmpi.so", prefix.display());
        let rankscope = Tool::preloaded(&library).map_err(anyhow::Error::msg)?;
        Ok(Self {
            bare: Tool::new("bare", &[]),
            rankscope: rankscope.with_variable("rankscope", "RANKSCOPE_DISPLAY=none"),
            eztrace: Tool::new("EZTrace", &["eztrace.preload", "-t", "openmpi"]),
            other_tools: others,
            repeat,
            prefix,
            programs: TempDir::new()?,
        })
    }

    /// Returns [`Self::tools`] with rankscope's sampler turned off. Its cost is measured apart.
    pub(crate) fn unsampled_tools(&self) -> Vec<Tool> {
        self.tools().iter().map(|tool| tool.with_variable(&tool.name, "RANKSCOPE_SAMPLE_HERTZ=0")).collect()
    }

    /// Returns all the tools, starting with the bare run and rankscope.
    pub(crate) fn tools(&self) -> Vec<&Tool> {
        [&self.bare, &self.rankscope, &self.eztrace].into_iter().chain(&self.other_tools).collect()
    }

    /// Compiles `programs/NAME.c`, and returns the executable's path. Without `hooks`, its hooks are compiled out.
    pub(crate) fn compile(&self, name: &str, hooks: bool) -> Result<String> {
        let lib = self.prefix.join("lib");
        let linked = [
            format!("-L{}", lib.display()),
            format!("-Wl,-rpath,{}", lib.display()),
            "-lrankscope-openmpi".into(),
        ];
        self.build(
            name,
            &format!("{}-{hooks}", name.replace('/', "-")),
            &if hooks { linked.into() } else { vec!["-DRANKSCOPE_OFF".into()] },
        )
    }

    /// Compiles `programs/NAME.c` into a shared library, and returns its path.
    pub(crate) fn compile_library(&self, name: &str) -> Result<String> {
        self.build(
            name,
            &format!("{}.so", name.replace('/', "-")),
            &["-shared", "-fPIC", "-lm"].map(String::from),
        )
    }

    fn build(&self, name: &str, output: &str, flags: &[String]) -> Result<String> {
        let built = self.programs.path().join(output);
        let mut command = Command::new("mpicc.openmpi");
        command
            .args([
                "-O2",
                "-Wall",
                "-Wextra",
                "-Werror",
                &format!("-I{}/include", self.prefix.display()),
                "-o",
            ])
            .arg(&built);
        run_to_completion(
            command.arg(format!("{}/programs/{name}.c", env!("CARGO_MANIFEST_DIR"))).args(flags),
        )?;
        Ok(built.display().to_string())
    }

    /// Runs the installed `rankscope` in `folder`. Returns its wall time in seconds, and its peak memory in MB.
    pub(crate) fn run_command(&self, arguments: &[&str], folder: &Path) -> Result<[f64; 2]> {
        let mut command = Command::new("time");
        command.args(["--format", "peak KiB %M"]).arg(self.prefix.join("bin/rankscope"));
        let started = Instant::now();
        let [_, errors] = run_to_completion(command.args(arguments).current_dir(folder))?;
        Ok([started.elapsed().as_secs_f64(), number_after(&errors, "peak KiB")? * 1024.0 / 1e6])
    }

    /// Runs an MPI job to its end, in a new temporary folder and without the user's `RANKSCOPE_*` variables.
    pub(crate) fn run(&self, tool: &Tool, ranks: u32, program: &[&str]) -> Result<Job> {
        let (job, has_succeeded) = Self::launch(tool, ranks, &[], program)?;
        ensure!(has_succeeded, "{program:?} failed under {}:\n{}", tool.name, job.errors);
        Ok(job)
    }

    /// Records a job that kills itself, with more `flags` for the launcher.
    pub(crate) fn run_until_killed(&self, ranks: u32, flags: &[&str], program: &[&str]) -> Result<Job> {
        // The program starts the recording itself, because a simulated node needs its own `LD_PRELOAD`.
        Ok(Self::launch(
            &self.bare.with_variable("rankscope", "RANKSCOPE_DISPLAY=none"),
            ranks,
            flags,
            program,
        )?
        .0)
    }

    /// Returns the finished job, and whether it has succeeded.
    fn launch(tool: &Tool, ranks: u32, flags: &[&str], program: &[&str]) -> Result<(Job, bool)> {
        let folder = TempDir::new()?;
        let mut command = Command::new("timeout");
        // With `--foreground`, an interrupt from the terminal reaches the job too.
        command.args([
            "--foreground",
            TIME_LIMIT_S,
            "mpirun.openmpi",
            "--allow-run-as-root",
            "--oversubscribe",
        ]);
        command.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader,tcp", "-n", &ranks.to_string()]);
        command.args(["--mca", "btl_tcp_if_include", "lo", "--mca", "oob_tcp_if_include", "lo"]).args(flags);
        command.args(&tool.command_prefix).args(program).current_dir(&folder);
        // The launcher's hwloc would probe the X displays. The names of simulated nodes must not be looked up.
        command.env("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl").env("OMPI_MCA_if_base_do_not_resolve", "1");
        command.env("OMPI_MCA_plm_rsh_no_tree_spawn", "1");
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("RANKSCOPE_")) {
            command.env_remove(name);
        }
        let started = Instant::now();
        let ended = command.output().with_context(|| format!("cannot run {command:?}"))?;
        let [output, errors] =
            [ended.stdout, ended.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Ok((Job { seconds: started.elapsed().as_secs_f64(), output, errors, folder }, ended.status.success()))
    }
}

/// Returns a command's standard output and standard error. Fails unless it exits with 0.
pub(crate) fn run_to_completion(command: &mut Command) -> Result<[String; 2]> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok([output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into()))
}
