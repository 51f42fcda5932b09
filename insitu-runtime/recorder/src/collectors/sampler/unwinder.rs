//! Turns a sample's registers and copied stack into the frames that are recorded.
//!
//! It unwinds by the tables that C++ exceptions use, so it needs no frame pointers. It then drops the frames that say
//! nothing about the program: those inside MPI, rankscope and the Python interpreter, and those that start a thread.

use std::sync::Arc;

use framehop::{CacheNative, MayAllocateDuringUnwind, UnwindRegsNative, Unwinder as _};
use rankscope_model::limits::STACK_DEPTH;
use rankscope_model::samples::Activity;
use rankscope_model::stack::{Module, Placeholder, StackFrame};
use rustc_hash::FxHashMap;

use super::modules::{Current, LoadedModule, Role};
use super::sample::Sample;
use crate::collectors::gpu_use;

/// A thread is started by at most this many frames.
const START_FRAMES: usize = 3;

/// A frame, with the module that it refers to.
pub(super) type Frame = (StackFrame, Option<Arc<Module>>);

/// A wrapper of rankscope's.
#[derive(Clone, Copy)]
pub enum Wrapper {
    /// That of the MPI function with this name.
    Mpi(&'static str),
    /// That of any other function, such as one of the C library.
    Other,
}

pub(super) struct Unwinder {
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// The wrappers, by the address of their first instruction.
    wrappers: FxHashMap<u64, Wrapper>,
}

/// An address within a frame's current instruction, and its module.
type Native<'a> = (u64, &'a LoadedModule);

impl Unwinder {
    pub(super) fn new(wrappers: Vec<(usize, Wrapper)>) -> Self {
        let wrappers = wrappers.into_iter().map(|(address, wrapper)| (address as u64, wrapper)).collect();
        Self { cache: CacheNative::new(), wrappers }
    }

    /// Returns the stack's frames, innermost first, and whether they reach the thread's start.
    fn walk<'a>(
        &mut self,
        modules: &mut Current<'a>,
        sample: &Sample,
        stack: &[u8],
    ) -> (Vec<Native<'a>>, bool) {
        let from = sample.registers;
        let registers = cfg_select! {
            target_arch = "x86_64" => UnwindRegsNative::new(from.instruction, from.stack, from.frame),
            _ => UnwindRegsNative::new_with_ptr_auth_mask(
                framehop::aarch64::PtrAuthMask::from_max_known_address(modules.unwinder.max_known_code_address()),
                from.link, from.stack, from.frame),
        };
        let mut read_word = |address: u64| {
            let bytes =
                address.checked_sub(from.stack).and_then(|at| stack.get(at as usize..)?.first_chunk());
            bytes.copied().map(u64::from_ne_bytes).ok_or(())
        };
        let mut walker =
            modules.unwinder.iter_frames(from.instruction, registers, &mut self.cache, &mut read_word);
        let mut frames: Vec<Native<'a>> = Vec::with_capacity(32);
        loop {
            match walker.next() {
                Ok(Some(frame)) if frames.len() < STACK_DEPTH => match modules.at(frame.address_for_lookup())
                {
                    Some(module) => frames.push((frame.address_for_lookup(), module)),
                    None => return (frames, false),
                },
                // Code without an unwind table can look like the end of the stack.
                Ok(None) => {
                    let is_whole = frames.last().and_then(|last| modules.function_start(last.0)).is_some();
                    return (frames, is_whole);
                }
                _ => return (frames, false),
            }
        }
    }

    /// Returns a sample's frames, outermost first, and what its thread was doing. `python` has the thread's Python
    /// frames, outermost first. Returns `None` if a wrapper times the call that the sample is from, and samples it itself.
    pub(super) fn frames(
        &mut self,
        modules: &mut Current<'_>,
        sample: &Sample,
        stack: &[u8],
        python: Vec<Frame>,
        is_main: bool,
    ) -> Option<(Vec<Frame>, Activity)> {
        let (mut native, is_whole) = self.walk(modules, sample, stack);
        let (mut innermost, mut activity) =
            (native.is_empty().then_some(Placeholder::Unknown).map(StackFrame::Placeholder), sample.activity);
        let mut is_running = activity == Activity::Compute;
        let is_own = |frame: &Native<'_>| frame.1.role == Role::Own;
        let mut wrapper_at = |at: usize| {
            let (address, module) = native[at];
            let start = matches!(module.role, Role::Own | Role::ProgramWithOwn)
                .then(|| modules.function_start(address));
            Some((at, *self.wrappers.get(&start??)?))
        };
        let in_mpi =
            (0..native.len()).rev().filter_map(&mut wrapper_at).find_map(|(at, wrapper)| match wrapper {
                Wrapper::Mpi(name) => Some((at, StackFrame::Mpi(name.into()))),
                Wrapper::Other => None,
            });
        // A stack that is cut may end before it reaches the wrapper.
        let in_mpi = in_mpi.or_else(|| {
            let is_inside = !is_whole && native.last()?.1.role == Role::Mpi;
            is_inside.then(|| (native.len() - 1, StackFrame::Placeholder(Placeholder::Mpi)))
        });
        let outermost_own = native.iter().rposition(is_own).filter(|&at| wrapper_at(at).is_none());
        if let Some((at, frame)) = in_mpi.filter(|_| is_running) {
            (innermost, activity, is_running) = (Some(frame), Activity::Mpi, false);
            native.drain(..=at);
        } else if let Some(at) =
            outermost_own.or(native.first().is_some_and(is_own).then_some(0)).filter(|_| is_running)
        {
            (innermost, is_running) = (Some(StackFrame::Placeholder(Placeholder::Own)), false);
            native.drain(..=at);
        }
        // A driver that yields in a loop spends much of those calls in user space.
        let is_drivers_call = |pair: &[Native<'_>]| is_own(&pair[0]) && pair[1].1.role == Role::GpuDriver;
        if is_running && is_main && native.windows(2).any(is_drivers_call) {
            return None;
        }
        native.retain(|frame| !is_own(frame));
        // A driver's own threads have only the C library above it.
        let mut callers = native.iter().map(|it| it.1.role).skip_while(|&role| role != Role::GpuDriver);
        if callers.any(|role| !matches!(role, Role::GpuDriver | Role::CLibrary)) {
            gpu_use::note_use();
        }

        let mut frames = python;
        if !frames.is_empty() {
            native.truncate(native.iter().position(|it| it.1.role == Role::Python).unwrap_or(native.len()));
        } else if is_whole {
            let outer = native.len().saturating_sub(START_FRAMES).max(1).min(native.len());
            let started = native[outer..].iter().position(|it| it.1.role == Role::CLibrary);
            native.truncate(started.map_or(native.len(), |at| outer + at));
        } else if !native.is_empty() {
            frames.push((StackFrame::Placeholder(Placeholder::Cut), None));
        }
        for (at, &(address, module)) in native.iter().enumerate().rev() {
            let mut add = |frame| frames.push((frame, Some(module.recorded.clone())));
            if at > 0 || !is_running {
                add(StackFrame::Call(module.location(address + 1)));
            } else {
                add(StackFrame::Function(
                    module.location(modules.function_start(address).unwrap_or(address)),
                ));
                add(StackFrame::Instruction(module.location(address)));
            }
        }
        frames.extend(innermost.map(|frame| (frame, None)));
        Some((frames, activity))
    }
}
