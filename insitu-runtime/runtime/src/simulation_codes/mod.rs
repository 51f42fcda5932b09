//! Collects steps and patches from simulation codes that know nothing of rankscope. Each code is one file, and one line
//! in `CODES`. A *patch* is a box of the simulation's domain that one rank owns.
//!
//! A code is asked only inside one of its own calls, when its data is sure to be valid. So a collector here wraps a
//! few functions of the code's shared library, by patching symbol tables and GOTs as the MPI wrappers do.

mod lammps;
mod petsc;
mod record;

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_config::frameworks::Framework;
use rankscope_os::elf::{Object, with_objects};

pub use self::record::end_step_once;
use crate::wrapped_library::Library;

static CODES: [(Framework, &Library); 2] =
    [(Framework::Lammps, &lammps::LIBRARY), (Framework::Petsc, &petsc::LIBRARY)];

static WANTED: OnceLock<BTreeSet<Framework>> = OnceLock::new();

/// Wraps the `wanted` codes that are loaded now, and lets [`install_in`] wrap those that are loaded later.
pub(crate) fn start(wanted: &BTreeSet<Framework>) {
    if !record::IS_OFF.load(Relaxed) {
        WANTED.get_or_init(|| wanted.clone());
        with_objects(install_in);
    }
}

/// Wraps the wanted codes among the loaded `objects`, unless they are wrapped already.
pub(crate) fn install_in(objects: &[Object<'_>]) {
    let wanted = CODES.iter().filter(|(code, _)| WANTED.get().is_some_and(|wanted| wanted.contains(code)));
    wanted.for_each(|(_, library)| library.install(objects));
}

/// Makes the wrappers only pass their calls on.
pub(crate) fn turn_off() {
    record::IS_OFF.store(true, Relaxed);
}

/// Returns the address of each wrapper's first instruction, by which the sampler knows it in a stack.
pub(crate) fn wrapper_addresses() -> impl Iterator<Item = usize> {
    CODES.iter().flat_map(|(_, library)| (library.wrappers)())
}
