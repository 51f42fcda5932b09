//! The stable binary interface between the hooks, in every language, and the process's one recorder.
//!
//! A hook becomes a [`HookCall`], a [`TaskCall`] or a [`SteerCall`]. The `send` functions deliver it to the copy
//! of rankscope that records the process, which may be in another library. The `perform` functions run it on this
//! copy.
//!
//! A *hook* is a function that the program calls to mark its steps and its tasks (named, timed regions), or to be
//! steered.

mod calls;
mod dispatch;
mod entry_points;
mod steering;

pub use rankscope_recorder::patch::NO_PATCH;
pub use rankscope_recorder::text::{Borrowed, Text};

pub use self::calls::{HookCall, SteerCall, TaskCall};
pub use self::dispatch::{InitPreparation, perform, perform_task, prepare_init_with};
pub use self::entry_points::{find_recorder, is_the_recorder, send, send_safe, send_steer};
pub(crate) use self::entry_points::{may_be_recording, send_task};
pub use self::steering::perform_steer;
pub use crate::mpi_state::mpi_is_running;
