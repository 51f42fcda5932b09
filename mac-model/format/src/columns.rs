//! Encodes a table of integers column by column, which makes a rank's measurements small on disk.
//!
//! The bytes are LEB128 numbers. The first is the count of rows. Each column then has its greatest common divisor
//! and, unless that is 0, each row's value divided by it, as a zigzag-coded difference from the row before.
//! Neighbouring rows tend to be alike, and counts tend to be multiples of the number of steps, so most numbers
//! shrink to one byte and whole columns repeat, which suits LZ4.

use rankscope_model::application::TaskTime;
use rankscope_model::communication::{CallStats, Peer, SizeClass, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::limits::RECORD_BYTES;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Merge, Table};

use crate::error::RecordError;

/// A table row that can be stored as `N` integers.
pub(crate) trait IntegerRow<const N: usize>: Sized {
    fn to_numbers(self) -> [u64; N];
    /// Returns `None` if a number is out of range for its field.
    fn from_numbers(numbers: [u64; N]) -> Option<Self>;
}

fn id(number: u64) -> Option<SymbolId> {
    number.try_into().ok().map(SymbolId)
}

impl IntegerRow<4> for (SymbolId, TaskTime) {
    fn to_numbers(self) -> [u64; 4] {
        let (SymbolId(task), TaskTime { calls, compute_ns, mpi_ns }) = self;
        [task.into(), calls, compute_ns, mpi_ns]
    }

    fn from_numbers([task, calls, compute_ns, mpi_ns]: [u64; 4]) -> Option<Self> {
        Some((id(task)?, TaskTime { calls, compute_ns, mpi_ns }))
    }
}

impl IntegerRow<4> for (SymbolId, CallStats) {
    fn to_numbers(self) -> [u64; 4] {
        let (SymbolId(function), CallStats { calls, time_ns, bytes }) = self;
        [function.into(), calls, bytes, time_ns]
    }

    fn from_numbers([function, calls, bytes, time_ns]: [u64; 4]) -> Option<Self> {
        Some((id(function)?, CallStats { calls, time_ns, bytes }))
    }
}

impl IntegerRow<8> for (TrafficKey, TrafficStats) {
    fn to_numbers(self) -> [u64; 8] {
        let (TrafficKey { kind, peer, task, site }, TrafficStats { messages, bytes, time_ns }) = self;
        let (variant, other) = peer.to_parts();
        [kind as u64, variant.into(), other.into(), task.0.into(), messages, bytes, time_ns, site.0.into()]
    }

    fn from_numbers([kind, variant, other, task, messages, bytes, time_ns, site]: [u64; 8]) -> Option<Self> {
        let kind = *TrafficKind::ALL.get(usize::try_from(kind).ok()?)?;
        let peer = Peer::from_parts(variant.try_into().ok()?, other.try_into().ok()?)?;
        Some((
            TrafficKey { kind, peer, task: id(task)?, site: id(site)? },
            TrafficStats { messages, bytes, time_ns },
        ))
    }
}

impl IntegerRow<3> for (SizeClass, u64) {
    fn to_numbers(self) -> [u64; 3] {
        let (SizeClass { function: SymbolId(function), bits }, count) = self;
        [function.into(), bits.into(), count]
    }

    fn from_numbers([function, bits, count]: [u64; 3]) -> Option<Self> {
        Some((SizeClass { function: id(function)?, bits: bits.try_into().ok()? }, count))
    }
}

impl IntegerRow<2> for (SymbolId, u64) {
    fn to_numbers(self) -> [u64; 2] {
        let (SymbolId(counter), count) = self;
        [counter.into(), count]
    }

    fn from_numbers([counter, count]: [u64; 2]) -> Option<Self> {
        Some((id(counter)?, count))
    }
}

impl IntegerRow<5> for ((u32, SymbolId), TaskTime) {
    fn to_numbers(self) -> [u64; 5] {
        let ((thread, task), TaskTime { calls, compute_ns, mpi_ns }) = self;
        [thread.into(), task.0.into(), calls, compute_ns, mpi_ns]
    }

    fn from_numbers([thread, task, calls, compute_ns, mpi_ns]: [u64; 5]) -> Option<Self> {
        Some(((thread.try_into().ok()?, id(task)?), TaskTime { calls, compute_ns, mpi_ns }))
    }
}

