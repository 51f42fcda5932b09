//! The tree of MPI messages that carries records from node to node, towards rank 0.
//!
//! Its ranks are the nodes' *leaders*. A message holds parcels from the sender's outbox, which are pieces of the nodes'
//! streams of records. The parent answers once it has moved them into its own outbox. That a send has completed would
//! not be enough: MPI can complete the receive while the parent's application is in some other call, and the parent's
//! helper thread could not then pass the parcels on. Nothing here blocks.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use mpi::ffi::{MPI_Comm, MPI_Request};
use mpi::raw::AsRaw;
use mpi::topology::{Color, Communicator, Group, SimpleCommunicator};
use mpi::{Rank, ffi};
use rankscope_log::OrLog;
use rankscope_model::record::{Record, Warning};
use rankscope_recorder::guard::{lock, warn};

use crate::outbox::{Outbox, Source};
use crate::trace::request;
use crate::tree_shape::FAN_IN;

const UNANSWERED_MESSAGES: usize = 4;
/// The most bytes in a message, and about the most that are being received at once.
const MESSAGE_BYTES: usize = 1 << 20;

/// The tag of a message to the parent. A child's last is its *end mark*, which is empty. If the child has abandoned
/// its recording, the end mark is its rank in the world instead, which is shorter than any parcel.
pub(crate) const UP: c_int = 0;
/// The tag of an answer, which is the newest request for a trace. An answer of one byte says that the parent has abandoned its recording.
pub(crate) const DOWN: c_int = 1;
pub(crate) const END_MARK_BYTES: usize = size_of::<u32>();

/// How many children have sent their end mark. It is outside the tree so that a rank which has abandoned its
/// recording, and the tree with it, can still read it.
pub(crate) static ENDED_CHILDREN: AtomicUsize = AtomicUsize::new(0);
pub(crate) const LOSS_WARNING: &str =
    "a signal handler called MPI_Finalize inside a hook; the end of the recording is lost";

/// Returns the record of the warning that `rank` has abandoned its recording.
pub(crate) fn loss_warning(rank: u32) -> Vec<u8> {
    let (warning, mut record) =
        (Warning { rank, cause: "stranded".into(), text: LOSS_WARNING.into() }, Vec::new());
    rankscope_format::encode(&Record::Warning(warning), &mut record).or_log("encode a warning");
    record
}

/// A rank's place in the tree. The default value is that of a rank which is no leader.
#[derive(Clone, Default)]
pub struct TreePosition {
    /// The number of this leader's node.
    pub node: u32,
    /// The number of nodes.
    pub nodes: u32,
    /// The rank to send to.
    pub parent: Option<Rank>,
    /// The ranks that send to this one.
    pub children: Vec<Rank>,
}

impl TreePosition {
    /// Works out this rank's position, collectively over `all`.
    pub(crate) fn find(all: &SimpleCommunicator, is_leader: bool) -> Self {
        let color = if is_leader { Color::with_value(0) } else { Color::undefined() };
        let Some(leaders) = all.split_by_color(color) else { return Self::default() };
        let (index, groups) = (leaders.rank(), [leaders.group(), all.group()]);
        let rank_of = |index| groups[0].translate_rank(index, &groups[1]);
        let children = index * FAN_IN + 1..leaders.size().min((index + 1) * FAN_IN + 1);
        Self {
            node: index as u32,
            nodes: leaders.size() as u32,
            parent: (index > 0).then(|| rank_of((index - 1) / FAN_IN)).flatten(),
            children: children.filter_map(rank_of).collect(),
        }
    }
}

/// A send or a receive in flight. MPI owns the bytes until it completes.
struct Transfer {
    request: MPI_Request,
    peer: Rank,
    bytes: Vec<u8>,
    is_pending: bool,
}

impl Drop for Transfer {
    /// Leaks the buffer of a pending request, which MPI may still use. That happens if a tree is dropped unfinished.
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
        warn("transport", || {
            format!("MPI error {code} on the way to rank 0; the recording of some nodes ends here")
        });
    }
    code == 0
}

