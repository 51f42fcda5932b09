//! Implements the PerfStubs tool interface. Timers are recorded as tasks, counters as metrics, and each outermost
//! dynamic phase as a step.
//!
//! PerfStubs uses only the first tool that it finds, so every call is also forwarded to the next tool, if there is
//! one. Older releases call a tool's functions without checking that they exist, so all are defined here. The
//! exception is `ps_tool_initialize`, which is in `adapters/c/perfstubs.c`.
//!
//! A *task* is a named, timed region of the program, and its *handle* is the number of its name.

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

use super::perfstubs_timers::{start, stop, stop_innermost};
use super::setup::{is_enabled, next_tool};
use crate::hooks::text;

/// Whether PerfStubs' calls are recorded. It stays false if PerfStubs has found another tool first, because the
/// timers that it then passes are that tool's.
static IS_ON: AtomicBool = AtomicBool::new(false);
/// Whether there is another PerfStubs tool. If not, no function has to look its successor up, which takes the
/// loader's lock and could deadlock on a worker thread.
// SAFETY: the function is only tested for existence, and is never called.
static HAS_NEXT_TOOL: LazyLock<bool> =
    LazyLock::new(|| unsafe { next_tool::<fn()>(c"ps_tool_initialize") }.is_some());

/// Returns whether calls are recorded in this process. In a forked child they are not.
fn is_active() -> bool {
    IS_ON.load(Relaxed) && !framework::is_forked_child()
}

thread_local! {
    /// How many dynamic phases this thread is inside.
    static OPEN_PHASES: Cell<u32> = const { Cell::new(0) };
}

/// A timer or a counter. PerfStubs keeps a pointer to it and never frees it. A program may create the same one
/// again at each use, so each is kept in a [`Registry`].
struct Instrument {
    name: String,
    /// The task that a timer records, or 0.
    task: Handle,
    /// The next tool's pointer for the same timer or counter, or 0.
    next_tools_object: usize,
}

impl Instrument {
    fn leaked(name: &str, task: Handle, next_tools_object: usize) -> &'static Self {
        Box::leak(Box::new(Self { name: name.into(), task, next_tools_object }))
    }
}

/// The timers, or the counters, that have been created.
struct Registry {
    by_name: BTreeMap<CString, &'static Instrument>,
    /// The nameless instruments that are shared once the limit on names is reached. They bound the memory of a
    /// program that makes up a new name in each step.
    by_task: BTreeMap<Handle, &'static Instrument>,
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
            // SAFETY: the macro's user gives the signature that PerfStubs defines for this name.
            HAS_NEXT_TOOL.then(|| unsafe { next_tool(&CString::new(stringify!($name)).unwrap_or_default()) })?
        });
        // SAFETY: the next tool gets the arguments that PerfStubs would have passed it, with its own objects.
        NEXT.map(|next| unsafe { next($($argument),*) })
    }};
}

/// Exports functions that forward their arguments to the next tool, and then run the block if calls are recorded.
macro_rules! export {
    ($($name:ident($($argument:ident: $type:ty),*) $($body:block)?;)+) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) {
            forward!($name($($argument => $type),*));
            $(if is_active() $body)?
        }
    )+};
}

/// `librankscope-perfstubs` calls this when PerfStubs has chosen it as its tool.
#[unsafe(no_mangle)]
extern "C" fn rankscope_perfstubs_v1() {
    LazyLock::force(&HAS_NEXT_TOOL);
    IS_ON.store(is_enabled(Framework::PerfStubs), Relaxed);
}

