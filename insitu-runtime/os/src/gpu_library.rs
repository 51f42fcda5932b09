//! Recognises the GPU vendors' libraries among the loaded objects. rankscope links to none of them.

use crate::elf::Object;

/// The starts of the sonames of the libraries that drive a GPU for CUDA, HIP and Level Zero.
const DRIVERS: [&[u8]; 5] =
    [b"libcuda.so", b"libamdhip64.so", b"libhsa-runtime64.so", b"libhsakmt.so", b"libze_intel_gpu.so"];

/// Returns whether the object is a library that drives a GPU.
pub fn is_driver(object: &Object<'_>) -> bool {
    object.soname().is_some_and(|name| DRIVERS.iter().any(|start| name.to_bytes().starts_with(start)))
}

/// Returns whether the recorder wraps calls from or to this object, and so must learn that it has been loaded.
pub fn is_wrapped(object: &Object<'_>) -> bool {
    is_driver(object) || object.lookup(c"roctxRangePushA").is_some()
}
