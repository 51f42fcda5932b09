//! Reads this process's memory at addresses that may not be mapped, without the risk of a fault.

/// No processor that rankscope supports has smaller pages.
const PAGE_BYTES: usize = 4096;
const PAGES_AT_ONCE: usize = 9;

/// Copies the bytes at `address` to `buffer`, up to the first that cannot be read. Returns how many it copied.
///
/// It is async-signal-safe, and may change `errno`.
pub fn read(address: u64, buffer: &mut [u8]) -> usize {
    let mut done = 0;
    while done < buffer.len() {
        // `process_vm_readv` promises to stop only between the parts that it is given, so each is within one page.
        let (mut parts, mut end) =
            ([libc::iovec { iov_base: std::ptr::null_mut(), iov_len: 0 }; PAGES_AT_ONCE], done);
        for part in &mut parts {
            let start = (address as usize).wrapping_add(end);
            *part = libc::iovec {
                iov_base: start as *mut _,
                iov_len: (PAGE_BYTES - start % PAGE_BYTES).min(buffer.len() - end),
            };
            end += part.iov_len;
        }
        let local = libc::iovec { iov_base: buffer[done..].as_mut_ptr().cast(), iov_len: end - done };
        // SAFETY: the kernel writes only to `local`, which lies within `buffer`, and checks the other addresses.
        let copied = unsafe {
            let process = libc::c_long::from(libc::getpid());
            libc::syscall(
                libc::SYS_process_vm_readv,
                process,
                &local,
                1_usize,
                &parts,
                PAGES_AT_ONCE,
                0_usize,
            )
        };
        done += usize::try_from(copied).unwrap_or(0);
        if done < end {
            break;
        }
    }
    done
}

/// Returns the `N` bytes at `address`, if all can be read.
pub fn read_array<const N: usize>(address: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (read(address, &mut bytes) == N).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_ends_at_a_page_that_is_protected() {
        const READABLE: usize = 1 << 16;
        // SAFETY: the mapping is new, and only its first part is written.
        let start = unsafe {
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let start = libc::mmap(std::ptr::null_mut(), 2 * READABLE, libc::PROT_NONE, flags, -1, 0);
            assert_eq!(libc::mprotect(start, READABLE, libc::PROT_READ | libc::PROT_WRITE), 0);
            start.write_bytes(7, READABLE);
            start as u64
        };
        let mut buffer = vec![0; 2 * READABLE];
        assert_eq!(read(start + 5, &mut buffer), READABLE - 5);
        assert!(buffer[..READABLE - 5].iter().all(|&byte| byte == 7));
        assert_eq!([read_array(start), read_array(8)], [Some([7]), None]);
    }
}
