//! Where each supported version of CPython keeps the fields that lead to a thread's frames.
//!
//! The offsets are those that `offsetof` gives with each version's headers, for 64-bit builds with the global lock.

/// Offsets in bytes. Each name is that of the field in the newest version that has it.
pub(super) struct Layout {
    pub minor: u32,
    /// In `_PyRuntimeState`.
    pub interpreters_head: u64,
    /// In `PyInterpreterState`.
    pub threads_head: u64,
    /// In `PyThreadState`. Version 3.10 has no such field, so its threads are told by `cframe`, which is on their stack.
    pub native_thread_id: Option<usize>,
    pub cframe: usize,
    /// The chain of pointers from a `PyThreadState` to its innermost frame.
    pub current_frame: &'static [u64],
    /// In a frame.
    pub previous: usize,
    pub executable: usize,
    pub instruction: usize,
    /// In a `PyCodeObject`. Its bytecode is at `code_adaptive`, except in version 3.10, where a frame has an index.
    pub first_line: usize,
    pub file_name: usize,
    pub name: usize,
    pub line_table: usize,
    pub code_adaptive: Option<u64>,
    /// The sizes of `PyASCIIObject` and `PyCompactUnicodeObject`, after which a string's characters lie.
    pub string_headers: [u64; 2],
}

/// The offset of `next` in `PyThreadState`, of `ob_type` and `ob_size` in any object, of `ob_sval` in a
/// `PyBytesObject`, and of `state` in a string. They are the same in every version.
pub(super) const NEXT_THREAD: usize = 8;
pub(super) const TYPE: usize = 8;
pub(super) const SIZE: usize = 16;
pub(super) const BYTES: u64 = 32;
pub(super) const STRING_STATE: usize = 32;

const V3_11: Layout = Layout {
    minor: 11,
    interpreters_head: 40,
    threads_head: 16,
    native_thread_id: Some(160),
    cframe: 56,
    current_frame: &[56, 8],
    previous: 48,
    executable: 32,
    instruction: 56,
    first_line: 72,
    file_name: 112,
    name: 128,
    line_table: 136,
    code_adaptive: Some(184),
    string_headers: [48, 72],
};
const V3_10: Layout = Layout {
    minor: 10,
    interpreters_head: 32,
    threads_head: 8,
    native_thread_id: None,
    cframe: 48,
    current_frame: &[24],
    previous: 24,
    instruction: 96,
    first_line: 40,
    file_name: 104,
    name: 112,
    line_table: 120,
    code_adaptive: None,
    ..V3_11
};
const V3_12: Layout = Layout {
    minor: 12,
    threads_head: 72,
    native_thread_id: Some(144),
    current_frame: &[56, 0],
    previous: 8,
    executable: 0,
    first_line: 68,
    code_adaptive: Some(192),
    string_headers: [40, 56],
    ..V3_11
};
const V3_13: Layout = Layout {
    minor: 13,
    interpreters_head: 632,
    threads_head: 7344,
    native_thread_id: Some(160),
    current_frame: &[72],
    code_adaptive: Some(200),
    ..V3_12
};
const V3_14: Layout = Layout { minor: 14, interpreters_head: 808, code_adaptive: Some(208), ..V3_13 };

/// Returns the layout for the text that `Py_GetVersion` gives.
pub(super) fn for_version(version: &str) -> Option<&'static Layout> {
    let minor: u32 = version.strip_prefix("3.")?.split('.').next()?.parse().ok()?;
    let layouts = [&V3_10, &V3_11, &V3_12, &V3_13, &V3_14];
    layouts.into_iter().find(|layout| layout.minor == minor && !version.contains("free-threading"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_versions_with_the_global_lock_have_a_layout() {
        let versions = [
            "3.10.4 (main)",
            "3.14.0rc1 | packaged",
            "3.9.2 (default)",
            "3.15.0",
            "3.14.0 free-threading build",
        ];
        assert_eq!(
            versions.map(|it| for_version(it).map(|layout| layout.minor)),
            [Some(10), Some(14), None, None, None]
        );
    }
}
