//! `make bench-scale`: measures rank 0's real code, and the opening of its recording, for up to 100,000 ranks.
//!
//! The other ranks are simulated, and their data is synthetic. `docs/performance.md` has the method. Arguments of the
//! form `RANKS:SECONDS`, such as `1000:600`, replace the default cases.

mod root;
mod subtree;
// This is included by its path, because depending on the crate of the tests would build the graphics stack.
#[allow(dead_code)]
#[path = "../../../harness/synthetic.rs"]
pub mod synthetic;
mod usage;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rankscope_format::Segment;
use rankscope_store::run::Run;
use rankscope_store::{Progress, Reader};

use crate::synthetic::STEP_NS;

const CASES: [&str; 4] = ["1000:60", "1000:600", "10000:300", "100000:600"];
/// These variables let Open MPI start one process without a launcher, a daemon or a network.
const SINGLETON_VARIABLES: [(&str, &str); 3] =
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

/// Parses `RANKS:SECONDS` into the number of ranks and the number of steps.
fn parse(case: &str) -> (u32, u64) {
    let numbers =
        case.split_once(':').and_then(|(ranks, seconds)| ranks.parse().ok().zip(seconds.parse().ok()));
    let (ranks, seconds): (u32, u64) = numbers
        .filter(|&(ranks, seconds)| ranks > 0 && ranks % 1000 == 0 && seconds > 0)
        .expect("a case is RANKS:SECONDS, with whole thousands of ranks");
    (ranks, seconds * 1_000_000_000 / STEP_NS)
}

/// Records one case and then opens it. Each phase runs in a new process, so that it has its own peak of memory.
fn measure(case: &str) {
    let ((ranks, steps), folder) = (parse(case), tempfile::tempdir().unwrap());
    println!("\nsynthetic: {ranks} ranks, {steps} steps in {} s", steps * STEP_NS / 1_000_000_000);
    for phase in ["--record", "--open"] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        assert!(
            command
                .args([phase, case])
                .arg(folder.path())
                .envs(SINGLETON_VARIABLES)
                .status()
                .unwrap()
                .success()
        );
    }
}

/// Loads the recording, prints what that cost, and checks that no rank's totals were lost.
fn open((ranks, steps): (u32, u64), folder: &Path) {
    let (path, mut run, started) =
        (Segment::find(folder, None).unwrap().path(), Run::default(), Instant::now());
    let megabytes = path.metadata().unwrap().len() as f64 / 1e6;
    Reader::open(&path, &mut run, &Progress::default()).unwrap();
    let (seconds, cpu, peak) =
        (started.elapsed().as_secs_f64(), usage::process_seconds(), usage::peak_megabytes());
    println!("  opening {megabytes:.1} MB: {seconds:.2} s ({cpu:.2} s of CPU), {peak:.0} MB of memory");
    assert!(run.complete && run.ranks.len() == ranks as usize);
    let totals = run.ranks.values().map(|rank| (rank.total.steps.count, rank.total.elapsed_ns));
    totals.for_each(|total| assert_eq!(total, (steps, steps * STEP_NS), "the totals are exact"));
}
