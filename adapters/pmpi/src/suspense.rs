//! What a blocked call waits for, worked out from its clues on the watchdog's thread. Nothing here calls MPI.

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use mpi::ffi;
use rankscope_model::stall::{CollectiveId, Envelope, PostedReceive, RankWaitState, RequiredMembers, Wait};
use rankscope_runtime::mpi_events;
use rankscope_runtime::mpi_events::BlockedArgs;
use rustc_hash::FxHashSet;

use crate::arguments::{Handle, Word};
use crate::clues::{self, FORTRAN, split};
use crate::constants::{ANY_SOURCE, PROC_NULL};
use crate::peers::Peers;
use crate::spec::{Family, Role, Spec};
use crate::{kin, requests};

const MOST_REQUESTS: u64 = 1 << 20;

pub fn explain(spec: &'static Spec, clues: BlockedArgs) -> Vec<Wait> {
    let (known, mut waits) = (Peers::known(), Vec::new());
    let is_followed = match spec.family {
        Family::Complete => of_requests(clues, &known, &mut waits),
        _ if spec.has(Role::Request) => None,
        _ => of_call(spec, clues, &known, &mut waits),
    };
    is_followed.map_or(Vec::new(), |()| waits)
}

/// Adds what tells whether a message to or from this rank can be in transfer.
pub fn describe_point_to_point(posture: &mut RankWaitState) {
    if clues::has_inexact_counts() {
        (posture.message_counts, posture.posted_receives) = (None, None);
        return;
    }
    let known = Peers::known();
    let posted = |request| {
        let (spec, [comm, _, source]) =
            clues::maker_of(request).filter(|(spec, _)| spec.has(Role::Source))?;
        let (peers, (source, tag)) = (find(comm, &known)?, split(source));
        let from = if source == ANY_SOURCE { None } else { peers.world_rank(source)? };
        (spec.family == Family::Exchange).then(|| PostedReceive { from, envelope: incoming(peers, tag) })
    };
    let receives: Option<BTreeSet<_>> = open_receives().into_iter().map(posted).collect();
    posture.posted_receives = receives.filter(|_| !clues::has_freed_receives()).map(Vec::from_iter);
    posture.sent_envelopes = Some(clues::sent_envelopes());
}

fn open_receives() -> FxHashSet<Word> {
    requests::table().open_receives().collect()
}

fn incoming(peers: &Peers, tag: c_int) -> Envelope {
    let own = if peers.are_the_world() { Some(mpi_events::world_rank() as usize) } else { peers.own };
    Envelope {
        creation_hash: peers.kin.lineage(),
        tag: (tag >= 0).then_some(tag),
        dest: own.map(|own| own as c_int),
    }
}

type Known = [(Word, Arc<Peers>)];

/// Here and below, `None` if the call may end with no help from a rank of our world.
fn of_requests([address, count, _]: BlockedArgs, known: &Known, waits: &mut Vec<Wait>) -> Option<()> {
    // The call may end at any moment and take them with it, which the kernel, unlike a pointer, can bear.
    let mut handles =
        vec![0; Some(count).filter(|&count| count <= MOST_REQUESTS)? as usize * size_of::<Word>()];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut handles, address).ok()?;
    // SAFETY: it is a constant.
    let null = unsafe { ffi::RSMPI_REQUEST_NULL }.key();
    let open_receives = open_receives();
    for request in
        handles.as_chunks().0.iter().map(|&bytes| Word::from_ne_bytes(bytes)).filter(|&it| it != null)
    {
        match clues::maker_of(request) {
            // A persistent receive that is inactive, or one that is known to be complete.
            Some((spec, _))
                if spec.family == Family::Exchange
                    && spec.has(Role::Source)
                    && !open_receives.contains(&request) => {}
            Some((spec, clues)) => of_call(spec, clues, known, waits)?,
            None if clues::has_file_requests() => return None,
            None => waits.push(Wait::Unknown),
        }
    }
    Some(())
}

fn of_call(
    spec: &Spec,
    [comm, first, second]: BlockedArgs,
    known: &Known,
    waits: &mut Vec<Wait>,
) -> Option<()> {
    let is_between_two = spec.has(Role::Dest) || spec.has(Role::Source);
    if !spec.has(Role::Comm) {
        return None;
    }
    // A buffered send needs no receiver.
    if ["MPI_Bsend", "MPI_Ibsend"].iter().any(|name| spec.function.name.starts_with(name)) {
        return Some(());
    }
    let peers = find(comm, known);
    if peers.is_some_and(|peers| peers.external > 0) {
        return None;
    }
    let Some(peers) = peers.filter(|_| spec.family != Family::PostedExchange) else {
        return is_between_two.then(|| waits.push(Wait::Unknown));
    };
    if let (true, (dest, tag)) = (spec.has(Role::Dest), split(first))
        && dest != PROC_NULL
    {
        let is_counted = spec.has(Role::Request);
        let envelope = Envelope { creation_hash: peers.kin.lineage(), tag: Some(tag), dest: Some(dest) };
        waits.push(Wait::Send { to: peers.world_rank(dest)??, envelope, is_counted });
    }
    if let (true, (source, tag)) = (spec.has(Role::Source), split(second))
        && source != PROC_NULL
    {
        let envelope = incoming(peers, tag);
        waits.push(match source == ANY_SOURCE {
            true => Wait::AnySource { members: peers.sorted().clone(), envelope },
            false => Wait::Receive { from: peers.world_rank(source)??, envelope },
        });
    }
    if !is_between_two {
        // Of an intercommunicator we know one side only, and the starts of a persistent collective are not counted.
        peers.own.filter(|_| !spec.persistent)?;
        let root = if spec.has(Role::Root) { split(first).0 } else { 0 };
        let party = CollectiveId {
            communicator: peers.identity(),
            number: if spec.has(Role::Request) { first >> 32 } else { peers.kin.collectives() },
            function: spec.function.name.trim_end_matches("_c").into(),
            root,
            signature: kin::mark(spec, root),
        };
        waits.push(Wait::Collective {
            members: peers.sorted().clone(),
            id: party,
            needs: needs(spec, peers, root)?,
        });
    }
    Some(())
}

fn needs(spec: &Spec, peers: &Peers, root: c_int) -> Option<RequiredMembers> {
    let root = peers.world_rank(root)??;
    let is_root = root == mpi_events::world_rank();
    Some(match spec.family {
        Family::Reduce | Family::Gather if !is_root => RequiredMembers::Receivers,
        Family::Broadcast if is_root => RequiredMembers::Receivers,
        Family::Scan | Family::Neighbours => RequiredMembers::Unknown,
        // Some of the blocks may be empty.
        _ if spec.has(Role::Counts) || spec.has(Role::RecvCounts) => RequiredMembers::Unknown,
        Family::Scatter if is_root => RequiredMembers::Receivers,
        Family::Broadcast | Family::Scatter => RequiredMembers::Root(root),
        _ => RequiredMembers::AllMembers,
    })
}

fn find(comm: u64, known: &Known) -> Option<&Peers> {
    let is_it = |(handle, peers): &&(Word, Arc<Peers>)| match comm & FORTRAN {
        0 => *handle as u64 == comm,
        _ => peers.kin.fortran == Some(comm as c_int),
    };
    known.iter().find(is_it).map(|(_, peers)| &**peers)
}
