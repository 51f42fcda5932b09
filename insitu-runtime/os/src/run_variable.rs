//! The variable in which `rankscope run` describes the launch to the processes that it leads to.
//!
//! They all inherit the preloaded library, but not all are the job. A rank may run a converter that calls
//! `MPI_Init` too, and the recording of such a helper would hide the job's.

use std::ffi::CStr;

use crate::launcher;
use crate::mpi_library::Abi;

pub const NAME: &str = "RANKSCOPE_RUN";
const C_NAME: &CStr = c"RANKSCOPE_RUN";
/// The value starts with this many digits: the id of the process that has become the rank, or zeros.
const ID_DIGITS: usize = 10;
/// The words that may follow, between commas, besides the keyword of `--mpi`.
const LAUNCHED: &str = "launched";
const DISABLED: &str = "disabled";

/// What `rankscope run` knew.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Launch {
    /// Whether a launcher had given it an MPI rank.
    pub has_rank: bool,
    pub is_disabled: bool,
    /// The value of `--mpi`.
    pub assumed_abi: Option<Abi>,
}

impl Launch {
    pub fn to_value(self) -> String {
        let words = [
            self.has_rank.then_some(LAUNCHED),
            self.is_disabled.then_some(DISABLED),
            self.assumed_abi.map(Abi::keyword),
        ];
        words.into_iter().flatten().fold("0".repeat(ID_DIGITS), |value, word| value + "," + word)
    }

    pub fn inherited() -> Self {
        let value = std::env::var(NAME).unwrap_or_default();
        let has = |wanted| value.split(',').any(|word| word == wanted);
        Self {
            has_rank: has(LAUNCHED),
            is_disabled: has(DISABLED),
            assumed_abi: Abi::ALL.into_iter().find(|abi| has(abi.keyword())),
        }
    }
}

/// Whether a rank has started this process, or the launcher's variables were removed for it so that it would
/// not join the job.
pub fn is_helper() -> bool {
    let rank_id = std::env::var(NAME).ok().and_then(|value| value.get(..ID_DIGITS)?.parse::<u32>().ok());
    match rank_id {
        Some(id @ 1..) => id != std::process::id(),
        _ => Launch::inherited().has_rank && launcher::mpi_rank().is_none(),
    }
}

/// Tells this process's future children that they are helpers. The digits are overwritten in place, because
/// `setenv` can free the environment while another thread reads it.
pub fn mark_as_rank() {
    let digits = format!("{:0ID_DIGITS$}", std::process::id());
    // SAFETY: the value is a writable C string, and it is at least as long as what is written.
    unsafe {
        let value = libc::getenv(C_NAME.as_ptr());
        if !value.is_null() && libc::strlen(value) >= ID_DIGITS {
            value.cast::<u8>().copy_from(digits.as_ptr(), ID_DIGITS);
        }
    }
}
