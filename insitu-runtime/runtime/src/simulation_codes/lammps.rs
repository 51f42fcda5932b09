//! Collects LAMMPS's steps, and each rank's subdomain with its atoms.
//!
//! Every integrator and minimiser calls `Neighbor::decide` early in each step, and `Finish::end` after a run. The
//! values come from LAMMPS's C interface.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::Mutex;

use rankscope_model::application::ATOMS;
use rankscope_model::gauge::Gauge;
use rankscope_os::own_memory;
use rankscope_recorder::guard::{lock, warn};
use rankscope_recorder::task::sample_metric;

use super::record;
use super::record::if_recording;
use crate::clock;
use crate::host::Process;
use crate::wrapped_library::{Function, Library};

/// The stable release of 29 September 2021 is the oldest that has been tested.
const OLDEST_VERSION: c_int = 20_210_929;
/// The subdomain is read again after this long.
const SUBDOMAIN_NS: u64 = 10_000_000;
/// The values that are read, with the numbers that `library.h` gives to their types: `int`, `double` and `int64_t`.
const TYPES: [(&CStr, c_int); 7] = [
    (c"ntimestep", 4),
    (c"nlocal", 0),
    (c"triclinic", 0),
    (c"sublo", 2),
    (c"subhi", 2),
    (c"sublo_lambda", 2),
    (c"subhi_lambda", 2),
];

static DECIDE: Function = Function::new(c"_ZN9LAMMPS_NS8Neighbor6decideEv");
static FINISH: Function = Function::new(c"_ZN9LAMMPS_NS6Finish3endEi");
static VERSION: Function = Function::new(c"lammps_version");
static EXTRACT: Function = Function::new(c"lammps_extract_global");
static SETTING: Function = Function::new(c"lammps_extract_setting");
static DATATYPE: Function = Function::new(c"lammps_extract_global_datatype");

pub(super) static LIBRARY: Library = Library {
    functions: &[&DECIDE, &FINISH, &VERSION, &EXTRACT, &SETTING, &DATATYPE],
    wrappers: || vec![decide as *const () as usize, finish as *const () as usize],
};

struct State {
    /// The address of the `Neighbor` that was checked last, and whether it has passed.
    checked: (usize, bool),
    /// The number of the step that is running.
    step: Option<i64>,
    subdomain_due_ns: u64,
}

static STATE: Mutex<State> = Mutex::new(State { checked: (0, false), step: None, subdomain_due_ns: 0 });

unsafe extern "C-unwind" fn decide(neighbor: *mut *mut c_void) -> c_int {
    // SAFETY: this is the wrapper of `Neighbor::decide`, whose only argument is a live `Neighbor`.
    unsafe {
        if_recording(|| begin_step(neighbor));
        DECIDE.get::<unsafe extern "C-unwind" fn(*mut *mut c_void) -> c_int>()(neighbor)
    }
}

unsafe extern "C-unwind" fn finish(this: *mut c_void, flag: c_int) {
    if_recording(|| lock(&STATE).step.take().into_iter().for_each(record::end_step));
    // SAFETY: this is the wrapper of `Finish::end(int)`, and the arguments are its caller's.
    unsafe { FINISH.get::<unsafe extern "C-unwind" fn(*mut c_void, c_int)>()(this, flag) }
}

/// Ends the step before the one that LAMMPS is in, and records the subdomain if that is due.
///
/// # Safety
/// `neighbor` is a live `Neighbor`, and a wrapper is running.
unsafe fn begin_step(neighbor: *mut *mut c_void) {
    let mut state = lock(&STATE);
    // SAFETY: a `Neighbor` is far larger than two words. Its second word is used as the `LAMMPS` only after
    // `is_usable` has accepted it, and the values then have the types that it has checked.
    unsafe {
        let lammps = neighbor.add(1).read();
        if state.checked.0 != neighbor.addr() {
            state.checked = (neighbor.addr(), is_usable(lammps, neighbor.addr()));
        }
        let Some(number) = state.checked.1.then(|| global::<i64>(lammps, c"ntimestep")).flatten() else {
            return;
        };
        state.step.replace(number).filter(|&last| last != number).into_iter().for_each(record::end_step);
        let now_ns = clock::now_ns();
        if now_ns >= state.subdomain_due_ns {
            state.subdomain_due_ns = now_ns + SUBDOMAIN_NS;
            record_subdomain(lammps, now_ns);
        }
    }
}

/// Returns whether `lammps` is the instance that owns `neighbor`, and is of a version that we can read. Warns if not.
///
/// # Safety
/// A wrapper is running.
unsafe fn is_usable(lammps: *mut c_void, neighbor: usize) -> bool {
    // A `LAMMPS` starts with the pointers to its parts. This read cannot fault.
    let parts = own_memory::read_array::<128>(lammps.addr() as u64);
    let is_owner = parts.is_some_and(|parts| parts.as_chunks().0.contains(&neighbor.to_ne_bytes()));
    // SAFETY: `lammps` is the instance, and `library.h` gives the functions these types.
    let version =
        is_owner.then(|| unsafe { VERSION.get::<unsafe extern "C" fn(*mut c_void) -> c_int>()(lammps) });
    // SAFETY: there is a version only for an instance, and `name` is a C string.
    let has_type = |&(name, wanted): &(&CStr, c_int)| unsafe {
        DATATYPE.get::<unsafe extern "C" fn(*mut c_void, *const c_char) -> c_int>()(lammps, name.as_ptr())
            == wanted
    };
    let is_usable = version >= Some(OLDEST_VERSION) && TYPES.iter().all(has_type);
    if !is_usable {
        warn("lammps", || {
            let version = version.map_or("unknown".into(), |version| version.to_string());
            format!(
                "LAMMPS's steps and subdomains are not recorded, because rankscope cannot read this build (version \
                 {version}); it needs version {OLDEST_VERSION} or later, with 64-bit step numbers"
            )
        });
    }
    is_usable
}

/// # Safety
/// `lammps` is a running instance, in which the value `name` has the type `T`.
unsafe fn global<T: Copy>(lammps: *mut c_void, name: &CStr) -> Option<T> {
    // SAFETY: `library.h` gives the function this type. It returns null or the address of the value.
    unsafe {
        EXTRACT.get::<unsafe extern "C" fn(*mut c_void, *const c_char) -> *const T>()(lammps, name.as_ptr())
            .as_ref()
            .copied()
    }
}

/// # Safety
/// `lammps` is a running instance that [`is_usable`] has accepted.
unsafe fn record_subdomain(lammps: *mut c_void, now_ns: u64) -> Option<()> {
    // SAFETY: `is_usable` has checked the values' types, each bound is an array of three, and `library.h` gives
    // the function its type.
    let (axes, [lower, upper], atoms) = unsafe {
        // In a triclinic box, a subdomain is a box only in fractions of the edges.
        let is_triclinic = global::<c_int>(lammps, c"triclinic")? != 0;
        let names = if is_triclinic { [c"sublo_lambda", c"subhi_lambda"] } else { [c"sublo", c"subhi"] };
        (
            SETTING.get::<unsafe extern "C" fn(*mut c_void, *const c_char) -> c_int>()(
                lammps,
                c"dimension".as_ptr(),
            ),
            names.map(|name| global(lammps, name)),
            global::<c_int>(lammps, c"nlocal")?,
        )
    };
    let patch = record::set_box(axes as usize, lower?, upper?, atoms.max(0) as u64);
    sample_metric::<Process>(&ATOMS.into(), &"".into(), patch, Gauge::from_sample(atoms.into(), now_ns));
    Some(())
}
