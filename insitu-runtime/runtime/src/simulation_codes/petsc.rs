//! Collects each rank's box of PETSc's structured grid, the DMDA. Of several grids, the one with the most points is
//! taken, so the coarse levels of a multigrid solver are left out.
//!
//! A `PetscInt` has 32 or 64 bits. Each is read into a zeroed `u64`, which suits both on a little-endian processor,
//! because none of the values is negative.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_recorder::guard::warn;

use super::record;
use super::record::if_recording;
use crate::wrapped_library::{Function, Library};

/// `DMDAGetInfo` has had its present arguments since before this version, and a new major version may change them.
const VERSIONS: std::ops::Range<(u64, u64)> = (3, 8)..(4, 0);

static SET_UP: Function = Function::new(c"DMSetUp");
static VERSION: Function = Function::new(c"PetscGetVersionNumber");
static HAS_TYPE: Function = Function::new(c"PetscObjectTypeCompare");
static INFO: Function = Function::new(c"DMDAGetInfo");
static CORNERS: Function = Function::new(c"DMDAGetCorners");

pub(super) static LIBRARY: Library = Library {
    functions: &[&SET_UP, &VERSION, &HAS_TYPE, &INFO, &CORNERS],
    wrappers: || vec![set_up as *const () as usize],
};

type Dm = *mut c_void;
/// An output argument. PETSc skips one that is null.
type Out = *mut u64;

unsafe extern "C-unwind" fn set_up(dm: Dm) -> c_int {
    // SAFETY: this is the wrapper of `DMSetUp`, after whose success `dm` is a DM that has been set up.
    unsafe {
        let code = SET_UP.get::<unsafe extern "C-unwind" fn(Dm) -> c_int>()(dm);
        if code == 0 {
            if_recording(|| record_box(dm));
        }
        code
    }
}

/// # Safety
/// `dm` has been set up, and the wrapper is running.
unsafe fn record_box(dm: Dm) {
    static MOST_POINTS: AtomicU64 = AtomicU64::new(0);
    let [mut major, mut minor, mut is_grid, mut axes] = [0; 4];
    let [mut size, mut start, mut width] = [[0_u64; 3]; 3];
    let none = null_mut();
    // SAFETY: PETSc's headers give the functions these types, in the versions that are accepted. None of them
    // communicates, and each output has room for a `PetscInt` or a `PetscBool`.
    unsafe {
        VERSION.get::<unsafe extern "C" fn(Out, Out, Out, Out) -> c_int>()(
            &mut major, &mut minor, none, none,
        );
        if !VERSIONS.contains(&(major, minor)) {
            return warn("petsc", || {
                format!(
                    "PETSc's grids are not recorded, because rankscope cannot read version {major}.{minor}"
                )
            });
        }
        HAS_TYPE.get::<unsafe extern "C" fn(Dm, *const c_char, Out) -> c_int>()(
            dm,
            c"da".as_ptr(),
            &mut is_grid,
        );
        if is_grid == 0 {
            return;
        }
        type Info = unsafe extern "C" fn(
            Dm,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
            Out,
        ) -> c_int;
        let [m, n, p] = size.each_mut();
        INFO.get::<Info>()(dm, &mut axes, m, n, p, none, none, none, none, none, none, none, none, none);
        let ([x, y, z], [m, n, p]) = (start.each_mut(), width.each_mut());
        CORNERS.get::<unsafe extern "C" fn(Dm, Out, Out, Out, Out, Out, Out) -> c_int>()(
            dm, x, y, z, m, n, p,
        );
    }
    let points = |along: [u64; 3]| along.into_iter().take(axes as usize).fold(1, u64::saturating_mul);
    if MOST_POINTS.fetch_max(points(size), Relaxed) < points(size) {
        let upper = std::array::from_fn(|axis| (start[axis] + width[axis]) as f64);
        record::set_box(axes as usize, start.map(|at| at as f64), upper, points(width));
    }
}
