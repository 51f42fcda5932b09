//! Finds out whether the limits on threads leave room for rankscope's own threads. Under a tight limit, they would
//! use up the threads that the program starts later.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use std::ffi::c_void;
use std::ptr::null_mut;

use rankscope_os::signals::without_signals;

/// The number of threads for the writer and the renderer, with some to spare.
const ROOT_THREADS: usize = 16;
const STACK_BYTES: usize = 256 << 10;

/// Returns an error if rank 0's node lacks room for these threads and for the helper thread and the watchdog of each of
/// its `node_ranks` ranks. It really starts the threads, because neither `ulimit -u` nor a cgroup says how much of its limit is
/// left.
pub(crate) fn check(node_ranks: usize) -> Result<(), String> {
    let wanted = ROOT_THREADS + 2 * node_ranks;
    match without_signals(|| start_and_join(wanted)) {
        libc::EAGAIN => Err(format!("there is no room for rankscope's {wanted} threads; raise `ulimit -u`")),
        // Any other error says nothing of the limit. The stack may be too small for the program's thread-local data.
        _ => Ok(()),
    }
}

/// Keeps `count` threads alive at once, and returns the first error number or 0. They are plain POSIX threads,
/// because Rust's threads call `malloc`, and glibc would keep an arena of 64 MiB of address space for each.
fn start_and_join(count: usize) -> i32 {
    extern "C" fn wait(semaphore: *mut c_void) -> *mut c_void {
        // SAFETY: the semaphore lives until this thread has been joined.
        unsafe { libc::sem_wait(semaphore.cast()) };
        null_mut()
    }
    let (mut threads, mut error) = (Vec::with_capacity(count), 0);
    // SAFETY: the semaphore and the attributes are initialised before their use, and every thread is joined.
    unsafe {
        let (mut semaphore, mut attributes) = (std::mem::zeroed::<libc::sem_t>(), std::mem::zeroed());
        let semaphore = &raw mut semaphore;
        libc::sem_init(semaphore, 0, 0);
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setstacksize(&mut attributes, STACK_BYTES);
        while error == 0 && threads.len() < count {
            let mut thread = 0;
            error = libc::pthread_create(&mut thread, &attributes, wait, semaphore.cast());
            threads.extend((error == 0).then_some(thread));
        }
        threads.iter().for_each(|_| _ = libc::sem_post(semaphore));
        threads.iter().for_each(|&thread| _ = libc::pthread_join(thread, null_mut()));
        libc::pthread_attr_destroy(&mut attributes);
    }
    error
}
