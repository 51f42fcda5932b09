//! Rank 0's decision at a steer hook, and the broadcast that takes it to the other ranks.
//!
//! The *steer hook* is the collective call at which a user can pause the run and change its variables.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use mpi::ffi;
use mpi::ffi::{MPI_Comm, MPI_Request};
use rankscope_recorder::guard::warn;
use rankscope_recorder::host::Host;

use crate::host::Process;
use crate::tree_progress;

/// How long a waiting rank sleeps between two tests of its request.
const POLL_INTERVAL: Duration = Duration::from_millis(2);

/// The new value of a steered variable, or the mark that a command has been given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Value {
    Integer(i64),
    Real(f64),
    Flag(bool),
    Command,
}

/// What rank 0 tells all ranks to do.
#[derive(Debug, PartialEq)]
pub(crate) enum SteeringBroadcast {
    /// Return from the hook.
    Continue,
    /// Stay in the hook, asleep.
    Pause,
    /// Return from the hook, and skip it from now on.
    End,
    /// Store a change to the variable or command of this name. Another decision follows.
    Change(String, Value),
}

impl SteeringBroadcast {
    /// Encodes the decision as a header (its kind, its value and the length of its name) and the name.
    fn pack(self) -> ([u64; 3], Vec<u8>) {
        let (kind, bits, name) = match self {
            Self::Continue => (1, 0, String::new()),
            Self::Pause => (2, 0, String::new()),
            Self::End => (0, 0, String::new()),
            Self::Change(name, Value::Integer(value)) => (3, value as u64, name),
            Self::Change(name, Value::Real(value)) => (4, value.to_bits(), name),
            Self::Change(name, Value::Flag(value)) => (5, value.into(), name),
            Self::Change(name, Value::Command) => (6, 0, name),
        };
        ([kind, bits, name.len() as u64], name.into_bytes())
    }

    fn unpack([kind, bits, _]: [u64; 3], name: &[u8]) -> Self {
        let change = |value| Self::Change(String::from_utf8_lossy(name).into(), value);
        match kind {
            1 => Self::Continue,
            2 => Self::Pause,
            3 => change(Value::Integer(bits as i64)),
            4 => change(Value::Real(f64::from_bits(bits))),
            5 => change(Value::Flag(bits != 0)),
            6 => change(Value::Command),
            _ => Self::End,
        }
    }
}

/// How a rank waits for a collective.
#[derive(Clone, Copy)]
pub(crate) enum Waiting {
    /// In `MPI_Wait`, which is quickest but keeps the CPU busy.
    Busy,
    Asleep,
}

/// The communicator that carries records to rank 0. After set-up, only steering runs collectives on it.
#[derive(Clone, Copy)]
pub(crate) struct SteeringComm(MPI_Comm);

// SAFETY: MPI handles are not tied to a thread.
unsafe impl Send for SteeringComm {}

impl SteeringComm {
    /// Wraps the communicator.
    ///
    /// # Safety
    /// `comm` outlives the result, and only threads that may call MPI use the result.
    pub(crate) unsafe fn new(comm: MPI_Comm) -> Self {
        Self(comm)
    }

    /// Returns rank 0's `decision` on every rank, or `End` if MPI fails. It is collective.
    pub(crate) fn broadcast_decision(
        self,
        decision: SteeringBroadcast,
        waiting: Waiting,
    ) -> SteeringBroadcast {
        let (mut head, mut name) = decision.pack();
        let mut succeeded = self.broadcast(&mut head, waiting);
        name.resize(if succeeded { head[2] as usize } else { 0 }, 0);
        succeeded &= name.is_empty() || self.broadcast(&mut name, waiting);
        if succeeded { SteeringBroadcast::unpack(head, &name) } else { SteeringBroadcast::End }
    }

    pub(crate) fn barrier(self, waiting: Waiting) {
        // SAFETY: `new` requires a live communicator and a thread that may call MPI.
        complete(waiting, |request| unsafe { ffi::PMPI_Ibarrier(self.0, request) });
    }

    fn broadcast<T: mpi::traits::Equivalence>(self, values: &mut [T], waiting: Waiting) -> bool {
        let (length, start) = (size_of_val(values) as c_int, values.as_mut_ptr().cast::<c_void>());
        // SAFETY: `new` requires a live communicator and a thread that may call MPI. `values` is plain data, and
        // stays borrowed until the request is complete.
        complete(waiting, |request| unsafe {
            ffi::PMPI_Ibcast(start, length, ffi::RSMPI_UINT8_T, 0, self.0, request)
        })
    }
}

/// Starts a non-blocking collective, waits for it, and returns whether it succeeded. All ranks must use the
/// non-blocking form, however they wait, because MPI does not match it with the blocking one.
fn complete(waiting: Waiting, start: impl FnOnce(&mut MPI_Request) -> c_int) -> bool {
    // SAFETY: the request is a live local, and the rest are constants.
    let code = unsafe {
        let (mut request, mut done) = (ffi::RSMPI_REQUEST_NULL, 0);
        let mut code = start(&mut request);
        while code == 0 && done == 0 {
            match waiting {
                Waiting::Busy => (code, done) = (ffi::PMPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE), 1),
                Waiting::Asleep => code = ffi::PMPI_Test(&mut request, &mut done, ffi::RSMPI_STATUS_IGNORE),
            }
            if done == 0 {
                sleep_and_progress();
            }
        }
        code
    };
    if code != 0 {
        warn("steer transport", || format!("MPI error {code} in the steer hook"));
    }
    code == 0
}

/// Sleeps for one poll interval, and keeps records moving towards rank 0.
pub(crate) fn sleep_and_progress() {
    tree_progress::from_mpi_call(Process::now_after_closing_ticks());
    std::thread::sleep(POLL_INTERVAL);
}
