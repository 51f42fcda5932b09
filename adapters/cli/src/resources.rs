//! Ends the command with one clear line when a limit such as `ulimit -v` leaves it no memory or no thread.
//!
//! Login nodes often have such limits. By default Rust would abort, or panic in whichever crate hit the limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use mimalloc::MiMalloc;

use crate::exit_status;

/// Under a memory limit below this, the system's allocator is used. mimalloc reserves address space 1 GiB at a
/// time, and would use such a limit up.
const MIN_LIMIT_FOR_MIMALLOC: u64 = 4 << 30;
/// The starts of the standard library's panic messages for a thread that cannot be created or given its stacks.
const THREAD_PANICS: [&str; 3] = [
    "failed to spawn thread",
    "failed to allocate an alternative stack",
    "failed to set up alternative stack",
];

/// mimalloc keeps the many small tables of a large run together, which makes reading them several times
/// quicker. The choice is made at the first allocation and holds for the whole process.
static USES_MIMALLOC: LazyLock<bool> =
    LazyLock::new(|| memory_limit().is_none_or(|(_, bytes)| bytes >= MIN_LIMIT_FOR_MIMALLOC));

/// The global allocator: mimalloc or the system's, with an exit in place of a failed allocation.
pub(crate) struct Allocator;

impl Allocator {
    fn chosen() -> &'static dyn GlobalAlloc {
        if *USES_MIMALLOC { &MiMalloc } else { &System }
    }
}

// SAFETY: `USES_MIMALLOC` never changes, so every call goes to the same allocator, and no method unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `layout` has a non-zero size, as `GlobalAlloc::alloc` requires.
        exit_if_null(unsafe { Self::chosen().alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `layout` has a non-zero size, as `GlobalAlloc::alloc_zeroed` requires.
        exit_if_null(unsafe { Self::chosen().alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `block` came from the chosen allocator with this layout.
        exit_if_null(unsafe { Self::chosen().realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `block` came from the chosen allocator with this layout.
        unsafe { Self::chosen().dealloc(block, layout) }
    }
}

fn exit_if_null(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        exit_with("out of memory");
    }
    block
}

/// Installs a panic hook that turns a failure to start a thread into one line and an exit.
///
/// The standard library panics in that case, in whichever crate asked for the thread.
pub(crate) fn report_thread_failures() {
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(text) if THREAD_PANICS.iter().any(|start| text.starts_with(start)) => {
            exit_with("cannot start a thread: out of memory, or past `ulimit -u`")
        }
        _ => previous_hook(panic),
    }));
}

/// Returns the lower of the limits on address space and on data, as its `ulimit` flag and its bytes.
fn memory_limit() -> Option<(char, u64)> {
    let limits = [('v', libc::RLIMIT_AS), ('d', libc::RLIMIT_DATA)].map(|(flag, resource)| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` is a live `rlimit`. The call fails only for an unknown resource, and then leaves it alone.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (flag, limit.rlim_cur)
    });
    limits.into_iter().filter(|&(_, bytes)| bytes != libc::RLIM_INFINITY).min_by_key(|&(_, bytes)| bytes)
}

/// Prints `cause` with the memory limit, and exits. It runs inside the allocator, so it allocates nothing and takes
/// no lock.
fn exit_with(cause: &str) -> ! {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    // Several threads tend to run out together. The first prints the error, and the others sleep until the
    // process exits.
    while IS_EXITING.swap(true, Ordering::Relaxed) {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    let mut line = std::io::Cursor::new([0; 256]);
    // Either line is shorter than the buffer, so writing it cannot fail.
    let _ = match memory_limit() {
        Some((flag, bytes)) => writeln!(
            line,
            "rankscope: {cause}; `ulimit -{flag}` allows {} KiB, so raise it or use a machine with more",
            bytes >> 10
        ),
        None => writeln!(line, "rankscope: {cause}"),
    };
    // If standard error cannot be written, there is nowhere else to report that.
    // SAFETY: the buffer holds `position` bytes, and `_exit` runs no code that could allocate.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize);
        libc::_exit(exit_status::FAILURE.into())
    }
}
