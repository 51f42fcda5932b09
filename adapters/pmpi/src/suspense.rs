//! What a blocked call waits for, worked out from its clues on the watchdog's thread. Nothing here calls MPI.

use std::ffi::c_int;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use mpi::ffi;
use rankscope_model::stall::{Envelope, Party, Wait};
use rankscope_runtime::probe::Clues;

use crate::arguments::{Handle, Word};
use crate::clues::{self, FORTRAN, split};
use crate::constants::{ANY_SOURCE, PROC_NULL};
use crate::kin;
use crate::peers::Peers;
use crate::spec::{Family, Role, Spec};

const MOST_REQUESTS: u64 = 1 << 20;

pub fn explain(spec: &'static Spec, clues: Clues) -> Vec<Wait> {
    let (known, mut waits) = (Peers::known(), Vec::new());
    let is_followed = match spec.family {
        Family::Complete => of_requests(clues, &known, &mut waits),
        _ if spec.has(Role::Request) => None,
        _ => of_call(spec, clues, &known, &mut waits),
    };
    is_followed.map_or(Vec::new(), |()| waits)
}

type Known = [(Word, Arc<Peers>)];

/// Here and below, `None` if the call may end with no help from a rank of our world.
fn of_requests([address, count, _]: Clues, known: &Known, waits: &mut Vec<Wait>) -> Option<()> {
    // The call may end at any moment and take them with it, which the kernel, unlike a pointer, can bear.
    let mut handles =
        vec![0; Some(count).filter(|&count| count <= MOST_REQUESTS)? as usize * size_of::<Word>()];
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut handles, address).ok()?;
    // SAFETY: it is a constant.
    let null = unsafe { ffi::RSMPI_REQUEST_NULL }.key();
    for request in
        handles.as_chunks().0.iter().map(|&bytes| Word::from_ne_bytes(bytes)).filter(|&it| it != null)
    {
        match clues::maker_of(request) {
            Some((spec, clues)) => of_call(spec, clues, known, waits)?,
            None if clues::has_file_requests() => return None,
            None => waits.push(Wait::Unknown),
        }
    }
    Some(())
}

fn of_call(spec: &Spec, [comm, first, second]: Clues, known: &Known, waits: &mut Vec<Wait>) -> Option<()> {
    let is_between_two = spec.has(Role::Dest) || spec.has(Role::Source);
    if !spec.has(Role::Comm) {
        return None;
    }
    let peers = find(comm, known);
    if peers.is_some_and(|peers| peers.external > 0) {
        return None;
    }
    let Some(peers) = peers.filter(|_| spec.family != Family::PostedExchange) else {
        return is_between_two.then(|| waits.push(Wait::Unknown));
    };
    let envelope = |tag: c_int| Envelope { lineage: peers.kin.lineage(), tag: (tag >= 0).then_some(tag) };
    if let (true, (dest, tag)) = (spec.has(Role::Dest), split(first))
        && dest != PROC_NULL
    {
        let is_tallied = spec.has(Role::Request);
        waits.push(Wait::Send { to: peers.world_rank(dest)??, envelope: envelope(tag), is_tallied });
    }
    if let (true, (source, tag)) = (spec.has(Role::Source), split(second))
        && source != PROC_NULL
    {
        waits.push(match source == ANY_SOURCE {
            true => Wait::AnySource { members: peers.sorted().clone(), envelope: envelope(tag) },
            false => Wait::Receive { from: peers.world_rank(source)??, envelope: envelope(tag) },
        });
    }
    if !is_between_two {
        // Of an intercommunicator we know one side only.
        peers.own?;
        let root = if spec.has(Role::Root) { split(first).0 } else { 0 };
        let party = Party {
            communicator: peers.identity(),
            number: if spec.has(Role::Request) { first >> 32 } else { peers.kin.collectives() },
            function: spec.function.name.trim_end_matches("_c").into(),
            root,
            mark: kin::mark(spec, root),
        };
        waits.push(Wait::Collective { members: peers.sorted().clone(), party });
    }
    Some(())
}

fn find(comm: u64, known: &Known) -> Option<&Peers> {
    let is_it = |(handle, peers): &&(Word, Arc<Peers>)| match comm & FORTRAN {
        0 => *handle as u64 == comm,
        _ => peers.kin.fortran == Some(comm as c_int),
    };
    known.iter().find(is_it).map(|(_, peers)| &**peers)
}
