//! The names of tasks as numbers, which all threads share, and which may be made before the recording starts.

use std::sync::{LazyLock, Mutex};

use rankscope_model::limits::NAMES;
use rustc_hash::FxHashMap;

use super::names;
use crate::fault::{lock, warn};

/// Counts from 1.
pub type Handle = u32;

/// Stands for every name past the limit.
pub const OTHER: Handle = NAMES as Handle + 1;

#[derive(Default)]
struct Registry {
    names: Vec<&'static str>,
    handles: FxHashMap<&'static str, Handle>,
}

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

pub fn register(name: &str) -> Handle {
    let mut registry = lock(&REGISTRY);
    if let Some(&known) = registry.handles.get(name) {
        return known;
    }
    if registry.names.len() == NAMES {
        names::warn_of_too_many_tasks();
        return OTHER;
    }
    let name = String::from(name).leak();
    registry.names.push(name);
    let handle = registry.names.len() as Handle;
    registry.handles.insert(name, handle);
    handle
}

/// `None` for [`OTHER`], and for a number that is no handle.
pub fn name(handle: Handle) -> Option<&'static str> {
    let name = lock(&REGISTRY).names.get((handle as usize).wrapping_sub(1)).copied();
    if name.is_none() && handle != OTHER {
        warn("handle", || format!("{handle} is not the handle of a task; it is counted under “other”"));
    }
    name
}
