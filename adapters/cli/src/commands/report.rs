//! `rankscope report`: prints the report on one run, as text or JSON. The crate `rankscope-report` formats it.
//!
//! A *slice* is each rank's data, summed over a range of steps. A *task* is a named, timed part of the
//! program.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use rankscope_analysis::findings::AnalysisContext;
use rankscope_report::run::{JsonLayout, json, task_filter, text_findings, text_rest};

use crate::progress::with_spinner;
use crate::recording::{Recording, load};
use crate::source::Source;
use crate::watch;

const EXAMPLES: &str = "\
Examples:
  rankscope report out
  rankscope report out --steps 100..200 --json
  rankscope report out --watch";

#[derive(Args)]
#[command(before_help = EXAMPLES)]
pub(crate) struct ReportArgs {
    #[command(flatten)]
    source: Source,
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// Report on the last 5 s every second, and on the whole run when it ends
    #[arg(long, conflicts_with_all = ["steps", "time"])]
    watch: bool,
    /// Print a config file for the next run, which excludes the tasks that cost too much to time in this one
    #[arg(long, conflicts_with_all = ["json", "watch"])]
    filter: bool,
}

pub(crate) fn report(args: &ReportArgs) -> Result<()> {
    if args.watch {
        return watch::watch(&args.source, args.json);
    }
    let Recording { segment, run, slice, .. } = load(&args.source)?;
    let mut out = std::io::stdout();
    if args.filter {
        writeln!(out, "{}", task_filter(&run, &slice))?;
    } else if args.json {
        writeln!(
            out,
            "{}",
            with_spinner("analysing", || json(&AnalysisContext::new(&run, &slice), JsonLayout::Indented))?
        )?;
    } else {
        // The findings are printed as soon as they are known, because the advice can take far longer.
        let (findings, context) = with_spinner("analysing", || {
            let context = AnalysisContext::new(&run, &slice);
            (text_findings(segment, &context), context)
        });
        writeln!(out, "{findings}")?;
        write!(out, "{}", with_spinner("working out the advice", || text_rest(&context)))?;
    }
    // The process is about to exit, and freeing a large run takes long.
    std::mem::forget((run, slice));
    Ok(())
}
