//! Keeps Kokkos's two variables for its tool in agreement.

use std::env;

use rankscope_config::frameworks::{KOKKOS_VARIABLE, OLD_KOKKOS_VARIABLE, lists_rankscope};

use crate::elf::with_objects;

/// Kokkos ends a program whose variables and flags name different tools, and warns from 3.7 if the old variable
/// is set. So the user's tool replaces ours, and the old variable is set only for a Kokkos that needs it.
///
/// # Safety
/// No other thread uses the environment, as holds in the constructor of a library that the program starts with.
pub unsafe fn reconcile_variables() {
    let Some(ours) = env::var_os(KOKKOS_VARIABLE).filter(|tools| lists_rankscope(tools)) else { return };
    // `Kokkos::initialize(InitArguments)` went in 3.7, and `set_declare_metadata_callback` came with 3.4.
    let signs = [
        c"_ZN6Kokkos10initializeENS_13InitArgumentsE",
        c"_ZN6Kokkos5Tools12Experimental29set_declare_metadata_callbackEPFvPKcS3_E",
    ];
    let is_from_3_4_to_3_6 =
        with_objects(|objects| signs.iter().all(|sign| objects.iter().any(|it| it.lookup(sign).is_some())));
    let has_flag = env::args_os().any(|word| word.as_encoded_bytes().starts_with(b"--kokkos-tools-lib"));
    // SAFETY: the caller vouches that no other thread uses the environment.
    unsafe {
        match env::var_os(OLD_KOKKOS_VARIABLE) {
            Some(theirs) if theirs != ours => env::remove_var(KOKKOS_VARIABLE),
            None if is_from_3_4_to_3_6 && !has_flag => env::set_var(OLD_KOKKOS_VARIABLE, ours),
            _ => {}
        }
    }
}
