//! Encodes a batch: the new symbols and frames of one rank, which make up most of a recording.
//!
//! A frame is what a rank did over a range of steps, and symbols are the names that its tables refer to by number.
//! Everything but the tables is left uncompressed, so that a reader can quickly find out what a batch holds.

use rankscope_model::frame::StepRange;
use rankscope_model::record::Batch;
use rankscope_model::symbols::Symbol;

use crate::columns::{read_number, read_number_as, read_with_length, write_number, write_with_length};
use crate::error::RecordError;
use crate::frames;
use crate::payload::{decompressed_bytes, from_bytes, to_bytes};

/// What can be read of a batch without decoding its tables.
pub struct BatchOutline {
    /// The rank that recorded the batch.
    pub rank: u32,
    /// Whether it is the rank's last batch.
    pub last: bool,
    /// The symbols that the rank uses for the first time.
    pub new_symbols: Vec<Symbol>,
    /// The range of each frame.
    pub ranges: Vec<StepRange>,
    /// The size of the encoded tables without compression.
    pub table_bytes: usize,
}

/// Returns the payload of a batch record.
pub(crate) fn encode(batch: &Batch) -> Result<Vec<u8>, RecordError> {
    let mut bytes = Vec::with_capacity(1024);
    for number in [batch.rank.into(), batch.last.into(), batch.new_symbols.len() as u64] {
        write_number(number, &mut bytes);
    }
    for symbol in &batch.new_symbols {
        write_with_length(&to_bytes(symbol)?, &mut bytes);
    }
    frames::pack(batch.frames.iter().map(|frame| (frame.range, &frame.data)), &mut bytes)?;
    Ok(bytes)
}

/// Reads a batch without its frames, and advances to them.
fn decode_start(bytes: &mut &[u8]) -> Result<Batch, RecordError> {
    let (rank, last) = (read_number_as(bytes)?, read_number(bytes)? != 0);
    // A kind of symbol from a later version still takes its number.
    let symbol = |bytes: &mut &[u8]| Ok(from_bytes(read_with_length(bytes)?).unwrap_or(Symbol::None));
    let new_symbols = (0..read_number(bytes)?).map(|_| symbol(bytes)).collect::<Result<_, _>>()?;
    Ok(Batch { rank, last, new_symbols, frames: Vec::new() })
}

/// Returns the outline of the batch with this payload.
pub(crate) fn outline(mut payload: &[u8]) -> Result<BatchOutline, RecordError> {
    let Batch { rank, last, new_symbols, .. } = decode_start(&mut payload)?;
    let ranges = frames::ranges(&mut payload)?;
    Ok(BatchOutline { rank, last, new_symbols, ranges, table_bytes: decompressed_bytes(payload)? })
}

/// Reverses [`encode`].
pub(crate) fn decode(mut payload: &[u8]) -> Result<Batch, RecordError> {
    let start = decode_start(&mut payload)?;
    Ok(Batch { frames: frames::unpack(payload)?, ..start })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_of_a_later_kind_keeps_the_numbers_of_those_after_it() {
        let new_symbols = vec![Symbol::Name("a".into()), Symbol::Function("MPI_Send".into())];
        let mut payload = encode(&Batch { new_symbols: new_symbols.clone(), ..Batch::default() }).unwrap();
        // The rank, the flag, the count and the first symbol's length come before its kind.
        payload[4] = 99;
        assert_eq!(decode(&payload).unwrap().new_symbols, [Symbol::None, new_symbols[1].clone()]);
    }
}
