//! Ranks that stand still. Each one's watchdog posts its [`RankWaitState`] on the [`Board`], and rank 0 records
//! what they come to as a [`Stall`].

mod envelopes;
mod text;
mod wait_state;

use serde::{Deserialize, Serialize};
pub use text::StallGroup;
pub use wait_state::{
    CollectiveHistory, CollectiveId, Envelope, MessageCounts, PostedReceive, RankWaitState, RequiredMembers,
    ThreadWaitState, Wait,
};

pub use self::envelopes::SentEnvelopes;

/// The most peers that a row names.
pub const MAX_LISTED_PEERS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThreadState {
    #[default]
    Computing,
    /// It makes no other calls than tests and probes that never block.
    Polling,
    /// In a call that may end with no other rank's help: file I/O, a transfer, or one that we cannot follow.
    Busy,
    Waiting,
    Finalizing,
}

/// Each replaces the last. One without rows says that the run moves again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stall {
    pub at_ns: u64,
    /// By rank. A rank that moves has none, and one with several threads in MPI has several.
    pub threads: Vec<StalledThread>,
    /// The ranks of a deadlock, the odd ones out first, and how many more can never go on.
    pub deadlocked: Vec<u32>,
    pub blocked_behind: u32,
    /// The ranks that are waited for and can go on, those with rows first.
    pub awaited: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StalledThread {
    pub rank: u32,
    /// The rank has not moved since then.
    pub since_ns: u64,
    pub current: CurrentCall,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CurrentCall {
    pub state: ThreadState,
    /// Empty if there is none, as is the task.
    pub call: String,
    pub task: String,
    /// The first of the world ranks that it waits for, and how many they are.
    pub peers: Vec<u32>,
    pub peer_count: u32,
    /// It is not known which of them, as with `MPI_ANY_SOURCE`.
    pub any_peer: bool,
    /// That of its one message.
    pub tag: Option<i32>,
    pub is_collective: bool,
}

impl Stall {
    pub fn threads_of_rank(&self, rank: u32) -> &[StalledThread] {
        let rest = &self.threads[self.threads.partition_point(|row| row.rank < rank)..];
        &rest[..rest.partition_point(|row| row.rank == rank)]
    }

    /// For how long none of these has moved, at least.
    pub fn stalled_ns<'a>(&self, rows: impl IntoIterator<Item = &'a StalledThread>) -> u64 {
        rows.into_iter().map(|row| self.at_ns.saturating_sub(row.since_ns)).min().unwrap_or(0)
    }
}

impl ThreadState {
    pub fn needs_others(self) -> bool {
        matches!(self, Self::Waiting | Self::Finalizing)
    }
}
