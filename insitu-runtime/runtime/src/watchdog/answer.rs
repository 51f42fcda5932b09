//! A rank's side of [`Confirmation`](rankscope_deadlock::Confirmation): it copies the round number to its
//! page if it is still in the same call after reading that number.

use rankscope_format::stall_file::StallFile;

use super::{look, threads};
use crate::record::thread;

/// The state for one posture that has been posted.
#[derive(Default)]
pub struct Answer {
    looks: u64,
    /// The round that was last read, and the one that is on the page.
    asked: u64,
    answered: u64,
}

impl Answer {
    /// After each look that finds the rank as its page says. `post` writes the page with a round number, and
    /// says whether it could.
    ///
    /// To spare the file system, the number is read after 1, 2, 4… looks, and then once in `patience` looks.
    pub fn after_look(&mut self, board: &StallFile, patience: u64, post: impl FnOnce(u64) -> bool) {
        // A debugger can stop one thread and leave the watchdog running. Its call may be ready to return.
        if thread::all().into_iter().any(|it| look::call(it).is_some() && !threads::can_run(it.id())) {
            (self.looks, self.asked) = (0, self.answered);
            return;
        }
        if self.asked != self.answered && post(self.asked) {
            // Another round may follow soon, for ranks that block later.
            (self.looks, self.answered) = (0, self.asked);
        }
        self.looks += 1;
        if (self.looks < patience && self.looks.is_power_of_two()) || self.looks.is_multiple_of(patience) {
            self.asked = board.round().unwrap_or(self.asked);
        }
    }
}
