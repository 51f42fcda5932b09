//! Encodes rows of cells, which are 64-bit integers, column by column. That makes measurements small on disk.
//!
//! Every number is in LEB128. A constant column is just its value plus 1. Any other is a 0, a
//! common factor, and each row's zigzag-coded difference from the row before. Neighbouring rows
//! tend to be alike, and counts tend to be multiples of the number of steps, so most numbers shrink to one byte and
//! whole columns repeat, which suits LZ4.

use crate::error::RecordError;

/// Appends the encoding of `cells`, which has rows of `width` cells. The number of rows is not stored.
pub fn pack(cells: &[u64], width: usize, bytes: &mut Vec<u8>) {
    for column in 0..width.min(cells.len()) {
        let (values, first) = (|| cells.chunks_exact(width).map(|row| row[column]), cells[column]);
        // With several rows, column 0 always holds differences, so there cannot be more rows than bytes.
        if (column > 0 || cells.len() == width) && first < u64::MAX && values().all(|value| value == first) {
            write_number(first + 1, bytes);
            continue;
        }
        let factor = common_factor(values());
        bytes.push(0);
        write_number(factor, bytes);
        let (mut last, mut last_multiple) = (0, 0);
        for value in values() {
            if value == last {
                bytes.push(0);
                continue;
            }
            let multiple = if factor == 1 { value } else { value / factor };
            let change = multiple.wrapping_sub(last_multiple);
            write_number(change << 1 ^ (change.cast_signed() >> 63).cast_unsigned(), bytes);
            (last, last_multiple) = (value, multiple);
        }
    }
}

/// Reverses [`pack`]: replaces `cells` by `rows` rows from the start of `bytes`, and advances past them.
pub fn unpack(bytes: &mut &[u8], rows: usize, width: usize, cells: &mut Vec<u64>) -> Result<(), RecordError> {
    let mut rest = *bytes;
    if rows > rest.len() {
        return Err(RecordError::Malformed);
    }
    cells.resize(rows * width, 0);
    for column in 0..width.min(cells.len()) {
        let values = cells.chunks_exact_mut(width).map(|row| &mut row[column]);
        if let Some(constant) = read_number(&mut rest)?.checked_sub(1) {
            values.for_each(|value| *value = constant);
            continue;
        }
        let (factor, mut multiple) = (read_number(&mut rest)?, 0_u64);
        for value in values {
            let change = read_number(&mut rest)?;
            multiple = multiple.wrapping_add(change >> 1 ^ (change & 1).wrapping_neg());
            *value = multiple.wrapping_mul(factor);
        }
    }
    *bytes = rest;
    Ok(())
}

/// Returns the greatest common divisor of `values`, or 1 if they are all zero.
fn common_factor(values: impl Iterator<Item = u64>) -> u64 {
    let (mut factor, mut last) = (0, 0);
    for value in values {
        if std::mem::replace(&mut last, value) != value {
            let mut rest = value;
            while factor != 0 {
                (rest, factor) = (factor, rest % factor);
            }
            factor = rest;
        }
        if factor == 1 {
            break;
        }
    }
    factor.max(1)
}

/// Appends `number` seven bits at a time, lowest first. The high bit of a byte says that more follow.
#[inline]
pub fn write_number(mut number: u64, bytes: &mut Vec<u8>) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// Reverses [`write_number`], and advances past the number.
#[inline(always)]
pub fn read_number(bytes: &mut &[u8]) -> Result<u64, RecordError> {
    if let [byte @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Ok((*byte).into());
    }
    let (mut number, mut shift) = (0, 0);
    while shift < u64::BITS
        && let Some(&byte) = bytes.split_off_first()
    {
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(number);
        }
        shift += 7;
    }
    Err(RecordError::Malformed)
}

/// Reads a number that must fit in `T`.
pub fn read_number_as<T: TryFrom<u64>>(bytes: &mut &[u8]) -> Result<T, RecordError> {
    read_number(bytes)?.try_into().or(Err(RecordError::Malformed))
}

/// Appends the length of `part`, and then `part`.
pub(crate) fn write_with_length(part: &[u8], bytes: &mut Vec<u8>) {
    write_number(part.len() as u64, bytes);
    bytes.extend_from_slice(part);
}

/// Reverses [`write_with_length`], and advances past the part.
pub(crate) fn read_with_length<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], RecordError> {
    let length: usize = read_number_as(bytes)?;
    bytes.split_off(..length).ok_or(RecordError::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCUMENTED: [u8; 11] = [0, 1, 2, 2, 0, 0xe8, 0x07, 6, 3, 8, 1];

    fn packed(cells: &[u64], width: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        pack(cells, width, &mut bytes);
        bytes
    }

    fn unpacked(mut bytes: &[u8], rows: usize, width: usize) -> Result<Vec<u64>, RecordError> {
        let mut cells = Vec::new();
        unpack(&mut bytes, rows, width, &mut cells).map(|()| cells)
    }

    #[test]
    fn the_bytes_are_as_documented_and_the_extremes_survive() {
        assert_eq!(packed(&[1, 3000, 7, 0, 2, 1000, 7, 0], 4), DOCUMENTED);
        let extremes = [0, u64::MAX, 0, 0, 0, 1 << 63, 0, 1, 0, u64::MAX - 1];
        for width in [1, 2, 5, 10] {
            assert_eq!(unpacked(&packed(&extremes, width), 10 / width, width), Ok(extremes.into()));
        }
    }

    #[test]
    fn cut_bytes_and_impossible_counts_are_refused() {
        for length in 0..DOCUMENTED.len() {
            assert_eq!(unpacked(&DOCUMENTED[..length], 2, 4), Err(RecordError::Malformed));
        }
        assert_eq!(unpacked(&DOCUMENTED, usize::MAX / 2, 4), Err(RecordError::Malformed));
        assert_eq!(unpacked(&[0xff; 11], 1, 1), Err(RecordError::Malformed));
    }
}
