//! Damaged and hostile input, made from seeds: no panic, no hang and no huge allocation.
//! `FUZZ_SEEDS=0..50000 make test TESTS=survive` tries more of it.

mod control_messages;
mod corrupt;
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

const HANG: Duration = Duration::from_secs(60);

static LARGEST: AtomicUsize = AtomicUsize::new(0);

struct Measuring;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: as the caller promises.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

/// Runs `case` for each seed, and then names all that failed.
fn for_seeds(usual: Range<u64>, case: fn(&mut Rng)) {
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
