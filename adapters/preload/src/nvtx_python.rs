//! Keeps PyPI's `nvtx` from failing because a tool is attached.
//!
//! That package looks at a range's colour only when it has a tool. For all but ten names it then imports matplotlib, and
//! raises an exception if that is missing. rankscope records no colours, so it makes the package's table accept any name.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::{MaybeUninit, transmute};

/// It runs in a namespace of its own, so the script's stays as it is.
const CODE: &CStr = cr#"exec("""
import sys
class Colours(dict):
    def __contains__(self, name): return True
    def __missing__(self, name): return 0
module = sys.modules.get("nvtx.colors")
if hasattr(module, "_NVTX_COLORS"): module._NVTX_COLORS = Colours(module._NVTX_COLORS)
""", {})"#;

/// Changes the table if `caller`, an address in the library that is starting NVTX, belongs to the Python package.
pub(crate) fn accept_any_colour(caller: *const c_void) {
    let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` fills in `found`, with a C string for the file, if it does not return 0. The three functions have
    // these types in every CPython, whose interpreter is running because one of its modules has called.
    unsafe {
        let is_package = libc::dladdr(caller, found.as_mut_ptr()) != 0
            && CStr::from_ptr(found.assume_init().dli_fname).to_string_lossy().contains("/nvtx/_lib/");
        let find = |name: &CStr| {
            is_package.then(|| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())).filter(|it| !it.is_null())
        };
        if let [Some(lock), Some(run), Some(unlock)] =
            [c"PyGILState_Ensure", c"PyRun_SimpleString", c"PyGILState_Release"].map(find)
        {
            let state = transmute::<*mut c_void, unsafe extern "C" fn() -> c_int>(lock)();
            transmute::<*mut c_void, unsafe extern "C" fn(*const c_char) -> c_int>(run)(CODE.as_ptr());
            transmute::<*mut c_void, unsafe extern "C" fn(c_int)>(unlock)(state);
        }
    }
}
