//! Implements NVTX's tool interface, and passes the program's ranges on to the back end, the library that records.
//!
//! NVTX is a set of headers, so each library that uses it has tables of function pointers of its own. It asks the
//! tool in `NVTX_INJECTION64_PATH` to fill them once, often before MPI and so before the back end is loaded. That is why
//! the tables point here. The handle of a domain or of a registered string is its text, as a C string that is never freed.
//! The numbers are those of `nvtxTypes.h` and `nvToolsExtPayload.h`.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::mem::transmute;
use std::ptr::null;
use std::sync::{Mutex, OnceLock};

use libc::wchar_t;
use rankscope_config::frameworks::other_nvtx_tool;

use crate::nvtx_python;

/// What a push or a pop returns without a tool, and so with this one: `NVTX_NO_PUSH_POP_TRACKING`.
const NO_TRACKING: c_int = -2;
const CALLBACKS_TABLE: u32 = 1;
const CORE_MODULE: c_uint = 1;
const DOMAIN_MODULE: c_uint = 5;
const PAYLOAD_EXTENSION: u16 = 2;

type Text = *const c_char;
type GetExportTable = unsafe extern "C" fn(id: u32) -> *const Callbacks;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    get_table:
        unsafe extern "C" fn(module: c_uint, table: &mut *const *mut usize, last: &mut c_uint) -> c_int,
}

/// `nvtxEventAttributes_t`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

/// The start of `nvtxExtModuleInfo_t`.
#[repr(C)]
struct Extension {
    version_and_size: [u16; 2],
    id: u16,
    compatibility: u16,
    segment_count: usize,
    segments: *const Segment,
}

/// `nvtxExtModuleSegment_t`.
#[repr(C)]
struct Segment {
    id: usize,
    slot_count: usize,
    slots: *mut usize,
}

/// The back end's functions. A domain is null for the default one.
struct Ranges {
    push: unsafe extern "C" fn(domain: Text, name: Text),
    pop: extern "C" fn(domain: Text),
    start: unsafe extern "C" fn(domain: Text, name: Text) -> u64,
    end: extern "C" fn(id: u64),
}

static RANGES: OnceLock<Ranges> = OnceLock::new();

/// Sends later ranges to the back end. `find` returns its definition of a name.
pub(crate) fn connect(find: impl Fn(&CStr) -> Option<usize>) {
    let names = [
        c"rankscope_nvtx_push_v1",
        c"rankscope_nvtx_pop_v1",
        c"rankscope_nvtx_start_v1",
        c"rankscope_nvtx_end_v1",
    ];
    if let [Some(push), Some(pop), Some(start), Some(end)] = names.map(find) {
        // SAFETY: every back end defines these names with these types.
        #[allow(clippy::missing_transmute_annotations)]
        RANGES.get_or_init(|| unsafe {
            Ranges {
                push: transmute(push),
                pop: transmute(pop),
                start: transmute(start),
                end: transmute(end),
            }
        });
    }
}

/// NVTX calls this to have its tables filled. It returns 0 for a failure.
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
unsafe extern "C" fn InitializeInjectionNvtx2(get_export_table: GetExportTable) -> c_int {
    if other_nvtx_tool().is_some() {
        return 0;
    }
    nvtx_python::accept_any_colour(get_export_table as *const c_void);
    macro_rules! slots {
        ($($id:literal $function:ident),+) => { &[$(($id, $function as *const () as usize)),+][..] };
    }
    let core =
        slots![4 start_ex, 5 start_ascii, 6 start_wide, 7 end, 8 push_ex, 9 push_ascii, 10 push_wide, 11 pop];
    let in_domain = slots![
        2 start_in, 3 end_in, 4 push_in, 5 pop_in, 10 register_ascii, 11 register_wide, 12 keep_ascii, 13 keep_wide
    ];
    // SAFETY: the export table has this layout. Each module's table has pointers to the slots up to the one numbered
    // `last`, and each function has the type of its slot.
    unsafe {
        let Some(callbacks) = get_export_table(CALLBACKS_TABLE).as_ref() else { return 0 };
        for (module, functions) in [(CORE_MODULE, core), (DOMAIN_MODULE, in_domain)] {
            let (mut table, mut last) = (null(), 0);
            if (callbacks.get_table)(module, &mut table, &mut last) != 0 {
                for &(id, function) in functions.iter().filter(|(id, _)| *id <= last as usize) {
                    table.add(id).read().write(function);
                }
            }
        }
    }
    1
}

