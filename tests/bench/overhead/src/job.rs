//! Builds the programs, and runs them under each tool.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rankscope_format::Segment;
use rankscope_model::record::Record;
use rankscope_store::Reader;
use rankscope_store::run::Run;
use tempfile::TempDir;

const TIME_LIMIT_S: &str = "600";

#[derive(Clone)]
pub struct Tool {
    pub name: String,
    /// What goes between the launcher and the program. All start with `env`, so that all pay for it.
    words: Vec<String>,
}

impl Tool {
    fn new(name: &str, words: &[&str]) -> Self {
        Self { name: name.into(), words: ["env"].iter().chain(words).map(|&word| word.into()).collect() }
    }

    pub fn preloaded(text: &str) -> Result<Self, String> {
        let (name, library) = text.split_once('=').ok_or("expected NAME=LIBRARY")?;
        let library = std::fs::canonicalize(library).map_err(|error| format!("{library}: {error}"))?;
        Ok(Self::new(name, &[&format!("LD_PRELOAD={}", library.display())]))
    }

    /// This tool under another name, with one more variable set.
    pub fn with(&self, name: &str, variable: &str) -> Self {
        Self { name: name.into(), words: [&self.words[..], &[variable.into()]].concat() }
    }
}

pub struct Bench {
    pub bare: Tool,
    /// Recording only.
    pub rankscope: Tool,
    peers: Vec<Tool>,
    pub repeat: usize,
    prefix: PathBuf,
    programs: TempDir,
}

impl Bench {
    pub fn new(prefix: &Path, others: Vec<Tool>, repeat: usize) -> Result<Self> {
        let prefix = std::path::absolute(prefix)?;
        let library = format!("rankscope={}/lib/librankscope-openmpi.so", prefix.display());
        let rankscope = Tool::preloaded(&library).map_err(anyhow::Error::msg)?;
        Ok(Self {
            bare: Tool::new("bare", &[]),
            rankscope: rankscope.with("rankscope", "RANKSCOPE_DISPLAY=none"),
            peers: [vec![Tool::new("EZTrace", &["eztrace.preload", "-t", "openmpi"])], others].concat(),
            repeat,
            prefix,
            programs: TempDir::new()?,
        })
    }

    /// The bare run first.
    pub fn tools(&self) -> Vec<&Tool> {
        [&self.bare, &self.rankscope].into_iter().chain(&self.peers).collect()
    }

    /// Builds a program of `programs/`, with its hooks or with them compiled out.
    pub fn compile(&self, name: &str, hooks: bool) -> Result<String> {
        let lib = self.prefix.join("lib");
        let linked = [
            format!("-L{}", lib.display()),
            format!("-Wl,-rpath,{}", lib.display()),
            "-lrankscope-openmpi".into(),
        ];
        self.build(
            name,
            &format!("{name}-{hooks}"),
            &if hooks { linked.into() } else { vec!["-DRANKSCOPE_OFF".into()] },
        )
    }

    pub fn compile_library(&self, name: &str) -> Result<String> {
        self.build(name, &format!("{name}.so"), &["-shared".into(), "-fPIC".into()])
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
        output_of(command.arg(format!("{}/programs/{name}.c", env!("CARGO_MANIFEST_DIR"))).args(flags))?;
        Ok(built.display().to_string())
    }

    /// Runs a job in a folder of its own.
    pub fn run(&self, tool: &Tool, ranks: u32, program: &[&str]) -> Result<Job> {
        let folder = TempDir::new()?;
        let mut command = Command::new("timeout");
        // In the foreground, so that an interrupt reaches the job too.
        command.args([
            "--foreground",
            TIME_LIMIT_S,
            "mpirun.openmpi",
            "--allow-run-as-root",
            "--oversubscribe",
        ]);
        command.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader", "-n", &ranks.to_string()]);
        command.args(&tool.words).args(program).current_dir(&folder);
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("RANKSCOPE_")) {
            command.env_remove(name);
        }
        let started = Instant::now();
        let [output, errors] = output_of(&mut command)?;
        Ok(Job { seconds: started.elapsed().as_secs_f64(), output, errors, folder })
    }
}

/// Standard output and standard error.
fn output_of(command: &mut Command) -> Result<[String; 2]> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok([output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into()))
}

pub struct Job {
    pub seconds: f64,
    pub output: String,
    pub errors: String,
    pub folder: TempDir,
}

/// The number that follows `label`.
pub fn number_after(text: &str, label: &str) -> Result<f64> {
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    Ok(word.with_context(|| format!("there is no '{label}' in:\n{text}"))?.parse()?)
}

pub struct Recording {
    pub bytes: u64,
    /// Of all ranks.
    pub frames: usize,
    pub run: Run,
}

impl Job {
    pub fn figure(&self, name: &str) -> Result<f64> {
        number_after(&self.output, &format!("figure {name} "))
    }

    pub fn recording(&self) -> Result<Recording> {
        let path = Segment::find(&self.folder.path().join("rankscope-out"), None)?.path();
        let (mut run, mut frames) = (Run::default(), 0);
        Reader::new(path.clone()).poll(|message| {
            if let Record::Batch(batch) = &message {
                frames += batch.frames.len();
            }
            run.apply(message);
            ControlFlow::Continue(())
        })?;
        ensure!(run.complete, "the recording is incomplete");
        Ok(Recording { bytes: path.metadata()?.len(), frames, run })
    }
}
