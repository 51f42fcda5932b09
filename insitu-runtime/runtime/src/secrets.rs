//! The passwords and tokens on this process's command line, which must not reach the recording.

use std::sync::LazyLock;

use rankscope_model::secrets::Secrets;

/// The secrets in this rank's command line, which are masked in everything that the rank sends.
pub(crate) static SECRETS: LazyLock<Secrets> = LazyLock::new(|| Secrets::in_command(&command_line()));

/// Returns this process's program and arguments, with the secrets still in them.
pub(crate) fn command_line() -> Vec<String> {
    std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect()
}