/// NVTX calls this for each of its extensions. A range may be begun or ended with a payload, and the other end without.
#[unsafe(no_mangle)]
#[allow(non_snake_case)]
unsafe extern "C" fn InitializeInjectionNvtxExtension(extension: &Extension) -> c_int {
    if extension.id == PAYLOAD_EXTENSION && extension.segment_count > 0 && other_nvtx_tool().is_none() {
        let functions = [push_payload as *const (), pop_in as _, start_payload as _, end_in as _];
        // SAFETY: the first segment has `slot_count` slots. Those from 3 on are for a push, a pop, a start and an end,
        // whose first arguments these functions take.
        unsafe {
            let segment = &*extension.segments;
            (3..segment.slot_count)
                .zip(functions)
                .for_each(|(at, it)| segment.slots.add(at).write(it as usize));
        }
    }
    1
}

/// # Safety
/// `text` is null, or ends with a 0.
unsafe fn narrow(text: *const wchar_t) -> CString {
    if text.is_null() {
        return CString::default();
    }
    // SAFETY: `text` has the length that `wcslen` finds.
    let wide = unsafe { std::slice::from_raw_parts(text, libc::wcslen(text)) };
    let characters =
        wide.iter().map(|&code| char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER));
    CString::new(String::from_iter(characters)).unwrap_or_default()
}

/// Returns a copy of `text` that is never freed. Equal texts have one copy.
fn keep(text: &CStr) -> Text {
    static KEPT: Mutex<BTreeSet<&CStr>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    let copy = kept.get(text).copied().unwrap_or_else(|| Box::leak(text.into()));
    kept.insert(copy);
    copy.as_ptr()
}

/// Calls `work` with an event's message, which may be null.
///
/// # Safety
/// The attributes are null, or as NVTX requires them.
unsafe fn with_message<T>(attributes: *const Attributes, work: impl FnOnce(Text) -> T) -> T {
    // SAFETY: the message has the type that is stated beside it: ASCII, wide or registered.
    unsafe {
        match attributes.as_ref().map(|it| (it.message_type, it.message)) {
            Some((1 | 3, message)) => work(message.cast()),
            Some((2, message)) => work(narrow(message.cast()).as_ptr()),
            _ => work(null()),
        }
    }
}

/// Defines the functions of the tables. NVTX passes each of them C strings, wide strings and attributes that are null or
/// valid, and handles that this module has returned.
macro_rules! entries {
    ($(fn $name:ident($($argument:tt: $type:ty),*) $(-> $result:ty)? $body:block)+) => {$(
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            // SAFETY: the arguments are null or valid, which is all that the body needs of them.
            unsafe { $body }
        }
    )+};
}

entries! {
    fn push_text(domain: Text, name: Text) -> c_int {
        RANGES.get().inspect(|ranges| (ranges.push)(domain, name));
        NO_TRACKING
    }
    fn pop_in(domain: Text) -> c_int {
        RANGES.get().inspect(|ranges| (ranges.pop)(domain));
        NO_TRACKING
    }
    fn start_text(domain: Text, name: Text) -> u64 { RANGES.get().map_or(0, |ranges| (ranges.start)(domain, name)) }
    fn end(id: u64) { RANGES.get().inspect(|ranges| (ranges.end)(id)); }

    fn push_in(domain: Text, event: *const Attributes) -> c_int { with_message(event, |name| push_text(domain, name)) }
    fn push_ex(event: *const Attributes) -> c_int { push_in(null(), event) }
    fn push_ascii(name: Text) -> c_int { push_text(null(), name) }
    fn push_wide(name: *const wchar_t) -> c_int { push_text(null(), narrow(name).as_ptr()) }
    fn push_payload(domain: Text) -> c_int { push_text(domain, null()) }
    fn pop() -> c_int { pop_in(null()) }

    fn start_in(domain: Text, event: *const Attributes) -> u64 { with_message(event, |name| start_text(domain, name)) }
    fn start_ex(event: *const Attributes) -> u64 { start_in(null(), event) }
    fn start_ascii(name: Text) -> u64 { start_text(null(), name) }
    fn start_wide(name: *const wchar_t) -> u64 { start_text(null(), narrow(name).as_ptr()) }
    fn start_payload(domain: Text) -> u64 { start_text(domain, null()) }
    fn end_in(_: Text, id: u64) { end(id) }

    fn keep_ascii(text: Text) -> Text { if text.is_null() { text } else { keep(CStr::from_ptr(text)) } }
    fn keep_wide(text: *const wchar_t) -> Text { keep(&narrow(text)) }
    fn register_ascii(_: Text, text: Text) -> Text { keep_ascii(text) }
    fn register_wide(_: Text, text: *const wchar_t) -> Text { keep_wide(text) }
}
