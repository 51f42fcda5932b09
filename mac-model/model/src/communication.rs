//! The Communication domain: statistics of MPI calls, and of the traffic that they caused.
//!
//! These types are the keys and values of the tables in a frame, which holds what one rank did over a range of
//! steps.

use serde::Serialize;

pub use crate::members::Members;
use crate::symbols::SymbolId;
use crate::table::merge_fields;

/// The totals for one MPI function or one call site.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CallStats {
    /// The number of calls.
    pub calls: u64,
    /// The time spent inside the calls.
    pub time_ns: u64,
    /// The payload bytes of the calls.
    pub bytes: u64,
}
merge_fields!(CallStats: calls, time_ns, bytes);

/// The totals for the messages to or from one peer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TrafficStats {
    /// The number of messages.
    pub messages: u64,
    /// Their payload bytes.
    pub bytes: u64,
    /// The time of the calls that sent or completed them. A call's time is shared evenly among its messages.
    /// The JSON report leaves this field out.
    #[serde(skip)]
    pub time_ns: u64,
}
merge_fields!(TrafficStats: messages, bytes, time_ns);

/// The class of MPI operation that caused some traffic. The order of the variants is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TrafficKind {
    /// Sends and receives.
    PointToPoint,
    /// Remote memory access (RMA), such as `MPI_Put` and `MPI_Get`.
    OneSided,
    /// Collective operations, counted as the logical transfers between their members.
    Collective,
}

impl TrafficKind {
    /// All kinds, in the order of their stored numbers.
    pub const ALL: [Self; 3] = [Self::PointToPoint, Self::OneSided, Self::Collective];

    /// Returns the name that exports and reports use.
    pub fn key(self) -> &'static str {
        match self {
            Self::PointToPoint => "p2p",
            Self::OneSided => "rma",
            Self::Collective => "collective",
        }
    }
}

/// The other end of a rank's traffic. Ranks are numbered as in `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Peer {
    /// The data was sent to this rank.
    To(u32),
    /// The data came from this rank. The sender of a message records it too, but a one-sided fetch is seen only
    /// here.
    From(u32),
    /// The recorded amount went to each of the other members of this group.
    ToGroup(SymbolId),
    /// The recorded amount went to each member that follows the sender in this group, as in `MPI_Scan`.
    ToLaterMembers(SymbolId),
    /// The data was sent to a process outside `MPI_COMM_WORLD`.
    ToExternal,
    /// The data came from a process outside `MPI_COMM_WORLD`.
    FromExternal,
}

impl Peer {
    /// Returns the group's symbol if the peer is a group.
    pub fn group(self) -> Option<SymbolId> {
        if let Self::ToGroup(group) | Self::ToLaterMembers(group) = self { Some(group) } else { None }
    }

    /// Returns the two numbers that a recording stores: the variant, and the rank or group.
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

    /// Reverses [`Self::to_parts`]. Returns `None` for an unknown variant.
    pub fn from_parts(variant: u8, other: u32) -> Option<Self> {
        let [all, later] = [Self::ToGroup(SymbolId(other)), Self::ToLaterMembers(SymbolId(other))];
        let variants = [Self::To(other), Self::From(other), all, later, Self::ToExternal, Self::FromExternal];
        variants.get(usize::from(variant)).copied()
    }
}

/// Identifies one row of a rank's traffic table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TrafficKey {
    /// The class of MPI operation.
    pub kind: TrafficKind,
    /// The other end, and the direction.
    pub peer: Peer,
    /// The innermost task (a named region of the application) that was open.
    pub task: SymbolId,
    /// The call site that sent or completed the messages.
    pub site: SymbolId,
}

/// One bin of a function's histogram of message sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SizeClass {
    /// The MPI function.
    pub function: SymbolId,
    /// The number of bits in the size in bytes: 0 is an empty message, and 4 is 8 to 15 bytes.
    pub bits: u8,
}
