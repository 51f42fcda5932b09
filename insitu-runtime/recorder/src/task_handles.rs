//! The names of tasks as numbers, which all threads share, and which may be made before the recording starts.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rankscope_model::limits::NAMES;
use rustc_hash::FxHashMap;

use crate::guard::{lock, warn};
use crate::symbols;

/// Counts from 1.
pub type Handle = u32;

/// Stands for every name past the limit.
pub(crate) const OTHER: Handle = NAMES as Handle + 1;

#[derive(Default)]
struct Registry {
    names: Vec<&'static str>,
    /// By origin.
    handles: [FxHashMap<&'static str, Handle>; 3],
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

/// Where a task's name came from, which decides what it may overlap and what it is named after.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Hook,
    Framework,
    Function,
}

static ORIGINS: [AtomicU8; OTHER as usize + 1] = [const { AtomicU8::new(Origin::Hook as u8) }; _];

#[inline(always)]
pub(crate) fn origin(handle: Handle) -> Origin {
    let stored = ORIGINS.get(handle as usize).map_or(0, |origin| origin.load(Relaxed));
    [Origin::Hook, Origin::Framework, Origin::Function][usize::from(stored)]
}

/// A name has a handle for each origin.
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

/// `None` for [`OTHER`], and for a number that is no handle.
pub(crate) fn name(handle: Handle) -> Option<&'static str> {
    let name = lock(&REGISTRY).names.get((handle as usize).wrapping_sub(1)).copied();
    if name.is_none() && handle != OTHER {
        warn("handle", || format!("{handle} is not the handle of a task; it is counted under “other”"));
    }
    name
}
