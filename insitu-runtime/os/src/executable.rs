//! Tells from a program's file, before it starts, that it uses MPI in a way that rankscope will not see. Once
//! such a program runs, none of our code is left to say so.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::read::ReadCache;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};

/// Names that only an MPI implementation itself has in its messages: those of MPICH's family, and Open MPI's.
const STATIC_MPI_SIGNS: [&[u8]; 3] = [b"MPIR_Init_thread", b"MPII_Init_thread", b"ompi_mpi_init"];

/// The text of a warning, if one is due. `is_preloaded` says whether the program's `LD_PRELOAD` will name us.
pub fn why_unrecorded(program: &Path, is_preloaded: bool) -> Option<String> {
    // Opening a FIFO would block.
    let metadata = std::fs::metadata(program).ok().filter(std::fs::Metadata::is_file)?;
    let cache = ReadCache::new(File::open(program).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&cache).ok()?;
    let dynamic_names = section(&file, ".dynstr");
    // SAFETY: these have no preconditions.
    let (user, group) = unsafe { (libc::getuid(), libc::getgid()) };
    let changes_user = (metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != user)
        || (metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != group);

    let links_mpi = contains(dynamic_names, b"\0libmpi");
    // MPI's own tools link it too, and never start it.
    let calls_mpi = [b"MPI_Init", b"mpi_init", b"MPI_INIT"]
        .iter()
        .any(|name| contains(dynamic_names, &[b"\0", &name[..]].concat()));
    // rankscope's own programs have the signs in them too, as this function's data.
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
    STATIC_MPI_SIGNS.iter().any(|sign| contains(constants, sign))
}

fn section<'a>(file: &Elf<'a>, name: &str) -> &'a [u8] {
    file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default()
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    // SAFETY: each pointer goes with its slice's length.
    !unsafe { libc::memmem(bytes.as_ptr().cast(), bytes.len(), part.as_ptr().cast(), part.len()) }.is_null()
}
