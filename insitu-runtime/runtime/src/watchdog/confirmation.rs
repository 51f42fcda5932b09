//! A rank's side of confirming a deadlock.
//!
//! Each rank's watchdog thread writes what the blocked rank waits for to its entry in the shared *stall file*. An
//! entry can be stale. Before rank 0 reports a deadlock, it therefore writes a new round number to the file. Each
//! rank copies that number into its entry if it is still in the same call after reading it.

use rankscope_format::stall_file::StallFile;
use rankscope_recorder::thread;

use super::{observe, proc_threads};

/// The progress of the confirmation of one entry.
#[derive(Default)]
pub(crate) struct Confirmer {
    polls: u64,
    /// The round that was last read from the file.
    requested_round: u64,
    /// The round that is in this rank's entry.
    confirmed_round: u64,
    /// Whether a failure to read the round has been logged. Only the first is.
    has_logged: bool,
}

impl Confirmer {
    /// Call this after each poll that finds the rank as its entry describes it. `write_entry` rewrites the entry
    /// with a round number, and returns whether that worked.
    ///
    /// To spare the file system, the number is read after 1, 2, 4… polls, and then once in every `timeout_polls`.
    pub(crate) fn after_poll(
        &mut self,
        stall_file: &StallFile,
        timeout_polls: u64,
        write_entry: impl FnOnce(u64) -> bool,
    ) {
        // A debugger can stop one thread and leave the watchdog running. The stopped thread's call may be ready to
        // return.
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
            match stall_file.round() {
                Ok(round) => self.requested_round = round,
                Err(_) if self.has_logged => {}
                Err(error) => {
                    self.has_logged = true;
                    rankscope_log::debug(format_args!("cannot read the stall file's round number: {error}"));
                }
            }
        }
    }
}