impl IntegerRow<3> for ((u32, u32), u64) {
    fn to_numbers(self) -> [u64; 3] {
        let ((thread, cpu), ns) = self;
        [thread.into(), cpu.into(), ns]
    }

    fn from_numbers([thread, cpu, ns]: [u64; 3]) -> Option<Self> {
        Some(((thread.try_into().ok()?, cpu.try_into().ok()?), ns))
    }
}

/// Returns how many decoded rows fit in the size limit of a record.
const fn max_rows<const N: usize>() -> usize {
    RECORD_BYTES / size_of::<[u64; N]>()
}

/// Encodes `table`.
pub(crate) fn pack<K: Ord + Copy, V: Copy, const N: usize>(
    table: &Table<K, V>,
) -> Result<Vec<u8>, RecordError>
where
    (K, V): IntegerRow<N>,
{
    if table.len() > max_rows::<N>() {
        return Err(RecordError::TooLarge);
    }
    let rows: Vec<_> = table.iter().map(|(&key, &value)| (key, value).to_numbers()).collect();
    let mut bytes = Vec::with_capacity(8 + 2 * N * rows.len());
    write_leb128(rows.len() as u64, &mut bytes);
    for column in 0..N {
        let factor = rows.iter().fold(0, |factor, row| greatest_common_divisor(row[column], factor));
        write_leb128(factor, &mut bytes);
        let mut last = 0;
        for row in rows.iter().take_while(|_| factor > 0) {
            let number = if factor == 1 { row[column] } else { row[column] / factor };
            let change = number.wrapping_sub(std::mem::replace(&mut last, number)) as i64;
            write_leb128((change << 1 ^ change >> 63) as u64, &mut bytes);
        }
    }
    Ok(bytes)
}

/// Reverses [`pack`].
pub(crate) fn unpack<K: Ord, V: Merge, const N: usize>(mut bytes: &[u8]) -> Result<Table<K, V>, RecordError>
where
    (K, V): IntegerRow<N>,
{
    let count = read_leb128(&mut bytes)?;
    // Keys differ, so at least one column has a byte for each row. A larger count means damage.
    if count > bytes.len().min(max_rows::<N>()) as u64 {
        return Err(RecordError::Malformed);
    }
    let mut rows = vec![[0; N]; count as usize];
    for column in 0..N {
        let factor = read_leb128(&mut bytes)?;
        let mut last: u64 = 0;
        for row in rows.iter_mut().take_while(|_| factor > 0) {
            let change = read_leb128(&mut bytes)?;
            last = last.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
            row[column] = last.checked_mul(factor).ok_or(RecordError::Malformed)?;
        }
    }
    rows.into_iter().map(IntegerRow::from_numbers).collect::<Option<_>>().ok_or(RecordError::Malformed)
}

fn greatest_common_divisor(mut a: u64, mut b: u64) -> u64 {
    while b > 1 && a != b {
        (a, b) = (b, a % b);
    }
    if b == 1 { 1 } else { a }
}

/// Appends `number` seven bits at a time, lowest first. The high bit of a byte says that more follow.
fn write_leb128(mut number: u64, bytes: &mut Vec<u8>) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn read_leb128(bytes: &mut &[u8]) -> Result<u64, RecordError> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first().ok_or(RecordError::Malformed)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
    }
    Err(RecordError::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_are_as_documented_and_the_extremes_survive() {
        let table: Table<SymbolId, u64> = [(SymbolId(1), 3000), (SymbolId(2), 1000)].into_iter().collect();
        assert_eq!(pack(&table).unwrap(), [2, 1, 2, 2, 0xe8, 0x07, 6, 3]);
        let counts = [u64::MAX, 0, 1 << 63, 1, u64::MAX - 1];
        let table: Table<SymbolId, u64> = (u32::MAX - 4..=u32::MAX).map(SymbolId).zip(counts).collect();
        assert_eq!(unpack(&pack(&table).unwrap()), Ok(table));
    }

    #[test]
    fn cut_bytes_and_impossible_counts_are_refused() {
        let whole = [2, 1, 2, 2, 0xe8, 0x07, 6, 3];
        let cuts = (0..whole.len()).map(|length| &whole[..length]);
        for bytes in cuts.chain([&[0xff, 0xff, 0xff, 0xff, 0x7f, 0, 0][..], &[0xff; 11]]) {
            assert_eq!(unpack::<SymbolId, u64, 2>(bytes), Err(RecordError::Malformed));
        }
    }
}
