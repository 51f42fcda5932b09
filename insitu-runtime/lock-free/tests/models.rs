//! Checks this crate's modules under loom, which runs each test in every order that the memory model allows.

use std::sync::atomic::Ordering::Relaxed;

use loom::sync::Arc;
use loom::thread;

#[path = "../src/atomic_ref.rs"]
pub mod atomic_ref;
#[path = "../src/byte_ring.rs"]
pub mod byte_ring;
#[path = "../src/counter.rs"]
pub mod counter;
#[path = "../src/counter_table.rs"]
pub mod counter_table;
#[path = "../src/handle_table.rs"]
pub mod handle_table;
#[path = "../src/open_interval.rs"]
pub mod open_interval;

mod sync {
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64, fence};
    pub(crate) use loom::sync::{Arc, Mutex};
}

use byte_ring::ByteRing;
use counter::Counter;
use handle_table::HandleTable;
use open_interval::OpenInterval;
use sync::{AtomicU8, AtomicU64};

/// Runs `test` in every order with at most three preemptions.
fn model(test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    (builder.preemption_bound, builder.max_branches) = (Some(3), 100_000);
    builder.check(test);
}

#[test]
fn an_interval_is_never_seen_both_open_and_counted_nor_with_the_next_ones_description() {
    model(|| {
        let shared = Arc::new((OpenInterval::default(), AtomicU64::new(0), Counter::default()));
        let owner = thread::spawn({
            let shared = shared.clone();
            move || {
                let (interval, name, ended) = &*shared;
                for number in 1..=2 {
                    name.store(number, Relaxed);
                    interval.open(10 * number);
                    interval.close();
                    ended.add(1);
                }
            }
        });
        let (interval, name, ended) = &*shared;
        let ended = ended.get();
        if let Some((start_ns, number)) = interval.read(|| name.load(Relaxed)) {
            assert!(start_ns == 10 * number && number > ended);
        }
        owner.join().unwrap();
    });
}

#[test]
fn a_counter_table_that_starts_a_new_block_during_a_collection_loses_no_count_and_repeats_none() {
    model(|| {
        // The first block has 16 rows.
        let (mut writer, mut reader) = counter_table::new();
        (1..=16).for_each(|key| _ = writer.add([key, 0], key, 0));
        let owner = thread::spawn(move || {
            writer.find([1, 0]).unwrap()[0].add(1);
            writer.add([17, 0], 17, 0)[0].add(10);
            assert!(writer.find([1, 0]).is_none());
            writer.add([1, 0], 1, 0)[0].add(100);
        });
        let mut sums = [0; 18];
        reader.collect(|&key, growth| sums[key as usize] += growth[0]);
        owner.join().unwrap();
        reader.collect(|&key, growth| sums[key as usize] += growth[0]);
        assert_eq!((sums[1], sums[17], sums.iter().sum()), (101, 10, 111));
    });
}

#[test]
fn threads_that_add_handles_while_the_index_grows_get_one_entry_for_each() {
    model(|| {
        // The first index takes 16 entries.
        let table = Arc::new(HandleTable::<Counter>::default());
        (1..=16).for_each(|handle| table.get_or_add(handle).add(handle as u64));
        let other = thread::spawn({
            let table = table.clone();
            move || std::ptr::from_ref(table.get_or_add(17)).addr()
        });
        assert_eq!(table.get(5).map(Counter::get), Some(5));
        let own = std::ptr::from_ref(table.get_or_add(17)).addr();
        assert_eq!((other.join().unwrap(), table.all().len()), (own, 17));
    });
}

#[test]
fn a_ring_that_wraps_delivers_its_stream_in_order() {
    struct Memory([AtomicU64; 2], [AtomicU8; 2]);
    fn ring(Memory([written, read], bytes): &Memory) -> ByteRing<'_> {
        ByteRing { written, read, bytes }
    }
    model(|| {
        let memory = Arc::new(Memory(Default::default(), Default::default()));
        let writer = thread::spawn({
            let memory = memory.clone();
            move || (0..2).fold(0, |sent, _| sent + ring(&memory).write(&[1, 2, 3][sent..]))
        });
        let mut received = Vec::new();
        ring(&memory).read_into(&mut received);
        let sent = writer.join().unwrap();
        ring(&memory).read_into(&mut received);
        assert_eq!(received, [1, 2, 3][..sent]);
    });
}
