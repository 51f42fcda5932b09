//! OMPT, the tool interface of OpenMP 5: parallel regions as tasks, with each thread's work and waiting.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use rankscope_config::frameworks::{Framework, lists_rankscope};
use rankscope_runtime::framework::team::{self, Region, Team};
use rankscope_runtime::framework::{self, Origin, PthreadLocal};
use rankscope_runtime::task::{self, Handle};

use super::{code, is_loaded, is_on, next};

/// `ompt_callbacks_t`.
const PARALLEL_BEGIN: c_int = 3;
const PARALLEL_END: c_int = 4;
const TASK_SCHEDULE: c_int = 6;
const IMPLICIT_TASK: c_int = 7;
const SYNC_REGION_WAIT: c_int = 16;
/// `ompt_scope_endpoint_t`.
const BEGIN: c_int = 1;
const END: c_int = 2;

/// `ompt_data_t`, the word that the runtime keeps for a tool. A region's is null or its team.
type RegionData = *const Team;
/// A task's says whether it is in a wait that is recorded.
type TaskData = u64;
const WAITING: TaskData = 1;

/// The regions that a thread leads. LLVM's runtime may have given a region's word to another leader by the time
/// that it reports the end.
static LED: PthreadLocal<Vec<Option<Region>>> = PthreadLocal::new();

type Unused = *const c_void;
type SetCallback = unsafe extern "C" fn(event: c_int, callback: *const ()) -> c_int;
type Lookup = unsafe extern "C" fn(name: *const c_char) -> Option<SetCallback>;
type StartTool = unsafe extern "C" fn(version: c_uint, runtime: *const c_char) -> *mut Tool;

/// `ompt_start_tool_result_t`.
#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, Unused) -> c_int,
    finalize: extern "C" fn(Unused),
    data: u64,
}

/// A runtime takes one tool, so any other that it would have found comes first.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: c_uint, runtime: *const c_char) -> *mut Tool {
    // SAFETY: the standard gives it this type, and it is called as it would have been without us.
    let theirs = unsafe { next::<StartTool>(c"ompt_start_tool").map(|start| start(version, runtime)) };
    let listed = std::env::var_os("OMP_TOOL_LIBRARIES").filter(|tools| !tools.is_empty());
    // LLVM's runtime loads Archer for a program with ThreadSanitizer.
    let another_comes = listed.is_some_and(|tools| !lists_rankscope(&tools)) || is_loaded(c"__tsan_init");
    match theirs.filter(|tool| !tool.is_null()) {
        Some(tool) => tool,
        None if another_comes || !is_on(Framework::OpenMp) => std::ptr::null_mut(),
        None => Box::into_raw(Box::new(Tool { initialize, finalize, data: 0 })),
    }
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _: Unused) -> c_int {
    // SAFETY: the standard gives the function of this name that type.
    let Some(set_callback) = (unsafe { lookup(c"ompt_set_callback".as_ptr()) }) else { return 0 };
    for (event, callback) in [
        (PARALLEL_BEGIN, parallel_begin as *const ()),
        (PARALLEL_END, parallel_end as _),
        (IMPLICIT_TASK, implicit_task as _),
        (SYNC_REGION_WAIT, sync_region_wait as _),
        (TASK_SCHEDULE, task_schedule as _),
    ] {
        // SAFETY: each has its event's signature.
        unsafe { set_callback(event, callback) };
    }
    1
}

extern "C" fn finalize(_: Unused) {}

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
    let handle = if task::is_recording() { code::handle(return_address, register) } else { 0 };
    let begin = |led: &mut Vec<Option<Region>>| {
        led.push_mut((handle != 0).then(|| Region::begin(handle))).as_ref()?.team.as_ref().map(Arc::as_ptr)
    };
    *region = LED.with(begin).flatten().unwrap_or_default();
}

extern "C" fn parallel_end(_region: Unused, _task: Unused, _flags: c_int, _address: Unused) {
    LED.with(Vec::pop);
}

unsafe extern "C" fn implicit_task(
    endpoint: c_int,
    region: *const RegionData,
    task: Option<&mut TaskData>,
    _threads: c_uint,
    index: c_uint,
    _flags: c_int,
) {
    // A worker's last wait was ended in a copy of this.
    if let Some(task) = task {
        *task = 0;
    }
    if endpoint == BEGIN
        && index > 0
        // SAFETY: the word lives until all of the region's tasks have ended. One that is not ours has null.
        && let Some(&team) = unsafe { region.as_ref() }.filter(|team| !team.is_null())
    {
        // SAFETY: it is from an `Arc`, which the leader keeps as long, and whose count is left alone.
        team::join(&ManuallyDrop::new(unsafe { Arc::from_raw(team) }), index);
    }
}

extern "C" fn sync_region_wait(
    _kind: c_int,
    endpoint: c_int,
    _region: Unused,
    task: Option<&mut TaskData>,
    _address: Unused,
) {
    let Some(task) = task else { return };
    if endpoint == BEGIN {
        *task = if team::begin_wait() { WAITING } else { 0 };
    } else if endpoint == END && std::mem::take(task) == WAITING {
        team::end_wait();
    }
}

/// A thread that runs tasks while it waits is working.
extern "C" fn task_schedule(left: Option<&TaskData>, _status: c_int, resumed: Option<&TaskData>) {
    if left == Some(&WAITING) {
        team::end_wait();
    }
    if resumed == Some(&WAITING) {
        team::begin_wait();
    }
}
