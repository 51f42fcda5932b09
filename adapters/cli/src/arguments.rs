//! The command line.

use std::ffi::OsString;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{
    Arg, ArgMatches, Args, Command, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint,
};
use clap_complete::Shell;
use rankscope_config::options::{Display, ImageSize, OptionSpec, Options, SPECS, all_specs};
use rankscope_config::view;

use crate::library::Mpi;

const EXAMPLES: &str = "\
Examples:
  mpirun -n 4 rankscope run -o out -- ./simulation input.txt
  rankscope view out
  rankscope report out
  rankscope control out pause
  rankscope snapshot out -o step-200.png --step 200
  rankscope compare before after --fail-above 5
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
        #[command(flatten)]
        view: ViewFlags,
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
        /// In pixels [default: 1920x1080]
        #[arg(long, value_name = "WxH")]
        size: Option<ImageSize>,
        #[command(flatten)]
        view: ViewFlags,
    },
    /// Save the run as an animation
    Animate {
        #[command(flatten)]
        source: Source,
        /// The GIF or animated PNG to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// The most frames; fewer where the recording is coarser
        #[arg(long, value_name = "N", default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=10_000))]
        frames: u64,
        /// Frames a second
        #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=50))]
        fps: u16,
        /// In pixels
        #[arg(long, value_name = "WxH", default_value = "1280x720")]
        size: ImageSize,
        #[command(flatten)]
        view: ViewFlags,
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
        /// Print a config file that leaves out the tasks that the overhead budget stopped timing
        #[arg(long, conflicts_with_all = ["json", "watch"])]
        filter: bool,
    },
    /// Say what got slower from one run to others, as a table, a PNG or a window
    Compare(crate::compare::Arguments),
    /// Write a run's data for other tools
    Export {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        study: crate::export::Study,
        #[arg(long, ignore_case = true)]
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
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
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
    /// A row for each figure of each rank and window of steps; takes several runs too
    MetricsCsv,
    /// A trace for ui.perfetto.dev, with tracks and counters for each rank
    Perfetto,
    /// JSON Lines for Extra-P, from several runs
    Extrap,
    /// The patches with their metrics, as a .vtu file for ParaView or VisIt
    Vtk,
    /// The advised placement, for Open MPI's mpirun --rankfile FILE --bind-to core:overload-allowed
    Rankfile,
    /// The same as a SLURM_HOSTFILE, for srun --distribution=arbitrary
    SlurmHosts,
    /// The same as an MPICH_RANK_ORDER file, for Cray MPICH
    CrayOrder,
}

/// Which recording to read, and how much of it.
#[derive(Args, Clone)]
pub struct Source {
    /// The run's folder, or one segment-NNN.rankscope in it
    #[arg(value_name = "DIR", value_hint = ValueHint::AnyPath)]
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
    let text = text.trim().replace(['–', '—', '−'], "-");
    // A hyphen at the start is a minus sign.
    let at_hyphen =
        || text.match_indices('-').find(|&(at, _)| at > 0).map(|(at, _)| (&text[..at], &text[at + 1..]));
    let at_separator = ["...", "..=", "..", "…", ":"].iter().find_map(|separator| text.split_once(separator));
    let (first, last) = at_separator.or_else(at_hyphen).unwrap_or((&text, &text));
    let end = |text: &str, open| if text.trim().is_empty() { Ok(open) } else { text.trim().parse() };
    match (end(first, i64::MIN), end(last, i64::MAX)) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a first and a last step number, in that order, such as 10..20"),
    }
}

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    pub options: OptionFlags<true>,
    /// The ABI of an MPI that rankscope cannot identify. It never changes which MPI the program gets
    #[arg(long, ignore_case = true)]
    pub mpi: Option<Mpi>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

/// A flag for each option of a run, or only for those that bear on drawing. Holds those that were given, as
/// the variables that stand for them.
pub struct OptionFlags<const ALL: bool>(pub Vec<(String, String)>);
pub type ViewFlags = OptionFlags<false>;

impl<const ALL: bool> OptionFlags<ALL> {
    fn specs() -> impl Iterator<Item = &'static OptionSpec> {
        SPECS.iter().filter(|spec| ALL || matches!(spec.name, "graphics" | "config")).chain(view::SPECS)
    }

    /// With the variables and the config file, and what is wrong with those.
    pub fn resolve(&self) -> (Options, Vec<String>) {
        Options::resolve(&[], |name| {
            let flag = self.0.iter().find(|(variable, _)| variable == name);
            flag.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
        })
    }
}

impl<const ALL: bool> Args for OptionFlags<ALL> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::specs().map(|spec| {
            let flag = Arg::new(spec.name).long(spec.name).value_name(spec.placeholder).help(spec.help);
            let flag = flag.value_parser(|text: &str| spec.check(text).map(|()| text.to_owned()));
            let is_of_view = view::SPECS.iter().any(|other| other.name == spec.name);
            let flag = if is_of_view { flag.help_heading("What is shown") } else { flag };
            match spec.name {
                "colour-by" => flag.alias("color-by"),
                "orbit" => flag.allow_hyphen_values(true),
                "output" => flag.short('o'),
                _ if is_bool(spec) => flag.num_args(0..=1).require_equals(true).default_missing_value("1"),
                _ => flag,
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const ALL: bool> FromArgMatches for OptionFlags<ALL> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = Self::specs()
            .filter_map(|spec| Some((spec.variable(), matches.get_one::<String>(spec.name)?.clone())));
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

fn is_bool(spec: &OptionSpec) -> bool {
    spec.placeholder == "BOOL"
}

/// Rewrites `--disable 1` as `--disable=1`. The value of a BOOL flag may be left out, and clap cannot tell a
/// value from the program or folder that follows. The arguments of `run`'s program are left as they are.
pub fn attach_bool_values(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut words: Vec<OsString> = words.collect();
    let is_run = words.get(1).is_some_and(|verb| verb == "run");
    let mut at = 2;
    while let [flag, next, rest @ ..] = words.get(at..).unwrap_or_default() {
        let (flag, next) = (flag.to_string_lossy(), next.to_string_lossy());
        if flag == "--" || (is_run && !flag.starts_with('-')) {
            break;
        }
        match all_specs().find(|spec| is_bool(spec) && flag.strip_prefix("--") == Some(spec.name)) {
            // The last word of `run --disable true` is the program.
            Some(spec) if spec.check(&next).is_ok() && !(is_run && rest.is_empty()) => {
                words[at] = format!("{flag}={next}").into();
                words.remove(at + 1);
            }
            // Every other option of `run` has a value, which is not the program.
            None if is_run && (flag == "-o" || (flag.starts_with("--") && !flag.contains('='))) => at += 1,
            _ => {}
        }
        at += 1;
    }
    words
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
