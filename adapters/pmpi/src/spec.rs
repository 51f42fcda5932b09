//! The vocabulary of `calls.txt`.

use rankscope_runtime::mpi_events::MpiFunction;

/// How a call is counted.
// An MPI without sessions has no function of that family.
#[allow(dead_code)]
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    StartUp,
    ShutDown,
    EndSession,
    Control,
    /// Calls and time only.
    Timed,
    Grid,

    /// A send, a receive or both. What was received is read from the status.
    Exchange,
    /// As `Exchange`, but the receive counts as it was posted: MPICH gives these no usable status.
    PostedExchange,
    Match,
    Take,

    Start,
    Free,
    Complete,

    Barrier,
    Broadcast,
    Reduce,
    Scan,
    ReduceScatter,
    Gather,
    Scatter,
    /// One block to every other member.
    Allgather,
    Alltoall,
    Neighbours,

    Put,
    Get,
    Fetch,
    Swap,

    Write,
    Read,
}

/// What an argument is. Counts and types without `Recv` describe what the rank sends.
// An MPI without partitioned communication has no `Partitions`.
#[allow(dead_code)]
#[derive(Clone, Copy)]
pub enum Role {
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
    NewComm,
    Window,
    Message,
    /// The request that the call creates.
    Request,
    /// The requests that it acts on.
    Requests,
    /// One that is passed by value, and stays as it is.
    Polled,
    Status,
    Statuses,
    Flag,
    Index,
    Outcount,
    Indices,
    Level,
}

const ROLES: usize = Role::Level as usize + 1;

pub struct Spec {
    pub function: MpiFunction,
    pub family: Family,
    /// The call only describes traffic, which happens at each `MPI_Start`.
    pub persistent: bool,
    /// Its counts are `MPI_Count`.
    pub large: bool,
    positions: [Option<u8>; ROLES],
}

impl Spec {
    pub const fn new(
        mut function: MpiFunction,
        family: Family,
        persistent: bool,
        large: bool,
        roles: &[(Role, u8)],
    ) -> Self {
        let mut positions = [None; ROLES];
        let mut at = 0;
        while at < roles.len() {
            positions[roles[at].0 as usize] = Some(roles[at].1);
            at += 1;
        }
        let large = large || positions[Role::Partitions as usize].is_some();
        function.is_point_to_point = positions[Role::Comm as usize].is_some()
            && (positions[Role::Dest as usize].is_some() || positions[Role::Source as usize].is_some());
        Self { function, family, persistent, large, positions }
    }

    #[inline(always)]
    pub fn has(&self, role: Role) -> bool {
        self.position(role).is_some()
    }

    #[inline(always)]
    pub fn position(&self, role: Role) -> Option<usize> {
        self.positions[role as usize].map(usize::from)
    }
}
