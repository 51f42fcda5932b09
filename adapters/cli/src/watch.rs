//! `rankscope report --watch`: reports on the last seconds of a live run every second, and on the whole run at its end.
//!
//! On a terminal each report overwrites the last. Elsewhere they follow each other, and JSON has one on each line.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use rankscope_analysis::findings::{AnalysisContext, Finding, detect};
use rankscope_format::Segment;
use rankscope_log::log;
use rankscope_report::run::{JsonLayout, compact_text, json};
use rankscope_store::slice::Slice;

use crate::liveness::Liveness;
use crate::recording::{Recording, load};
use crate::source::Source;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);
/// How much of the run's end each report covers while the run goes on.
const RECENT_NS: u64 = 5_000_000_000;

pub(crate) fn watch(source: &Source, as_json: bool) -> Result<()> {
    let Recording { segment, mut run, mut reader, .. } = load(source)?;
    let mut out = std::io::stdout();
    let redraws = out.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let (mut liveness, mut shown_revision, mut held) = (Liveness::default(), None, None);
    loop {
        // This is checked before reading, so that the last report has all that a killed job wrote.
        let has_ended = run.complete || liveness.has_stopped(&Segment::find(&source.folder, segment)?)?;
        reader.apply_to(&mut run)?;
        run.update_steps();
        let has_ended = has_ended || run.complete;
        if has_ended || shown_revision.replace(run.revision) != Some(run.revision) {
            // `common_progress` is how far along the timeline the data of all ranks has arrived, or 0 if none
            // has.
            let slice = match run.common_progress() {
                end if has_ended || end == 0 => Slice::whole(&run),
                end => Slice::before(&run, end, RECENT_NS),
            };
            let mut context = AnalysisContext::new(&run, &slice);
            context.held = held.filter(|_| !has_ended);
            held = detect(&context).first().map(Finding::kind);
            if as_json {
                writeln!(out, "{}", json(segment, &context, JsonLayout::OneLine)?)?;
            } else if redraws {
                write!(out, "{}", screenful(&compact_text(&context, has_ended)))?;
            } else {
                writeln!(out, "{}\n", compact_text(&context, has_ended))?;
            }
            out.flush()?;
        }
        if has_ended {
            if !run.complete {
                log("the job has stopped without reaching MPI_Finalize");
            }
            return Ok(());
        }
        std::thread::sleep(REFRESH_INTERVAL);
    }
}

/// Wraps and cuts a report to the terminal's size, and adds the escape codes that overwrite the screen from its top.
///
/// It neither scrolls nor sets a terminal mode, so an interrupt leaves nothing to undo.
fn screenful(report: &str) -> String {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: `TIOCGWINSZ` writes one `winsize`, and `size` is a live local. A failure leaves the zeros, which
    // select the fallback below.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    let [rows, columns] = [(size.ws_row, 24), (size.ws_col, 80)]
        .map(|(reported, fallback)| if reported < 2 { fallback } else { usize::from(reported) });
    let wrap = |line: &str| {
        let mut lines = vec![String::new()];
        for word in line.split_inclusive(' ') {
            match lines.last_mut() {
                Some(last) if last.chars().count() + word.chars().count() < columns => last.push_str(word),
                _ => lines.push(word.chars().take(columns - 1).collect()),
            }
        }
        lines
    };
    let lines: String = report.lines().flat_map(wrap).take(rows - 1).map(|line| line + "\x1b[K\n").collect();
    format!("\x1b[H{lines}\x1b[J")
}
