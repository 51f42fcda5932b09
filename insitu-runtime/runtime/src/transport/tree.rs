//! The tree that carries records to rank 0: first within each node, then across nodes.
//!
//! Nothing here blocks before [`Tree::drain`]. Sends are synchronous-mode, so one that completes has been
//! taken by the parent, and no queue can grow unseen inside MPI.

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

/// How many other nodes report to one node.
pub const FAN_IN: Rank = 16;
const SENDS_IN_FLIGHT: usize = 4;
/// A relay takes no more from its children while it holds this much.
const RELAY_BYTES: usize = 1 << 20;
pub(crate) const TAG: c_int = 0;
/// How many children have sent their end mark. It is outside the tree so that a rank which has lost its session
/// can still read it.
pub(crate) static ENDED_CHILDREN: AtomicUsize = AtomicUsize::new(0);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Where a rank stands in the tree.
pub(crate) struct TreePosition {
    pub(crate) parent: Option<Rank>,
    pub(crate) children: usize,
}

impl TreePosition {
    /// Collective over `all`, of which `node` is this node's share.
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

pub enum Upstream {
    Parent(Rank),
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

pub struct Tree {
    /// Private, so the application never sees our messages, and set to return its errors.
    comm: SimpleCommunicator,
    upstream: Upstream,
    /// Those that have not sent their end mark, an empty message.
    children: usize,
    sends: VecDeque<Transfer>,
    receives: VecDeque<Transfer>,
    /// Whole records that wait for room above.
    held: Vec<u8>,
}

// SAFETY: MPI handles are not tied to a thread, and callers keep to the application's thread level.
unsafe impl Send for Tree {}

impl Tree {
    pub fn new(comm: SimpleCommunicator, upstream: Upstream, children: usize) -> Self {
        Self { comm, upstream, children, sends: VecDeque::new(), receives: VecDeque::new(), held: Vec::new() }
    }

    pub(crate) fn comm(&self) -> ffi::MPI_Comm {
        self.comm.as_raw()
    }

    /// What controllers tell the run: on rank 0, once.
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

    /// Whether records can go up.
    pub fn has_room(&self) -> bool {
        match &self.upstream {
            Upstream::Parent(_) => self.sends.len() < SENDS_IN_FLIGHT,
            Upstream::Root(root) => root.has_room(),
        }
    }

    /// Tells the parent that nothing more will come.
    pub fn end(&mut self) {
        self.send(Vec::new());
    }

    /// Moves what can move. `own` is asked for this rank's records only if they can go at once.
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
            // SAFETY: `bytes` stays in `sends`, unmoved on the heap, until the request completes. It holds
            // a relay's share and a few records, each far below 2 GiB.
            &Upstream::Parent(peer) => unsafe {
                let (mut request, length) = (ffi::RSMPI_REQUEST_NULL, bytes.len() as c_int);
                let (data, comm) = (bytes.as_ptr().cast(), self.comm.as_raw());
                succeeded(ffi::PMPI_Issend(data, length, ffi::RSMPI_UINT8_T, peer, TAG, comm, &mut request));
                self.sends.push_back(Transfer { request, peer, bytes, is_pending: true });
            },
        }
    }

    fn start_receives(&mut self) {
        // A probe that finds nothing may itself bring a message in, so the first miss is not the end.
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

    /// Keeps each child's messages in order, without letting one child hold up another.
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

    /// Waits until the children have ended and all has gone up. On rank 0, returns the root.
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
