//! `rankscope report --watch`: the latest stretch of a run, again and again until it ends.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use rankscope_format::Segment;
use rankscope_log::log;
use rankscope_report::run::{JsonLayout, compact_text, json};
use rankscope_store::slice::Slice;

use crate::liveness::Liveness;
use crate::recording::{Recording, load, read_on};
use crate::source::Source;

const REFRESH: Duration = Duration::from_secs(1);
const STRETCH_NS: u64 = 5_000_000_000;

pub fn watch(source: &Source, as_json: bool) -> Result<()> {
    let Recording { segment, mut run, mut reader, mut secrets, .. } = load(source)?;
    let mut out = std::io::stdout();
    let redraws = out.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let (mut pulse, mut shown) = (Liveness::default(), None);
    loop {
        let has_ended = run.complete || pulse.has_stopped(&Segment::find(&source.folder, segment)?)?;
        read_on(&mut reader, &mut secrets, &mut run)?;
        let has_ended = has_ended || run.complete;
        if has_ended || shown.replace(run.revision) != Some(run.revision) {
            let slice = match run.common_progress() {
                end if has_ended || end == 0 => Slice::whole(&run),
                end => Slice::before(&run, end, STRETCH_NS),
            };
            if as_json {
                writeln!(out, "{}", json(&run, &slice, JsonLayout::OneLine)?)?;
            } else if redraws {
                write!(out, "{}", screenful(&compact_text(&run, &slice, has_ended)))?;
            } else {
                writeln!(out, "{}\n", compact_text(&run, &slice, has_ended))?;
            }
            out.flush()?;
        }
        if has_ended {
            if !run.complete {
                log("the job has stopped without reaching MPI_Finalize");
            }
            return Ok(());
        }
        std::thread::sleep(REFRESH);
    }
}

/// Overwrites the terminal from its top, without scrolling, and leaves no mode to be undone at an interrupt.
fn screenful(report: &str) -> String {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the request fills a `winsize`, or leaves it alone.
    unsafe { libc::ioctl(libc::STDOUT_FILENO, libc::TIOCGWINSZ, &mut size) };
    let [rows, columns] = [(size.ws_row, 24), (size.ws_col, 80)]
        .map(|(told, usual)| if told < 2 { usual } else { usize::from(told) });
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
