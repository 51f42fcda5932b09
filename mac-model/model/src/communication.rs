//! The Communication domain: statistics of MPI calls, and of the traffic that they caused.
//!
//! These types are the keys and values of the tables in a frame, which holds what one rank did over a range of
//! steps.

use serde::Serialize;

use crate::cells::{Cells, one_cell};
use crate::cells_of_fields;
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
cells_of_fields!(CallStats { calls: u64, time_ns: u64, bytes: u64 });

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
cells_of_fields!(TrafficStats { messages: u64, bytes: u64, time_ns: u64 });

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

one_cell!(TrafficKind, |kind| kind as u64, |cell| Self::ALL.get(usize::try_from(cell).ok()?).copied());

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

    /// Returns the peer as two numbers: the variant, and the rank or group.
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
    #[inline]
    pub fn from_parts(variant: u8, other: u32) -> Option<Self> {
        Some(match variant {
            0 => Self::To(other),
            1 => Self::From(other),
            2 => Self::ToGroup(SymbolId(other)),
            3 => Self::ToLaterMembers(SymbolId(other)),
            4 => Self::ToExternal,
            5 => Self::FromExternal,
            _ => return None,
        })
    }
}

/// The cells are the variant, the rank and the group. At most one of the last two is used.
impl Cells for Peer {
    const WIDTH: usize = 3;

    #[inline]
    fn write(&self, cells: &mut [u64]) {
        let (variant, other) = self.to_parts();
        cells[0] = variant.into();
        cells[if self.group().is_some() { 2 } else { 1 }] = other.into();
    }

    #[inline]
    fn read(cells: &[u64]) -> Option<Self> {
        let variant = cells[0].try_into().ok()?;
        let has_group = Self::from_parts(variant, 0)?.group().is_some();
        Self::from_parts(variant, cells[if has_group { 2 } else { 1 }].try_into().ok()?)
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
cells_of_fields!(TrafficKey { kind: TrafficKind, peer: Peer, task: SymbolId, site: SymbolId });

/// One bin of a function's histogram of message sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SizeClass {
    /// The MPI function.
    pub function: SymbolId,
    /// The number of bits in the size in bytes: 0 is an empty message, and 4 is 8 to 15 bytes.
    pub bits: u8,
}
cells_of_fields!(SizeClass { function: SymbolId, bits: u8 });
