//! Gives each task name a number, its handle. All threads share the handles, which can be made before the
//! recording.
//!
//! A *task* is a named, timed region of the program.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rankscope_model::limits::NAMES;
use rustc_hash::FxHashMap;

use crate::guard::{lock, warn};
use crate::symbols;

/// The number of a task name. Handles count from 1, and 0 stands for no task.
pub type Handle = u32;

/// The handle of every name past the limit.
pub(crate) const OTHER: Handle = NAMES as Handle + 1;

#[derive(Default)]
struct Registry {
    names: Vec<&'static str>,
    /// The handle of each name, in one map for each [`Origin`].
    handles: [FxHashMap<&'static str, Handle>; 3],
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

/// Where a task's name came from. That decides which tasks it may overlap, and which parent is in its full name.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// The application named it in a hook.
    Hook,
    /// A framework such as Kokkos or OpenMP named it.
    Framework,
    /// It is a function that the compiler has instrumented.
    Function,
}

static ORIGINS: [AtomicU8; OTHER as usize + 1] = [const { AtomicU8::new(Origin::Hook as u8) }; _];

/// Returns where a handle's name came from, without taking a lock.
#[inline(always)]
pub(crate) fn origin(handle: Handle) -> Origin {
    let stored = ORIGINS.get(handle as usize).map_or(0, |origin| origin.load(Relaxed));
    [Origin::Hook, Origin::Framework, Origin::Function][usize::from(stored)]
}

/// Returns the handle for `name`. The same name has a different handle for each origin.
pub fn register(name: &str, origin: Origin) -> Handle {
    let mut registry = lock(&REGISTRY);
    if let Some(&known) = registry.handles[origin as usize].get(name) {
        return known;
    }
    let handle = registry.names.len() as Handle + 1;
    ORIGINS[handle as usize].fetch_max(origin as u8, Relaxed);
    if handle == OTHER {
        symbols::warn_of_too_many_tasks();
    } else {
        let name = String::from(name).leak();
        registry.names.push(name);
        registry.handles[origin as usize].insert(name, handle);
    }
    handle
}

/// Returns a handle's name, or `None` for the handle of names past the limit. An invalid handle also warns.
pub(crate) fn name(handle: Handle) -> Option<&'static str> {
    let name = lock(&REGISTRY).names.get((handle as usize).wrapping_sub(1)).copied();
    if name.is_none() && handle != OTHER {
        warn("handle", || format!("{handle} is not the handle of a task; it is counted under “other”"));
    }
    name
}
