//! The list of a rank's frames in the recording, in about 20 bytes for each.
//!
//! A frame is what the rank did over a range of steps. An entry says which steps those are, how long they took, and
//! where the frame lies. Entries are stored in chunks, each as a count and columns, so that more can be appended
//! without decoding the others.

use rankscope_format::RecordError;
use rankscope_format::columns::{pack, read_number_as, unpack, write_number};
use rankscope_model::cells::{self, Cells};
use rankscope_model::cells_of_fields;
use rankscope_model::frame::StepRange;

use crate::frame_file::Location;
use crate::stored_frame::Times;

const ENTRIES_PER_CHUNK: usize = 64;

/// One frame of the recording.
pub(crate) struct Entry {
    pub range: StepRange,
    pub times: Times,
    pub location: Location,
}
cells_of_fields!(Entry { range: StepRange, times: Times, location: Location });

/// Collects new entries, and appends them to a directory a chunk at a time.
#[derive(Default)]
pub(crate) struct Appender {
    cells: Vec<u64>,
}

impl Appender {
    pub(crate) fn add(&mut self, entry: &Entry, directory: &mut Vec<u8>) {
        cells::push(entry, &mut self.cells);
        if self.cells.len() == ENTRIES_PER_CHUNK * Entry::WIDTH {
            self.flush(directory);
        }
    }

    pub(crate) fn flush(&mut self, directory: &mut Vec<u8>) {
        if !self.cells.is_empty() {
            write_number((self.cells.len() / Entry::WIDTH) as u64, directory);
            pack(&self.cells, Entry::WIDTH, directory);
            self.cells.clear();
        }
    }
}

/// Passes each entry of `directory` to `take`, in the order of the recording.
pub(crate) fn read(mut directory: &[u8], mut take: impl FnMut(Entry)) -> Result<(), RecordError> {
    let mut cells = Vec::new();
    while !directory.is_empty() {
        let count: u8 = read_number_as(&mut directory)?;
        unpack(&mut directory, count.into(), Entry::WIDTH, &mut cells)?;
        for cells in cells.chunks_exact(Entry::WIDTH) {
            take(Entry::read(cells).filter(|entry| entry.range.width() > 0).ok_or(RecordError::Malformed)?);
        }
    }
    Ok(())
}
