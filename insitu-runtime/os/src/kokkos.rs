//! Keeps the two variables that name Kokkos's profiling tool consistent.
//!
//! `rankscope run` sets the current variable, `KOKKOS_TOOLS_LIBS`. Older versions of Kokkos read only the
//! deprecated `KOKKOS_PROFILE_LIBRARY`, and the user may have set that one to another tool.

use std::env;

use rankscope_config::frameworks::{KOKKOS_VARIABLE, OLD_KOKKOS_VARIABLE, lists_rankscope};

use crate::elf::with_objects;

/// Withdraws rankscope if the user has named another tool, and sets the deprecated variable if this Kokkos needs
/// it.
///
/// Kokkos aborts if its variables and flags name different tools. From version 3.7 it also warns if the deprecated
/// variable is set.
///
/// # Safety
///
/// No other thread uses the environment. That normally holds in the constructor of a library that is
/// loaded at start-up.
pub unsafe fn reconcile_variables() {
    let Some(ours) = env::var_os(KOKKOS_VARIABLE).filter(|tools| lists_rankscope(tools)) else { return };
    // `Kokkos::initialize(InitArguments)` was removed in 3.7, and `set_declare_metadata_callback` was added in 3.4.
    let markers = [
        c"_ZN6Kokkos10initializeENS_13InitArgumentsE",
        c"_ZN6Kokkos5Tools12Experimental29set_declare_metadata_callbackEPFvPKcS3_E",
    ];
    let is_from_3_4_to_3_6 = with_objects(|objects| {
        markers.iter().all(|marker| objects.iter().any(|it| it.lookup(marker).is_some()))
    });
    let has_flag = env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"--kokkos-tools-lib"));
    // SAFETY: no other thread reads or changes the environment meanwhile.
    unsafe {
        match env::var_os(OLD_KOKKOS_VARIABLE) {
            Some(theirs) if theirs != ours => env::remove_var(KOKKOS_VARIABLE),
            None if is_from_3_4_to_3_6 && !has_flag => env::set_var(OLD_KOKKOS_VARIABLE, ours),
            _ => {}
        }
    }
}
