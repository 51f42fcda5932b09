//! `RANKSCOPE_RUN`, the variable in which `rankscope run` passes its settings to the program and its descendants.
//!
//! All descendants inherit the preloaded library, but not all belong to the job. A rank may, for example, run a
//! converter that also calls `MPI_Init`, and a recording of that converter would hide the job's. So the variable
//! also holds the process ID of the rank. A value looks like `0000012345,launched,mpich`.

use std::ffi::CStr;

use crate::launcher;
use crate::mpi_library::Abi;

/// The variable's name.
pub const NAME: &str = "RANKSCOPE_RUN";
const C_NAME: &CStr = c"RANKSCOPE_RUN";
/// The value starts with this many digits: the ID of the process that has become the rank, or zeros until then.
const ID_DIGITS: usize = 10;
/// This word, the next one and the keyword of `--mpi` may follow the digits, separated by commas.
const LAUNCHED: &str = "launched";
const DISABLED: &str = "disabled";

/// The settings that `rankscope run` passes on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RunSettings {
    /// Whether a launcher had given `rankscope run` an MPI rank.
    pub has_rank: bool,
    /// Whether recording is turned off.
    pub is_disabled: bool,
    /// The value of `--mpi`: the ABI to assume for an MPI library that is not recognised.
    pub assumed_abi: Option<Abi>,
}

impl RunSettings {
    /// Encodes the settings as the variable's value, with no process ID yet.
    pub fn to_value(self) -> String {
        let words = [
            self.has_rank.then_some(LAUNCHED),
            self.is_disabled.then_some(DISABLED),
            self.assumed_abi.map(Abi::keyword),
        ];
        words.into_iter().flatten().fold("0".repeat(ID_DIGITS), |value, word| value + "," + word)
    }

    /// Reads this process's variable. Without the variable, the settings are the defaults.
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

/// Returns whether this process must not be recorded. That is so if a rank has started it, or if the launcher's
/// variables were removed to keep it from joining the job.
pub fn is_outside_job() -> bool {
    let rank_id = std::env::var(NAME).ok().and_then(|value| value.get(..ID_DIGITS)?.parse::<u32>().ok());
    match rank_id {
        Some(id @ 1..) => id != std::process::id(),
        _ => RunSettings::inherited().has_rank && launcher::mpi_rank().is_none(),
    }
}

/// Writes this process's ID into the variable, so that its future children know that they are outside the job.
///
/// The digits are overwritten in place, because `setenv` can free the environment while another thread reads it.
///
/// # Safety
/// No other thread changes the environment, or reads this variable, during the call. The variable was inherited or
/// set with `setenv`, rather than put into read-only memory with `putenv`.
pub unsafe fn mark_as_rank() {
    let digits = format!("{:0ID_DIGITS$}", std::process::id());
    // SAFETY: the value is a writable C string that no other thread uses, and its length is checked first.
    unsafe {
        let value = libc::getenv(C_NAME.as_ptr());
        if !value.is_null() && libc::strlen(value) >= ID_DIGITS {
            value.cast::<u8>().copy_from(digits.as_ptr(), ID_DIGITS);
        }
    }
}
