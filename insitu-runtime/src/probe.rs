//! What the MPI wrappers tell the recorder.

use std::sync::OnceLock;

use mpi::ffi;
use rankscope_model::communication::{Kind, Members, Peer};
use rankscope_model::symbols::{Id, Symbol};

pub use crate::fault::{contain, lock};
pub use crate::loader::is_own_code;
use crate::record::lane::{self, Lane};
use crate::record::names;
use crate::session::{self, IN_MPI};
pub use crate::session::{around_finalize, never_start};
pub use crate::setup::never_copy;
use crate::{loader, setup};

/// An MPI function. It becomes a symbol when it is first called.
pub struct Function {
    name: &'static str,
    id: OnceLock<Id>,
}

impl Function {
    pub const fn new(name: &'static str) -> Self {
        Self { name, id: OnceLock::new() }
    }

    #[inline]
    pub fn id(&self) -> Id {
        *self.id.get_or_init(|| names::fixed(Symbol::Function(self.name.into())))
    }
}

/// Whether the recording should start with MPI: the program runs under `rankscope run`, and has not begun.
pub fn starts_with_mpi() -> bool {
    session::is_unstarted() && loader::is_preloaded()
}

/// Prepares for the end of MPI, and starts recording the world if that is wanted.
///
/// # Safety
/// The application has just initialised MPI on this thread.
pub unsafe fn after_mpi_init() {
    contain(|| {
        // It is not if the program has serial stubs in place of MPI.
        if !setup::mpi_is_running() {
            return;
        }
        setup::end_with_mpi();
        // SAFETY: MPI is running, and this thread may call it.
        unsafe {
            // A spawned job inherits the preload, but is no launch of the user's.
            let mut parent = ffi::RSMPI_COMM_NULL;
            ffi::PMPI_Comm_get_parent(&mut parent);
            if parent == ffi::RSMPI_COMM_NULL && starts_with_mpi() {
                session::start(ffi::RSMPI_COMM_WORLD);
            }
        }
    });
}

/// An MPI call of the application's in progress. If it is dropped, as by an exception from an error
/// handler, the call counts without traffic.
pub struct Entered(());

/// Call just before the real function. `None` if the call is not ours to record.
#[inline]
pub fn enter(function: &Function) -> Option<Entered> {
    if !session::is_live() || IN_MPI.replace(true) {
        return None;
    }
    let recording = contain(|| {
        let now_ns = session::settled_now_ns();
        let recording = session::is_recording();
        if recording {
            lane::with(|lane| lane.enter_function(function.id(), now_ns));
        }
        // The tree's own MPI calls count as part of this one, so that they never pass for useful work.
        session::pump_if_due(now_ns);
        recording
    });
    if recording != Some(true) {
        IN_MPI.set(false);
        return None;
    }
    Some(Entered(()))
}

impl Entered {
    /// Call just after the real function, with what it moved.
    #[inline]
    pub fn leave(self, describe: impl FnMut(&mut Traffic<'_>)) {
        std::mem::forget(self);
        leave(describe);
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        leave(|_| {});
    }
}

#[inline]
fn leave(mut describe: impl FnMut(&mut Traffic<'_>)) {
    contain(|| {
        // Before the clock is read, so that our work on the call is not taken for the application's.
        lane::with(|lane| describe(&mut Traffic(lane)));
        let mut now_ns = session::settled_now_ns();
        if session::pump_if_due(now_ns) {
            now_ns = session::settled_now_ns();
        }
        lane::with(|lane| lane.leave_function(now_ns));
    });
    IN_MPI.set(false);
}

pub struct Traffic<'a>(&'a mut Lane);

impl Traffic<'_> {
    /// Adds one payload to a function's bytes and sizes.
    #[inline]
    pub fn payload(&mut self, function: Id, bytes: u64) {
        self.0.count_bytes(function, bytes);
    }

    /// Adds one message to the matrix.
    #[inline]
    pub fn message(&mut self, kind: Kind, peer: Peer, bytes: u64) {
        self.0.count_message(kind, peer, bytes);
    }
}

/// The id that collectives on a communicator of these members are stored under.
pub fn group(members: Members) -> Id {
    names::group(members)
}

/// Tells of this rank's place in a new Cartesian communicator. Not from inside [`Entered::leave`].
pub fn grid(dims: Vec<u32>, coords: Vec<u32>) {
    session::with(session::settled_now_ns(), |session| session.outbox.offer_grid(dims, coords));
}

/// Stops or resumes the recording on this rank.
pub fn set_paused(paused: bool) {
    if session::is_unstarted() {
        lock(&session::WISHES).paused = paused;
    } else if session::is_recording() && !IN_MPI.get() {
        contain(|| {
            let now_ns = session::settled_now_ns();
            session::with(now_ns, |session| session.record(|recorder| recorder.set_paused(paused, now_ns)));
        });
    }
}
