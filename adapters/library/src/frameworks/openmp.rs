//! Implements OMPT, the tool interface of OpenMP 5. Each parallel region is recorded as a task, along with how long
//! each of its threads works and waits. A trace also gets the OpenMP tasks and their dependences.
//!
//! The thread that begins a region is its leader, and the other threads of its team are workers. The OpenMP runtime
//! keeps one word (`ompt_data_t`) for the tool in each region and in each OpenMP task.
//!
//! A plain *task* here is rankscope's: a named, timed region of the program. OpenMP's own are called OpenMP tasks.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock};

use rankscope_config::frameworks::{Framework, lists_rankscope};
use rankscope_runtime::framework::task_graph::{self, Access};
use rankscope_runtime::framework::team::{self, Region, Team};
use rankscope_runtime::framework::{self, Origin, PthreadLocal};
use rankscope_runtime::task::{self, Handle};

use super::address_tasks;
use super::setup::{is_enabled, next_tool};

// The values of `ompt_callbacks_t`.
const PARALLEL_BEGIN: c_int = 3;
const PARALLEL_END: c_int = 4;
const TASK_CREATE: c_int = 5;
const TASK_SCHEDULE: c_int = 6;
const IMPLICIT_TASK: c_int = 7;
const SYNC_REGION_WAIT: c_int = 16;
const DEPENDENCES: c_int = 18;
/// `ompt_task_explicit`, a bit of `ompt_task_flag_t`.
const EXPLICIT: c_int = 4;
/// The values of `ompt_task_status_t` after which a task runs no more: complete, cancel and detach.
const FINISHED: [c_int; 3] = [1, 3, 4];
/// The values of `ompt_task_status_t` that only report an event or a `taskwait`, and switch no task.
const NO_SWITCH: [c_int; 3] = [5, 6, 8];
/// `ompt_sync_region_taskgroup`.
const TASKGROUP: c_int = 6;
// The values of `ompt_scope_endpoint_t`.
const BEGIN: c_int = 1;
const END: c_int = 2;
/// `ompt_set_never`. This result of `ompt_set_callback`, and the lower `ompt_set_error`, mean that no call will come.
const SET_NEVER: c_int = 1;

/// A region's word points to its team, or is null if the region is not recorded.
type RegionData = *const Team;
/// An OpenMP task's word has two flags, and above them the task's ID in a trace.
type TaskData = u64;
/// The task is in a wait.
const WAITING: TaskData = 1;
/// That wait is being recorded as a task of rankscope's.
const RECORDED_WAIT: TaskData = 2;
const ID_SHIFT: u32 = 2;

/// An `ompt_dependence_t`.
#[repr(C)]
struct Dependence {
    address: u64,
    kind: c_int,
}

type GetParallelInfo = unsafe extern "C" fn(level: c_int, region: &mut Unused, threads: &mut c_int) -> c_int;
static GET_PARALLEL_INFO: OnceLock<Option<GetParallelInfo>> = OnceLock::new();

type GetTaskInfo = unsafe extern "C" fn(
    level: c_int,
    flags: &mut c_int,
    task: &mut *mut TaskData,
    frame: &mut Unused,
    region: &mut Unused,
    thread: &mut c_int,
) -> c_int;
static GET_TASK_INFO: OnceLock<Option<GetTaskInfo>> = OnceLock::new();

/// The open regions that this thread leads, with `None` for one that is not recorded. The region's word cannot
/// serve instead: by the time LLVM's runtime reports the end, it may have given that word to another leader.
static LED_REGIONS: PthreadLocal<Vec<Option<Region>>> = PthreadLocal::new();

type Unused = *const c_void;
type SetCallback = unsafe extern "C" fn(event: c_int, callback: *const ()) -> c_int;
type Lookup = unsafe extern "C" fn(name: *const c_char) -> Option<SetCallback>;
type StartTool = unsafe extern "C" fn(version: c_uint, runtime: *const c_char) -> *mut Tool;

/// An `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, Unused) -> c_int,
    finalize: extern "C" fn(Unused),
    data: u64,
}

