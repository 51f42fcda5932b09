//! `rankscope report`: prints or saves the report on one run, as text, JSON or an HTML page. The crate
//! `rankscope-report` formats it.
//!
//! A *slice* is each rank's data, summed over a range of steps. A *task* is a named, timed part of the
//! program.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use rankscope_analysis::findings::AnalysisContext;
use rankscope_report::page_view;
use rankscope_report::run::{JsonLayout, json, page, task_filter, text_findings, text_rest};

use crate::option_flags::ViewFlags;
use crate::output::Output;
use crate::progress::with_spinner;
use crate::recording::{Recording, load, printed_warnings};
use crate::source::Source;
use crate::{drawing, watch};

const EXAMPLES: &str = "\
Examples:
  rankscope report out
  rankscope report out -o run.html
  rankscope report out --steps 100..200 --json
  rankscope report out --watch";

#[derive(Args)]
#[command(before_help = EXAMPLES)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    source: Source,
    /// Save the report as a page (.html), as text (.txt) or as JSON (.json)
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["watch", "filter"])]
    output: Option<PathBuf>,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Report on the last 5 s every second, and on the whole run when it ends
    #[arg(long, conflicts_with_all = ["steps", "time"])]
    watch: bool,
    /// Print a config file for the next run, which excludes the tasks that cost too much to time in this one
    #[arg(long, conflicts_with_all = ["json", "watch"])]
    filter: bool,
    #[command(flatten)]
    flags: ViewFlags,
}

pub(crate) fn report(mut args: ReportArgs) -> Result<()> {
    let format = args
        .output
        .as_deref()
        .map(|path| drawing::check_format(path, &["html", "txt", "json"]))
        .transpose()?;
    ensure!(
        !args.json || format.is_none_or(|it| it == "json"),
        "with --json, the name after -o must end in .json"
    );
    let is_page = format == Some("html");
    ensure!(
        is_page || args.flags.0.is_empty(),
        "the flags that choose what is shown need a page, as with -o run.html"
    );
    if args.watch {
        return watch::watch(&args.source, args.json);
    }
    let options = is_page.then(|| drawing::resolve_options(&args.flags, &mut args.source)).transpose()?;
    let Recording { segment, run, slice, .. } = load(&args.source)?;
    let mut out = Output::new(args.output.as_deref());
    if let Some(options) = options {
        drawing::check_view(&run, &options.view)?;
        out.write_all(
            with_spinner("analysing", || {
                page(segment, printed_warnings(), &run, &slice, &page_view(&options))
            })
            .as_bytes(),
        )?;
    } else if args.filter {
        writeln!(out, "{}", task_filter(&run, &slice))?;
    } else if args.json || format == Some("json") {
        writeln!(
            out,
            "{}",
            with_spinner("analysing", || json(
                segment,
                &AnalysisContext::new(&run, &slice),
                JsonLayout::Indented
            ))?
        )?;
    } else {
        // The findings are printed as soon as they are known, because the advice can take far longer.
        let (findings, context) = with_spinner("analysing", || {
            let context = AnalysisContext::new(&run, &slice);
            (text_findings(segment, &context), context)
        });
        writeln!(out, "{findings}")?;
        out.flush()?;
        write!(out, "{}", with_spinner("working out the advice", || text_rest(&context)))?;
    }
    // The process is about to exit, and freeing a large run takes long.
    std::mem::forget((run, slice));
    Ok(out.finish()?)
}
