//! A rank's side of [`Confirmation`](rankscope_deadlock::Confirmation): it copies the round number to its
//! page if it is still in the same call after reading that number.

use rankscope_format::stall_file::StallFile;
use rankscope_recorder::thread;

use super::{observe, proc_threads};

/// The state for one posture that has been posted.
#[derive(Default)]
pub(crate) struct Confirmer {
    polls: u64,
    /// The round that was last read, and the one that is on the page.
    requested_round: u64,
    confirmed_round: u64,
}

impl Confirmer {
    /// After each look that finds the rank as its page says. `write_entry` writes the page with a round number, and
    /// says whether it could.
    ///
    /// To spare the file system, the number is read after 1, 2, 4… looks, and then once in `timeout_polls` looks.
    pub(crate) fn after_poll(
        &mut self,
        stall_file: &StallFile,
        timeout_polls: u64,
        write_entry: impl FnOnce(u64) -> bool,
    ) {
        // A debugger can stop one thread and leave the watchdog running. Its call may be ready to return.
        if thread::all().into_iter().any(|it| observe::call(it).is_some() && !proc_threads::can_run(it.id()))
        {
            (self.polls, self.requested_round) = (0, self.confirmed_round);
            return;
        }
        if self.requested_round != self.confirmed_round && write_entry(self.requested_round) {
            // Another round may follow soon, for ranks that block later.
            (self.polls, self.confirmed_round) = (0, self.requested_round);
        }
        self.polls += 1;
        if (self.polls < timeout_polls && self.polls.is_power_of_two())
            || self.polls.is_multiple_of(timeout_polls)
        {
            self.requested_round = stall_file.round().unwrap_or(self.requested_round);
        }
    }
}
