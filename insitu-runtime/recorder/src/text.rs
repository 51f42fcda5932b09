use std::borrow::Cow;
use std::marker::PhantomData;

use rankscope_model::limits::NAME_BYTES;

use crate::guard::warn;

/// A borrowed slice, or a null pointer from a careless caller.
#[repr(C)]
pub struct Borrowed<'a, T> {
    start: *const T,
    length: usize,
    lifetime: PhantomData<&'a [T]>,
}

pub type Text<'a> = Borrowed<'a, u8>;

impl<'a, T> Borrowed<'a, T> {
    /// # Safety
    /// `start` is null, or points to `length` values that live for `'a`.
    pub unsafe fn from_raw(start: *const T, length: usize) -> Self {
        Self { start, length, lifetime: PhantomData }
    }

    #[inline]
    pub fn get(&self) -> Option<&'a [T]> {
        // SAFETY: both constructors ensure it.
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
    /// The text, mended if need be.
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

    #[inline]
    pub fn name(&self) -> Cow<'a, str> {
        self.within(NAME_BYTES)
    }
}
