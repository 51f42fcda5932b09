//! PerfStubs: timers as tasks, counters as metrics, metadata, and phases as steps.
//!
//! It takes the first tool that it finds, so every call also goes on to the next. Its older releases call a
//! tool's functions without looking whether they exist, so all of them do, but for the one in `c/perfstubs.c`.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use rankscope_config::frameworks::Framework;
use rankscope_model::limits::NAMES;
use rankscope_runtime::framework::{self, Label};
use rankscope_runtime::mpi_events::lock;
use rankscope_runtime::task::{self, Handle};
use rankscope_runtime::{hooks, mpi_events};

use super::timers::{start, stop, stop_innermost};
use super::{is_on, next};
use crate::hooks::text;

/// Unset too if PerfStubs has found another tool first, whose timers then mean nothing to us.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// Spares each function its own question to the loader, which a worker cannot safely ask.
// SAFETY: it is never called.
static HAS_NEXT: LazyLock<bool> = LazyLock::new(|| unsafe { next::<fn()>(c"ps_tool_initialize") }.is_some());

fn is_active() -> bool {
    IS_ON.load(Relaxed) && !framework::is_forked_child()
}

thread_local! {
    static OPEN_PHASES: Cell<u32> = const { Cell::new(0) };
}

/// A timer or a counter. PerfStubs never frees one, and a program may ask for it at each use.
struct Named {
    name: String,
    task: Handle,
    /// The next tool's pointer for it.
    theirs: usize,
}

impl Named {
    fn leaked(name: &str, task: Handle, theirs: usize) -> &'static Self {
        Box::leak(Box::new(Self { name: name.into(), task, theirs }))
    }
}

struct Registry {
    by_name: BTreeMap<CString, &'static Named>,
    /// Past the limit of names, as a program may make up one for each step. These have none.
    by_task: BTreeMap<Handle, &'static Named>,
}

impl Registry {
    const fn new() -> Mutex<Self> {
        Mutex::new(Self { by_name: BTreeMap::new(), by_task: BTreeMap::new() })
    }
}

/// Calls the next tool's function of this name, if there is one.
macro_rules! forward {
    ($name:ident($($argument:expr => $type:ty),*) $(-> $result:ty)?) => {{
        static NEXT: LazyLock<Option<unsafe extern "C" fn($($type),*) $(-> $result)?>> = LazyLock::new(|| {
            // SAFETY: PerfStubs gives it this type.
            HAS_NEXT.then(|| unsafe { next(&CString::new(stringify!($name)).unwrap_or_default()) })?
        });
        // SAFETY: it is called as it would have been without us.
        NEXT.map(|next| unsafe { next($($argument),*) })
    }};
}

/// Exports functions that forward their arguments, and then do our part.
macro_rules! export {
    ($($name:ident($($argument:ident: $type:ty),*) $($ours:block)?;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) {
            forward!($name($($argument => $type),*));
            $(if is_active() $ours)?
        }
    )+};
}

/// For `librankscope-perfstubs`, when PerfStubs has found it.
#[unsafe(no_mangle)]
extern "C" fn rankscope_perfstubs_v1() {
    LazyLock::force(&HAS_NEXT);
    IS_ON.store(is_on(Framework::PerfStubs), Relaxed);
}

