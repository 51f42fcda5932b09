//! Ends the command with one clear line when a limit such as `ulimit -v` leaves it no memory or no thread.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use mimalloc::MiMalloc;

use crate::exit_status;

/// mimalloc reserves address space 1 GiB at a time, which would use up a limit below this.
const ROOM_FOR_MIMALLOC: u64 = 4 << 30;
/// How the standard library's panics start when it cannot give a thread its stacks.
const THREAD_PANICS: [&str; 3] = [
    "failed to spawn thread",
    "failed to allocate an alternative stack",
    "failed to set up alternative stack",
];

/// mimalloc keeps the many small tables of a large run together, which makes reading them several times
/// quicker. The choice is made at the first allocation and holds for the whole process.
static USES_MIMALLOC: LazyLock<bool> =
    LazyLock::new(|| memory_limit().is_none_or(|(_, bytes)| bytes >= ROOM_FOR_MIMALLOC));

pub struct Allocator;

impl Allocator {
    fn chosen() -> &'static dyn GlobalAlloc {
        if *USES_MIMALLOC { &MiMalloc } else { &System }
    }
}

// SAFETY: every call goes to one and the same allocator, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `GlobalAlloc::alloc` requires the same non-zero layout of our caller.
        checked(unsafe { Self::chosen().alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `GlobalAlloc::alloc_zeroed` requires the same non-zero layout of our caller.
        checked(unsafe { Self::chosen().alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `block` came from the chosen allocator with this layout.
        checked(unsafe { Self::chosen().realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `block` came from the chosen allocator with this layout.
        unsafe { Self::chosen().dealloc(block, layout) }
    }
}

fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() {
        exit_for("out of memory");
    }
    block
}

/// The standard library panics when a thread cannot start, in whichever crate asks for one.
pub fn report_thread_failures() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.payload_as_str() {
        Some(text) if THREAD_PANICS.iter().any(|start| text.starts_with(start)) => {
            exit_for("cannot start a thread: out of memory, or past `ulimit -u`")
        }
        _ => usual(panic),
    }));
}

/// The lower of the two limits on memory, as its `ulimit` flag and its bytes.
fn memory_limit() -> Option<(char, u64)> {
    let limits = [('v', libc::RLIMIT_AS), ('d', libc::RLIMIT_DATA)].map(|(flag, resource)| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: `limit` is a live `rlimit`, which the call fills or leaves alone.
        unsafe { libc::getrlimit(resource, &mut limit) };
        (flag, limit.rlim_cur)
    });
    limits.into_iter().filter(|&(_, bytes)| bytes != libc::RLIM_INFINITY).min_by_key(|&(_, bytes)| bytes)
}

/// Allocates nothing and takes no lock.
fn exit_for(cause: &str) -> ! {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    // Threads run out together, and only the first reports it.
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
    // SAFETY: the buffer holds `position` bytes, and `_exit` runs no code that could allocate.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.get_ref().as_ptr().cast(), line.position() as usize);
        libc::_exit(exit_status::FAILURE.into())
    }
}
