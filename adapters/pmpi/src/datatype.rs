//! Finds the size of an MPI datatype, to turn a call's counts into bytes.
//!
//! The sizes of the common predefined types are cached. Any other type may be freed and its handle reused, so MPI
//! is asked for its size at each use.

use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Datatype};

use crate::arguments::Handle;
use crate::constants::COMMON_TYPES;
use crate::own_call::own_call;

const INDEX_BITS: u32 = 8;
/// The cache, indexed by a hash of the handle. An entry has the size in its lowest byte, and the handle above that.
static SIZES: [AtomicU64; 1 << INDEX_BITS] = [const { AtomicU64::new(0) }; _];

#[inline(always)]
fn cache_entry(key: u64) -> &'static AtomicU64 {
    // This is Fibonacci hashing.
    &SIZES[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - INDEX_BITS)) as usize]
}

/// Returns the size in bytes of `count` elements. `datatype` is not called if there are none.
///
/// # Safety
/// This thread may call MPI, and any datatype that `datatype` returns is live.
#[inline(always)]
pub(crate) unsafe fn bytes(count: u64, datatype: impl FnOnce() -> Option<MPI_Datatype>) -> Option<u64> {
    if count == 0 {
        return Some(0);
    }
    let datatype = datatype()?;
    let key = datatype.key() as u64;
    let entry = cache_entry(key).load(Relaxed);
    // SAFETY: this thread may call MPI, and the datatype is live.
    let size = if entry >> 8 == key { entry & 0xff } else { unsafe { uncached_size(datatype) }? };
    Some(count.saturating_mul(size))
}

/// Asks MPI for the size. The first call also fills the cache.
///
/// # Safety
/// This thread may call MPI, and `datatype` is live.
#[cold]
unsafe fn uncached_size(datatype: MPI_Datatype) -> Option<u64> {
    static FILLED: Once = Once::new();
    FILLED.call_once(|| {
        // An MPI that was built without Fortran defines the Fortran types as `MPI_DATATYPE_NULL`.
        // SAFETY: rsmpi's C shim defines it as a constant.
        for common in COMMON_TYPES.into_iter().filter(|&common| common != unsafe { ffi::RSMPI_DATATYPE_NULL })
        {
            let key = common.key() as u64;
            // SAFETY: this thread may call MPI, and the type is predefined.
            if let Some(size @ ..=0xff) = unsafe { query_size(common) }.filter(|_| key.leading_zeros() >= 8) {
                cache_entry(key).store(key << 8 | size, Relaxed);
            }
        }
    });
    // SAFETY: this thread may call MPI, and the datatype is live.
    unsafe { query_size(datatype) }
}

/// Returns `None` if the size is `MPI_UNDEFINED`.
///
/// # Safety
/// This thread may call MPI, and `datatype` is live.
unsafe fn query_size(datatype: MPI_Datatype) -> Option<u64> {
    let mut size = 0;
    // SAFETY: the datatype is live, and the output is a local.
    unsafe { own_call!(PMPI_Type_size_x(datatype, &mut size)) };
    size.try_into().ok()
}