/// Returns the instrument with this `name`. For a new name, `make` returns its task and the next tool's object.
///
/// # Safety
/// `name` is null or a C string.
unsafe fn find_or_create(
    registry: &Mutex<Registry>,
    name: *const c_char,
    make: impl FnOnce(&str) -> (Handle, Option<usize>),
) -> &'static Instrument {
    // SAFETY: `name` is not null in that branch, so it is a C string.
    let given = if name.is_null() { c"(null)" } else { unsafe { CStr::from_ptr(name) } };
    let name = given.to_string_lossy();
    // In a forked child, the registry may be locked by a thread that no longer exists.
    if framework::is_forked_child() {
        static NOTHING: Instrument = Instrument { name: String::new(), task: 0, next_tools_object: 0 };
        return make(&name)
            .1
            .map_or(&NOTHING, |next_tools_object| Instrument::leaked("", 0, next_tools_object));
    }
    let Registry { by_name, by_task } = &mut *lock(registry);
    by_name.get(given).copied().unwrap_or_else(|| match make(&name) {
        (task, None) if !is_active() || by_name.len() > NAMES => {
            by_task.entry(task).or_insert_with(|| Instrument::leaked("", task, 0))
        }
        (task, next_tools_object) => by_name.entry(given.into()).or_insert(Instrument::leaked(
            &name,
            task,
            next_tools_object.unwrap_or(0),
        )),
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ps_tool_timer_create(name: *const c_char) -> &'static Instrument {
    static ALL: Mutex<Registry> = Registry::new();
    let make = |full_name: &str| {
        // The timer of a function has a name that ends in ` [{file} {line}]`.
        let short_name = full_name.split_once(" [{").map_or(full_name, |(function, _)| function);
        let task = if is_active() { framework::handle(Label(&short_name.into())) } else { 0 };
        (task, forward!(ps_tool_timer_create(name => *const c_char) -> usize))
    };
    // SAFETY: PerfStubs passes the name as a C string.
    unsafe { find_or_create(&ALL, name, make) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ps_tool_create_counter(name: *const c_char) -> &'static Instrument {
    static ALL: Mutex<Registry> = Registry::new();
    let make = |_: &str| (0, forward!(ps_tool_create_counter(name => *const c_char) -> usize));
    // SAFETY: PerfStubs passes the name as a C string.
    unsafe { find_or_create(&ALL, name, make) }
}

/// # Safety
/// `name` is null or a C string.
unsafe fn task_named(name: *const c_char) -> Handle {
    // SAFETY: `name` is null or a C string, and is used only during this call.
    framework::handle(Label(&unsafe { text(name) }))
}

#[unsafe(no_mangle)]
extern "C" fn ps_tool_timer_start(timer: Option<&Instrument>) {
    let Some(&Instrument { task, next_tools_object, .. }) = timer else { return };
    if next_tools_object != 0 {
        forward!(ps_tool_timer_start(next_tools_object => usize));
    }
    if task != 0 && is_active() {
        start(task);
    }
}

#[unsafe(no_mangle)]
extern "C" fn ps_tool_timer_stop(timer: Option<&Instrument>) {
    let Some(&Instrument { task, next_tools_object, .. }) = timer else { return };
    if task != 0 && is_active() {
        stop(task);
    }
    if next_tools_object != 0 {
        forward!(ps_tool_timer_stop(next_tools_object => usize));
    }
}

#[unsafe(no_mangle)]
extern "C" fn ps_tool_sample_counter(counter: Option<&Instrument>, value: f64) {
    let Some(&Instrument { ref name, next_tools_object, .. }) = counter else { return };
    if next_tools_object != 0 {
        forward!(ps_tool_sample_counter(next_tools_object => usize, value => f64));
    }
    if is_active() && task::is_recording() && !name.is_empty() {
        hooks::metric(name, value, "");
    }
}

export! {
    ps_tool_start_string(name: *const c_char) {
        // SAFETY: PerfStubs passes the name as a C string.
        start(unsafe { task_named(name) });
    };
    ps_tool_stop_string(name: *const c_char) {
        // SAFETY: PerfStubs passes the name as a C string.
        stop(unsafe { task_named(name) });
    };
    ps_tool_stop_current() { stop_innermost() };
    ps_tool_dynamic_phase_start(name: *const c_char, iteration: c_int) {
        OPEN_PHASES.set(OPEN_PHASES.get().saturating_add(1));
        // SAFETY: PerfStubs passes the name as a C string.
        start(unsafe { task_named(name) });
    };
    ps_tool_dynamic_phase_stop(name: *const c_char, iteration: c_int) {
        // SAFETY: PerfStubs passes the name as a C string.
        stop(unsafe { task_named(name) });
        if OPEN_PHASES.replace(OPEN_PHASES.get().saturating_sub(1)) == 1 {
            framework::step(iteration.into());
        }
    };
    ps_tool_set_metadata(key: *const c_char, value: *const c_char) {
        // SAFETY: PerfStubs passes both as C strings.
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
