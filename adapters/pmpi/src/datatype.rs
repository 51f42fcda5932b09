//! The sizes of datatypes. Those of the usual predefined ones are kept; any other may be freed and its handle
//! reused, so MPI is asked each time.

use std::sync::Once;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Datatype};
use rankscope_runtime::mpi_events::hash_index;

use crate::arguments::Handle;
use crate::constants::USUAL_TYPES;

const BITS: u32 = 8;
/// By a hash of the handle: the handle, above a byte for the size.
static SIZES: [AtomicU64; 1 << BITS] = [const { AtomicU64::new(0) }; _];

/// For a type that a call has just used with success.
#[inline(always)]
pub fn size(datatype: MPI_Datatype) -> Option<u64> {
    let key = datatype.key() as u64;
    let entry = SIZES[hash_index(key, BITS)].load(Relaxed);
    if entry >> 8 == key { Some(entry & 0xff) } else { size_of_unusual(datatype) }
}

#[cold]
fn size_of_unusual(datatype: MPI_Datatype) -> Option<u64> {
    static FILLED: Once = Once::new();
    FILLED.call_once(|| {
        // SAFETY: it is a constant. An MPI without Fortran has it in place of those types.
        for usual in USUAL_TYPES.into_iter().filter(|&usual| usual != unsafe { ffi::RSMPI_DATATYPE_NULL }) {
            let key = usual.key() as u64;
            if let Some(size @ ..=0xff) = ask(usual).filter(|_| key.leading_zeros() >= 8) {
                SIZES[hash_index(key, BITS)].store(key << 8 | size, Relaxed);
            }
        }
    });
    ask(datatype)
}

fn ask(datatype: MPI_Datatype) -> Option<u64> {
    let mut size = 0;
    // SAFETY: the type is predefined, or has just been used.
    unsafe { ffi::PMPI_Type_size_x(datatype, &mut size) };
    size.try_into().ok()
}
