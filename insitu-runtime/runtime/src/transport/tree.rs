//! The tree of ranks that carries encoded records to rank 0: first to each node's first rank, then between nodes.
//!
//! Nothing here blocks before [`Tree::drain`]. Sends are in synchronous mode, so one that completes has been
//! received by the parent, and no queue can grow unseen inside MPI. A rank's last message is the *end mark*, which
//! is empty.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mpi::collective::Root as _;
use mpi::ffi::MPI_Request;
use mpi::raw::AsRaw;
use mpi::topology::{Color, Communicator, Group, SimpleCommunicator};
use mpi::{Rank, ffi};
use rankscope_recorder::guard::warn;

use crate::writer::{ControlInbox, Root};

/// How many other nodes send to one node.
pub const FAN_IN: Rank = 16;
const SENDS_IN_FLIGHT: usize = 4;
/// A rank receives no more from its children while it holds this many bytes of theirs.
const RELAY_BYTES: usize = 1 << 20;
pub(crate) const TAG: c_int = 0;
/// How many children have sent their end mark. It is outside the tree so that a rank which has abandoned its
/// recording, and the tree with it, can still read it.
pub(crate) static ENDED_CHILDREN: AtomicUsize = AtomicUsize::new(0);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// A rank's parent, which rank 0 lacks, and its number of children.
pub(crate) struct TreePosition {
    pub(crate) parent: Option<Rank>,
    pub(crate) children: usize,
}

impl TreePosition {
    /// Works out this rank's position, collectively over `all`. `node` is the ranks of `all` on this node.
    pub(crate) fn find(all: &SimpleCommunicator, node: &SimpleCommunicator) -> Self {
        let mut leader = all.rank();
        node.process_at_rank(0).broadcast_into(&mut leader);
        let color = if leader == all.rank() { Color::with_value(0) } else { Color::undefined() };
        let Some(leaders) = all.split_by_color(color) else {
            return Self { parent: Some(leader), children: 0 };
        };
        let index = leaders.rank();
        let parent = (index > 0).then(|| leaders.group().translate_rank((index - 1) / FAN_IN, &all.group()));
        let nodes_below = (leaders.size() - (index * FAN_IN + 1)).clamp(0, FAN_IN);
        Self { parent: parent.flatten(), children: (node.size() - 1 + nodes_below) as usize }
    }
}

/// Where a rank's records go.
pub enum Upstream {
    /// To this rank of the tree's communicator.
    Parent(Rank),
    /// To the writer thread, on rank 0.
    Root(Root),
}

/// A send or a receive in flight. MPI owns the bytes until it completes.
struct Transfer {
    request: MPI_Request,
    peer: Rank,
    bytes: Vec<u8>,
    is_pending: bool,
}

impl Drop for Transfer {
    /// Leaks the buffer of a pending request, which MPI may still use. That happens if a tree is dropped undrained.
    fn drop(&mut self) {
        if self.is_pending {
            std::mem::forget(std::mem::take(&mut self.bytes));
        }
    }
}

impl Transfer {
    fn is_complete(&mut self) -> bool {
        let mut done = 0;
        // SAFETY: the request is ours; once complete it is null, which tests as complete.
        let failed =
            !succeeded(unsafe { ffi::PMPI_Test(&mut self.request, &mut done, ffi::RSMPI_STATUS_IGNORE) });
        self.is_pending = done == 0 && !failed;
        !self.is_pending
    }
}

fn succeeded(code: c_int) -> bool {
    if code != 0 {
        warn("transport", || format!("MPI error {code} on the way to rank 0; the recording has gaps"));
    }
    code == 0
}

/// One rank's part of the tree.
pub struct Tree {
    /// A private communicator, so that the application never sees these messages. It is set to return errors.
    comm: SimpleCommunicator,
    upstream: Upstream,
    /// The number of children that have not sent their end mark.
    children: usize,
    sends: VecDeque<Transfer>,
    receives: VecDeque<Transfer>,
    /// Whole records that wait until they can be sent upstream.
    held: Vec<u8>,
}

// SAFETY: MPI handles are not tied to a thread, and `Tree::new` requires that callers keep to the thread level.
unsafe impl Send for Tree {}

impl Tree {
    /// Creates this rank's part of a tree on `comm`, which nothing else may use for point-to-point messages.
    ///
    /// # Safety
    /// The tree calls MPI, so it is progressed, ended, drained and dropped only on threads that may call MPI then.
    pub unsafe fn new(comm: SimpleCommunicator, upstream: Upstream, children: usize) -> Self {
        Self { comm, upstream, children, sends: VecDeque::new(), receives: VecDeque::new(), held: Vec::new() }
    }

    pub(crate) fn comm(&self) -> ffi::MPI_Comm {
        self.comm.as_raw()
    }

    /// Returns the users' steering requests. Only the first call on rank 0 gets them.
    pub(crate) fn take_inbox(&mut self) -> Option<ControlInbox> {
        if let Upstream::Root(root) = &mut self.upstream { root.inbox.take() } else { None }
    }

