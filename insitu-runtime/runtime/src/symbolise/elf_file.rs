//! One ELF file: its symbol tables, its sections, and the links to its separate debug information.
//!
//! A look-up in damaged or missing data gives `None`.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{
    CompressionFormat, Endianness, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, ReadRef,
    SymbolIndex, SymbolKind,
};
use rankscope_log::OrLog;
use rankscope_recorder::guard::lock;

use super::dwarf_reader::DwarfReader;
use super::file_copy::{Access, FileCopy};

/// Where distributions install debug information.
const DEBUG_FOLDER: &str = "/usr/lib/debug";
/// A compressed section that is larger than this once unpacked is left out, as rank 0 may not have the memory.
const MOST_UNPACKED_BYTES: u64 = 256 << 20;
/// These take 2 MB.
const MOST_KEPT_FUNCTIONS: usize = 1 << 17;

/// Where a function's code lies. It is kept small, because a program may have hundreds of thousands.
struct FunctionSymbol {
    start: u64,
    size: u32,
    /// The position in the symbol table. Positions past its end continue in the dynamic symbol table.
    index: u32,
}

pub(super) struct ElfFile {
    path: PathBuf,
    access: Access,
    /// The functions, sorted by their start.
    functions: OnceCell<Arc<[FunctionSymbol]>>,
    file: ElfFile64<'static, Endianness, &'static FileCopy>,
    /// `file` borrows from it, so it must be declared last and dropped last.
    bytes: Arc<FileCopy>,
}

impl ElfFile {
    pub(super) fn open(path: &Path, access: Access) -> Option<Self> {
        let shown = path.display();
        let bytes = Arc::new(
            File::open(path)
                .and_then(|file| FileCopy::new(file, access))
                .or_log(format_args!("read {shown}"))?,
        );
        // SAFETY: the reference is kept only in a private field, which is dropped before `bytes`.
        let borrowed = unsafe { &*Arc::as_ptr(&bytes) };
        let file = ElfFile64::parse(borrowed).or_log(format_args!("parse {shown}"))?;
        Some(Self { path: path.into(), access, functions: OnceCell::new(), file, bytes })
    }

    /// Returns the linker's ID of the contents, which is empty if there is none.
    pub(super) fn build_id(&self) -> &[u8] {
        self.file.build_id().ok().flatten().unwrap_or_default()
    }

    /// Returns the linker's name and the first address of the function that holds `offset`.
    pub(super) fn symbol(&self, offset: u64) -> Option<(&[u8], u64)> {
        let symbol = self.enclosing_symbol(offset)?;
        Some((symbol.name_bytes().ok()?, symbol.address()))
    }

    /// Returns `length` bytes of code from the address `offset`, or fewer at the end of its section.
    pub(super) fn code(&self, offset: u64, length: u64) -> Option<&[u8]> {
        let mut sections = self.file.sections().filter(|it| it.kind() == object::SectionKind::Text);
        let section = sections.find(|it| offset.wrapping_sub(it.address()) < it.size())?;
        let ((start, size), skipped) = (section.file_range()?, offset - section.address());
        (&*self.bytes).read_bytes_at(start.checked_add(skipped)?, length.min(size - skipped)).ok()
    }

