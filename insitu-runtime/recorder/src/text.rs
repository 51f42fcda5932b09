//! Slices and strings that a hook borrows from its caller, in a layout that is stable across libraries.

use std::borrow::Cow;
use std::marker::PhantomData;

use rankscope_model::limits::NAME_BYTES;

use crate::guard::warn;

/// A borrowed slice with a C layout. The pointer may be null, because a C caller may pass one by mistake.
#[repr(C)]
pub struct Borrowed<'a, T> {
    start: *const T,
    length: usize,
    lifetime: PhantomData<&'a [T]>,
}

/// A borrowed string, which may be null, too long, or not UTF-8.
pub type Text<'a> = Borrowed<'a, u8>;

impl<'a, T> Borrowed<'a, T> {
    /// Wraps a pointer and a length.
    ///
    /// # Safety
    /// `start` is null, or points to `length` values that live unchanged for `'a`.
    pub unsafe fn from_raw(start: *const T, length: usize) -> Self {
        Self { start, length, lifetime: PhantomData }
    }

    /// Returns the slice, or `None` if the pointer is null.
    #[inline]
    pub fn get(&self) -> Option<&'a [T]> {
        // SAFETY: a pointer that is not null came from a `&'a [T]`, or from `from_raw`, which requires the same.
        (!self.start.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.start, self.length) })
    }
}

impl<'a, T> From<&'a [T]> for Borrowed<'a, T> {
    #[inline]
    fn from(slice: &'a [T]) -> Self {
        Self { start: slice.as_ptr(), length: slice.len(), lifetime: PhantomData }
    }
}

impl<'a> From<&'a str> for Text<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        text.as_bytes().into()
    }
}

impl<'a> Text<'a> {
    /// Returns the text as UTF-8, from at most its first `limit` bytes. Null, long or invalid text gets a warning.
    #[inline]
    pub fn within(&self, limit: usize) -> Cow<'a, str> {
        let bytes = self.get().unwrap_or_else(|| {
            warn("null name", || "a hook was given a null pointer for a name; it is called “(null)”".into());
            b"(null)"
        });
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(limit)]);
        if bytes.len() > limit {
            warn("long name", || format!("the text “{text:.40}…” is cut to the limit of {limit} bytes"));
        } else if matches!(text, Cow::Owned(_)) {
            warn("encoding", || format!("the text “{text:.40}” is not UTF-8"));
        }
        text
    }

    /// Returns the text, cut to the limit for a name.
    #[inline]
    pub fn name(&self) -> Cow<'a, str> {
        self.within(NAME_BYTES)
    }
}
