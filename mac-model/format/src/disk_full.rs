//! Prints a single warning when a job's disk is full, although rank 0's threads and its renderer process each
//! notice it.
//!
//! They share a pipe that holds one byte, the token. Whoever reads the byte prints the warning. A marker file would
//! not work, because a full disk has no room for it.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::path::Path;
use std::sync::OnceLock;

use rankscope_log::{OrLog, log};

static TOKEN: OnceLock<Option<PipeReader>> = OnceLock::new();

/// Returns the pipe that holds the token, for passing to a child process, which then calls [`share`].
pub fn token() -> Option<&'static PipeReader> {
    let make = || io::pipe().and_then(|(token, mut input)| input.write_all(&[0]).map(|()| token));
    TOKEN.get_or_init(|| make().or_log("create the pipe for the full-disk warning")).as_ref()
}

/// Makes this process use the pipe that its parent passed to it.
pub fn share(token: PipeReader) {
    TOKEN.get_or_init(|| Some(token));
}

/// Returns whether `error` means that there is no room. If so, it prints the warning, unless the job already has.
pub fn warn_if_full(path: &Path, error: &io::Error) -> bool {
    let is_full =
        matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
    // Only an empty pipe shows that the warning was printed. In any other case a repeat is better than none.
    if is_full && token().is_none_or(|mut token| !matches!(token.read(&mut [0]), Ok(0))) {
        log(format_args!(
            "warning: {}: {error}; the recording and the snapshots stop when there is no room, but the run goes on",
            path.display()
        ));
    }
    is_full
}
