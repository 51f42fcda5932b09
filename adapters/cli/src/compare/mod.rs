//! `rankscope compare`.

mod json;
mod text;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};
use rankscope_analysis::compare::{Comparison, Figure, Gate, Outcome};
use rankscope_config::options::ImageSize;
use rankscope_dashboard::ComparisonView;
use rankscope_log::log;
use rankscope_viewer::ImageRenderer;

use crate::arguments::{Source, ViewFlags};
use crate::report::inert;
use crate::{recording, runs, show};

#[derive(Args)]
#[command(mut_arg("folder", |base| base.index(1).value_name("BASE").help("The run that the others are set against")))]
pub struct Arguments {
    #[command(flatten)]
    base: Source,
    /// The other runs. A folder's segment-NNN.rankscope stands for that launch
    #[arg(index = 2, value_name = "OTHER", required = true, value_hint = ValueHint::AnyPath)]
    others: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Exit with 1 if a run is more than this above the base
    #[arg(long, value_name = "PERCENT", value_parser = percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// What the limit is on, per step: time, bytes, messages, calls or instructions [default: time]
    #[arg(long, value_name = "FIGURE", requires = "fail_above")]
    fail_on: Option<Figure>,
    /// Also save the comparison as a PNG
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The PNG's, in pixels [default: 1920x1080]
    #[arg(long, value_name = "WxH")]
    size: Option<ImageSize>,
    /// Also open a window on it
    #[arg(long)]
    window: bool,
    #[command(flatten)]
    view: ViewFlags,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|it| (0.0..f64::INFINITY).contains(it))
        .ok_or("expected a percentage of 0 or more, such as 5")
}

/// How each run fared at a gate, and why; the base is not among them.
struct Trial {
    gate: Gate,
    outcomes: Vec<(Outcome, String)>,
}

impl Trial {
    fn of(gate: Gate, comparison: &Comparison) -> Result<Self> {
        let (base, others) = (&comparison.runs[0], &comparison.runs[1..]);
        let outcomes: Option<Vec<_>> =
            others.iter().map(|other| gate.judge(base, other).map(|it| (it.outcome, it.reason()))).collect();
        let outcomes = outcomes.with_context(|| {
            let lacking =
                comparison.runs.iter().find(|run| gate.figure.value_of(run).is_none()).unwrap_or(base);
            format!(
                "{} has no count of {} from every rank; record it with --counters instructions",
                lacking.name, gate.figure
            )
        })?;
        Ok(Self { gate, outcomes })
    }

    fn is_passed(&self) -> bool {
        self.outcomes.iter().all(|(outcome, _)| *outcome != Outcome::Above)
    }
}

/// Returns whether every run is within the limit.
pub fn compare(mut arguments: Arguments) -> Result<bool> {
    if arguments.window {
        show::quiet_mesa()
    } else {
        show::forget_the_display()
    }
    let is_drawn = arguments.window || arguments.output.is_some();
    let options = is_drawn.then(|| show::options(&arguments.view, &mut arguments.base)).transpose()?;
    if let Some(path) = &arguments.output {
        show::check_image_name(path, &["png"])?;
    }
    let named = runs::named(&arguments.base, &arguments.others)?;
    let (mut profiles, mut runs) = (Vec::new(), Vec::new());
    for run in &named {
        let (profile, recording) = run.profile(recording::load)?;
        // Only a window, or the picture of two, paints the runs themselves.
        let is_painted = arguments.window || (is_drawn && named.len() == 2);
        runs.extend(is_painted.then_some(recording.run));
        profiles.push(profile);
    }
    let comparison = Comparison::new(profiles.remove(0), profiles)?;
    let gate =
        arguments.fail_above.map(|percent| Gate { figure: arguments.fail_on.unwrap_or_default(), percent });
    let trial = gate.map(|gate| Trial::of(gate, &comparison)).transpose()?;
    if let Some((options, run)) = options.as_ref().zip(runs.get(comparison.worst())) {
        show::check(run, &options.view)?;
    }

    comparison.warnings().iter().for_each(|warning| log(format_args!("warning: {warning}")));
    let printed = match arguments.json {
        true => inert(&serde_json::to_string_pretty(&json::Report::of(&comparison, &named, trial.as_ref()))?),
        false => text::report(&comparison, trial.as_ref()),
    };
    // A reader that leaves early, as `head` does, must not open the gate.
    writeln!(std::io::stdout(), "{printed}")
        .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;

    if let Some(options) = options {
        let mut board = ComparisonView::new(comparison, runs, options.view.clone());
        let size = arguments.size.unwrap_or(options.snapshot_size);
        if let Some(path) = &arguments.output {
            ImageRenderer::new(&options.graphics)?.save_comparison(&mut board, size, path)?;
        }
        if arguments.window {
            rankscope_viewer::view_comparison(board, &options.graphics, size)?;
        }
    }
    Ok(trial.is_none_or(|trial| trial.is_passed()))
}
