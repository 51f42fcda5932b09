//! One thread's perf event, and the ring buffer into which the kernel writes its samples. `perf_event_open(2)` has
//! the layout.
//!
//! The event counts the thread's CPU time, and samples only in user space, which needs no privilege. It sends no
//! signal.

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use perf_event_open_sys::bindings as perf;
use rankscope_model::samples::Activity;

use super::sample::Sample;
use crate::thread::registers::Registers;

/// The kernel's numbers of the frame pointer, the stack pointer and the instruction pointer, and on AArch64 of the link
/// register too. A sample has them in ascending order.
const REGISTER_MASK: u64 = cfg_select! {
    target_arch = "x86_64" => 1 << 6 | 1 << 7 | 1 << 8,
    _ => 1 << 29 | 1 << 30 | 1 << 31 | 1 << 32,
};
/// The ring holds the samples of this much time, which is twice the time between two readings.
const BUFFERED_NS: u64 = 200_000_000;
const MOST_RING_BYTES: usize = 4 << 20;

pub(super) struct PerfRing {
    thread_id: libc::pid_t,
    period_ns: u64,
    /// The page of control fields, which the ring follows.
    page: *mut perf::perf_event_mmap_page,
    page_bytes: usize,
    ring_bytes: usize,
    /// The mapping keeps the event alive, so its descriptor is kept only if somebody waits on it.
    pub event: Option<OwnedFd>,
}

// SAFETY: the mapping belongs to this value, and any thread may use it.
unsafe impl Send for PerfRing {}

impl PerfRing {
    /// Starts sampling a thread, with `stack_bytes` of its stack. If the event `is_awaited`, it becomes readable at
    /// every sample.
    pub(super) fn open(
        thread_id: libc::pid_t,
        period_ns: u64,
        stack_bytes: usize,
        is_awaited: bool,
    ) -> io::Result<Self> {
        let mut attributes = perf::perf_event_attr {
            type_: perf::PERF_TYPE_SOFTWARE,
            size: size_of::<perf::perf_event_attr>() as u32,
            config: perf::PERF_COUNT_SW_CPU_CLOCK.into(),
            sample_type: (perf::PERF_SAMPLE_TIME
                | perf::PERF_SAMPLE_REGS_USER
                | perf::PERF_SAMPLE_STACK_USER)
                .into(),
            sample_regs_user: REGISTER_MASK,
            sample_stack_user: stack_bytes as u32,
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        attributes.sample_period = period_ns;
        attributes.wakeup_events = is_awaited.into();
        attributes.set_exclude_kernel(1);
        attributes.set_exclude_hv(1);
        attributes.set_use_clockid(1);
        // SAFETY: `attributes` has the size that it states, and a descriptor that is returned is new.
        let event = unsafe {
            match perf_event_open_sys::perf_event_open(
                &mut attributes,
                thread_id,
                -1,
                -1,
                perf::PERF_FLAG_FD_CLOEXEC.into(),
            ) {
                ..0 => return Err(io::Error::last_os_error()),
                descriptor => OwnedFd::from_raw_fd(descriptor),
            }
        };
        // SAFETY: `sysconf` has no preconditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let samples = (BUFFERED_NS / period_ns).max(2) as usize;
        let ring_bytes = (samples * stack_bytes).next_power_of_two().clamp(page_bytes, MOST_RING_BYTES);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses the address.
        match unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                page_bytes + ring_bytes,
                access,
                libc::MAP_SHARED,
                event.as_raw_fd(),
                0,
            )
        } {
            libc::MAP_FAILED => Err(io::Error::new(io::ErrorKind::OutOfMemory, io::Error::last_os_error())),
            page => Ok(Self {
                thread_id,
                period_ns,
                page: page.cast(),
                page_bytes,
                ring_bytes,
                event: is_awaited.then_some(event),
            }),
        }
    }

    /// Passes each new sample to `take`, with its stack. `origin_ns` is the start of the recording on
    /// `CLOCK_MONOTONIC`. Returns the time of the samples that the kernel had no room for.
    pub(super) fn drain(&mut self, origin_ns: u64, mut take: impl FnMut(Sample, &[u8])) -> u64 {
        // SAFETY: both fields are aligned words of the mapping, which the kernel accesses atomically too.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*self.page).data_head),
                AtomicU64::from_ptr(&raw mut (*self.page).data_tail),
            )
        };
        let (end, mut at, mut lost, mut joined) = (head.load(Acquire), tail.load(Acquire), 0, Vec::new());
        while at < end {
            // SAFETY: the kernel leaves the bytes between the tail and the head alone. Records are aligned, so a
            // header does not wrap.
            let (kind, record) = unsafe {
                let header = self.bytes(at, 8).as_ptr().cast::<perf::perf_event_header>().read();
                let length = usize::from(header.size).max(8);
                let first = self.bytes(at, length);
                if first.len() < length {
                    joined = [first, self.bytes(0, length - first.len())].concat();
                }
                (header.type_, if first.len() < length { &joined } else { first })
            };
            match kind {
                perf::PERF_RECORD_SAMPLE => self
                    .parse(&record[8..], origin_ns)
                    .into_iter()
                    .for_each(|(sample, stack)| take(sample, stack)),
                perf::PERF_RECORD_LOST => {
                    lost += record.get(16..).and_then(|mut rest| next_word(&mut rest)).unwrap_or(0)
                }
                _ => {}
            }
            at += record.len() as u64;
        }
        tail.store(end, Release);
        lost * self.period_ns
    }

    /// Returns `length` bytes from the position `at` on, or fewer if the ring wraps before.
    ///
    /// # Safety
    /// The kernel does not write these bytes while the result is in use.
    unsafe fn bytes(&self, at: u64, length: usize) -> &[u8] {
        let start = at as usize % self.ring_bytes;
        // SAFETY: the bytes lie within the ring, which is mapped for as long as `self` exists.
        unsafe {
            std::slice::from_raw_parts(
                self.page.cast::<u8>().add(self.page_bytes + start),
                length.min(self.ring_bytes - start),
            )
        }
    }

    fn parse<'a>(&self, mut rest: &'a [u8], origin_ns: u64) -> Option<(Sample, &'a [u8])> {
        let mut word = || next_word(&mut rest);
        let at_ns = word()?.checked_sub(origin_ns)?;
        word().filter(|&abi| abi == u64::from(perf::PERF_SAMPLE_REGS_ABI_64))?;
        let (frame, link) = (word()?, if cfg!(target_arch = "x86_64") { 0 } else { word()? });
        let (stack, instruction, room) = (word()?, word()?, word()?);
        let copy = rest.split_off(..room as usize)?;
        let copy = copy.get(..next_word(&mut rest).unwrap_or(0) as usize)?;
        let (registers, activity) = (Registers { instruction, stack, frame, link }, Activity::Compute);
        Some((
            Sample { thread_id: self.thread_id, at_ns, weight_ns: self.period_ns, activity, registers },
            copy,
        ))
    }
}

fn next_word(bytes: &mut &[u8]) -> Option<u64> {
    Some(u64::from_ne_bytes(*bytes.split_off(..8)?.first_chunk()?))
}

impl Drop for PerfRing {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `open` made, and nothing borrows from it any more.
        unsafe { libc::munmap(self.page.cast(), self.page_bytes + self.ring_bytes) };
    }
}
