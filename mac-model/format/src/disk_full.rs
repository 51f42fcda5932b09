//! One warning for a job whose disk is full, although rank 0's threads and its renderer each find that out.
//!
//! The right to give it is a byte in a pipe that they share, since a full disk has no room for a note.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::path::Path;
use std::sync::OnceLock;

use rankscope_log::log;

static TOKEN: OnceLock<Option<PipeReader>> = OnceLock::new();

/// For a process of ours to [`share`].
pub fn token() -> Option<&'static PipeReader> {
    let make = || io::pipe().and_then(|(token, mut input)| input.write_all(&[0]).map(|()| token));
    TOKEN.get_or_init(|| make().ok()).as_ref()
}

pub fn share(token: PipeReader) {
    TOKEN.get_or_init(|| Some(token));
}

/// Whether `error` says that there is no room. The job has then had its warning.
pub fn warn_if_full(path: &Path, error: &io::Error) -> bool {
    let is_full =
        matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge);
    if is_full && token().is_none_or(|mut token| !matches!(token.read(&mut [0]), Ok(0))) {
        log(format_args!(
            "warning: {}: {error}; the recording and the snapshots end where they find no room, the run goes on",
            path.display()
        ));
    }
    is_full
}
