//! What an unwinder on a background thread needs of the loaded objects: where their code and their unwind tables
//! lie, and the assurance that they stay mapped while it reads them.

use std::ops::Range;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use super::{Object, for_each_header};

/// Whether a thread is forking, or is in [`with_locked_list`]. A child that is forked while the loader's list is
/// locked inherits the lock, and would hang in its first `dlopen`.
static IS_EXCLUDED: AtomicBool = AtomicBool::new(false);

/// The loader's list of objects, while it is locked.
#[non_exhaustive]
pub struct LockedList {
    /// How many objects the process has loaded so far.
    pub loads: u64,
    /// How many of them it has unloaded.
    pub unloads: u64,
}

impl LockedList {
    /// Returns the objects. The newest may not be relocated yet.
    pub fn objects(&self) -> Vec<Object<'_>> {
        let mut objects = Vec::new();
        for_each_header(|info| {
            // SAFETY: the list is locked for as long as `self` exists.
            objects.push(unsafe { Object::new(info) });
            true
        });
        objects
    }
}

/// Runs `work` while no object can be unmapped. Returns `None` without running it if another thread is forking.
///
/// Unlike [`super::with_objects`], it does not wait for a `dlopen` in progress, whose constructors may run for long.
pub fn with_locked_list<T>(work: impl FnOnce(&LockedList) -> T) -> Option<T> {
    static REGISTERED: Once = Once::new();
    // SAFETY: the handlers only use an atomic and sleep. A failure leaves a fork unguarded.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(admit), Some(admit)) });
    if IS_EXCLUDED.swap(true, Acquire) {
        return None;
    }
    let (mut work, mut result) = (Some(work), None);
    for_each_header(|first| {
        let list = LockedList { loads: first.dlpi_adds, unloads: first.dlpi_subs };
        // A panic must not unwind through glibc.
        result =
            work.take().map(|work| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(&list))));
        false
    });
    admit();
    result.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

/// Waits for [`with_locked_list`] to end. It gives up after some seconds, as it may have interrupted that function.
extern "C" fn before_fork() {
    for _ in 0..20_000 {
        if !IS_EXCLUDED.swap(true, Acquire) {
            return;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
}

extern "C" fn admit() {
    IS_EXCLUDED.store(false, Release);
}

impl<'a> Object<'a> {
    /// Returns what the loader has added to every address in the file.
    pub fn load_bias(&self) -> u64 {
        self.base as u64
    }

    fn addresses(&self, segment: &libc::Elf64_Phdr) -> Range<u64> {
        let start = self.load_bias().wrapping_add(segment.p_vaddr);
        start..start + segment.p_memsz
    }

    /// Returns the addresses from the first to the last byte of machine code.
    pub fn code_range(&self) -> Option<Range<u64>> {
        let code =
            self.segments.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_X != 0);
        code.map(|segment| self.addresses(segment)).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Returns the address of the section `.eh_frame_hdr`, which indexes the unwind tables.
    pub fn unwind_index(&self) -> Option<u64> {
        let header = self.segments.iter().find(|segment| segment.p_type == libc::PT_GNU_EH_FRAME)?;
        Some(self.addresses(header).start)
    }

    /// Returns the bytes from `address` to the end of its segment, if that is one which never changes.
    pub fn constant_bytes_from(&self, address: u64) -> Option<&'a [u8]> {
        let segment = self.segment_at(libc::PT_LOAD, address as usize)?;
        let length = (self.addresses(segment).end - address) as usize;
        // SAFETY: the bytes are those of a readable segment, which is mapped for `'a` and cannot be written.
        (segment.p_flags & (libc::PF_R | libc::PF_W) == libc::PF_R)
            .then(|| unsafe { std::slice::from_raw_parts(address as *const u8, length) })
    }

    /// Returns the linker's ID of the file's contents, if it has one.
    pub fn build_id(&self) -> Option<&'a [u8]> {
        type Notes<'a> = object::read::elf::NoteIterator<'a, object::elf::FileHeader64<object::NativeEndian>>;
        let in_segment = |segment: &libc::Elf64_Phdr| {
            let bytes =
                self.constant_bytes_from(self.addresses(segment).start)?.get(..segment.p_filesz as usize)?;
            let mut notes = Notes::new(object::NativeEndian, segment.p_align, bytes).ok()?;
            let id = std::iter::from_fn(|| notes.next().ok()?).find(|note| {
                note.name() == object::elf::ELF_NOTE_GNU
                    && note.n_type(object::NativeEndian) == object::elf::NT_GNU_BUILD_ID
            });
            id.map(|note| note.desc())
        };
        self.segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).find_map(in_segment)
    }

    /// Returns the size of each segment, which tells two builds apart if they have no build ID.
    pub fn segment_sizes(&self) -> impl Iterator<Item = u64> {
        self.segments.iter().map(|segment| segment.p_memsz)
    }
}
