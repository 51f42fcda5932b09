//! What a rank reads and writes through the C library, and the time for which that or a sleep holds it up.

use crate::any_table::AnyTable;
use crate::cells::{self, Cells};
use crate::cells_of_fields;
use crate::table::merge_fields;

/// The reads and writes of one file, by all threads of a rank.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileStats {
    /// The calls that reached the kernel, with those that open, sync and close the file.
    pub calls: u64,
    /// The bytes that were read.
    pub read_bytes: u64,
    /// The bytes that were written.
    pub written_bytes: u64,
    /// The time in the calls.
    pub time_ns: u64,
}
merge_fields!(FileStats: calls, read_bytes, written_bytes, time_ns);
cells_of_fields!(FileStats { calls: u64, read_bytes: u64, written_bytes: u64, time_ns: u64 });

/// The parts of a rank's time outside MPI in which it did no useful work. They are those of the thread that started
/// the recording.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BlockedTime {
    /// The time in calls that open, read, write, sync or close a file.
    pub io_ns: u64,
    /// The time asleep, while no other thread of the rank worked.
    pub idle_ns: u64,
}
merge_fields!(BlockedTime: io_ns, idle_ns);
cells_of_fields!(BlockedTime { io_ns: u64, idle_ns: u64 });

/// It is stored as a table without keys, which has no row if both times are 0.
impl AnyTable for BlockedTime {
    fn row_count(&self) -> usize {
        usize::from(*self != Self::default())
    }

    fn write_rows(&self, cells: &mut Vec<u64>) {
        if self.row_count() > 0 {
            cells::push(self, cells);
        }
    }

    fn read_rows(&mut self, cells: &[u64]) -> Option<()> {
        let rows: Vec<Self> = cells.chunks_exact(Self::WIDTH).map(Self::read).collect::<Option<_>>()?;
        *self = crate::table::total(&rows);
        Some(())
    }

    fn shrink(&mut self) {}
}
