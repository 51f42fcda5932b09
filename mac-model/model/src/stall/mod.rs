//! Ranks that stand still. Each one's watchdog posts its [`Posture`] on the [`Board`], and rank 0 records
//! what they come to as a [`Stall`].

mod envelopes;
mod text;
mod wait_state;

use serde::{Deserialize, Serialize};
pub use text::Line;
pub use wait_state::{Envelope, Needs, Party, Past, PostedReceive, Posture, Stance, Tally, Wait};

pub use self::envelopes::SentEnvelopes;

/// The most peers that a row names.
pub const NAMED_PEERS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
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
    pub rows: Vec<Row>,
    /// The ranks of a deadlock, the odd ones out first, and how many more can never go on.
    pub cycle: Vec<u32>,
    pub behind: u32,
    /// The ranks that are waited for and can go on, those with rows first.
    pub awaited: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub rank: u32,
    /// The rank has not moved since then.
    pub since_ns: u64,
    pub doing: Doing,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Doing {
    pub state: State,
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
    pub fn rows_of(&self, rank: u32) -> &[Row] {
        let rest = &self.rows[self.rows.partition_point(|row| row.rank < rank)..];
        &rest[..rest.partition_point(|row| row.rank == rank)]
    }

    /// For how long none of these has moved, at least.
    pub fn still_ns<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) -> u64 {
        rows.into_iter().map(|row| self.at_ns.saturating_sub(row.since_ns)).min().unwrap_or(0)
    }
}

impl State {
    pub fn needs_others(self) -> bool {
        matches!(self, Self::Waiting | Self::Finalizing)
    }
}
