//! `rankscope compare`: compares runs with the first one, the *base*, and optionally fails if one is too much
//! slower.
//!
//! Each run is reduced to a profile, the time of each of its tasks (timed parts of the program) and MPI
//! functions, so that hundreds fit in memory. The comparison is always printed, and can also be saved as a
//! PNG or an HTML page, or shown in a window.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};
use rankscope_analysis::compare::{Comparison, Figure, Gate};
use rankscope_config::options::ImageSize;
use rankscope_dashboard::ComparisonView;
use rankscope_log::log;
use rankscope_report::compare::GateResult;
use rankscope_viewer::ImageRenderer;

use crate::graphics_env::DisplayUse;
use crate::option_flags::ViewFlags;
use crate::output::Output;
use crate::source::Source;
use crate::{drawing, recording, runs};

const EXAMPLES: &str = "\
Examples:
  rankscope compare before after
  rankscope compare before after --fail-above 5
  rankscope compare before-* --vs after-*
  rankscope compare ranks-4 ranks-8 ranks-16 -o scaling.png";

#[derive(Args)]
#[command(
    before_help = EXAMPLES,
    mut_arg("folder", |base| base.index(1).value_name("BASE").help("The run that the others are compared with"))
)]
pub(crate) struct CompareArgs {
    #[command(flatten)]
    base: Source,
    /// The other runs. To pick one launch of a folder, name its segment-NNN.rankscope
    #[arg(index = 2, value_name = "OTHER", required_unless_present = "vs", value_hint = ValueHint::AnyPath)]
    others: Vec<PathBuf>,
    /// Repeats of one other run. BASE and OTHER are then repeats of the base, and the noise is measured from run to run
    #[arg(long, value_name = "RUN", num_args = 1.., conflicts_with = "window", value_hint = ValueHint::AnyPath)]
    vs: Vec<PathBuf>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Exit with status 1 if a run exceeds the base by more than this percentage
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, allow_negative_numbers = true)]
    fail_above: Option<f64>,
    /// The figure per step that --fail-above limits: time, bytes, messages, calls or instructions [default: time]
    #[arg(long, value_name = "FIGURE", requires = "fail_above")]
    fail_on: Option<Figure>,
    /// Also save the comparison as a PNG (.png) or as a page (.html)
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The width and height of the PNG or window, in pixels [default: 1920x1080]
    #[arg(long, value_name = "WxH")]
    size: Option<ImageSize>,
    /// Also show the comparison in a window
    #[arg(long)]
    window: bool,
    #[command(flatten)]
    flags: ViewFlags,
}

impl CompareArgs {
    pub(crate) fn display_use(&self) -> DisplayUse {
        if self.window { DisplayUse::Window } else { DisplayUse::Headless }
    }
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.trim().trim_end_matches('%').trim_end().parse() {
        Ok(percent) if (0.0..f64::INFINITY).contains(&percent) => Ok(percent),
        _ => Err("expected a percentage of 0 or more, such as 5"),
    }
}

/// Returns `false` if a run exceeds the limit of `--fail-above`.
pub(crate) fn compare(mut args: CompareArgs) -> Result<bool> {
    let is_drawn = args.window || args.output.is_some();
    let options = is_drawn.then(|| drawing::resolve_options(&args.flags, &mut args.base)).transpose()?;
    let format =
        args.output.as_deref().map(|path| drawing::check_format(path, &["png", "html"])).transpose()?;
    let is_page = format == Some("html");
    args.base.without_inference = args.fail_above.is_some();
    let mut inputs = runs::name_runs(&args.base, &[&args.others[..], &args.vs].concat())?;
    let mut seen = BTreeSet::new();
    for path in inputs.iter().map(|input| input.path()).filter(|_| !args.vs.is_empty()) {
        let is_new = seen.insert(path.canonicalize().unwrap_or_else(|_| path.into()));
        ensure!(is_new, "{} is given twice, but repeats must be different runs", path.display());
    }
    // Only a window, or a picture of exactly two runs, shows more of a run than its profile.
    let keeps_runs = args.window || (is_drawn && inputs.len() == 2);
    let (mut profiles, mut runs) = (Vec::new(), Vec::new());
    for input in &inputs {
        let (profile, recording) = input.profile(recording::load)?;
        runs.extend(keeps_runs.then_some(recording.run));
        profiles.push(profile);
    }
    let comparison = if args.vs.is_empty() {
        Comparison::new(profiles.remove(0), profiles)?
    } else {
        // Each side is known by the path of its first run.
        let first_other = 1 + args.others.len();
        inputs.truncate(first_other + 1);
        inputs.drain(1..first_other);
        let others = profiles.split_off(first_other);
        Comparison::with_repeats(vec![profiles, others])?
    };
    let gate = args.fail_above.map(|percent| Gate { figure: args.fail_on.unwrap_or_default(), percent });
    let gate_result = gate.map(|gate| GateResult::new(gate, &comparison)).transpose()?;
    if let Some((options, run)) = options.as_ref().zip(runs.get(comparison.worst())) {
        drawing::check_view(run, &options.view)?;
    }

    comparison.warnings().iter().for_each(|warning| log(format_args!("warning: {warning}")));
    let text = if args.json {
        let paths: Vec<_> = inputs.iter().map(|input| input.path()).collect();
        rankscope_report::compare::json(&comparison, &paths, gate_result.as_ref())?
    } else {
        rankscope_report::compare::text(&comparison, gate_result.as_ref())
    };
    // `main` turns a closed pipe into success, so with `| head` that error would hide a run above the limit.
    writeln!(std::io::stdout(), "{text}")
        .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;

    if let Some(options) = options {
        let shown = if is_page { rankscope_report::page_view(&options) } else { options.view.clone() };
        let mut view = ComparisonView::new(comparison, runs, shown);
        let size = args.size.unwrap_or(options.snapshot_size);
        if is_page {
            let mut out = Output::new(args.output.as_deref());
            out.write_all(
                rankscope_report::compare::page(
                    &mut view,
                    recording::printed_warnings(),
                    gate_result.as_ref(),
                )
                .as_bytes(),
            )?;
            out.finish()?;
        } else if let Some(path) = &args.output {
            ImageRenderer::new(&options.graphics)?.save_comparison(&mut view, size, path)?;
        }
        if args.window {
            rankscope_viewer::view_comparison(view, &options.graphics, size)?;
        }
    }
    Ok(gate_result.is_none_or(|result| result.is_passed()))
}
