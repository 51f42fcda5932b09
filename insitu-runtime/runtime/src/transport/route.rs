//! Where a rank's encoded records go, without any MPI call.
//!
//! A *member* passes them to its node's *leader*. The leader puts them into its *outbox* as *parcels*, pieces of the
//! node's stream of records. From there the tree takes them on, or else the relay file. On rank 0, the writer does.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rankscope_format::relay_file::RelayFile;
use rankscope_recorder::guard::lock;

use super::file_relay::FileRelay;
use super::node::{Mailbox, Members};
use super::tree::loss_warning;
use crate::outbox::{Outbox, Source};
use crate::trace::request;
use crate::writer::Root;

/// A leader that has had no records for this long sends an empty parcel, so that rank 0 sees that the tree moves.
const SILENCE: Duration = Duration::from_millis(250);
const LEADER_BYTES_PER_TURN: usize = 128 << 10;

pub(crate) enum Route {
    Member {
        mailbox: Mailbox,
        /// The records that are being written to the mailbox, and how many of their bytes have been.
        unsent: (Vec<u8>, usize),
    },
    Leader(Box<Leader>),
}

pub(crate) struct Leader {
    mailbox: Option<Mailbox>,
    members: Members,
    outbox: Arc<Mutex<Outbox>>,
    /// When the node's stream last got a parcel.
    added_at: Instant,
    has_ended: bool,
    destination: Destination,
}

enum Destination {
    Writer(Root),
    /// The tree, and the relay file for when that stands still.
    Tree(FileRelay),
}

impl Route {
    pub(crate) fn member(mailbox: Mailbox) -> Self {
        Self::Member { mailbox, unsent: Default::default() }
    }

    /// Returns the route of a leader. `writer` is rank 0's, and any other has the relay file.
    pub(crate) fn leader(
        mailbox: Option<Mailbox>,
        outbox: Arc<Mutex<Outbox>>,
        writer: Option<Root>,
        relay_file: RelayFile,
    ) -> Self {
        let destination =
            writer.map_or_else(|| Destination::Tree(FileRelay::new(relay_file)), Destination::Writer);
        let members = mailbox.map(Members::of).unwrap_or_default();
        Self::Leader(Box::new(Leader {
            mailbox,
            members,
            outbox,
            added_at: Instant::now(),
            has_ended: false,
            destination,
        }))
    }

    /// Whether [`Self::progress`] may be given more records.
    pub(crate) fn has_room(&self) -> bool {
        match self {
            Self::Member { unsent: (records, _), .. } => records.is_empty(),
            Self::Leader(leader) => !leader.has_ended && lock(&leader.outbox).has_room(Source::OwnNode),
        }
    }

    /// Returns about how many bytes the route takes in a turn of the helper thread, with room to spare.
    pub(crate) fn bytes_per_turn(&self) -> usize {
        match self {
            Self::Member { mailbox, .. } => mailbox.ring_bytes() / 2,
            Self::Leader(_) => LEADER_BYTES_PER_TURN,
        }
    }

    /// Passes the newest request for a trace from the leader to the members.
    pub(crate) fn pass_on_trace_request(&self) {
        let mailbox = match self {
            Self::Member { mailbox, .. } => Some(mailbox),
            Self::Leader(leader) => leader.mailbox.as_ref(),
        };
        mailbox.inspect(|mailbox| request::receive(mailbox.share_trace_request(request::newest())));
    }

    /// Takes this rank's `own` records, if it has any, and moves all records on as far as they can go now.
    pub(crate) fn progress(&mut self, own: Vec<u8>) {
        match self {
            Self::Member { mailbox, unsent } => {
                if !own.is_empty() {
                    *unsent = (own, 0);
                }
                unsent.1 += mailbox.write(&unsent.0[unsent.1..]);
                if unsent.1 == unsent.0.len() {
                    *unsent = Default::default();
                }
            }
            Self::Leader(leader) => leader.progress(own),
        }
    }

    /// Tries to end the route, once this rank's last records have been given to it. Returns whether all records
    /// have left this rank. `children_have_ended` says that no node below will send any more.
    pub(crate) fn try_end(&mut self, children_have_ended: bool) -> bool {
        match self {
            Self::Member { mailbox, unsent: (records, _) } => {
                records.is_empty().then(|| mailbox.end()).is_some()
            }
            Self::Leader(leader) => {
                if children_have_ended && leader.members.have_ended() && !leader.has_ended {
                    lock(&leader.outbox).add_empty_parcel(true);
                    leader.has_ended = true;
                }
                leader.has_ended && lock(&leader.outbox).is_empty()
            }
        }
    }

    /// Returns the handle to the writer, on rank 0.
    pub(crate) fn writer(&mut self) -> Option<&mut Root> {
        let Self::Leader(leader) = self else { return None };
        if let Destination::Writer(root) = &mut leader.destination { Some(root) } else { None }
    }

    /// Returns the handle to the writer, on rank 0, and drops the rest.
    pub(crate) fn into_writer(self) -> Option<Root> {
        let Self::Leader(leader) = self else { return None };
        if let Destination::Writer(root) = leader.destination { Some(root) } else { None }
    }
}

impl Leader {
    fn progress(&mut self, mut records: Vec<u8>) {
        if lock(&self.outbox).has_room(Source::OwnNode) {
            let abandoned = self.members.read_into(&mut records);
            records.extend(abandoned.into_iter().flat_map(loss_warning));
        }
        let (mut outbox, now) = (lock(&self.outbox), Instant::now());
        if !records.is_empty() {
            outbox.add_records(&records);
            self.added_at = now;
        }
        match &mut self.destination {
            Destination::Writer(root) => root.take_from(&mut outbox),
            Destination::Tree(relay) => {
                if now - self.added_at >= SILENCE && outbox.has_room(Source::OwnNode) && !self.has_ended {
                    outbox.add_empty_parcel(false);
                    self.added_at = now;
                }
                if outbox.stands_still(now) && outbox.has_records() {
                    drop(outbox);
                    relay.start(&self.outbox);
                }
            }
        }
    }
}
