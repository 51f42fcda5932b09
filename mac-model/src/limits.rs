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
/// Patches that a rank holds at once.
pub const PATCHES: usize = 100_000;
/// Variables and commands that a run offers for steering.
pub const CONTROLS: usize = 256;
/// Bytes of orders that a run has yet to read.
pub const MAILBOX_BYTES: usize = 64 << 10;
/// Bytes in one record of a recording.
pub const RECORD_BYTES: usize = 256 << 20;
/// Ranks in `MPI_COMM_WORLD`.
pub const RANKS: u32 = 1 << 24;
/// The smallest and the largest image, in pixels.
pub const IMAGE_SIZE: [[u32; 2]; 2] = [[640, 360], [8192, 8192]];