/// # Safety
/// `name` is null or a C string.
unsafe fn named(
    registry: &Mutex<Registry>,
    name: *const c_char,
    make: impl FnOnce(&str) -> (Handle, Option<usize>),
) -> &'static Named {
    // SAFETY: as the caller promises.
    let given = if name.is_null() { c"(null)" } else { unsafe { CStr::from_ptr(name) } };
    let name = given.to_string_lossy();
    if framework::is_forked_child() {
        static NOTHING: Named = Named { name: String::new(), task: 0, theirs: 0 };
        return make(&name).1.map_or(&NOTHING, |theirs| Named::leaked("", 0, theirs));
    }
    let Registry { by_name, by_task } = &mut *lock(registry);
    by_name.get(given).copied().unwrap_or_else(|| match make(&name) {
        (task, None) if !is_active() || by_name.len() > NAMES => {
            by_task.entry(task).or_insert_with(|| Named::leaked("", task, 0))
        }
        (task, theirs) => {
            by_name.entry(given.into()).or_insert(Named::leaked(&name, task, theirs.unwrap_or(0)))
        }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ps_tool_timer_create(name: *const c_char) -> &'static Named {
    static ALL: Mutex<Registry> = Registry::new();
    let make = |whole: &str| {
        // A function's timer ends in ` [{file} {line}]`.
        let brief = whole.split_once(" [{").map_or(whole, |(function, _)| function);
        let task = if is_active() { framework::handle(Label(&brief.into())) } else { 0 };
        (task, forward!(ps_tool_timer_create(name => *const c_char) -> usize))
    };
    // SAFETY: a C string.
    unsafe { named(&ALL, name, make) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ps_tool_create_counter(name: *const c_char) -> &'static Named {
    static ALL: Mutex<Registry> = Registry::new();
    let make = |_: &str| (0, forward!(ps_tool_create_counter(name => *const c_char) -> usize));
    // SAFETY: a C string.
    unsafe { named(&ALL, name, make) }
}

/// # Safety
/// `name` is null or a C string.
unsafe fn task_named(name: *const c_char) -> Handle {
    // SAFETY: as the caller promises.
    framework::handle(Label(&unsafe { text(name) }))
}

#[unsafe(no_mangle)]
extern "C" fn ps_tool_timer_start(timer: Option<&Named>) {
    let Some(&Named { task, theirs, .. }) = timer else { return };
    if theirs != 0 {
        forward!(ps_tool_timer_start(theirs => usize));
    }
    if task != 0 && is_active() {
        start(task);
    }
}

#[unsafe(no_mangle)]
extern "C" fn ps_tool_timer_stop(timer: Option<&Named>) {
    let Some(&Named { task, theirs, .. }) = timer else { return };
    if task != 0 && is_active() {
        stop(task);
    }
    if theirs != 0 {
        forward!(ps_tool_timer_stop(theirs => usize));
    }
}

#[unsafe(no_mangle)]
extern "C" fn ps_tool_sample_counter(counter: Option<&Named>, value: f64) {
    let Some(&Named { ref name, theirs, .. }) = counter else { return };
    if theirs != 0 {
        forward!(ps_tool_sample_counter(theirs => usize, value => f64));
    }
    if is_active() && task::is_recording() && !name.is_empty() {
        hooks::metric(name, value, "");
    }
}

export! {
    ps_tool_start_string(name: *const c_char) {
        // SAFETY: a C string.
        start(unsafe { task_named(name) });
    };
    ps_tool_stop_string(name: *const c_char) {
        // SAFETY: a C string.
        stop(unsafe { task_named(name) });
    };
    ps_tool_stop_current() { stop_innermost() };
    ps_tool_dynamic_phase_start(name: *const c_char, iteration: c_int) {
        OPEN_PHASES.set(OPEN_PHASES.get().saturating_add(1));
        // SAFETY: a C string.
        start(unsafe { task_named(name) });
    };
    ps_tool_dynamic_phase_stop(name: *const c_char, iteration: c_int) {
        // SAFETY: a C string.
        stop(unsafe { task_named(name) });
        if OPEN_PHASES.replace(OPEN_PHASES.get().saturating_sub(1)) == 1 {
            framework::step(iteration.into());
        }
    };
    ps_tool_set_metadata(key: *const c_char, value: *const c_char) {
        // SAFETY: C strings.
        unsafe { framework::metadata(text(key), text(value)) };
    };
    ps_tool_pause_measurement() { mpi_events::set_paused(true) };
    ps_tool_resume_measurement() { mpi_events::set_paused(false) };
    ps_tool_finalize();
    ps_tool_register_thread();
    ps_tool_dump_data();
    ps_tool_set_parameter(name: *const c_char, value: i64);
    ps_tool_get_timer_data(data: *mut c_void);
    ps_tool_get_counter_data(data: *mut c_void);
    ps_tool_get_metadata(data: *mut c_void);
    ps_tool_free_timer_data(data: *mut c_void);
    ps_tool_free_counter_data(data: *mut c_void);
    ps_tool_free_metadata(data: *mut c_void);
}
