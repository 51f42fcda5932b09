//! The command line.

use std::ffi::OsString;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{
    Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint,
};
use clap_complete::Shell;
use rankscope_model::options::{Display, ImageSize, SPECS};

use crate::library::Mpi;

const EXAMPLES: &str = "\
Examples:
  mpirun -n 4 rankscope run -o out -- ./simulation input.txt
  rankscope view out
  rankscope report out
  rankscope control out pause
  rankscope snapshot out -o step-200.png --step 200
  rankscope export out --format matrix-csv";

/// See a running MPI simulation in its Machine, Application and Communication domains
#[derive(Parser)]
#[command(name = "rankscope", version, before_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Record a program, without rebuilding it; goes inside mpirun or srun
    Run(RunArguments),
    /// Open a window on a live or finished run; DIR may be [USER@]HOST:DIR, reached through ssh
    View {
        #[command(flatten)]
        source: Source,
        /// The rankscope command on HOST
        #[arg(long, value_name = "PATH", default_value = "rankscope")]
        remote_command: String,
    },
    /// Save the dashboard as a PNG
    Snapshot {
        #[command(flatten)]
        source: Source,
        /// The PNG to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Show this step, and not the whole run
        #[arg(long, value_name = "N", conflicts_with = "steps", allow_negative_numbers = true)]
        step: Option<i64>,
        /// In pixels
        #[arg(long, value_name = "WxH", default_value = "1920x1080")]
        size: ImageSize,
    },
    /// Print where the time went, the POP efficiencies, and what is wrong
    Report {
        #[command(flatten)]
        source: Source,
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Report on the last 5 s every second, and on the whole run when it ends
        #[arg(long, conflicts_with = "steps")]
        watch: bool,
    },
    /// Write a run's data for other tools
    Export {
        #[command(flatten)]
        source: Source,
        #[arg(long)]
        format: Format,
        /// The file to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Pause, step or change a run that calls the steer hook
    Control(crate::control::Arguments),
    /// Show the MPI, libraries, topology, graphics and display that are found, and how to get the rest
    Doctor,
    /// Print a shell's completions
    Completions { shell: Shell },
    /// The far end of `view HOST:DIR`
    #[command(hide = true)]
    Serve {
        #[command(flatten)]
        source: Source,
        #[arg(long)]
        from: u64,
    },
    /// The renderer that rank 0 starts
    #[command(hide = true)]
    Render {
        #[command(flatten)]
        source: Source,
        #[arg(long)]
        display: Display,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// kind,src,dst,messages,bytes for each pair of ranks
    MatrixCsv,
}

/// Which recording to read, and how much of it.
#[derive(Args)]
pub struct Source {
    /// The run's folder
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub folder: PathBuf,
    /// The launch to read, counted from 1, or all to join them by step number [default: the newest]
    #[arg(long, value_name = "N|all", value_parser = segments)]
    pub segments: Option<Segments>,
    /// Only these steps, both ends included; either may be left out
    #[arg(long, value_name = "A..B", value_parser = steps, allow_hyphen_values = true)]
    pub steps: Option<RangeInclusive<i64>>,
    /// Lay the switches of a topology.conf, a topology.yaml or ibnetdiscover's output over the run
    #[arg(long, value_name = "FILE")]
    pub topology: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Segments {
    One(u32),
    All,
}

impl Source {
    /// The one launch that was asked for.
    pub fn segment(&self) -> Option<u32> {
        if let Some(Segments::One(number)) = self.segments { Some(number) } else { None }
    }
}

fn segments(text: &str) -> Result<Segments, &'static str> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(Segments::All);
    }
    text.trim().parse().map(Segments::One).or(Err("expected the number of one launch, or all"))
}

fn steps(text: &str) -> Result<RangeInclusive<i64>, &'static str> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let end = |text: &str, open| if text.trim().is_empty() { Ok(open) } else { text.trim().parse() };
    match (end(first, i64::MIN), end(last, i64::MAX)) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a first and a last step number, in that order, such as 10..20"),
    }
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub options: OptionFlags,
    /// The program's MPI [default: found from the program, else from the launcher]
    #[arg(long, ignore_case = true)]
    pub mpi: Option<Mpi>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

/// A flag for each option of a run. Holds those that were given, as the variables that stand for them.
pub struct OptionFlags(pub Vec<(String, String)>);

impl Args for OptionFlags {
    fn augment_args(command: Command) -> Command {
        command.args(SPECS.iter().map(|spec| {
            let flag = Arg::new(spec.name).long(spec.name).value_name(spec.placeholder).help(spec.help);
            let flag = flag.value_parser(|text: &str| spec.check(text).map(|()| text.to_owned()));
            match spec.name {
                "output" => flag.short('o'),
                "disable" => flag.num_args(0..=1).require_equals(true).default_missing_value("1"),
                _ => flag,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OptionFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = SPECS
            .iter()
            .filter_map(|spec| Some((spec.variable(), matches.get_one::<String>(spec.name)?.clone())));
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

pub fn print_completions(shell: Shell) -> anyhow::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rankscope", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// clap's complaint and its tips, without the usage that follows them.
pub fn in_one_line(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let lines = text
        .lines()
        .map(str::trim)
        .take_while(|line| !line.starts_with("Usage:") && !line.starts_with("For more"));
    let words: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    format!("{} (see --help)", words.join(" ").trim_start_matches("error: ").replace(" tip:", ";"))
}
