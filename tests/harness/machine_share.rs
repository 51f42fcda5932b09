//! Limits how many tests of one test program run MPI jobs at the same time.
//!
//! The machine is divided into [`SLOTS`] slots. A test normally holds one. A test that asserts something about time,
//! CPU use or binding, or that keeps every core busy, holds all of them and so runs alone.

use std::cell::Cell;
use std::sync::{Condvar, Mutex};

/// More cores give no more slots, since Open MPI binds every small job to the same first cores.
const SLOTS: usize = 2;

/// Held while a test waits for slots, so that tests which need one cannot starve a test which needs all.
static QUEUE: Mutex<()> = Mutex::new(());
static FREE_SLOTS: Mutex<usize> = Mutex::new(SLOTS);
static SLOTS_FREED: Condvar = Condvar::new();

/// The slots that one test holds: none at first. They are freed on drop.
#[derive(Default)]
pub(crate) struct MachineShare {
    held: Cell<usize>,
}

impl MachineShare {
    /// Waits for one slot.
    pub(crate) fn take_one(&self) {
        self.take(1);
    }

    /// Waits until no other test holds a slot.
    pub(crate) fn take_all(&self) {
        self.take(SLOTS);
    }

    fn take(&self, slots: usize) {
        // Two tests that each kept a slot while they waited for all would deadlock.
        self.release();
        let _first_in_queue = QUEUE.lock().unwrap();
        let mut free = SLOTS_FREED.wait_while(FREE_SLOTS.lock().unwrap(), |free| *free < slots).unwrap();
        *free -= slots;
        self.held.set(slots);
    }

    fn release(&self) {
        *FREE_SLOTS.lock().unwrap() += self.held.take();
        SLOTS_FREED.notify_all();
    }
}

impl Drop for MachineShare {
    fn drop(&mut self) {
        self.release();
    }
}
