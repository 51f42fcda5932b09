//! Starts what looks inside the program's computation: the sampler of call stacks, and the wrappers of the C library's
//! file I/O and sleep.

use std::sync::OnceLock;

use rankscope_config::options::Options;
use rankscope_os::elf::with_objects;
use rankscope_recorder::collectors::libc_calls;
use rankscope_recorder::collectors::sampler::{self, Settings, Wrapper};

use crate::writer::USUAL_BYTES;
use crate::{clock, gpu, simulation_codes};

/// The options that must be the same on every rank.
pub(super) const OPTIONS: [&str; 4] = ["sample-hertz", "sampler", "io", "recording-megabytes"];

/// A frame of a stack takes about 40 bytes of the recording, with its row and its name. All ranks' frames together may
/// take a third of the size limit.
const LIMIT_BYTES_PER_FRAME: u64 = 120;
/// The least and the most frames of stacks that a rank may record.
const STACK_LIMITS: [u64; 2] = [128, 8192];

type MpiWrappers = fn() -> Vec<(usize, &'static str)>;
static MPI_WRAPPERS: OnceLock<MpiWrappers> = OnceLock::new();

/// Sets the function that lists the MPI wrappers, each as the address of its first instruction and its function's name.
pub fn list_mpi_wrappers_with(list: MpiWrappers) {
    MPI_WRAPPERS.get_or_init(|| list);
}

/// Starts both on the calling thread, as far as the `options` ask for them. The job has `ranks` ranks.
pub(super) fn start(options: &Options, ranks: u32) {
    // ThreadSanitizer would miss the synchronisation in wrapped calls, and report races in the program. And it stops all
    // threads before it asks the loader for the modules, so it would wait for ever for a sampler that holds their list.
    if with_objects(|objects| objects.iter().any(|object| object.lookup(c"__tsan_init").is_some())) {
        return;
    }
    if options.io {
        libc_calls::install(clock::now_ns);
    }
    if options.sample_hertz > 0 {
        let mpi =
            MPI_WRAPPERS.get().into_iter().flat_map(|list| list()).map(|(at, name)| (at, Wrapper::Mpi(name)));
        let others = libc_calls::wrapper_addresses()
            .into_iter()
            .chain(simulation_codes::wrapper_addresses())
            .chain(gpu::wrapper_addresses());
        let wrappers = mpi.chain(others.map(|at| (at, Wrapper::Other)));
        // The default limit grows for a large job, so it is taken to be several times the usual one.
        let frames =
            options.recording_bytes.unwrap_or(4 * USUAL_BYTES) / LIMIT_BYTES_PER_FRAME / u64::from(ranks);
        sampler::open(Settings {
            sampler: options.sampler,
            hertz: options.sample_hertz,
            stack_limit: frames.clamp(STACK_LIMITS[0], STACK_LIMITS[1]) as usize,
            clock: clock::now_ns,
            wrappers: wrappers.collect(),
        });
    }
}
