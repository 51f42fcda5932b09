//! Reads the Python frames of a thread of this process, while that thread runs on.
//!
//! It takes no lock of the interpreter's, and calls none of its code. Every read goes through the kernel, so an address
//! that has become invalid gives no frames and no fault.

mod layout;
mod line_table;

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use rankscope_model::limits::{NAME_BYTES, STACK_DEPTH};
use rankscope_model::stack::{Module, Placeholder, StackFrame};
use rankscope_os::elf::with_objects;
use rankscope_os::own_memory::{self, read_array};
use rustc_hash::FxHashMap;

use self::layout::Layout;
use super::modules;
use super::sample::Sample;
use super::unwinder::Frame;
use crate::guard::warn;

/// These many bytes hold all the fields that are read of a thread's state, of a frame, and of a code object.
const THREAD_BYTES: usize = 168;
const FRAME_BYTES: usize = 104;
const CODE_BYTES: usize = 144;
const MOST_THREADS: usize = 1024;
const MOST_LINE_TABLE_BYTES: usize = 1 << 20;
/// The cache of code objects is emptied at this size.
const CACHED_CODES: usize = 2048;
/// A thread's `cframe` lies at most this far above its stack pointer.
const STACK_SPAN: u64 = 1 << 20;

struct Code {
    /// The addresses of its name, its file's name and its line table. Another code object at its address has others.
    identity: [u64; 3],
    name: String,
    file: Arc<Module>,
    first_line: i64,
    line_table: Vec<u8>,
}

pub(super) struct Python {
    layout: &'static Layout,
    /// The addresses of `_PyRuntime` and `PyCode_Type`.
    runtime: u64,
    code_type: u64,
    codes: FxHashMap<u64, Code>,
}

fn word(bytes: &[u8], offset: usize) -> u64 {
    bytes[offset..].first_chunk().copied().map_or(0, u64::from_ne_bytes)
}

fn read_pointer(address: u64) -> Option<u64> {
    read_array(address).map(u64::from_ne_bytes).filter(|&pointer| pointer != 0)
}

impl Python {
    /// Returns the process's interpreter, if it has one. An unknown version gets a warning.
    pub(super) fn find() -> Option<Self> {
        let [runtime, code_type, get_version] = with_objects(|objects| {
            let find = |name| objects.iter().find_map(|object| object.lookup(name));
            Some([find(c"_PyRuntime")?, find(c"PyCode_Type")?, find(c"Py_GetVersion")?])
        })?;
        // SAFETY: this is the signature of `Py_GetVersion`, which any thread may call at any time. It returns a static
        // string.
        let version = unsafe {
            CStr::from_ptr(std::mem::transmute::<usize, extern "C" fn() -> *const c_char>(get_version)())
        };
        let version = version.to_string_lossy();
        let Some(layout) = layout::for_version(&version) else {
            let number = version.split(' ').next().unwrap_or_default();
            warn("python", || {
                format!(
                    "the functions of this Python ({number}) are not recorded, only the interpreter's own. CPython \
                     3.10 to 3.14 with the global lock is supported"
                )
            });
            return None;
        };
        Some(Self {
            layout,
            runtime: runtime as u64,
            code_type: code_type as u64,
            codes: FxHashMap::default(),
        })
    }

    /// Whether the program has started the interpreter.
    pub(super) fn has_started(&self) -> bool {
        read_pointer(self.runtime + self.layout.interpreters_head).is_some()
    }

    /// Returns the frames that the sample's thread has now, outermost first. There are none if it runs no Python.
    pub(super) fn frames(&mut self, sample: &Sample) -> Vec<Frame> {
        let (layout, mut raw) = (self.layout, Vec::new());
        let follow = |address: u64, offset: &u64| read_pointer(address.wrapping_add(*offset));
        let mut next =
            self.thread_state(sample).and_then(|state| layout.current_frame.iter().try_fold(state, follow));
        // The frames change quickly and the code objects do not, so all frames are read first.
        while let Some(address) = next.filter(|_| raw.len() < STACK_DEPTH) {
            // A frame can be shorter than this, and lie at the end of its memory.
            let mut frame = [0; FRAME_BYTES];
            let is_read = own_memory::read(address, &mut frame) > layout.instruction;
            raw.push([layout.executable, layout.instruction].map(|offset| word(&frame, offset)));
            next = Some(word(&frame, layout.previous)).filter(|&previous| is_read && previous != 0);
        }
        let cut = next.map(|_| (StackFrame::Placeholder(Placeholder::Cut), None));
        cut.into_iter().chain(raw.into_iter().rev().filter_map(|[code, at]| self.frame(code, at))).collect()
    }

