//! Memory that the processes of one node share.
//!
//! It is a System V segment, because that is no file: it leaves no name behind after a kill, takes no room in
//! `/dev/shm`, and is not subject to `ulimit -f`. It is marked for removal as soon as it is made, so the kernel frees
//! it with the last process. Linux still lets other processes attach it until then, as shmop(2) says.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::{AtomicU8, AtomicU64};

/// A segment of words followed by bytes, all zero at first. It stays attached for the life of the process.
#[derive(Clone, Copy)]
pub struct SharedMemory {
    /// The number by which another process attaches the segment.
    pub id: c_int,
    /// The first part of the segment.
    pub words: &'static [AtomicU64],
    /// The rest of it.
    pub bytes: &'static [AtomicU8],
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl SharedMemory {
    /// Makes a segment with this many words and bytes.
    pub fn create(words: usize, bytes: usize) -> io::Result<Self> {
        // SAFETY: `shmget` takes no pointers.
        let id = checked(unsafe { libc::shmget(libc::IPC_PRIVATE, 8 * words + bytes, 0o600) })?;
        let memory = Self::attach(id, words, bytes);
        // SAFETY: this command ignores its buffer.
        checked(unsafe { libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()) })?;
        memory
    }

    /// Attaches the segment with this `id`, if it has this size. In another IPC namespace, the ID may be that of
    /// some other segment, so the caller must check the contents before it writes.
    pub fn attach(id: c_int, words: usize, bytes: usize) -> io::Result<Self> {
        // SAFETY: `status` is plain integers. The kernel chooses the address, and maps the whole segment, whose size
        // has been checked. It is never detached, a page is aligned for any word, and all access is atomic.
        unsafe {
            let mut status: libc::shmid_ds = std::mem::zeroed();
            checked(libc::shmctl(id, libc::IPC_STAT, &mut status))?;
            if status.shm_segsz != 8 * words + bytes {
                return Err(io::Error::other("the segment has another size"));
            }
            let start = libc::shmat(id, std::ptr::null(), 0);
            if start.addr() == usize::MAX {
                return Err(io::Error::last_os_error());
            }
            let bytes = std::slice::from_raw_parts(start.byte_add(8 * words).cast(), bytes);
            Ok(Self { id, words: std::slice::from_raw_parts(start.cast(), words), bytes })
        }
    }
}
