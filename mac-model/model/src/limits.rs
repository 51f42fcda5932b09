//! The stated limits. Past one, totals are kept and detail is folded into "other".

/// Bytes in a name or unit.
pub const NAME_BYTES: usize = 1024;
/// Bytes in a metadata value.
pub const METADATA_BYTES: usize = 16 * 1024;
/// Metadata keys set by one rank.
pub const METADATA_KEYS: usize = 1024;
/// Tasks open at once on a thread.
pub const TASK_DEPTH: usize = 128;
/// Distinct tasks on a rank, and likewise metrics and sets of communicator members.
pub const NAMES: usize = 10_000;
/// Call sites of MPI functions on a thread.
pub const CALL_SITES: usize = 4096;
/// Patches that a rank holds at once.
pub const PATCHES: usize = 100_000;
/// Variables and commands that a run offers for steering.
pub const CONTROLS: usize = 256;
/// Marks that a run keeps.
pub const MARKERS: usize = 2048;
/// The fewest snapshots that a launch can be held to.
pub const MIN_SNAPSHOTS: usize = 10;
/// Bytes of orders that a run has yet to read.
pub const CONTROL_FILE_BYTES: usize = 64 << 10;
/// Bytes in one record of a recording.
pub const RECORD_BYTES: usize = 256 << 20;
/// Ranks in `MPI_COMM_WORLD`.
pub const RANKS: u32 = 1 << 24;
/// The smallest and the largest image, in pixels.
pub const IMAGE_SIZE: [[u32; 2]; 2] = [[640, 360], [8192, 8192]];
/// Bytes in a file of options.
pub const CONFIG_BYTES: u64 = 1 << 20;
/// Bytes in a topology file, with those that it includes.
pub const TOPOLOGY_BYTES: u64 = 64 << 20;
/// `Include` lines followed for one topology.
pub const TOPOLOGY_INCLUDES: usize = 256;
/// Hosts and switches in a topology, counted each time that they are named.
pub const TOPOLOGY_NAMES: usize = 1 << 20;
/// Names that one expression such as `node[1-9]` stands for. It is Slurm's limit.
pub const HOSTS_IN_RANGE: usize = 1 << 16;
/// Bytes in the name of a host or a switch.
pub const HOST_BYTES: usize = 128;
/// Switches from a root down to a host.
pub const SWITCH_LEVELS: usize = 32;
