//! Reads the statuses that MPI has filled in.
//!
//! Asking MPI for the size of a message takes longer than all the rest of a wrapper, and the ABIs of Open MPI and
//! of MPICH each fix where a status keeps it. So it is read directly, once a self-test has confirmed that layout.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::MPI_Status;
use rankscope_os::mpi_library::Abi;

use crate::arguments::{Arguments, SuccessfulCall};
use crate::constants::{BYTE, IS_OPEN_MPI, abi};
use crate::own_call::own_call;
use crate::spec::Role;

/// Whether the self-test has passed.
static IS_READ_DIRECTLY: AtomicBool = AtomicBool::new(false);

/// A status that MPI has filled in. It is a raw pointer because Fortran aligns a status only as it does an integer,
/// and because MPI may leave some fields uninitialised.
#[derive(Clone, Copy)]
pub(crate) struct Status<'a>(*const MPI_Status, PhantomData<&'a MPI_Status>);

impl<'a> Status<'a> {
    /// Returns the one status of `call`, if its function has such an argument.
    #[inline(always)]
    pub(crate) fn for_call(call: SuccessfulCall<'a>) -> Option<Self> {
        // A successful call has filled in its status, and an ignored one has been replaced.
        call.address(Role::Status, 0).map(|status| Self(status, PhantomData))
    }

    /// Returns an element of a call's array of statuses.
    ///
    /// # Safety
    /// The call has just returned on this thread. The argument is null, or MPI has filled in the status at `index`.
    #[inline(always)]
    pub(crate) unsafe fn from_argument(
        arguments: &'a Arguments<'_>,
        role: Role,
        index: usize,
    ) -> Option<Self> {
        arguments.address(role, index).map(|status| Self(status, PhantomData))
    }

    /// Returns the sender's rank in the receive's communicator.
    #[inline(always)]
    pub(crate) fn source(self) -> c_int {
        // SAFETY: both constructors ensure that the pointer is to a status that MPI has filled in.
        unsafe { (&raw const (*self.0).MPI_SOURCE).read_unaligned() }
    }

    /// Returns the message's tag.
    #[inline(always)]
    pub(crate) fn tag(self) -> c_int {
        // SAFETY: both constructors ensure that the pointer is to a status that MPI has filled in.
        unsafe { (&raw const (*self.0).MPI_TAG).read_unaligned() }
    }

    /// Returns the error code of this status's request.
    ///
    /// # Safety
    /// The call returned `MPI_ERR_IN_STATUS`. MPI leaves the field unset otherwise.
    #[inline(always)]
    pub(crate) unsafe fn error(self) -> c_int {
        // SAFETY: the pointer is to a status, whose error field MPI has set.
        unsafe { (&raw const (*self.0).MPI_ERROR).read_unaligned() }
    }

    /// Returns how many bytes have arrived, and whether the request was cancelled.
    #[inline(always)]
    pub(crate) fn bytes_and_cancelled(self) -> (u64, bool) {
        if IS_READ_DIRECTLY.load(Relaxed) { self.read_directly() } else { self.query_mpi() }
    }

    #[inline(always)]
    fn read_directly(self) -> (u64, bool) {
        let words = self.0.cast::<u32>();
        // SAFETY: each offset is within a status of that size, which is aligned at least as an integer.
        unsafe {
            if IS_OPEN_MPI {
                // Open MPI has the source, the tag, the error, the cancelled flag, and then the size.
                (words.add(4).cast::<u64>().read_unaligned(), words.add(3).read() != 0)
            } else {
                // MPICH has the low half of the size, and then the high half shifted above the cancelled bit.
                // In the standard ABI, it puts them after the source, the tag and the error.
                let words = words.add(if abi() == Abi::Standard { 3 } else { 0 });
                let (low, high) = (words.read(), words.add(1).read());
                (u64::from(high >> 1) << 32 | u64::from(low), high & 1 != 0)
            }
        }
    }

    /// Asks MPI for the size and the cancelled flag. The first call also runs the self-test.
    #[cold]
    fn query_mpi(self) -> (u64, bool) {
        static LAYOUT_IS_KNOWN: LazyLock<bool> = LazyLock::new(|| {
            // SAFETY: zeros are a valid status, and a `Status` exists only on a thread that may call MPI.
            [(5 << 32 | 0x8000_0007, false), (3, true)].into_iter().all(|(bytes, cancelled)| unsafe {
                let mut trial = std::mem::zeroed();
                own_call!(PMPI_Status_set_elements_x(&mut trial, BYTE, bytes));
                own_call!(PMPI_Status_set_cancelled(&mut trial, cancelled.into()));
                Status(&trial, PhantomData).read_directly() == (bytes as u64, cancelled)
            })
        });
        IS_READ_DIRECTLY.store(*LAYOUT_IS_KNOWN, Relaxed);
        let (mut bytes, mut cancelled) = (0, 0);
        // SAFETY: the pointer is to a status that MPI has filled in. Both Open MPI and MPICH store its size in
        // bytes, so `MPI_BYTE` is right whatever the receive's datatype.
        unsafe {
            let status = self.0.read_unaligned();
            own_call!(PMPI_Get_elements_x(&status, BYTE, &mut bytes));
            own_call!(PMPI_Test_cancelled(&status, &mut cancelled));
        }
        (bytes.try_into().unwrap_or(0), cancelled != 0)
    }
}
