//! The documented limits on what rankscope records and reads.
//!
//! When a measurement exceeds a limit, its totals are kept and its detail is merged into an entry called "other".
//! An input file that exceeds a limit is refused. A task is a named, timed region of the application. A patch is a
//! box of the application's mesh that one rank owns.

/// The most bytes in a name or a unit.
pub const NAME_BYTES: usize = 1024;
/// The most bytes in a metadata value.
pub const METADATA_BYTES: usize = 16 * 1024;
/// The most metadata keys that one rank sets.
pub const METADATA_KEYS: usize = 1024;
/// The most tasks that are open at once on a thread.
pub const TASK_DEPTH: usize = 128;
/// The most distinct tasks on a rank. Metrics, communicator groups and the names in collectors' tables each have the
/// same limit.
pub const NAMES: usize = 10_000;
/// The most call sites of MPI functions on a thread.
pub const CALL_SITES: usize = 4096;
/// The most different transitions from one MPI call to the next that a rank counts.
pub const TRANSITIONS: usize = 8192;
/// The most frames in a sampled stack. A deeper stack loses its outer frames.
pub const STACK_DEPTH: usize = 128;
/// The most paths for which a rank counts file I/O.
pub const FILES: usize = 512;
/// The most samples that a thread takes in a second.
pub const SAMPLE_HERTZ: u32 = 1000;
/// The most patches that a rank owns at once.
pub const PATCHES: usize = 100_000;
/// The most variables and commands that a run offers for steering.
pub const CONTROLS: usize = 256;
/// The most timeline markers that a run keeps.
pub const MARKERS: usize = 2048;
/// The lowest value of the option `snapshot-count`.
pub const MIN_SNAPSHOTS: usize = 10;
/// The most bytes of steering commands that may wait for the run to read them.
pub const CONTROL_FILE_BYTES: usize = 64 << 10;
/// The most bytes in one record of a recording.
pub const RECORD_BYTES: usize = 256 << 20;
/// The most frames in one record of a recording.
pub const RECORD_FRAMES: usize = 1 << 16;
/// The most events in one record of a trace.
pub const RECORD_EVENTS: usize = 8192;
/// The longest trace that a running job can be asked for, in milliseconds.
pub const REQUESTED_TRACE_MS: u32 = 3_600_000;
/// The most ranks in `MPI_COMM_WORLD`.
pub const RANKS: u32 = 1 << 24;
/// The width and height of the smallest and of the largest image, in pixels.
pub const IMAGE_SIZE: [[u32; 2]; 2] = [[640, 360], [8192, 8192]];
/// The most bytes in a config file.
pub const CONFIG_BYTES: u64 = 1 << 20;
/// The most bytes in a topology file and the files that it includes.
pub const TOPOLOGY_BYTES: u64 = 64 << 20;
/// The most `Include` lines that are followed for one topology.
pub const TOPOLOGY_INCLUDES: usize = 256;
/// The most host and switch names in a topology. A name counts each time that it appears.
pub const TOPOLOGY_NAMES: usize = 1 << 20;
/// The most names that one expression such as `node[1-9]` expands to. Slurm has the same limit.
pub const HOSTS_IN_RANGE: usize = 1 << 16;
/// The most bytes in the name of a host or a switch.
pub const HOST_BYTES: usize = 128;
/// The most switches on the path from a root down to a host.
pub const SWITCH_LEVELS: usize = 32;