/// The OpenMP runtime calls this to find its tool. It accepts only one, so rankscope yields to any other that the
/// runtime would have found.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut Tool {
    // SAFETY: the standard gives every `ompt_start_tool` this type, and it gets the runtime's own arguments.
    let other_tool =
        unsafe { next_tool::<StartTool>(c"ompt_start_tool").map(|start| start(version, runtime)) };
    let listed = std::env::var_os("OMP_TOOL_LIBRARIES").filter(|tools| !tools.is_empty());
    // LLVM's runtime loads its race detector, Archer, as the tool of a program that has ThreadSanitizer.
    let expects_other_tool = listed.is_some_and(|tools| !lists_rankscope(&tools)) || has_thread_sanitizer();
    match other_tool.filter(|tool| !tool.is_null()) {
        Some(tool) => tool,
        None if expects_other_tool || !is_enabled(Framework::OpenMp) => std::ptr::null_mut(),
        None => Box::into_raw(Box::new(Tool { initialize, finalize, data: 0 })),
    }
}

fn has_thread_sanitizer() -> bool {
    // SAFETY: the name is a C string.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__tsan_init".as_ptr()) }.is_null()
}

/// Registers the callbacks. Returns 1 to keep the tool active.
///
/// # Safety
/// `lookup` is the OpenMP runtime's function for finding its entry points.
unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _: Unused) -> c_int {
    // SAFETY: the name is a C string, and the standard gives `ompt_set_callback` the type `SetCallback`.
    let Some(set_callback) = (unsafe { lookup(c"ompt_set_callback".as_ptr()) }) else { return 0 };
    // SAFETY: the name is a C string, and the standard gives that entry point this type.
    GET_PARALLEL_INFO.get_or_init(|| unsafe {
        std::mem::transmute::<Option<SetCallback>, Option<GetParallelInfo>>(lookup(
            c"ompt_get_parallel_info".as_ptr(),
        ))
    });
    // SAFETY: the name is a C string, and the standard gives that entry point this type.
    GET_TASK_INFO.get_or_init(|| unsafe {
        std::mem::transmute::<Option<SetCallback>, Option<GetTaskInfo>>(lookup(
            c"ompt_get_task_info".as_ptr(),
        ))
    });
    for (event, callback) in [
        (PARALLEL_BEGIN, parallel_begin as *const ()),
        (PARALLEL_END, parallel_end as _),
        (IMPLICIT_TASK, implicit_task as _),
        (SYNC_REGION_WAIT, sync_region_wait as _),
        (TASK_SCHEDULE, task_schedule as _),
        (TASK_CREATE, task_create as _),
        (DEPENDENCES, dependences as _),
    ] {
        // SAFETY: each callback has the signature that the standard gives its event.
        if unsafe { set_callback(event, callback) } <= SET_NEVER {
            rankscope_log::debug(format_args!("the OpenMP runtime does not report OMPT event {event}"));
        }
    }
    1
}

extern "C" fn finalize(_: Unused) {}

/// Registers a task that is named after the source location of a parallel region.
fn register(return_address: usize) -> Handle {
    framework::register(&format!("omp {}", framework::call_at(return_address)), Origin::Framework)
}

extern "C" fn parallel_begin(
    _task: Unused,
    _frame: Unused,
    region: &mut RegionData,
    _threads: c_uint,
    _flags: c_int,
    return_address: *const c_void,
) {
    let handle = if task::is_recording() { address_tasks::handle(return_address, register) } else { 0 };
    let begin = |led: &mut Vec<Option<Region>>| {
        let new_region = led.push_mut((handle != 0).then(|| Region::begin(handle)));
        new_region.as_ref()?.team.as_ref().map(Arc::as_ptr)
    };
    *region = LED_REGIONS.with(begin).flatten().unwrap_or_default();
}

/// Dropping the region ends its task.
extern "C" fn parallel_end(_region: Unused, _task: Unused, _flags: c_int, _address: Unused) {
    LED_REGIONS.with(Vec::pop);
}

/// Each thread of a team calls this when its part of a region begins and ends. A worker, whose `index` is above 0,
/// joins the leader's team.
///
/// # Safety
/// `region` is null, or points to a word that is null or was set by [`parallel_begin`] for a region that is open.
unsafe extern "C" fn implicit_task(
    endpoint: c_int,
    region: *const RegionData,
    task: Option<&mut TaskData>,
    _threads: c_uint,
    index: c_uint,
    _flags: c_int,
) {
    // The runtime reports the end of a worker's last wait in a copy of this word, so the word may still say
    // `WAITING`.
    if let Some(task) = task {
        *task = 0;
    }
    if endpoint == BEGIN
        && index > 0
        // SAFETY: the runtime keeps the word until all of the region's OpenMP tasks have ended.
        && let Some(&team) = unsafe { region.as_ref() }
    {
        // SAFETY: the pointer is from an `Arc` that the leader keeps until the region ends. `ManuallyDrop` leaves
        // its count unchanged.
        let team = (!team.is_null()).then(|| ManuallyDrop::new(unsafe { Arc::from_raw(team) }));
        team::join(team.as_deref(), index);
    }
}

