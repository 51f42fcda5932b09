//! Rank 0 and its children in one process, which sends to itself through MPI. The job's time is simulated.

use std::path::Path;
use std::time::Duration;

use mpi::topology::SimpleCommunicator;
use rankscope_config::options::{Display, Options};
use rankscope_model::record::Launch;
use rankscope_runtime::bench_support::{FAN_IN, POLL_NS, Root, Tree, Upstream};

use crate::crowd::{Crowd, Job};
use crate::meter;
use crate::synthetic::{STEP_NS, Synthetic};

const RANKS_A_NODE: u32 = 128;

pub fn record((ranks, steps): (u32, u64), folder: &Path) {
    let _mpi = mpi::initialize().unwrap();
    let grid = [10, 10, ranks / 100];
    let synthetic =
        Synthetic { grid, ranks_per_node: RANKS_A_NODE, patches: [1, 1], frames: steps, steps_per_frame: 1 };
    let job = Job { synthetic, symbols: synthetic.symbols(), steps };
    let share = (ranks - RANKS_A_NODE).div_ceil(RANKS_A_NODE * FAN_IN as u32) * RANKS_A_NODE;
    let subtrees = (RANKS_A_NODE..ranks).step_by(share as usize).map(|first| first..ranks.min(first + share));
    let child =
        |ranks| (Tree::new(SimpleCommunicator::world(), Upstream::Parent(0), 0), Crowd::new(&job, ranks));
    let mut children: Vec<_> =
        (1..RANKS_A_NODE).map(|rank| rank..rank + 1).chain(subtrees).map(child).collect();
    let mut own = Crowd::new(&job, 0..1);

    let (megabytes_before, others_before) = (meter::peak_megabytes(), other_threads_seconds());
    let options = Options { output: folder.into(), display: Display::None, ..Options::default() };
    let launch = Launch { command: vec!["synthetic".into()], ranks, ..Launch::default() };
    let root = Root::start(0, &options, launch, None, [0; _]).unwrap();
    let mut tree = Tree::new(SimpleCommunicator::world(), Upstream::Root(root), children.len());
    let copy = folder.join("segment-001.part");

    // The bytes of the first frames with their greetings, and of the rest.
    let (mut bytes, mut busy_s, mut longest_s) = ([0; 2], 0.0, 0.0_f64);
    let mut is_greeting = true;
    for poll in 0.. {
        let step = (poll * POLL_NS / STEP_NS).min(steps);
        let mut take = |crowd: &mut Crowd| {
            let records = crowd.take(&job, step);
            bytes[usize::from(!is_greeting)] += records.len();
            records
        };
        children.iter_mut().for_each(|(tree, crowd)| tree.progress(|| take(crowd)));
        // Simulated time runs far ahead of the disk's, so it stands still while the writer is behind.
        while !tree.has_room() {
            std::thread::sleep(Duration::from_millis(1));
        }
        // A rewriting gets the time that it would have in a real job.
        if copy.exists() {
            std::thread::sleep(Duration::from_nanos(POLL_NS));
        }
        let started_s = meter::thread_seconds();
        tree.progress(|| take(&mut own));
        let pump_s = meter::thread_seconds() - started_s;
        (busy_s, longest_s) = (busy_s + pump_s, longest_s.max(pump_s));
        let is_quiet = !own.has_news(step)
            && children.iter().all(|(tree, crowd)| tree.is_idle() && !crowd.has_news(step));
        is_greeting &= !(is_quiet && step > 0);
        if is_quiet && step == steps {
            break;
        }
    }
    // A child's end mark is only taken while rank 0 drains.
    children.iter_mut().for_each(|(tree, _)| tree.end());
    let mut root = tree.drain(Vec::new()).unwrap();
    children.iter_mut().for_each(|(tree, _)| tree.progress(Vec::new));
    root.close();
    root.wait();

    let seconds = (steps * STEP_NS) as f64 / 1e9;
    let [first, rest] = bytes.map(|bytes| bytes as f64 / 1e6);
    let [busy, others] =
        [busy_s, other_threads_seconds() - others_before].map(|cpu_s| 100.0 * cpu_s / seconds);
    println!(
        "  rank 0's simulation thread: {busy:.3}% of the time, at most {:.2} ms at once",
        1e3 * longest_s
    );
    println!("  its writing and merging threads: {others:.2}% of a core");
    println!("  its memory: {:.1} MB", meter::peak_megabytes() - megabytes_before);
    println!("  records: {first:.1} MB at the start, then {:.2} MB/s", rest / seconds);
    println!("  written, with the start and the rewriting: {:.2} MB/s", meter::written_megabytes() / seconds);
}

fn other_threads_seconds() -> f64 {
    meter::process_seconds() - meter::thread_seconds()
}
