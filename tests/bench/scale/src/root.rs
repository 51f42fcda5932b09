//! Runs rank 0's real receiving and writing code, with all its children simulated in the same process.
//!
//! Nodes send their records to rank 0 up a tree. Here each child of rank 0 stands for its whole subtree, and sends to
//! this same process through MPI. The records of rank 0's own node go straight into its outbox. The job's time is simulated, so a job of ten minutes takes far less.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mpi::topology::SimpleCommunicator;
use rankscope_config::options::{Display, Options};
use rankscope_model::record::Launch;
use rankscope_runtime::bench_support::{FAN_IN, Outbox, POLL_NS, Root, Source, Tree, TreePosition};

use crate::subtree::{Job, Subtree};
use crate::synthetic::{STEP_NS, Synthetic};
use crate::usage;

const RANKS_PER_NODE: u32 = 128;
/// Rank 0's helper thread passes records to the writer once in this many polls of the tree.
const POLLS_PER_TURN: u64 = 5;

/// A node's leader, with the ranks whose records it sends.
struct Leader {
    tree: Tree,
    outbox: Arc<Mutex<Outbox>>,
    ranks: Subtree,
}

/// Records a synthetic job into `folder`, and prints what that cost rank 0.
pub(crate) fn record((ranks, steps): (u32, u64), folder: &Path) {
    let _mpi = mpi::initialize().unwrap();
    let grid = [10, 10, ranks / 100];
    let synthetic = Synthetic {
        grid,
        ranks_per_node: RANKS_PER_NODE,
        patches: [1, 1],
        frames: steps,
        steps_per_frame: 1,
    };
    let job = Job { synthetic, symbols: synthetic.symbols(), steps };
    // Rank 0's children are up to `FAN_IN` subtrees of whole nodes.
    let ranks_per_subtree =
        (ranks - RANKS_PER_NODE).div_ceil(RANKS_PER_NODE * FAN_IN as u32) * RANKS_PER_NODE;
    let subtrees = (RANKS_PER_NODE..ranks)
        .step_by(ranks_per_subtree as usize)
        .map(|first| first..ranks.min(first + ranks_per_subtree));
    let leader = |position: TreePosition, ranks| {
        let outbox = Arc::new(Mutex::new(Outbox::new(position.node)));
        // SAFETY: every tree stays on this thread, which is the only one that calls MPI.
        let tree = unsafe { Tree::new(SimpleCommunicator::world(), &position, outbox.clone()) };
        Leader { tree, outbox, ranks: Subtree::new(&job, ranks) }
    };
    let child =
        |(node, ranks)| leader(TreePosition { node, parent: Some(0), ..TreePosition::default() }, ranks);
    let mut children: Vec<_> = (1..).zip(subtrees).map(child).collect();
    let position = TreePosition { children: vec![0; children.len()], ..TreePosition::default() };
    let mut own = leader(position, 0..RANKS_PER_NODE);

    let (megabytes_before, others_before) = (usage::peak_megabytes(), other_threads_seconds());
    let options = Options { output: folder.into(), display: Display::None, ..Options::default() };
    let launch = Launch { command: vec!["synthetic".into()], ranks, ..Launch::default() };
    let mut root = Root::start(0, &options, launch, 1 + children.len() as u32, None, [0; _]).unwrap();
    let unfinished_files = ["segment-001.part", "segment-001.index-part"].map(|name| folder.join(name));

    // `bytes` counts what the ranks send at the start, which includes their initial records, and what they send later.
    let (mut bytes, mut busy_s, mut longest_s) = ([0; 2], 0.0, 0.0_f64);
    let mut is_starting = true;
    for poll in 0.. {
        let step = (poll * POLL_NS / STEP_NS).min(steps);
        for leader in children.iter_mut().chain([&mut own]) {
            let mut outbox = leader.outbox.lock().unwrap();
            let records =
                if outbox.has_room(Source::OwnNode) { leader.ranks.take(&job, step) } else { Vec::new() };
            bytes[usize::from(!is_starting)] += records.len();
            outbox.add_records(&records);
        }
        children.iter_mut().for_each(|child| child.tree.progress());
        // Simulated time passes far faster than the disk can write, so it is paused while the writer is behind.
        while poll % POLLS_PER_TURN == 0 && !own.outbox.lock().unwrap().is_empty() {
            root.take_from(&mut own.outbox.lock().unwrap());
            std::thread::sleep(Duration::from_micros(200));
        }
        // While the recording is compacted or indexed, simulated time passes at its real pace, as it would in a job.
        if unfinished_files.iter().any(|file| file.exists()) {
            std::thread::sleep(Duration::from_nanos(POLL_NS));
        }
        let started_s = usage::thread_seconds();
        own.tree.progress();
        let progress_s = usage::thread_seconds() - started_s;
        (busy_s, longest_s) = (busy_s + progress_s, longest_s.max(progress_s));
        let is_idle =
            |leader: &Leader| leader.outbox.lock().unwrap().is_empty() && !leader.ranks.has_due_frame(step);
        let is_drained = is_idle(&own) && children.iter().all(is_idle);
        is_starting &= !(is_drained && step > 0);
        if is_drained && step == steps {
            break;
        }
    }
    while !children.is_empty() || !own.tree.have_children_ended() {
        own.tree.progress();
        children.retain_mut(|child| {
            child.tree.progress();
            !child.tree.try_end()
        });
    }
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
    println!("  its writing, merging and indexing threads: {others:.2}% of a core");
    println!("  its memory: {:.1} MB", usage::peak_megabytes() - megabytes_before);
    println!("  records: {first:.1} MB at the start, then {:.2} MB/s", rest / seconds);
    println!("  written, with the start and the rewriting: {:.2} MB/s", usage::written_megabytes() / seconds);
}

/// Returns the CPU time of every thread but the calling one.
fn other_threads_seconds() -> f64 {
    usage::process_seconds() - usage::thread_seconds()
}
