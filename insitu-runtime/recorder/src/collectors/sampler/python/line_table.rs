//! Finds the source line of a bytecode instruction, from a code object's `co_linetable`.
//!
//! CPython describes the two formats in `Objects/lnotab_notes.txt` (3.10) and `InternalDocs/code_objects.md`.

/// Returns the line of the instruction with this `index`, in version 3.10.
///
/// The table has pairs of the bytes of code that an entry covers, and the change of line. A change of -128 means that
/// the code has no line, and it then gets the line before.
pub(super) fn line_in_3_10(table: &[u8], first_line: i64, index: u64) -> i64 {
    let (mut line, mut end) = (first_line, 0);
    for &[bytes, change] in table.as_chunks().0 {
        line += if change.cast_signed() == i8::MIN { 0 } else { change.cast_signed().into() };
        end += u64::from(bytes);
        if end > 2 * index {
            break;
        }
    }
    line
}

/// Returns the line of the instruction with this `index`, from version 3.11 on.
///
/// Only the first byte of an entry has its high bit set. It holds the entry's kind, and how many instructions it covers.
pub(super) fn line(table: &[u8], first_line: i64, index: u64) -> i64 {
    let (mut line, mut end) = (first_line, 0);
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        line += match entry[0] >> 3 & 15 {
            kind @ 10..=12 => i64::from(kind - 10),
            13 | 14 => signed_number(&entry[1..]),
            _ => 0,
        };
        end += u64::from(entry[0] & 7) + 1;
        if end > index {
            break;
        }
    }
    line
}

/// Reads a number with six bits in each byte, lowest first. Bit 6 says that more follow, and the lowest is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let length = bytes.iter().position(|byte| byte & 64 == 0).map_or(0, |last| last + 1).min(5);
    let value = bytes[..length].iter().rev().fold(0, |value, byte| value << 6 | i64::from(byte & 63));
    if value & 1 == 1 { -(value >> 1) } else { value >> 1 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_go_forwards_and_backwards_in_both_formats() {
        let old = [4, 1, 0, 127, 2, 3, 2, 0x80, 2, (-100_i8).cast_unsigned()];
        assert_eq!([0, 1, 2, 3, 4].map(|index| line_in_3_10(&old, 10, index)), [11, 11, 141, 141, 41]);
        let entry = |kind: u8, instructions: u8| 0x80 | kind << 3 | (instructions - 1);
        let new = [entry(11, 2), 0, 0, entry(13, 1), 64 | 4, 4, entry(15, 1), entry(14, 1), 7, 0, 1, 1];
        assert_eq!([0, 1, 2, 3, 4].map(|index| line(&new, 10, index)), [11, 11, 141, 141, 138]);
    }
}
