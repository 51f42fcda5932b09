//! `librankscope`: the recorder, the MPI wrappers and the C hooks in one shared library, so that a process
//! has one recorder whichever languages it is written in.

use rankscope_pmpi as _;
use rankscope_runtime::call::{self, Call};

/// The way in for the Rust hooks of a program that has a recorder of its own built in.
///
/// # Safety
/// As for [`call::send`].
#[unsafe(no_mangle)]
unsafe extern "C" fn rankscope_call_v1(call: &Call<'_>) -> u64 {
    // SAFETY: as the caller promises.
    unsafe { call::perform(call) }
}
