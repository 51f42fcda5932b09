//! The position of a secret, such as a password, in a piece of text. The finders return spans, and the caller masks
//! them.

use std::ops::Range;

/// The bytes of a text that hold a secret.
pub(super) struct Span {
    pub bytes: Range<usize>,
    /// It is false after an ambiguous name such as `key`, whose value is often an ordinary word.
    pub is_certain: bool,
}

impl Span {
    pub(super) fn certain(bytes: Range<usize>) -> Self {
        Self { bytes, is_certain: true }
    }

    /// Moves the span `by` bytes, to make it relative to an enclosing text.
    pub(super) fn shifted(self, by: usize) -> Self {
        Self { bytes: self.bytes.start + by..self.bytes.end + by, ..self }
    }
}