/// One rank's part of the tree.
pub struct Tree {
    /// A private communicator, so that the application never sees these messages. It is set to return errors.
    comm: SimpleCommunicator,
    parent: Option<Rank>,
    /// The number of children that have not sent their end mark.
    children: usize,
    outbox: Arc<Mutex<Outbox>>,
    /// For each message that the parent has yet to answer, the number of the parcel after its last.
    unanswered: VecDeque<u64>,
    /// Whether the parent has abandoned its recording or cannot be reached, so that parcels are dropped.
    is_cut_off: bool,
    has_ended: bool,
    sends: Vec<Transfer>,
    receives: Vec<Transfer>,
}

// SAFETY: MPI handles are not tied to a thread, and `Tree::new` requires that callers keep to the thread level.
unsafe impl Send for Tree {}

impl Tree {
    /// Creates this rank's part of a tree on `comm`, which nothing else may use for point-to-point messages.
    ///
    /// # Safety
    /// The tree calls MPI, so it is progressed, ended and dropped only on threads that may call MPI then.
    pub unsafe fn new(comm: SimpleCommunicator, position: &TreePosition, outbox: Arc<Mutex<Outbox>>) -> Self {
        let (parent, children) = (position.parent, position.children.len());
        let (unanswered, sends, receives) = Default::default();
        Self {
            comm,
            parent,
            children,
            outbox,
            unanswered,
            is_cut_off: false,
            has_ended: false,
            sends,
            receives,
        }
    }

    pub(crate) fn comm(&self) -> MPI_Comm {
        self.comm.as_raw()
    }

    /// Whether this rank has a parent, or a child that has not ended.
    pub(crate) fn has_neighbours(&self) -> bool {
        self.parent.is_some() || !self.have_children_ended()
    }

    /// Whether all that the children send is in the outbox, or has been.
    pub fn have_children_ended(&self) -> bool {
        self.children == 0 && self.receives.is_empty()
    }

    /// Completes and starts transfers.
    pub fn progress(&mut self) {
        self.sends.retain_mut(|send| !send.is_complete());
        while self.children > 0
            && self.receives.iter().map(|receive| receive.bytes.len()).sum::<usize>() < MESSAGE_BYTES
            && self.takes_messages()
            && let Some(receive) = self.start_receive(UP)
        {
            let is_end_mark = usize::from(receive.bytes.len() <= END_MARK_BYTES);
            self.children -= is_end_mark;
            ENDED_CHILDREN.fetch_add(is_end_mark, Relaxed);
            self.receives.push(receive);
        }
        self.finish_receives();
        if let Some(parent) = self.parent {
            self.take_answers();
            self.send_parcels(parent);
        }
    }

    /// Whether to receive more from the children. While the way up stands still, they are better off with their own
    /// slots of the relay file than with a share of this node's.
    fn takes_messages(&self) -> bool {
        let outbox = lock(&self.outbox);
        outbox.has_room(Source::Children) && !(self.parent.is_some() && outbox.stands_still(Instant::now()))
    }

    /// Sends the end mark once the parent has answered everything. Call it when the outbox is empty for good. Returns
    /// whether this rank's part of the tree is over.
    pub fn try_end(&mut self) -> bool {
        if self.unanswered.is_empty() && !std::mem::replace(&mut self.has_ended, true) {
            self.parent.inspect(|&parent| self.send(parent, UP, Vec::new()));
        }
        self.has_ended && self.sends.is_empty()
    }

    /// Lets MPI work on the application's transfers, which another rank may be waiting for.
    pub(crate) fn let_mpi_progress(&self) {
        let mut found = 0;
        // SAFETY: the communicator is live, and `found` is a local. No message has this tag.
        succeeded(unsafe {
            ffi::PMPI_Iprobe(
                ffi::RSMPI_ANY_SOURCE,
                DOWN + 1,
                self.comm(),
                &mut found,
                ffi::RSMPI_STATUS_IGNORE,
            )
        });
    }

