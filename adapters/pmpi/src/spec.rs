//! Describes a wrapped MPI function: how its calls are counted, and where its arguments are.
//!
//! The build script makes one [`Spec`] from each function in `calls.txt`. The words of that file are the variants
//! of [`Family`] and [`Role`].

use rankscope_runtime::mpi_events::MpiFunction;

/// How a call is counted. A family includes its functions' non-blocking, persistent and large-count forms.
// With an MPI that has no sessions, `SessionFinalize` is unused.
#[allow(dead_code)]
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    Init,
    Finalize,
    SessionFinalize,
    Pcontrol,
    /// Only the number of calls and their time are counted.
    Timed,
    CartCreate,

    /// A send, a receive or both. The source and size of the receive are read from the status.
    SendRecv,
    /// Like `SendRecv`, but the receive is counted as it was posted, because MPICH gives these no usable status.
    PostedSendRecv,
    MatchedProbe,
    MatchedRecv,

    /// It starts persistent requests.
    Start,
    /// It frees a request.
    Free,
    /// It waits for requests, or tests them.
    Complete,

    Barrier,
    Broadcast,
    Reduce,
    Scan,
    ReduceScatter,
    Gather,
    Scatter,
    /// Each member sends the same block to every other. `MPI_Allreduce` is counted this way too.
    Allgather,
    Alltoall,
    /// A neighbourhood collective.
    Neighbours,

    /// A one-sided call that only sends data, which includes `MPI_Accumulate`.
    Put,
    /// A one-sided call that only fetches data.
    Get,
    /// A one-sided call that sends data and fetches the previous value.
    Fetch,
    /// `MPI_Compare_and_swap`.
    Swap,

    /// It writes to a file.
    Write,
    /// It reads from a file.
    Read,
}

impl Family {
    /// Returns whether this is one of the collective communication calls.
    pub(crate) fn is_collective(self) -> bool {
        (Self::Barrier as u8..=Self::Neighbours as u8).contains(&(self as u8))
    }
}

/// The meaning of an argument. The counts and types without `Recv` describe what the rank sends, and a plural is an
/// array.
// With an MPI that has no partitioned communication, `Partitions` is unused.
#[allow(dead_code)]
#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// A send buffer that may be `MPI_IN_PLACE`.
    Buffer,
    Partitions,
    Count,
    Counts,
    Type,
    Types,
    RecvCount,
    RecvCounts,
    RecvType,
    RecvTypes,
    Dest,
    Source,
    Tag,
    RecvTag,
    Root,
    Op,
    Comm,
    /// The communicator from which `NewComm` is made, if the call is not counted as a collective on it.
    Parent,
    NewComm,
    Window,
    Message,
    /// The request that the call creates.
    Request,
    /// The request, or the array of requests, that the call acts on.
    Requests,
    /// The request of `MPI_Request_get_status`, which is passed by value and is never freed.
    Polled,
    Status,
    Statuses,
    Flag,
    Index,
    Outcount,
    Indices,
    /// The argument of `MPI_Pcontrol`. It must stay the last variant.
    Level,
}

impl Role {
    /// Returns whether the argument is an input that Fortran passes as one default integer.
    #[inline(always)]
    pub(crate) fn is_integer_input(self) -> bool {
        use Role::*;
        matches!(self, Partitions | Count | RecvCount | Dest | Source | Tag | RecvTag | Root | Comm | Level)
    }
}

const ROLES: usize = Role::Level as usize + 1;

/// Returns whether the function of this name only asks whether something has happened.
const fn is_poll(name: &[u8]) -> bool {
    let (starts, mut at): ([&[u8]; _], _) = (
        [
            b"MPI_Test",
            b"MPI_Iprobe",
            b"MPI_Improbe",
            b"MPI_Request_get_status",
            b"MPI_Parrived",
            b"MPI_Win_test",
        ],
        0,
    );
    while at < starts.len() {
        if matches!(name.split_at_checked(starts[at].len()), Some((start, _)) if start.eq_ignore_ascii_case(starts[at]))
        {
            return true;
        }
        at += 1;
    }
    false
}

/// The description of one MPI function, which all of its language bindings share.
pub(crate) struct Spec {
    /// The function's name and number in the recorder.
    pub function: MpiFunction,
    pub family: Family,
    /// Whether the call only describes traffic, which then happens at each `MPI_Start`.
    pub is_persistent: bool,
    /// Whether the function's counts are `MPI_Count` rather than `int`.
    pub has_large_counts: bool,
    /// For each role, the position of its argument, if the function has one.
    positions: [Option<u8>; ROLES],
}

impl Spec {
    pub(crate) const fn new(
        mut function: MpiFunction,
        family: Family,
        is_persistent: bool,
        has_large_counts: bool,
        roles: &[(Role, u8)],
    ) -> Self {
        let mut positions = [None; ROLES];
        let mut at = 0;
        while at < roles.len() {
            positions[roles[at].0 as usize] = Some(roles[at].1);
            at += 1;
        }
        // The partitioned calls take an `MPI_Count` although their names do not end in `_c`.
        let has_large_counts = has_large_counts || positions[Role::Partitions as usize].is_some();
        function.is_point_to_point = positions[Role::Comm as usize].is_some()
            && (positions[Role::Dest as usize].is_some() || positions[Role::Source as usize].is_some());
        function.is_poll = is_poll(function.name.as_bytes());
        function.can_block = !function.is_poll
            && positions[Role::Request as usize].is_none()
            && !matches!(
                family,
                Family::Start | Family::Free | Family::Put | Family::Get | Family::Fetch | Family::Swap
            );
        Self { function, family, is_persistent, has_large_counts, positions }
    }

    #[inline(always)]
    pub(crate) fn has(&self, role: Role) -> bool {
        self.position(role).is_some()
    }

    #[inline(always)]
    pub(crate) fn position(&self, role: Role) -> Option<usize> {
        self.positions[role as usize].map(usize::from)
    }
}
