//! Encodes a list of frames, each of which is what a rank did over a range of steps.
//!
//! The frames' headers come first and are not compressed, so that they can be read quickly. Each table then has a
//! section with the rows of all the frames, stored as columns. A reader skips a section that it cannot understand.
//! The sections are compressed together with LZ4.

use std::sync::Arc;

use rankscope_model::cells::{self, Cells};
use rankscope_model::cells_of_fields;
use rankscope_model::frame::{Frame, FrameData, StepRange, Steps};
use rankscope_model::frame_tables::TableId;
use rankscope_model::limits::{RECORD_BYTES, RECORD_FRAMES};
use rankscope_model::schema::Shape;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Bounds;

use crate::columns::{self, read_number, read_number_as, read_with_length, write_number, write_with_length};
use crate::error::RecordError;
use crate::payload::{compress, decompress, from_bytes, to_bytes};

/// The most tables in one list of frames.
const MAX_SECTIONS: usize = 256;

/// The fields of a frame that are not tables. Their order is part of the format.
struct Header {
    range: StepRange,
    span_ns: Bounds<u64>,
    elapsed_ns: u64,
    mpi_ns: u64,
    steps: Steps,
}
cells_of_fields!(Header { range: StepRange, span_ns: Bounds<u64>, elapsed_ns: u64, mpi_ns: u64, steps: Steps });

/// The rows of one table in all the frames.
struct Section<'a> {
    table: TableId,
    shape: &'a Shape,
    /// The number of rows in each frame.
    counts: Vec<u64>,
    cells: Vec<u64>,
}

/// Counts the memory that the decoded rows take, so that a few compressed bytes cannot claim gigabytes.
#[derive(Default)]
struct DecodedSize {
    bytes: usize,
    sections: usize,
}

impl DecodedSize {
    /// Adds a section with these numbers of rows, and returns their sum.
    fn add(&mut self, counts: &[u64], shape: &Shape) -> Result<usize, RecordError> {
        // A row of a collected table takes the memory of at least this many cells.
        const MIN_WIDTH: usize = 9;
        let rows = counts.iter().fold(0, |rows, &count| count.saturating_add(rows)) as usize;
        self.bytes = rows.saturating_mul(8 * shape.width().max(MIN_WIDTH)).saturating_add(self.bytes);
        self.sections += 1;
        if self.bytes > RECORD_BYTES || self.sections > MAX_SECTIONS {
            return Err(RecordError::TooLarge);
        }
        Ok(rows)
    }
}

/// Appends the encoding of frames, given by their ranges and data.
pub fn pack<'a>(
    frames: impl ExactSizeIterator<Item = (StepRange, &'a FrameData)>,
    bytes: &mut Vec<u8>,
) -> Result<(), RecordError> {
    let (count, mut headers, mut sections) = (frames.len(), Vec::new(), Vec::<Section>::new());
    if count > RECORD_FRAMES {
        return Err(RecordError::TooLarge);
    }
    for (index, (range, data)) in frames.enumerate() {
        let &FrameData { span_ns, elapsed_ns, mpi_ns, steps, .. } = data;
        cells::push(&Header { range, span_ns, elapsed_ns, mpi_ns, steps }, &mut headers);
        for (table, shape, rows) in data.tables() {
            let section = match sections.iter_mut().find(|known| known.table == table && known.shape == shape)
            {
                Some(section) => section,
                None => {
                    sections.push_mut(Section { table, shape, counts: vec![0; count], cells: Vec::new() })
                }
            };
            section.counts[index] = rows.row_count() as u64;
            rows.write_rows(&mut section.cells);
        }
    }
    write_number(count as u64, bytes);
    columns::pack(&headers, Header::WIDTH, bytes);

    let (mut plain, mut body, mut size) =
        (Vec::with_capacity(1024), Vec::with_capacity(1024), DecodedSize::default());
    for Section { table, shape, counts, cells } in sections {
        size.add(&counts, shape)?;
        body.clear();
        match table {
            TableId::Standard(position) => write_number(2 * position as u64, &mut plain),
            TableId::Collected(SymbolId(id)) => {
                write_number(2 * u64::from(id) + 1, &mut plain);
                write_with_length(&to_bytes(shape)?, &mut body);
            }
        }
        columns::pack(&counts, 1, &mut body);
        columns::pack(&cells, shape.width(), &mut body);
        write_with_length(&body, &mut plain);
    }
    compress(&plain, bytes)
}

