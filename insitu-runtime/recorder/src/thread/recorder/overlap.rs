//! Ends tasks that overlap instead of nesting.
//!
//! Tasks from different origins (hooks, frameworks, instrumented functions) need not nest: a function may begin a
//! task and return, and a framework may end a task that began before the recording.
//!
//! A *task* is a named, timed region of the program.

use super::ThreadRecorder;
use crate::task_handles::{Handle, Origin, origin};

impl ThreadRecorder {
    /// Ends a task that is not the innermost, and leaves the tasks inside it open. Returns false, having changed
    /// nothing, if the application's own hooks failed to nest.
    pub(super) fn end_overlapping(&mut self, handle: Handle) -> bool {
        self.outer.push(self.innermost);
        // The first entry of the stack stands for no task.
        let at = self.outer[1..].iter().rposition(|open| open.handle == handle).map(|at| at + 1);
        let inside = |at: usize| self.outer[at + 1..].iter().map(|open| origin(open.handle));
        let own = origin(handle);
        let is_allowed = own != Origin::Hook || at.is_some_and(|at| inside(at).all(|it| it != Origin::Hook));
        if let Some(at) = at.filter(|_| is_allowed) {
            // Functions that were left by `longjmp`, or by an exception in Clang's code, end with their caller.
            let left = inside(at).take_while(|&it| it == Origin::Function && own == Origin::Function).count();
            self.outer.drain(at..=at + left);
            for above in at..self.outer.len() {
                let (below, open) = (self.outer[above - 1], &mut self.outer[above]);
                if !open.is_timed {
                    (open.time_owner, open.time_owner_patch) = (below.time_owner, below.time_owner_patch);
                }
            }
        }
        self.innermost = self.outer.pop().unwrap_or(self.innermost);
        is_allowed
    }
}