    fn enclosing_symbol(
        &self,
        offset: u64,
    ) -> Option<ElfSymbol64<'static, '_, Endianness, &'static FileCopy>> {
        let functions = self.functions.get_or_init(|| self.sorted_functions());
        let before = functions[..functions.partition_point(|it| it.start <= offset)].last();
        let index = before.filter(|it| offset - it.start < it.size.into())?.index as usize;
        let (table, index) = match index.checked_sub(self.file.elf_symbol_table().len()) {
            Some(index) => (self.file.dynamic_symbol_table(), index),
            None => (self.file.symbol_table(), index),
        };
        table?.symbol_by_index(SymbolIndex(index)).ok()
    }

    /// Returns the result of [`Self::read_functions`]. It is kept for when the file is opened again, as the sort takes most
    /// of the time of a look-up.
    fn sorted_functions(&self) -> Arc<[FunctionSymbol]> {
        // A stripped file and its debug file have the same build ID, but not the same size.
        type Contents = (Vec<u8>, usize);
        static KEPT: Mutex<BTreeMap<Contents, Arc<[FunctionSymbol]>>> = Mutex::new(BTreeMap::new());
        let contents = (self.build_id().to_vec(), self.bytes.size());
        if let Some(functions) = lock(&KEPT).get(&contents) {
            return functions.clone();
        }
        let (functions, mut kept) = (Arc::from(self.read_functions()), lock(&KEPT));
        let count: usize = kept.values().chain([&functions]).map(|it| it.len() + 1).sum();
        if !contents.0.is_empty() && count <= MOST_KEPT_FUNCTIONS {
            kept.insert(contents, functions.clone());
        }
        functions
    }

    /// Lists the functions. If one has several names, the first is kept.
    fn read_functions(&self) -> Vec<FunctionSymbol> {
        let dynamic = self.file.dynamic_symbols().map(|it| (self.file.elf_symbol_table().len(), it));
        let mut functions: Vec<_> = (self.file.symbols().map(|it| (0, it)).chain(dynamic))
            .filter(|(_, it)| it.size() > 0 && it.kind() == SymbolKind::Text)
            .map(|(first, it)| FunctionSymbol {
                start: it.address(),
                size: it.size() as u32,
                index: (first + it.index().0) as u32,
            })
            .collect();
        functions.sort_unstable_by_key(|it| (it.start, it.index));
        functions.dedup_by_key(|it| it.start);
        functions
    }

    /// Whether the file has DWARF debug information of its own.
    pub(super) fn has_debug_information(&self) -> bool {
        self.file.has_debug_symbols()
    }

    /// Returns the contents of a section, which are empty if it is missing.
    pub(super) fn section(&self, name: &str) -> DwarfReader {
        let stored = self.file.section_by_name(name).and_then(|section| section.compressed_file_range().ok());
        if let Some(stored) = stored.filter(|it| it.format == CompressionFormat::None) {
            let end = stored.offset.saturating_add(stored.compressed_size);
            return DwarfReader::in_file(self.bytes.clone(), stored.offset as usize..end as usize);
        }
        let unpacked = stored.filter(|it| it.uncompressed_size <= MOST_UNPACKED_BYTES).and_then(|it| {
            let unpacked = it.data(&*self.bytes).and_then(|packed| packed.decompress());
            unpacked.or_log(format_args!("unpack {name} of {}", self.path.display()))
        });
        DwarfReader::unpacked(unpacked.unwrap_or_default().into())
    }

    /// Opens the file that holds this one's debug information. It looks where GDB does: by build ID, and by the name in
    /// the section `.gnu_debuglink`.
    pub(super) fn debug_file(&self) -> Option<Self> {
        let by_link = || {
            let ((name, checksum), path) = (self.file.gnu_debuglink().ok()??, self.path.canonicalize().ok()?);
            let folder = path.parent()?;
            let folders = [
                folder.into(),
                folder.join(".debug"),
                Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").ok()?),
            ];
            let is_right = |file: &Self| match self.build_id() {
                [] => file.bytes.checksum() == Some(checksum),
                id => file.build_id() == id && file.has_debug_information(),
            };
            folders
                .iter()
                .filter_map(|it: &PathBuf| self.open_if_present(&it.join(OsStr::from_bytes(name))))
                .find(is_right)
        };
        self.by_build_id(self.build_id()).or_else(by_link)
    }

    /// Opens the file into which `dwz` has moved the debug information that this one shares with others.
    pub(super) fn shared_debug_file(&self) -> Option<Self> {
        let (name, id) = self.file.gnu_debugaltlink().ok()??;
        let by_name = self.open_if_present(&self.path.parent()?.join(OsStr::from_bytes(name)));
        by_name.filter(|file| file.build_id() == id).or_else(|| self.by_build_id(id))
    }

    fn open_if_present(&self, path: &Path) -> Option<Self> {
        path.is_file().then(|| Self::open(path, self.access))?
    }

    fn by_build_id(&self, id: &[u8]) -> Option<Self> {
        let digits: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let (folder, name) = digits.split_at_checked(2)?;
        self.open_if_present(Path::new(&format!("{DEBUG_FOLDER}/.build-id/{folder}/{name}.debug")))
    }
}
