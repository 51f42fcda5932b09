//! Prints the lines at the end of a job that say where its results are, and how to read them.
//!
//! A *segment* is one launch's file of records in the run's folder.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rankscope_format::Segment;
use rankscope_log::log;
use rankscope_model::text::is_terminal_control;

/// Prints the lines. `command` is the `rankscope` that belongs to this library.
pub(crate) fn print(segment: &Segment, is_complete: bool, headline: Option<String>, command: &Path) {
    let what = if is_complete { "the recording" } else { "the incomplete recording" };
    log(format_args!("{what} is in {}", segment.folder.display()));
    if let Some(headline) = headline {
        log(format_args!("headline: {headline}"));
    }
    // Without `--segments`, the command would read the folder's newest launch, which may be another job.
    let is_alone = Segment::all(&segment.folder).is_ok_and(|all| all.len() == 1);
    let launch = if is_alone { String::new() } else { format!(" --segments {}", segment.number) };
    log(format_args!("to read it: {} report {}{launch}", quote(&shortest(command)), quote(&segment.folder)));
}

/// Returns the command's bare name if the `PATH` leads to it, and otherwise its full path.
fn shortest(command: &Path) -> PathBuf {
    let Ok(command) = command.canonicalize() else { return command.into() };
    let search = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&search).find_map(|folder| folder.join("rankscope").canonicalize().ok());
    if found.as_ref() == Some(&command) { "rankscope".into() } else { command }
}

/// Quotes a path for a shell. Bytes that cannot be printed are escaped in the `$'…'` form.
fn quote(path: &Path) -> String {
    match path.to_str().filter(|text| !text.contains(is_terminal_control)) {
        Some(text) if text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-+,:@".contains(c)) => {
            text.into()
        }
        Some(text) => format!("'{}'", text.replace('\'', r"'\''")),
        None => format!("$'{}'", path.as_os_str().as_bytes().escape_ascii()),
    }
}
