//! The Communication domain: MPI calls, and the traffic that they caused.

use serde::{Deserialize, Serialize};

use crate::limits;
use crate::symbols::SymbolId;
use crate::table::merge_fields;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallStats {
    pub calls: u64,
    pub time_ns: u64,
    pub bytes: u64,
}
merge_fields!(CallStats: calls, time_ns, bytes);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrafficStats {
    pub messages: u64,
    pub bytes: u64,
    /// Of the calls that sent or completed them; a call's time is shared evenly among its messages.
    #[serde(skip)]
    pub time_ns: u64,
}
merge_fields!(TrafficStats: messages, bytes, time_ns);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum TrafficKind {
    PointToPoint,
    OneSided,
    Collective,
}

impl TrafficKind {
    pub const ALL: [Self; 3] = [Self::PointToPoint, Self::OneSided, Self::Collective];

    /// The spelling in exports and reports.
    pub fn key(self) -> &'static str {
        match self {
            Self::PointToPoint => "p2p",
            Self::OneSided => "rma",
            Self::Collective => "collective",
        }
    }
}

/// The other end of a rank's traffic, in world ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Peer {
    To(u32),
    /// A receive, which repeats what the sender recorded, or a one-sided fetch, which only we saw.
    From(u32),
    /// The volume went to each member of a group but ourselves.
    ToGroup(SymbolId),
    /// The volume went to each member that follows us in a group.
    ToLaterMembers(SymbolId),
    /// Outside `MPI_COMM_WORLD`.
    ToExternal,
    FromExternal,
}

impl Peer {
    pub fn group(self) -> Option<SymbolId> {
        if let Self::ToGroup(group) | Self::ToLaterMembers(group) = self { Some(group) } else { None }
    }

    /// Its variant and its rank or group, as they are stored.
    #[inline]
    pub fn to_parts(self) -> (u8, u32) {
        match self {
            Self::To(rank) => (0, rank),
            Self::From(rank) => (1, rank),
            Self::ToGroup(group) => (2, group.0),
            Self::ToLaterMembers(group) => (3, group.0),
            Self::ToExternal => (4, 0),
            Self::FromExternal => (5, 0),
        }
    }

    pub fn from_parts(variant: u8, other: u32) -> Option<Self> {
        let [all, later] = [Self::ToGroup(SymbolId(other)), Self::ToLaterMembers(SymbolId(other))];
        let variants = [Self::To(other), Self::From(other), all, later, Self::ToExternal, Self::FromExternal];
        variants.get(usize::from(variant)).copied()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrafficKey {
    pub kind: TrafficKind,
    pub peer: Peer,
    /// The innermost task that was open.
    pub task: SymbolId,
    /// The call site that sent or completed the messages. Recordings before version 3 have none.
    #[serde(skip)]
    pub site: SymbolId,
}

/// Messages of one function whose size in bytes has this many bits: 0 is empty, 4 is 8 to 15 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SizeClass {
    pub function: SymbolId,
    pub bits: u8,
}

/// World ranks in communicator order, as arithmetic runs: most communicators need only one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Members(Vec<Stride>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Stride {
    first: u32,
    step: i32,
    count: u32,
}

impl Stride {
    fn at(&self, index: u32) -> u32 {
        self.first.wrapping_add_signed(self.step.wrapping_mul(index as i32))
    }
}

impl Members {
    pub fn iter(&self) -> impl Iterator<Item = u32> {
        // Only a damaged recording has more members than a world can.
        let runs = if self.count() <= limits::RANKS.into() { &self.0[..] } else { &[] };
        runs.iter().flat_map(|run| (0..run.count).map(|index| run.at(index)))
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|run| u64::from(run.count)).sum()
    }

    /// How many members there are besides `rank`, or only after it.
    pub fn receiver_count(&self, rank: u32, only_later: bool) -> u64 {
        let mut before = 0;
        for run in &self.0 {
            let offset = i64::from(rank) - i64::from(run.first);
            let index = offset.checked_div(run.step.into()).unwrap_or(0);
            if (0..i64::from(run.count)).contains(&index) && run.at(index as u32) == rank {
                return self.count() - 1 - if only_later { before + index as u64 } else { 0 };
            }
            before += u64::from(run.count);
        }
        if only_later { 0 } else { before }
    }
}

impl FromIterator<u32> for Members {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut runs: Vec<Stride> = Vec::new();
        for rank in ranks {
            match runs.last_mut() {
                Some(run) if run.count == 1 => {
                    (run.step, run.count) = (rank.wrapping_sub(run.first) as i32, 2)
                }
                Some(run) if run.at(run.count) == rank => run.count += 1,
                _ => runs.push(Stride { first: rank, step: 0, count: 1 }),
            }
        }
        Self(runs)
    }
}
