//! Stalls: ranks that have made no progress for longer than the stall timeout.
//!
//! Each rank has a watchdog, a background thread that notices when the rank stalls. It then writes the rank's
//! [`RankWaitState`] to a file that the ranks share. Rank 0 works out from those states which rank waits for which,
//! and records the result as a [`Stall`], which the dashboard and the report show. [`SentEnvelopes`] and
//! [`MessageCounts`] let rank 0 rule out messages in flight, and [`StallGroup`] puts the result into words.

mod envelopes;
mod text;
mod wait_state;

use serde::{Deserialize, Serialize};

pub use self::envelopes::{Envelope, SentEnvelopes};
pub use self::text::StallGroup;
pub use self::wait_state::{
    CollectiveHistory, CollectiveId, MessageCounts, PostedReceive, RankWaitState, RequiredMembers,
    ThreadWaitState, Wait,
};

/// The most peers that are listed for one stalled thread.
pub const MAX_LISTED_PEERS: usize = 16;

/// What a thread of a stalled rank is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThreadState {
    /// The thread is outside MPI, and some thread of the rank runs there.
    #[default]
    Computing,
    /// The thread makes only calls that never block, such as `MPI_Test` and `MPI_Iprobe`.
    Polling,
    /// The thread is in a call that may end without another rank's help: file I/O, a transfer in progress, or a
    /// call whose peers are unknown.
    Busy,
    /// The thread is in a call that needs another rank to act.
    Waiting,
    /// The thread is in `MPI_Finalize`.
    Finalizing,
    /// The threads outside MPI all wait in the kernel: for a timer, a lock, a file or a child process.
    Sleeping,
}

/// The diagnosis of a stalled job. Each record replaces the previous one, and one without threads ends the stall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    /// The time of the diagnosis, in nanoseconds since the recording began.
    pub at_ns: u64,
    /// The stalled threads, sorted by rank. A rank that makes progress has none, and one with several threads in
    /// MPI has several.
    pub threads: Vec<StalledThread>,
    /// The ranks that form a deadlock. A rank in a collective call that few other ranks are in comes first, as the
    /// likely cause.
    pub deadlocked: Vec<u32>,
    /// The number of other ranks that can never continue, because they wait for the deadlocked ones.
    pub blocked_behind: u32,
    /// The ranks that others wait for and that can still continue. Those that are stalled themselves come first.
    pub awaited: Vec<u32>,
}

/// One thread of a stalled rank.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StalledThread {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// When the rank last made progress, in nanoseconds since the recording began.
    pub since_ns: u64,
    /// What the thread is doing.
    pub current: CurrentCall,
}

/// What a stalled thread is doing, and which ranks it waits for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CurrentCall {
    /// Whether the thread computes, polls or waits.
    pub state: ThreadState,
    /// The MPI function. It is empty outside MPI.
    pub call: String,
    /// The application's open task (a named, timed region). It is empty if there is none.
    pub task: String,
    /// The world ranks that the thread waits for, up to [`MAX_LISTED_PEERS`].
    pub peers: Vec<u32>,
    /// The number of ranks that the thread waits for, listed or not.
    pub peer_count: u32,
    /// Whether it is unknown which of the peers the thread needs, as with `MPI_ANY_SOURCE`.
    pub any_peer: bool,
    /// The tag, if the thread waits for exactly one message.
    pub tag: Option<i32>,
    /// Whether the thread waits in a collective operation.
    pub is_collective: bool,
}

impl Stall {
    /// Returns the stalled threads of one rank.
    pub fn threads_of_rank(&self, rank: u32) -> &[StalledThread] {
        let rest = &self.threads[self.threads.partition_point(|thread| thread.rank < rank)..];
        &rest[..rest.partition_point(|thread| thread.rank == rank)]
    }

    /// Returns the time for which all of `threads` have been stalled.
    pub fn stalled_ns<'a>(&self, threads: impl IntoIterator<Item = &'a StalledThread>) -> u64 {
        threads.into_iter().map(|thread| self.at_ns.saturating_sub(thread.since_ns)).min().unwrap_or(0)
    }
}

impl ThreadState {
    /// Returns whether the thread can continue only after another rank acts.
    pub fn needs_others(self) -> bool {
        matches!(self, Self::Waiting | Self::Finalizing)
    }
}
