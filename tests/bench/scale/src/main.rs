//! `make bench-scale`: rank 0's real code, fed with synthetic frames. `docs/performance.md` has the method.
//!
//! Arguments such as `1000:600` name other cases, by their ranks and their seconds.

mod crowd;
mod meter;
mod root;
// By its path, as the crate that it is in would bring the graphics stack.
#[allow(dead_code)]
#[path = "../../../harness/synthetic.rs"]
mod synthetic;

use std::ops::ControlFlow;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rankscope_format::Segment;
use rankscope_store::Reader;
use rankscope_store::run::Run;

use crate::synthetic::STEP_NS;

const CASES: [&str; 4] = ["1000:60", "1000:600", "10000:300", "100000:600"];
/// Open MPI on its own, with no daemon and no network.
const ALONE: [(&str, &str); 3] =
    [("OMPI_MCA_ess_singleton_isolated", "1"), ("OMPI_MCA_pml", "ob1"), ("OMPI_MCA_btl", "self")];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--record", case, folder] => root::record(parse(case), Path::new(folder)),
        ["--open", case, folder] => open(parse(case), Path::new(folder)),
        [] => CASES.into_iter().for_each(measure),
        ref cases => cases.iter().copied().for_each(measure),
    }
}

/// The ranks and the steps.
fn parse(case: &str) -> (u32, u64) {
    let numbers =
        case.split_once(':').and_then(|(ranks, seconds)| ranks.parse().ok().zip(seconds.parse().ok()));
    let (ranks, seconds): (u32, u64) = numbers
        .filter(|&(ranks, seconds)| ranks > 0 && ranks % 1000 == 0 && seconds > 0)
        .expect("a case is RANKS:SECONDS, with whole thousands of ranks");
    (ranks, seconds * 1_000_000_000 / STEP_NS)
}

/// Each part is a process, so that the peak of its memory is its own.
fn measure(case: &str) {
    let ((ranks, steps), folder) = (parse(case), tempfile::tempdir().unwrap());
    println!("\nsynthetic: {ranks} ranks, {steps} steps in {} s", steps * STEP_NS / 1_000_000_000);
    for part in ["--record", "--open"] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        assert!(command.args([part, case]).arg(folder.path()).envs(ALONE).status().unwrap().success());
    }
}

fn open((ranks, steps): (u32, u64), folder: &Path) {
    let (path, mut run, started) =
        (Segment::find(folder, None).unwrap().path(), Run::default(), Instant::now());
    let megabytes = path.metadata().unwrap().len() as f64 / 1e6;
    Reader::new(path)
        .poll(|message| {
            run.apply(message);
            ControlFlow::Continue(())
        })
        .unwrap();
    let (seconds, cpu, peak) =
        (started.elapsed().as_secs_f64(), meter::process_seconds(), meter::peak_megabytes());
    println!("  opening {megabytes:.1} MB: {seconds:.2} s ({cpu:.2} s of CPU), {peak:.0} MB of memory");
    assert!(run.complete && run.ranks.len() == ranks as usize);
    let totals = run.ranks.values().map(|rank| (rank.total.steps.count, rank.total.elapsed_ns));
    totals.for_each(|total| assert_eq!(total, (steps, steps * STEP_NS), "the totals are exact"));
}
