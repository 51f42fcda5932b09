//! Reads the statuses that MPI has filled.
//!
//! Asking MPI for the size takes longer than all the rest of a wrapper, and each family's ABI fixes where it
//! is kept. So it is read directly, once a trial has shown that this MPI keeps it there.

use std::ffi::c_int;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi::ffi::{self, MPI_Status};

use crate::arguments::Arguments;
use crate::constants::BYTE;
use crate::spec::Role;

static IS_READ_DIRECTLY: AtomicBool = AtomicBool::new(false);

/// Fortran aligns statuses only as integers, and MPI need not fill every field.
#[derive(Clone, Copy)]
pub struct Status(*const MPI_Status);

impl Status {
    /// One that a call has just filled.
    #[inline(always)]
    pub fn of(arguments: &Arguments<'_>, role: Role, index: usize) -> Option<Self> {
        arguments.address(role, index).map(Self)
    }

    #[inline(always)]
    pub fn source(self) -> c_int {
        // SAFETY: it points to a status.
        unsafe { (&raw const (*self.0).MPI_SOURCE).read_unaligned() }
    }

    #[inline(always)]
    pub fn error(self) -> c_int {
        // SAFETY: it points to a status.
        unsafe { (&raw const (*self.0).MPI_ERROR).read_unaligned() }
    }

    /// The bytes that arrived, and whether the request was cancelled.
    #[inline(always)]
    pub fn outcome(self) -> (u64, bool) {
        if IS_READ_DIRECTLY.load(Relaxed) { self.read_directly() } else { self.ask_until_tried() }
    }

    #[inline(always)]
    fn read_directly(self) -> (u64, bool) {
        let words = self.0.cast::<u32>();
        // SAFETY: each read is within a status of that size.
        unsafe {
            if size_of::<MPI_Status>() == 24 {
                // Open MPI: source, tag, error, cancelled, and the size.
                (words.add(4).cast::<u64>().read_unaligned(), words.add(3).read() != 0)
            } else {
                // MPICH: the low half of the size, then the high half above a bit for cancelled.
                let (low, high) = (words.read(), words.add(1).read());
                (u64::from(high >> 1) << 32 | u64::from(low), high & 1 != 0)
            }
        }
    }

    #[cold]
    fn ask_until_tried(self) -> (u64, bool) {
        static AGREES: LazyLock<bool> = LazyLock::new(|| {
            // SAFETY: a status is plain integers, and MPI is running.
            [(5 << 32 | 0x8000_0007, false), (3, true)].into_iter().all(|(bytes, cancelled)| unsafe {
                let mut trial = std::mem::zeroed();
                ffi::PMPI_Status_set_elements_x(&mut trial, BYTE, bytes);
                ffi::PMPI_Status_set_cancelled(&mut trial, cancelled.into());
                Status(&trial).read_directly() == (bytes as u64, cancelled)
            })
        });
        IS_READ_DIRECTLY.store(*AGREES, Relaxed);
        let (mut bytes, mut cancelled) = (0, 0);
        // SAFETY: it points to a status. Both MPIs keep its size in bytes, whatever the receive's type.
        unsafe {
            let status = self.0.read_unaligned();
            ffi::PMPI_Get_elements_x(&status, BYTE, &mut bytes);
            ffi::PMPI_Test_cancelled(&status, &mut cancelled);
        }
        (bytes.try_into().unwrap_or(0), cancelled != 0)
    }
}