    /// Whether there is nothing to do until this rank has records of its own.
    pub fn is_idle(&self) -> bool {
        self.children == 0 && self.sends.is_empty() && self.receives.is_empty() && self.held.is_empty()
    }

    pub(crate) fn is_root(&self) -> bool {
        matches!(self.upstream, Upstream::Root(_))
    }

    /// Whether records can be sent upstream now.
    pub fn has_room(&self) -> bool {
        match &self.upstream {
            Upstream::Parent(_) => self.sends.len() < SENDS_IN_FLIGHT,
            Upstream::Root(root) => root.has_room(),
        }
    }

    /// Sends the end mark, which tells the parent that nothing more will come.
    pub fn end(&mut self) {
        self.send(Vec::new());
    }

    /// Completes and starts transfers, without blocking. `own` is asked for this rank's records only if they can
    /// be sent at once.
    pub fn progress(&mut self, own: impl FnOnce() -> Vec<u8>) {
        while self.sends.front_mut().is_some_and(Transfer::is_complete) {
            self.sends.pop_front();
        }
        self.start_receives();
        self.finish_receives();
        if self.has_room() {
            self.held.extend(own());
            if !self.held.is_empty() {
                let records = std::mem::take(&mut self.held);
                self.send(records);
            }
        }
    }

    fn send(&mut self, bytes: Vec<u8>) {
        match &self.upstream {
            Upstream::Root(root) => root.write(bytes),
            // SAFETY: the buffer of `bytes` stays in `sends`, unmoved, until the request completes. It holds about
            // `RELAY_BYTES` and a few records, so its length is far below 2 GiB.
            &Upstream::Parent(peer) => unsafe {
                let (mut request, length) = (ffi::RSMPI_REQUEST_NULL, bytes.len() as c_int);
                let (data, comm) = (bytes.as_ptr().cast(), self.comm.as_raw());
                succeeded(ffi::PMPI_Issend(data, length, ffi::RSMPI_UINT8_T, peer, TAG, comm, &mut request));
                self.sends.push_back(Transfer { request, peer, bytes, is_pending: true });
            },
        }
    }

    fn start_receives(&mut self) {
        // A probe that finds nothing may itself make MPI bring a message in, so it is tried twice.
        let mut misses = 0;
        while self.children > 0 && self.held.len() < RELAY_BYTES && misses < 2 {
            // SAFETY: all pointers are to live locals. Only this tree uses the communicator, so the receive
            // matches the probed message, and its buffer stays in `receives` until it completes.
            unsafe {
                let (comm, byte) = (self.comm.as_raw(), ffi::RSMPI_UINT8_T);
                let (mut found, mut length, mut status) = (0, 0, std::mem::zeroed());
                succeeded(ffi::PMPI_Iprobe(ffi::RSMPI_ANY_SOURCE, TAG, comm, &mut found, &mut status));
                if found == 0 {
                    misses += 1;
                    continue;
                }
                succeeded(ffi::PMPI_Get_count(&status, byte, &mut length));
                let (mut request, peer) = (ffi::RSMPI_REQUEST_NULL, status.MPI_SOURCE);
                let mut bytes = vec![0; length as usize];
                succeeded(ffi::PMPI_Irecv(
                    bytes.as_mut_ptr().cast(),
                    length,
                    byte,
                    peer,
                    TAG,
                    comm,
                    &mut request,
                ));
                self.children -= usize::from(length == 0);
                ENDED_CHILDREN.fetch_add(usize::from(length == 0), Relaxed);
                self.receives.push_back(Transfer { request, peer, bytes, is_pending: true });
            }
            if self.receives.iter().map(|receive| receive.bytes.len()).sum::<usize>() >= RELAY_BYTES {
                return;
            }
        }
    }

    /// Moves completed receives to `held`. Each child's messages stay in order, and no child holds up another.
    fn finish_receives(&mut self) {
        let mut waiting_for = Vec::new();
        self.receives.retain_mut(|receive| {
            let waits = waiting_for.contains(&receive.peer) || !receive.is_complete();
            if waits {
                waiting_for.push(receive.peer);
            } else {
                self.held.append(&mut receive.bytes);
            }
            waits
        });
    }

    /// Sends `own`, and waits until all children have ended and everything has been sent. Rank 0 gets its writer
    /// back.
    pub fn drain(mut self, mut own: Vec<u8>) -> Option<Root> {
        let mut ended = false;
        loop {
            self.progress(|| std::mem::take(&mut own));
            if self.is_idle() && own.is_empty() {
                match self.upstream {
                    Upstream::Root(root) => return Some(root),
                    Upstream::Parent(_) if ended => return None,
                    Upstream::Parent(_) => self.end(),
                }
                ended = true;
            }
            if let Upstream::Root(root) = &mut self.upstream {
                root.give_up_if_stuck();
            }
            std::thread::sleep(DRAIN_POLL_INTERVAL);
        }
    }
}
