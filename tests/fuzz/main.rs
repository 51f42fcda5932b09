//! Feeds rankscope's readers with damaged input that is generated from seeds. No input may cause a panic, a
//! hang, or an allocation larger than the largest valid record.
//!
//! `FUZZ_SEEDS=0..50000 cargo test --workspace --test fuzz` tries more seeds than usual.

mod control_messages;
mod corrupt;
mod index;
mod recordings;

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use fastrand::Rng;
use rankscope_model::limits::RECORD_BYTES;

/// A case that takes longer than this counts as a hang.
const HANG: Duration = Duration::from_secs(60);

/// The size of the largest allocation since the current case began.
static LARGEST: AtomicUsize = AtomicUsize::new(0);

/// The system's allocator, which also keeps [`LARGEST`] up to date.
struct MeasuringAllocator;

// SAFETY: every method passes its arguments unchanged to `System`, which upholds the trait's contract.
unsafe impl GlobalAlloc for MeasuringAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: `layout` has a non-zero size, as `GlobalAlloc` requires of callers.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: `layout` has a non-zero size, as `GlobalAlloc` requires of callers.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `memory` came from this allocator, and so from `System`, with this `layout`.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: MeasuringAllocator = MeasuringAllocator;

/// Runs `case` for each of the `usual` seeds, or for those in `FUZZ_SEEDS`, and then names all that failed.
fn for_seeds(usual: Range<u64>, case: fn(&mut Rng)) {
    // `LARGEST` is global, so only one test runs its cases at a time.
    static TURNS: Mutex<()> = Mutex::new(());
    let _turn = TURNS.lock().unwrap_or_else(PoisonError::into_inner);
    let seeds = std::env::var("FUZZ_SEEDS").map_or(usual, |text| {
        let (first, end) = text.split_once("..").expect("FUZZ_SEEDS is a range, such as 0..500");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut failures = Vec::new();
    for seed in seeds {
        LARGEST.store(0, Relaxed);
        let (done, outcome) = channel();
        let thread = std::thread::Builder::new().name(format!("seed {seed}"));
        let work = move || {
            case(&mut Rng::with_seed(seed));
            done.send(())
        };
        thread.spawn(work).unwrap();
        match (outcome.recv_timeout(HANG), LARGEST.load(Relaxed)) {
            (Err(RecvTimeoutError::Timeout), _) => panic!("seed {seed} hangs, after {failures:?}"),
            (Err(_), _) => failures.push(format!("seed {seed} panics")),
            (_, bytes) if bytes > RECORD_BYTES => {
                failures.push(format!("seed {seed} asks for {bytes} bytes"))
            }
            _ => {}
        }
    }
    assert_eq!(failures, [""; 0]);
}