    fn send(&mut self, peer: Rank, tag: c_int, bytes: Vec<u8>) {
        // An empty vector's address is 1, which Open MPI takes for `MPI_IN_PLACE`.
        let data = if bytes.is_empty() { std::ptr::null() } else { bytes.as_ptr().cast() };
        // SAFETY: the buffer of `bytes` stays in `sends`, unmoved, until the request completes. Its length is at most
        // `MESSAGE_BYTES`.
        unsafe {
            let (mut request, length) = (ffi::RSMPI_REQUEST_NULL, bytes.len() as c_int);
            let is_sent = succeeded(ffi::PMPI_Isend(
                data,
                length,
                ffi::RSMPI_UINT8_T,
                peer,
                tag,
                self.comm(),
                &mut request,
            ));
            self.is_cut_off |= !is_sent && tag == UP;
            self.sends.push(Transfer { request, peer, bytes, is_pending: true });
        }
    }

    /// Starts to receive a message with this tag, if one has arrived.
    fn start_receive(&self, tag: c_int) -> Option<Transfer> {
        // SAFETY: all pointers are to live locals. Only this tree uses the communicator, so the receive matches the
        // probed message, and its buffer stays in the transfer until it completes.
        unsafe {
            let (comm, byte) = (self.comm(), ffi::RSMPI_UINT8_T);
            let (mut found, mut length, mut status) = (0, 0, std::mem::zeroed());
            // A probe that finds nothing may itself make MPI bring a message in, so it is tried twice.
            (0..2).find(|_| {
                succeeded(ffi::PMPI_Iprobe(ffi::RSMPI_ANY_SOURCE, tag, comm, &mut found, &mut status))
                    && found != 0
            })?;
            succeeded(ffi::PMPI_Get_count(&status, byte, &mut length));
            let (mut request, peer) = (ffi::RSMPI_REQUEST_NULL, status.MPI_SOURCE);
            let mut bytes = vec![0; length as usize];
            succeeded(ffi::PMPI_Irecv(
                bytes.as_mut_ptr().cast(),
                length,
                byte,
                peer,
                tag,
                comm,
                &mut request,
            ));
            Some(Transfer { request, peer, bytes, is_pending: true })
        }
    }

    /// Moves completed receives to the outbox, and answers them. Each child's messages stay in order, and no child
    /// holds up another.
    fn finish_receives(&mut self) {
        let mut waiting_for = Vec::new();
        for mut receive in std::mem::take(&mut self.receives) {
            if waiting_for.contains(&receive.peer) || !receive.is_complete() {
                waiting_for.push(receive.peer);
                self.receives.push(receive);
            } else if let Ok(rank) = receive.bytes.as_slice().try_into() {
                lock(&self.outbox).add_records(&loss_warning(u32::from_le_bytes(rank)));
            } else if !receive.bytes.is_empty() {
                lock(&self.outbox).add_message(&receive.bytes);
                self.send(receive.peer, DOWN, request::newest().to_le_bytes().into());
            }
        }
    }

    fn take_answers(&mut self) {
        while !self.unanswered.is_empty()
            && let Some(mut answer) = self.start_receive(DOWN)
        {
            // MPI sends a message of a few bytes eagerly, so it has arrived with its envelope.
            while !answer.is_complete() {}
            match answer.bytes.as_slice().try_into() {
                Ok(word) => request::receive(u64::from_le_bytes(word)),
                Err(_) => self.is_cut_off = true,
            }
            self.unanswered.pop_front().inspect(|&until| lock(&self.outbox).remove_received(until));
        }
    }

    fn send_parcels(&mut self, parent: Rank) {
        if self.is_cut_off {
            self.unanswered.clear();
            return lock(&self.outbox).remove_received(u64::MAX);
        }
        let from = self.unanswered.back().copied().unwrap_or(0);
        let next = (self.unanswered.len() < UNANSWERED_MESSAGES)
            .then(|| lock(&self.outbox).message(from, MESSAGE_BYTES));
        if let Some((message, until)) = next.flatten() {
            self.unanswered.push_back(until);
            self.send(parent, UP, message);
        }
    }
}
