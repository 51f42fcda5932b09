//! The `rankscope` command, which records MPI programs and shows, reports on, compares and exports their runs.
//!
//! This file parses the command line and picks the exit status. Each subcommand is a module of [`commands`],
//! and defines its own arguments. The command links no MPI, and only `rankscope run` needs rankscope's
//! libraries installed.

mod commands;
mod drawing;
mod exit_status;
mod graphics_env;
mod library;
mod liveness;
mod option_flags;
mod otf2;
mod output;
mod progress;
mod recording;
mod remote;
mod resources;
mod runs;
mod sigpipe;
mod source;
mod trace_request;
mod watch;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use rankscope_log::log;
use rankscope_os::launcher;

use crate::commands::{
    animate, compare, control, doctor, export, model, render, report, run, serve, snapshot, view,
};
use crate::graphics_env::DisplayUse;

#[global_allocator]
static ALLOCATOR: resources::Allocator = resources::Allocator;

/// How long a rank other than rank 0 waits before it prints an error.
const OTHER_RANK_DELAY: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  mpirun -n 4 rankscope run -o out -- ./simulation input.txt
  rankscope view out
  rankscope report out -o run.html
  rankscope control out pause
  rankscope snapshot out -o step-200.png --step 200
  rankscope compare before after --fail-above 5
  rankscope model ranks-* --predict ranks=4096
  rankscope export out --format matrix-csv";

/// See a running MPI simulation in its Machine, Application and Communication domains
#[derive(Parser)]
#[command(name = "rankscope", version, before_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Record a program without rebuilding it; put this after mpirun or srun
    Run(run::RunArgs),
    // This is not a doc comment, because rustdoc would take the brackets for a link.
    #[command(
        about = "Open a window on a live or finished run; DIR may be [USER@]HOST:DIR, reached through ssh"
    )]
    View(view::ViewArgs),
    /// Save the dashboard of a run as a PNG
    Snapshot(snapshot::SnapshotArgs),
    /// Save the dashboard of a run, step by step, as an animation
    Animate(animate::AnimateArgs),
    /// Print where a run's time went and the problems found, or save that as an HTML page
    Report(report::ReportArgs),
    /// Show what got slower or faster between runs, as a table, a PNG, an HTML page or a window
    Compare(compare::CompareArgs),
    /// Fit scaling laws to five or more runs, and predict a larger one, part by part
    Model(model::ModelArgs),
    /// Write a run's data in a format that other tools read
    Export(export::ExportArgs),
    /// Trace a running program, or pause, step or change one that calls the steer hook
    Control(control::ControlArgs),
    /// Check this machine's MPI launcher, libraries, topology, graphics and display, and say how to fix them
    Doctor,
    /// Print the script that gives a shell tab completion for rankscope
    #[command(before_help = "Examples:\n  source <(rankscope completions bash)")]
    Completions {
        /// The shell to print the script for
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Send a recording to standard output; `view HOST:DIR` runs this on HOST
    #[command(hide = true)]
    Serve(serve::ServeArgs),
    /// Draw a run while it is recorded; rank 0 starts this
    #[command(hide = true)]
    Render(render::RenderArgs),
}

impl Command {
    /// Returns whether the subcommand may open a window, or `None` if it loads no graphics driver.
    fn display_use(&self) -> Option<DisplayUse> {
        match self {
            Self::View(_) | Self::Doctor => Some(DisplayUse::Window),
            Self::Snapshot(_) | Self::Animate(_) | Self::Model(_) => Some(DisplayUse::Headless),
            Self::Compare(args) => Some(args.display_use()),
            Self::Render(args) => Some(args.display_use()),
            _ => None,
        }
    }
}

fn main() -> ExitCode {
    resources::report_thread_failures();
    let command = match Cli::try_parse_from(option_flags::attach_bool_values(std::env::args_os())) {
        Ok(cli) => cli.command,
        Err(help)
            if !help.use_stderr() || help.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand =>
        {
            help.exit()
        }
        Err(error) => return fail(&usage_error_line(&error)),
    };
    if let Some(display_use) = command.display_use() {
        // SAFETY: `main` has only parsed the arguments so far, which starts no thread.
        unsafe { graphics_env::prepare(display_use) };
    }
    let result = match command {
        Command::Run(args) => run::run(&args).map(|never| match never {}),
        Command::View(args) => view::view(args),
        Command::Snapshot(args) => snapshot::snapshot(args),
        Command::Animate(args) => animate::animate(args),
        Command::Report(args) => report::report(args),
        Command::Compare(args) => match compare::compare(args) {
            Ok(false) => return ExitCode::from(exit_status::ABOVE_LIMIT),
            result => result.map(drop),
        },
        Command::Model(args) => model::model(args),
        Command::Export(args) => export::export(&args),
        Command::Control(args) => control::control(args),
        Command::Doctor => doctor::doctor(),
        Command::Completions { shell } => print_completions(shell),
        Command::Serve(args) => serve::serve(&args),
        // SAFETY: `main` has started no thread and holds no open file.
        Command::Render(args) => unsafe { render::render(&args) },
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of the output has seen enough, as in `rankscope report DIR | head`.
        Err(error)
            if error.downcast_ref().map(std::io::Error::kind) == Some(std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => fail(&format!("{error:#}")),
    }
}

/// Generates the script in memory first, because `clap_complete` panics if it cannot write.
fn print_completions(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rankscope", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// Joins clap's error and its tips into one line, and drops the usage text that follows them.
fn usage_error_line(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let lines = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    format!("{} (see --help)", lines.join(" ").trim_start_matches("error: ").replace(" tip:", ";"))
}

/// Prints an error, and returns the exit status for it.
///
/// Under a launcher all ranks tend to fail in the same way. So ranks other than rank 0 wait, and the launcher ends
/// them once rank 0 has printed the error and exited. A rank that fails alone still prints its error after the wait.
fn fail(message: &str) -> ExitCode {
    if !launcher::is_first_rank() {
        std::thread::sleep(OTHER_RANK_DELAY);
    }
    log(message);
    ExitCode::from(exit_status::FAILURE)
}