    /// Returns the address of the `PyThreadState` of the sample's thread.
    fn thread_state(&self, sample: &Sample) -> Option<u64> {
        let layout = self.layout;
        let interpreter = read_pointer(self.runtime + layout.interpreters_head)?;
        let read = |address| Some((address, read_array::<THREAD_BYTES>(address)?));
        let first = read(read_pointer(interpreter.wrapping_add(layout.threads_head))?);
        let mut states = std::iter::successors(first, |(_, state)| read(word(state, layout::NEXT_THREAD)))
            .take(MOST_THREADS);
        let height = |state: &[u8]| word(state, layout.cframe).wrapping_sub(sample.registers.stack);
        let own = match layout.native_thread_id {
            Some(offset) => states.find(|(_, state)| word(state, offset) == sample.thread_id as u64),
            None => {
                states.filter(|(_, state)| height(state) < STACK_SPAN).min_by_key(|(_, state)| height(state))
            }
        };
        Some(own?.0)
    }

    /// Describes a frame by its fields. Returns `None` for one of the interpreter's own frames.
    fn frame(&mut self, executable: u64, instruction: u64) -> Option<Frame> {
        // From version 3.14, the lowest bits of the pointer are flags.
        let (layout, address) = (self.layout, executable & !3);
        let fields =
            read_array::<CODE_BYTES>(address).filter(|code| word(code, layout::TYPE) == self.code_type)?;
        let identity = [layout.name, layout.file_name, layout.line_table].map(|offset| word(&fields, offset));
        if self.codes.get(&address).is_none_or(|code| code.identity != identity) {
            if self.codes.len() >= CACHED_CODES {
                self.codes.clear();
            }
            let [name, file, line_table] = identity;
            let code = Code {
                identity,
                name: self.read_string(name)?,
                file: modules::describe(self.read_string(file)?, Vec::new(), ()),
                first_line: (word(&fields, layout.first_line) as i32).into(),
                line_table: read_bytes(line_table)?,
            };
            self.codes.insert(address, code);
        }
        let code =
            self.codes.get(&address).filter(|code| !matches!(&*code.file.path, "<shim>" | "__init__"))?;
        let line = match layout.code_adaptive {
            Some(start) => line_table::line(
                &code.line_table,
                code.first_line,
                instruction.saturating_sub(address + start) / 2,
            ),
            None => line_table::line_in_3_10(
                &code.line_table,
                code.first_line,
                (instruction as i32).max(0) as u64,
            ),
        };
        let (function, line) = (code.name.clone(), line.try_into().unwrap_or(0));
        Some((StackFrame::Python { file: code.file.key, function, line }, Some(code.file.clone())))
    }

    /// Reads a `str`, whose characters have 1, 2 or 4 bytes each.
    fn read_string(&self, address: u64) -> Option<String> {
        let header = read_array::<40>(address)?;
        let state = header[layout::STRING_STATE];
        let (width, is_compact, is_ascii) = (usize::from(state >> 2 & 7), state & 32 != 0, state & 64 != 0);
        if !is_compact || ![1, 2, 4].contains(&width) {
            return None;
        }
        let mut bytes = vec![0; (word(&header, layout::SIZE) as usize).min(NAME_BYTES) * width];
        let start = address.wrapping_add(self.layout.string_headers[usize::from(!is_ascii)]);
        let character = |unit: &[u8]| {
            char::from_u32(unit.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte)))
        };
        let is_whole = own_memory::read(start, &mut bytes) == bytes.len();
        is_whole.then(|| {
            bytes.chunks(width).map(|unit| character(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        })
    }
}

/// Reads a `bytes` object.
fn read_bytes(address: u64) -> Option<Vec<u8>> {
    let mut bytes =
        vec![0; (word(&read_array::<24>(address)?, layout::SIZE) as usize).min(MOST_LINE_TABLE_BYTES)];
    (own_memory::read(address.wrapping_add(layout::BYTES), &mut bytes) == bytes.len()).then_some(bytes)
}
