//! The counts of each file that the rank uses, and the file that each descriptor stands for.
//!
//! The tables are static and of a fixed size, because the wrappers that fill them must be async-signal-safe. A
//! descriptor's path is asked of the kernel at its first use, so it does not matter when or how it was opened.

use std::ffi::c_int;
use std::hash::Hasher;
use std::io::Write;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use rankscope_model::file_io::FileStats;
use rankscope_model::frame::FrameData;
use rankscope_model::limits::{FILES, NAME_BYTES};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;

use crate::collectors::collector::Collector;
use crate::symbols;

/// Once there are this many files, a new path has each of its numbers replaced by `*`, so that the files of a series
/// share an entry.
const EXACT_PATHS: usize = FILES / 2;
/// The entry of all files past the limit. It is the last of [`TABLE`].
const OTHER: &str = "[other files]";
/// An interpreter reads hundreds of these, which would fill the table.
const PYTHON_MODULES: &[u8] = b"[Python modules]";
/// What [`DESCRIPTORS`] has for one that is not known yet, and for one that is not counted.
const UNKNOWN: u16 = 0;
const IGNORED: u16 = u16::MAX;

/// One file's calls, bytes read, bytes written and time.
pub(super) struct File {
    counts: [AtomicU64; 4],
    /// The length of its path. It is 0 until the path has been stored.
    path_bytes: AtomicUsize,
}

static TABLE: [File; FILES + 1] =
    [const { File { counts: [const { AtomicU64::new(0) }; _], path_bytes: AtomicUsize::new(0) } }; _];
static PATHS: [[AtomicU8; NAME_BYTES]; FILES] = [const { [const { AtomicU8::new(0) }; _] }; _];
static HASHES: [AtomicU64; FILES] = [const { AtomicU64::new(0) }; _];
/// How many entries have been asked for. It can exceed their number.
static CLAIMED: AtomicUsize = AtomicUsize::new(0);
/// Each descriptor's position in [`TABLE`], plus 1. A descriptor beyond these is not counted.
static DESCRIPTORS: [AtomicU16; 1 << 20] = [const { AtomicU16::new(UNKNOWN) }; _];
/// The process that [`DESCRIPTORS`] describes. A child of `vfork` shares that table, but not the descriptors.
pub(super) static OWNER: AtomicU32 = AtomicU32::new(0);

impl File {
    #[inline(always)]
    pub(super) fn count(&self, amounts: [u64; 4]) {
        for (count, amount) in self.counts.iter().zip(amounts).filter(|(_, amount)| *amount > 0) {
            count.fetch_add(amount, Relaxed);
        }
    }
}

#[inline(always)]
fn slot(descriptor: c_int) -> Option<&'static AtomicU16> {
    DESCRIPTORS.get(usize::try_from(descriptor).ok()?)
}

fn own_slot(descriptor: c_int) -> Option<&'static AtomicU16> {
    slot(descriptor).filter(|_| std::process::id() == OWNER.load(Relaxed))
}

fn is_directory(descriptor: c_int) -> bool {
    // SAFETY: `stat` is plain integers, and the pointer is to a local.
    unsafe {
        let mut status = std::mem::zeroed();
        libc::fstat(descriptor, &mut status) == 0 && status.st_mode & libc::S_IFMT == libc::S_IFDIR
    }
}

#[inline(always)]
fn file(stored: u16) -> Option<&'static File> {
    TABLE.get(usize::from(stored).wrapping_sub(1))
}

/// Returns `None` for a descriptor that has to be looked up, and `Some(None)` for one that is not counted.
#[inline(always)]
pub(super) fn known(descriptor: c_int) -> Option<Option<&'static File>> {
    Some(slot(descriptor).map_or(IGNORED, |slot| slot.load(Relaxed))).filter(|&it| it != UNKNOWN).map(file)
}

/// Makes a descriptor unknown, and returns the file that it stood for.
pub(super) fn forget(descriptor: c_int) -> Option<&'static File> {
    file(slot(descriptor)?.swap(UNKNOWN, Relaxed))
}

/// Leaves a descriptor uncounted until it is closed. It returns no file.
pub(super) fn ignore(descriptor: c_int) -> Option<&'static File> {
    own_slot(descriptor)?.store(IGNORED, Relaxed);
    None
}

/// Finds out which file a descriptor stands for. `is_stream` says that stdio uses it.
#[cold]
#[inline(never)]
pub(super) fn look_up(descriptor: c_int, is_stream: bool) -> Option<&'static File> {
    // A directory stays unknown, because `closedir` closes its descriptor unseen.
    let slot = own_slot(descriptor).filter(|_| !is_directory(descriptor))?;
    let (mut link, mut target) = ([0_u8; 32], [0_u8; NAME_BYTES]);
    write!(&mut link[..], "/proc/self/fd/{descriptor}").ok()?;
    // SAFETY: `link` still ends with a null byte, and the size is that of `target`.
    let length = unsafe { libc::readlink(link.as_ptr().cast(), target.as_mut_ptr().cast(), target.len()) };
    let length = usize::try_from(length).ok()?;
    let stored = match describe(descriptor, &target[..length], is_stream) {
        Name::Ignored => IGNORED,
        Name::Fixed(name) => find(name).unwrap_or_else(|| add(name)),
        Name::Path(length) => find(&target[..length]).unwrap_or_else(|| {
            let is_crowded = CLAIMED.load(Relaxed) >= EXACT_PATHS;
            let path = if is_crowded { without_numbers(&mut target[..length]) } else { &target[..length] };
            find(path).unwrap_or_else(|| add(path))
        }),
    };
    slot.store(stored, Relaxed);
    file(stored)
}

