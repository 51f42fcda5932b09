//! Tells from the functions in a sampled stack whether its thread waits for a GPU, or is in NCCL or RCCL.
//!
//! The names are those of CUDA's driver and runtime, of HIP and the HSA runtime below it, and of Level Zero. A
//! *module* is a program or a library.

/// The starts of the file names of those libraries.
const RUNTIME_MODULES: &[&str] = &[
    "libcuda.so",
    "libcudart",
    "libamdhip64",
    "libhsa-runtime64",
    "libhsakmt",
    "libze_loader",
    "libze_intel_gpu",
];
/// The starts of the inner functions of CUDA's runtime, which nvcc links into the program.
const STATIC_RUNTIME_FUNCTIONS: &[&str] = &["__cudart", "libcudart_static", "cudart::"];
const API_PREFIXES: &[&str] = &["cuda", "cu", "hip", "ze"];
/// The parts of a name that mark a function which waits for the GPU, or which a program calls in a loop to do so.
const WAITING_WORDS: &[&str] = &["Synchronize", "EventQuery", "StreamQuery", "QueryStatus"];

/// Returns the rest of a name such as `cudaMalloc`, if it has this prefix and then a capital.
fn after<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix).filter(|rest| rest.starts_with(|letter: char| letter.is_ascii_uppercase()))
}

/// Returns whether the function `name`, in the module with the name `file`, belongs to a GPU's driver or runtime.
pub(crate) fn is_runtime(name: &str, file: &str) -> bool {
    RUNTIME_MODULES.iter().any(|start| file.starts_with(start))
        || STATIC_RUNTIME_FUNCTIONS.iter().any(|start| name.starts_with(start))
}

/// Returns whether `name` may be that of a function of CUDA's static runtime. It may also be the program's own.
pub(crate) fn is_named_like_cuda(name: &str) -> bool {
    after(name, "cuda").is_some()
}

/// Returns the name of the library of GPU collectives that has the function `name` in the module `file`, if one does.
pub fn collective_library(name: &str, file: &str) -> Option<&'static str> {
    match () {
        () if file.starts_with("librccl.") => Some("RCCL"),
        () if file.starts_with("libnccl.") || after(name, "nccl").is_some() => Some("NCCL"),
        () => None,
    }
}

/// What a thread does in a GPU's driver or runtime. An outer frame gives way to an inner one that is later in this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum GpuCall {
    /// It is not in one.
    #[default]
    None,
    /// No function of the interface is in the stack, as happens in a stripped program.
    Unnamed,
    /// It launches a kernel, allocates memory, or makes another call that does not wait by design.
    Other,
    /// It synchronises, polls, or makes a blocking copy.
    Wait,
}

impl GpuCall {
    /// Classifies a function of a driver or runtime.
    pub(crate) fn of(name: &str) -> Self {
        let name = name.rsplit("::").next().unwrap_or(name);
        match API_PREFIXES.iter().find_map(|prefix| after(name, prefix)) {
            Some(rest) if rest.starts_with("Memcpy") && !rest.contains("Async") => Self::Wait,
            Some(rest) if WAITING_WORDS.iter().any(|word| rest.contains(word)) => Self::Wait,
            Some(_) => Self::Other,
            None if name.starts_with("hsa_signal_wait") => Self::Wait,
            None => Self::Unnamed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_that_block_or_poll_are_waits() {
        let waits = "cudaDeviceSynchronize cuStreamSynchronize_ptsz cuMemcpyDtoH_v2 cudaEventQuery hipMemcpy \
                     hip::hipStreamSynchronize hsa_signal_wait_scacquire zeEventHostSynchronize zeFenceQueryStatus";
        let others = "cudaLaunchKernel cudaMemcpyAsync cuMemAlloc_v2 hipMemcpy2DAsync zeMemAllocDevice";
        for (names, call) in
            [(waits, GpuCall::Wait), (others, GpuCall::Other), ("__cudart512", GpuCall::Unnamed)]
        {
            names.split_whitespace().for_each(|name| assert_eq!(GpuCall::of(name), call, "{name}"));
        }
    }
}
