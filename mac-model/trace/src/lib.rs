//! Opens a trace, which has every event of a range of steps or of time, and finds out who waits for whom in it.
//!
//! [`Trace::open`] works in four stages. `loading` decodes each rank's events, `matching` pairs the sends with their receives,
//! `clocks` aligns the nodes' clocks by those pairs, and `wait_states` finds the part of each call that is waiting.
//! A [`Summary`] then has the totals for any part of the trace: the waiting and its causes, the critical path, and the
//! graphs of OpenMP tasks.
//!
//! Times are nanoseconds since the recording began, by the first rank's clock. Symbols have the run's IDs. A *task* is a
//! named, timed region of the program, and OpenMP's tasks are always called OpenMP tasks. This crate does no I/O.

#![forbid(unsafe_code)]

mod causes;
mod clocks;
mod critical_path;
mod graph_builder;
mod loading;
mod matching;
mod open;
mod regions;
mod requests;
mod scanner;
mod summary;
mod task_graph;
mod thread;
mod trace;
mod wait_states;

pub use self::causes::{Cause, Code};
pub use self::critical_path::{CriticalPath, PathPart, Segment};
pub use self::loading::RankParts;
pub use self::regions::{Detail, Details, RegionEvent};
pub use self::scanner::Scanner;
pub use self::summary::{PairWait, RankWaits, Summary};
pub use self::task_graph::{OmpRun, TaskGraph};
pub use self::thread::{Call, CallId, Piece, State, Thread, Wait, WaitKind};
pub use self::trace::{Collective, EXTERNAL, Message, OtherTraffic, Trace};