/// What a descriptor is counted under.
#[derive(Debug, PartialEq)]
enum Name {
    Ignored,
    Fixed(&'static [u8]),
    /// This many bytes of the link's target.
    Path(usize),
}

/// Names a descriptor, from the target of its link in `/proc`.
fn describe(descriptor: c_int, target: &[u8], is_stream: bool) -> Name {
    let path = target.strip_suffix(b" (deleted)").unwrap_or(target);
    let is_device = path.starts_with(b"/dev/") && !path.starts_with(b"/dev/shm/") && path != b"/dev/null";
    let is_kernels = [&b"/proc/"[..], b"/sys/", b"/memfd:"].iter().any(|start| path.starts_with(start));
    if path.starts_with(b"/") && !is_device && !is_kernels {
        let is_module =
            path.ends_with(b".pyc") || path.ends_with(b".py") || path.windows(5).any(|it| it == b".pyc.");
        return if is_module { Name::Fixed(PYTHON_MODULES) } else { Name::Path(path.len()) };
    }
    match descriptor {
        libc::STDIN_FILENO => Name::Fixed(b"[standard input]"),
        libc::STDOUT_FILENO => Name::Fixed(b"[standard output]"),
        libc::STDERR_FILENO => Name::Fixed(b"[standard error]"),
        // A stream on a pipe comes from `popen`. Libraries use bare pipes to wake their threads.
        _ if is_stream && path.starts_with(b"pipe:") => Name::Fixed(b"[pipe]"),
        _ => Name::Ignored,
    }
}

/// Replaces each run of digits by one `*`, in place.
fn without_numbers(path: &mut [u8]) -> &[u8] {
    let (mut length, mut was_digit) = (0, false);
    for at in 0..path.len() {
        let is_digit = path[at].is_ascii_digit();
        if !(std::mem::replace(&mut was_digit, is_digit) && is_digit) {
            path[length] = if is_digit { b'*' } else { path[at] };
            length += 1;
        }
    }
    &path[..length]
}

fn hash(path: &[u8]) -> u64 {
    let mut hasher = std::hash::DefaultHasher::new();
    hasher.write(path);
    hasher.finish()
}

/// Returns the position of a path's entry, plus 1.
fn find(path: &[u8]) -> Option<u16> {
    let wanted = hash(path);
    HASHES
        .iter()
        .take(CLAIMED.load(Relaxed))
        .position(|hash| hash.load(Relaxed) == wanted)
        .map(|at| at as u16 + 1)
}

/// Makes an entry. Two threads may make one each for the same path, and the reader then adds the two.
fn add(path: &[u8]) -> u16 {
    let at = CLAIMED.fetch_add(1, Relaxed).min(FILES);
    if at < FILES {
        PATHS[at].iter().zip(path).for_each(|(stored, &byte)| stored.store(byte, Relaxed));
        TABLE[at].path_bytes.store(path.len(), Release);
        HASHES[at].store(hash(path), Relaxed);
    }
    at as u16 + 1
}

/// The symbol of each entry that has been used, and its counts at the last reading.
#[derive(Default)]
pub(super) struct Reader(Vec<(SymbolId, [u64; 4])>);

impl Collector for Reader {
    fn collect(&mut self, _: u64, into: &mut FrameData) {
        self.0.resize(CLAIMED.load(Relaxed).min(TABLE.len()), Default::default());
        for (at, (file, (symbol, last))) in TABLE.iter().zip(&mut self.0).enumerate() {
            let (now, path_bytes) =
                (file.counts.each_ref().map(|it| it.load(Relaxed)), file.path_bytes.load(Acquire));
            if now == *last || (path_bytes == 0 && at < FILES) {
                continue;
            }
            if *symbol == SymbolId::NONE {
                let path = PATHS
                    .get(at)
                    .map(|path| Vec::from_iter(path[..path_bytes].iter().map(|it| it.load(Relaxed))));
                *symbol = symbols::key_name(&path.as_deref().map_or(OTHER.into(), String::from_utf8_lossy));
            }
            let [calls, read_bytes, written_bytes, time_ns] = std::array::from_fn(|at| now[at] - last[at]);
            into.files.row(*symbol).merge(&FileStats { calls, read_bytes, written_bytes, time_ns });
            *last = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_standard_streams_are_counted_and_devices_and_sockets_are_not() {
        for (descriptor, target, name) in [
            (5, "/data/out.bin (deleted)", Name::Path(13)),
            (1, "/data/log", Name::Path(9)),
            (1, "/dev/pts/3", Name::Fixed(b"[standard output]")),
            (5, "/lib/python3.12/__pycache__/os.cpython-312.pyc", Name::Fixed(PYTHON_MODULES)),
            (5, "/dev/nvidia0", Name::Ignored),
            (5, "/proc/7/status", Name::Ignored),
            (5, "socket:[77]", Name::Ignored),
            (5, "pipe:[77]", Name::Ignored),
        ] {
            assert_eq!(describe(descriptor, target.as_bytes(), false), name, "{target}");
        }
    }

    #[test]
    fn each_number_in_a_path_becomes_one_star() {
        assert_eq!(without_numbers(&mut b"/run12/plt00340.7".to_owned()), b"/run*/plt*.*");
    }
}
