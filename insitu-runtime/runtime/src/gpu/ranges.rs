//! Records the ranges of NVTX and ROCTx as tasks, which are named, timed regions of the program.
//!
//! Pushed ranges nest on their thread, separately in each *domain*, which is a name space for a library's ranges. A
//! domain is given by its name as a C string at a fixed address, and is null for the default one. Started ranges
//! may overlap and may end on any thread.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_config::frameworks::other_nvtx_tool;
use rankscope_recorder::patch::NO_PATCH;
use rankscope_recorder::pthread_local::PthreadLocal;
use rankscope_recorder::task::{self, Handle};
use rankscope_recorder::{range, state};

use crate::host::Process;
use crate::notes::Notes;
use crate::task_names::Label;
use crate::{clock, session};

const HOST_TIME: &str = "host time: a range ends when the host leaves it, although its kernels may still run";
/// A program that pushes more ranges than this without a pop has its oldest ones forgotten.
const MOST_OPEN: usize = 4096;

/// The library through which a range has come.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// NVIDIA's NVTX.
    Nvtx,
    /// AMD's ROCTx.
    Roctx,
}

/// For each source, whether it is recorded, and whether the metadata says how to read its times.
static IS_WANTED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; _];
static IS_LABELLED: [AtomicBool; 2] = [const { AtomicBool::new(false) }; _];

#[derive(Default)]
struct ThreadRanges {
    /// The source, the domain and the task of each pushed range. The task is 0 if it has not begun.
    open: Vec<(Source, *const c_char, Handle)>,
    /// Room to join a domain's name to a range's.
    name: Vec<u8>,
}

static THREAD: PthreadLocal<ThreadRanges> = PthreadLocal::new();

impl Source {
    pub(super) fn set_wanted(self, is_wanted: bool) {
        IS_WANTED[self as usize].store(is_wanted, Relaxed);
    }

    pub(super) fn is_wanted(self) -> bool {
        IS_WANTED[self as usize].load(Relaxed)
    }

    /// Returns whether a range is recorded now. The first one that is labels the times.
    fn records(self) -> bool {
        let records = state::is_recording() && self.is_wanted();
        if records && !IS_LABELLED[self as usize].load(Relaxed) {
            IS_LABELLED[self as usize].store(true, Relaxed);
            let key = if self == Self::Nvtx { "NVTX times" } else { "ROCTx times" };
            session::with(clock::now_ns(), |session| session.notes.set_metadata(key, HOST_TIME));
        }
        records
    }
}

/// Says in the metadata that NVTX's ranges are missing, if another tool gets them.
pub(crate) fn note_other_tool(notes: &mut Notes) {
    if let Some(variable) = other_nvtx_tool().filter(|_| Source::Nvtx.is_wanted()) {
        notes.set_metadata(
            "NVTX times",
            &format!("not recorded: the ranges are left to the tool in {variable}"),
        );
    }
}

/// Returns the task's name: the range's own in the default domain, and else `domain:name`.
///
/// # Safety
/// `domain` and `name` are null, or C strings that outlive the result.
unsafe fn task_name(domain: *const c_char, name: *const c_char, room: &mut Vec<u8>) -> &[u8] {
    // SAFETY: a pointer that is not null is a C string.
    let [domain, name] =
        [domain, name].map(|it| (!it.is_null()).then(|| unsafe { CStr::from_ptr(it) }.to_bytes()));
    let name = name.filter(|name| !name.is_empty()).unwrap_or(b"(unnamed)");
    let Some(domain) = domain else { return name };
    room.clear();
    [domain, b":", name].into_iter().for_each(|part| room.extend_from_slice(part));
    room
}

/// Begins a range inside the calling thread's open ones.
///
/// # Safety
/// `domain` and `name` are null or C strings.
pub unsafe fn push(source: Source, domain: *const c_char, name: *const c_char) {
    let records = source.records();
    THREAD.with(|ThreadRanges { open, name: room }| {
        // SAFETY: the conditions are this function's own.
        let mut begin =
            || task::begin::<Process>(Label(&unsafe { task_name(domain, name, room) }.into()), NO_PATCH);
        let handle = if records { begin() } else { 0 };
        if open.len() == MOST_OPEN {
            open.drain(..MOST_OPEN / 2);
        }
        open.push((source, domain, handle));
    });
}

/// Ends the calling thread's innermost pushed range of this domain.
pub fn pop(source: Source, domain: *const c_char) {
    THREAD.with(|ThreadRanges { open, .. }| {
        let at = open.iter().rposition(|range| (range.0, range.1) == (source, domain));
        if let Some((_, _, handle @ 1..)) = at.map(|at| open.remove(at)) {
            task::end::<Process>(handle);
        }
    });
}

/// Starts a range, and returns the ID to pass to [`end`]. It is 0 if the range is not recorded.
///
/// # Safety
/// `domain` and `name` are null or C strings.
pub unsafe fn start(source: Source, domain: *const c_char, name: *const c_char) -> u64 {
    let start = |own: &mut ThreadRanges| {
        // SAFETY: the conditions are this function's own.
        range::start::<Process>(Label(&unsafe { task_name(domain, name, &mut own.name) }.into()))
    };
    source.records().then(|| THREAD.with(start)).flatten().unwrap_or(0)
}

/// Ends a started range, on any thread.
pub fn end(id: u64) {
    range::end::<Process>(id);
}