/// Returns the word of the OpenMP task that this thread runs, or null.
fn running_task() -> *mut TaskData {
    let mut task = std::ptr::null_mut();
    if let Some(Some(get)) = GET_TASK_INFO.get() {
        // SAFETY: this is the runtime's own function, called on one of its threads with locals for its results.
        unsafe { get(0, &mut 0, &mut task, &mut std::ptr::null(), &mut std::ptr::null(), &mut 0) };
    }
    task
}

/// The runtime calls this when a thread begins or ends waiting, at a barrier or for other OpenMP tasks.
///
/// # Safety
/// `task` is null, or points to the word of the OpenMP task that waits.
unsafe extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    _region: Unused,
    task: *mut TaskData,
    _address: Unused,
) {
    // At the end of a taskgroup, LLVM's runtime passes a copy of the word, so `task_schedule` would not see the flags.
    let task = if kind == TASKGROUP { running_task() } else { task };
    // SAFETY: the task is live while it waits, and no other thread runs it.
    let Some(task) = (unsafe { task.as_mut() }) else { return };
    let id = *task >> ID_SHIFT;
    if endpoint == BEGIN {
        *task |= WAITING | if team::begin_wait() { RECORDED_WAIT } else { 0 };
        if id != 0 {
            task_graph::run(0, None);
        }
    } else if endpoint == END {
        if std::mem::replace(task, id << ID_SHIFT) & RECORDED_WAIT != 0 {
            team::end_wait();
        }
        if id != 0 {
            task_graph::join(id, kind == TASKGROUP);
        }
    }
}

/// The runtime calls this when a thread switches between OpenMP tasks. A thread that runs another OpenMP task
/// during a wait is working, so the wait is suspended meanwhile.
extern "C" fn task_schedule(left: Option<&TaskData>, status: c_int, resumed: Option<&TaskData>) {
    let [left, resumed] = [left, resumed].map(|task| task.copied().unwrap_or(0));
    if left & RECORDED_WAIT != 0 {
        team::end_wait();
    }
    if resumed & RECORDED_WAIT != 0 {
        team::begin_wait();
    }
    let finished = FINISHED.contains(&status).then_some(left >> ID_SHIFT);
    if finished.is_some() || ((left | resumed) >> ID_SHIFT != 0 && !NO_SWITCH.contains(&status)) {
        task_graph::run(if resumed & WAITING == 0 { resumed >> ID_SHIFT } else { 0 }, finished);
    }
}

/// The runtime calls this when a thread has created an OpenMP task.
extern "C" fn task_create(
    parent: Option<&mut TaskData>,
    _frame: Unused,
    task: Option<&mut TaskData>,
    flags: c_int,
    _has_dependences: c_int,
    return_address: *const c_void,
) {
    let threads = || {
        let (mut region, mut threads) = (std::ptr::null(), 1);
        if let Some(Some(get)) = GET_PARALLEL_INFO.get() {
            // SAFETY: this is the runtime's own function, called on one of its threads with two locals for its results.
            unsafe { get(0, &mut region, &mut threads) };
        }
        threads as u32
    };
    if let (Some(parent), Some(task), EXPLICIT) = (parent, task, flags & EXPLICIT)
        && let Some([parent_id, id]) =
            task_graph::create(*parent >> ID_SHIFT, return_address as usize, threads)
    {
        (*parent, *task) = (*parent | parent_id << ID_SHIFT, id << ID_SHIFT);
    }
}

/// The runtime calls this with the `depend` clauses of the OpenMP task that the thread has just created. Its other callback
/// for dependences would leave out those on tasks that have finished.
///
/// # Safety
/// `list` points to `count` dependences.
unsafe extern "C" fn dependences(task: Option<&TaskData>, list: *const Dependence, count: c_int) {
    for at in 0..if task.is_some_and(|task| task >> ID_SHIFT != 0) { count.max(0) as usize } else { 0 } {
        // SAFETY: `at` is less than `count`.
        let Dependence { address, kind } = unsafe { list.add(at).read() };
        // The values are those of `ompt_dependence_type_t`. The others order the iterations of a loop.
        match kind {
            1 => task_graph::depend(address, Access::Read),
            2 | 3 => task_graph::depend(address, Access::Write),
            4 => task_graph::depend(address, Access::Mutex),
            7 => task_graph::depend(address, Access::Set),
            _ => {}
        }
    }
}
