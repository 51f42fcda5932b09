//! Measures how long the `rankscope` command takes to open a recording, and how much memory it needs.
//!
//! The index of a recording sums up its records, so that only those after the index have to be read.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rankscope_format::{OpenSegment, Segment};
use rankscope_history::index;
use tempfile::TempDir;

use crate::bench::Bench;
use crate::samples::Samples;
use crate::synthetic::Synthetic;

const LARGE: Synthetic =
    Synthetic { grid: [50, 50, 40], ranks_per_node: 128, patches: [5, 2], frames: 8, steps_per_frame: 256 };
/// The recordings of the part `open`. Both are larger than rank 0 lets such a recording grow by default.
pub(crate) const USUAL_CASES: &[Synthetic] =
    &[Synthetic { grid: [25, 20, 20], patches: [1, 1], frames: 32, steps_per_frame: 64, ..LARGE }, LARGE];
/// The recording of the part `million`.
pub(crate) const MILLION_RANKS: &[Synthetic] =
    &[Synthetic { grid: [100; 3], patches: [1, 1], frames: 2, ..LARGE }];

/// Times the first picture and the report of synthetic recordings: when the job has ended, when it was killed just
/// before its next index was due, and when there is no index at all.
pub(crate) fn synthetic(bench: &Bench, cases: &[Synthetic]) -> Result<Samples> {
    let mut samples = Samples::new("Opening a synthetic recording");
    for case in cases {
        let folder = TempDir::new()?;
        case.write(folder.path());
        let path = Segment::find(folder.path(), None)?.path();
        let (whole, index_path) = (fs::read(&path)?, path.with_extension("index"));
        let column = format!("{} ranks, {:.0} MB", case.ranks(), whole.len() as f64 / 1e6);
        let mut measure = |what: &str, command: &[&str], index: Option<&[u8]>| -> Result<()> {
            for _ in 0..3 * bench.repeat {
                // A reader may have replaced the index.
                index.map_or_else(|| fs::remove_file(&index_path), |bytes| fs::write(&index_path, bytes))?;
                let [seconds, megabytes] = bench.run_command(command, folder.path())?;
                samples.add(&format!("{what}, s"), &column, seconds);
                samples.add(&format!("{what}, MB"), &column, megabytes);
            }
            Ok(())
        };
        let picture = ["snapshot", ".", "-o", "first.png"];

        let index = index_of(&path, &whole)?;
        measure("The first picture", &picture, Some(&index))?;
        measure("The report", &["report", "."], Some(&index))?;
        measure("The first picture with no index", &picture, None)?;

        let step = whole.len() / 1000;
        let is_due = |&bytes: &usize| index::is_due(index.len() as u64, bytes as u64, false);
        let behind = (0..whole.len()).step_by(step).take_while(|bytes| !is_due(bytes)).last().unwrap_or(0);
        let index = index_of(&path, &whole[..whole.len() - behind])?;
        // Without its last byte, the recording lacks the record that marks its end.
        fs::write(&path, &whole[..whole.len() - 1])?;
        measure("The first picture after a kill", &picture, Some(&index))?;
    }
    Ok(samples)
}

/// Writes `recording` to `path`, and returns the index that rank 0 would write for it.
fn index_of(path: &Path, recording: &[u8]) -> Result<Vec<u8>> {
    fs::write(path, recording)?;
    index::write(OpenSegment::open(path)?, || false)?;
    Ok(fs::read(path.with_extension("index"))?)
}

/// Records a real job with 1,000 tasks, and one that is ten times as long, and times the report on each.
pub(crate) fn long_run(bench: &Bench) -> Result<Samples> {
    let (mut samples, program) =
        (Samples::new("A real run with 1,000 tasks"), bench.compile("many_tasks", true)?);
    for seconds in ["15", "150"] {
        let (job, column) = (bench.run(&bench.rankscope, 2, &[&program, seconds])?, format!("{seconds} s"));
        samples.add("Written by rank 0, MB/s", &column, job.figure("written")?);
        samples.add("Rank 0's other threads, % of a CPU", &column, job.figure("threads")?);
        samples.add("Rank 0's peak memory, MB", &column, job.figure("resident")?);
        for _ in 0..5 * bench.repeat {
            let [seconds, megabytes] = bench.run_command(&["report", "rankscope-out"], job.folder.path())?;
            samples.add("The report, ms", &column, 1e3 * seconds);
            samples.add("The report, MB", &column, megabytes);
        }
    }
    Ok(samples)
}