/// Reads the frames' headers from the start of `bytes`, and advances to the compressed sections.
fn unpack_headers(bytes: &mut &[u8], cells: &mut Vec<u64>) -> Result<Vec<Header>, RecordError> {
    let count: usize = read_number_as(bytes)?;
    if count > RECORD_FRAMES {
        return Err(RecordError::TooLarge);
    }
    columns::unpack(bytes, count, Header::WIDTH, cells)?;
    let header = |cells| Header::read(cells).filter(|header| header.range.width() > 0);
    cells.chunks_exact(Header::WIDTH).map(header).collect::<Option<_>>().ok_or(RecordError::Malformed)
}

/// Returns the range of each frame in `bytes`, and advances to the compressed sections.
pub(crate) fn ranges(bytes: &mut &[u8]) -> Result<Vec<StepRange>, RecordError> {
    Ok(unpack_headers(bytes, &mut Vec::new())?.iter().map(|header| header.range).collect())
}

/// Reverses [`pack`].
pub fn unpack(mut bytes: &[u8]) -> Result<Vec<Frame>, RecordError> {
    let (mut cells, mut counts, mut size) = (Vec::new(), Vec::new(), DecodedSize::default());
    let frame = |Header { range, span_ns, elapsed_ns, mpi_ns, steps }| Frame {
        range,
        data: FrameData { span_ns, elapsed_ns, mpi_ns, steps, ..FrameData::default() },
    };
    let mut frames: Vec<Frame> = unpack_headers(&mut bytes, &mut cells)?.into_iter().map(frame).collect();
    let plain = decompress(bytes)?;
    let mut sections = plain.as_slice();
    while !sections.is_empty() {
        let (tag, mut body) = (read_number(&mut sections)?, read_with_length(&mut sections)?);
        let number = u32::try_from(tag / 2).or(Err(RecordError::Malformed))?;
        // A later version may have more standard tables, and more kinds of column.
        let own_shape = match tag % 2 {
            0 => None,
            _ => match from_bytes::<Shape>(read_with_length(&mut body)?) {
                Ok(shape) if !shape.rules.is_empty() => Some(Arc::new(shape)),
                _ => continue,
            },
        };
        let standard_shape = || Some(&TableId::standard_schema(number as usize)?.shape);
        let Some(shape) = own_shape.as_deref().or_else(standard_shape) else { continue };
        columns::unpack(&mut body, frames.len(), 1, &mut counts)?;
        columns::unpack(&mut body, size.add(&counts, shape)?, shape.width(), &mut cells)?;
        let mut rest = cells.as_slice();
        for (Frame { data, .. }, &count) in frames.iter_mut().zip(&counts).filter(|(_, count)| **count > 0) {
            let rows = rest.split_off(..count as usize * shape.width()).ok_or(RecordError::Malformed)?;
            let added = match &own_shape {
                Some(shape) => data.add_collected_rows(SymbolId(number), shape, rows),
                None => data.set_standard_rows(number as usize, rows),
            };
            added.ok_or(RecordError::Malformed)?;
        }
    }
    Ok(frames)
}

#[cfg(test)]
mod tests {
    use rankscope_model::frame::Axis;

    use super::*;

    /// Returns the encoding of one frame, with `sections` in front of the section of its one counter.
    fn with_sections(sections: &[u8]) -> (Vec<u8>, Frame) {
        let data = FrameData { counters: [(SymbolId(1), 5)].into_iter().collect(), ..FrameData::default() };
        let (range, mut whole) = (StepRange { axis: Axis::Step, start: 0, end: 1 }, Vec::new());
        pack([(range, &data)].into_iter(), &mut whole).unwrap();
        let mut compressed = whole.as_slice();
        ranges(&mut compressed).unwrap();
        let mut bytes = whole[..whole.len() - compressed.len()].to_vec();
        compress(&[sections, &decompress(compressed).unwrap()].concat(), &mut bytes).unwrap();
        (bytes, Frame { range, data })
    }

    #[test]
    fn a_standard_table_and_a_rule_from_a_later_version_are_skipped() {
        let (bytes, frame) = with_sections(&[100, 2, 9, 9, /* collected: */ 3, 6, 3, 0, 1, 99, 9, 9]);
        assert_eq!(unpack(&bytes), Ok(vec![frame]));
    }

    #[test]
    fn a_section_that_claims_billions_of_rows_is_refused() {
        let (bytes, _) = with_sections(&[0, 5, 0xff, 0xff, 0xff, 0xff, 0x7f]);
        assert_eq!(unpack(&bytes), Err(RecordError::TooLarge));
    }
}
