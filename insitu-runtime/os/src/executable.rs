//! Checks a program's file, before it starts, for a use of MPI that rankscope cannot record.
//!
//! None of rankscope's code runs inside such a program, so the warning has to come from the process that starts it:
//! `rankscope run`, or the preloaded library in a job script.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::read::ReadCache;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

/// Function names that appear in the error messages of MPICH's family and of Open MPI, and in no other program.
const STATIC_MPI_MARKERS: [&[u8]; 3] = [b"MPIR_Init_thread", b"MPII_Init_thread", b"ompi_mpi_init"];

/// Returns a warning if `program` uses MPI and will not be recorded. `is_preloaded` says whether its `LD_PRELOAD`
/// will name rankscope.
///
/// A file that cannot be read or is not ELF, such as a script, gets no warning. Nothing is logged either, because
/// this may run between `fork` and `exec`.
pub fn why_unrecorded(program: &Path, is_preloaded: bool) -> Option<String> {
    // Opening a FIFO would block.
    let metadata = std::fs::metadata(program).ok().filter(std::fs::Metadata::is_file)?;
    let cache = ReadCache::new(File::open(program).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let dynamic_names = section(&file, ".dynstr");
    // SAFETY: `getuid` and `getgid` have no preconditions.
    let (user, group) = unsafe { (libc::getuid(), libc::getgid()) };
    let changes_user = (metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != user)
        || (metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != group);

    let links_mpi = contains(dynamic_names, b"\0libmpi");
    // MPI's own commands, such as `ompi_info`, link the library but never initialise it.
    let calls_mpi = [b"MPI_Init", b"mpi_init", b"MPI_INIT"]
        .iter()
        .any(|name| contains(dynamic_names, &[b"\0", &name[..]].concat()));
    // rankscope's own programs contain the markers too, as this module's constants.
    let cause = if !links_mpi && file.section_by_name(".note.rankscope").is_none() && has_static_mpi(&file) {
        "has MPI linked in statically. Link it to the shared MPI library"
    } else if calls_mpi && !is_preloaded {
        "is started without rankscope in LD_PRELOAD. Add to that variable, as in LD_PRELOAD=$LD_PRELOAD:other.so, \
         or put `rankscope run` directly before the program"
    } else if calls_mpi && changes_user {
        "is set-user-ID or set-group-ID, so the loader ignores LD_PRELOAD. Run a copy of it"
    } else {
        return None;
    };
    Some(format!("nothing is recorded of {}, because it {cause}", program.display()))
}

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

fn has_static_mpi(file: &Elf<'_>) -> bool {
    let constants = section(file, ".rodata");
    STATIC_MPI_MARKERS.iter().any(|marker| contains(constants, marker))
}

/// Returns the contents of a section, or nothing if it is missing or unreadable.
fn section<'a>(file: &Elf<'a>, name: &str) -> &'a [u8] {
    file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    // SAFETY: each pointer is passed with the length of its own slice.
    !unsafe { libc::memmem(bytes.as_ptr().cast(), bytes.len(), part.as_ptr().cast(), part.len()) }.is_null()
}
