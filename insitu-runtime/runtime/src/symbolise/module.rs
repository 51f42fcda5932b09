//! Reads the symbols and the DWARF debug information of one ELF program or library.
//!
//! A look-up in damaged or missing data gives `None`, and the address is then shown as an offset.

use std::cell::OnceCell;
use std::fs;
use std::fs::File;

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, NativeEndian, SectionId};
use memmap2::Mmap;
use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{
    CompressionFormat, Endianness, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolIndex,
    SymbolKind,
};
use rankscope_log::OrLog;
use rankscope_model::call_site::SourceLocation;
use rankscope_os::memory_map;

use super::demangle::demangle;

type Lines = Context<EndianSlice<'static, NativeEndian>>;

/// Where a function's code lies. It is kept small, because a program may have hundreds of thousands.
struct FunctionSymbol {
    start: u64,
    size: u32,
    /// The position in the symbol table. Positions past its end continue in the dynamic symbol table.
    index: u32,
}

pub(crate) struct Module {
    /// The functions, sorted by their start.
    functions: OnceCell<Vec<FunctionSymbol>>,
    lines: OnceCell<Option<Lines>>,
    file: ElfFile64<'static, Endianness>,
    /// The mapped file. The other fields borrow from it, so it must be declared last and dropped last.
    _bytes: Mmap,
}

impl Module {
    pub(crate) fn open(path: &str) -> Option<Self> {
        // A program that was rebuilt while it runs would give wrong names.
        let canonical = fs::canonicalize(path).or_log(format_args!("find the module “{path}”"))?;
        let replaced = Some(format!("{} (deleted)", canonical.display()));
        if memory_map::mappings()
            .or_log("read /proc/self/maps")?
            .iter()
            .any(|mapping| mapping.path == replaced)
        {
            return None;
        }
        // SAFETY: some rank of the job runs from this file, so it is not expected to change. A file that is
        // truncated in place would fault here as in that rank, and this risk is accepted.
        // The `'static` slice is kept only in private fields, which are dropped before the mapping.
        let (bytes, borrowed) = unsafe {
            let bytes =
                File::open(path).and_then(|file| Mmap::map(&file)).or_log(format_args!("map {path}"))?;
            let borrowed = std::slice::from_raw_parts(bytes.as_ptr(), bytes.len());
            (bytes, borrowed)
        };
        Some(Self {
            functions: OnceCell::new(),
            lines: OnceCell::new(),
            file: ElfFile64::parse(borrowed).or_log(format_args!("parse {path}"))?,
            _bytes: bytes,
        })
    }

    /// Returns the readable name of the function that holds `offset`.
    pub(crate) fn symbol(&self, offset: u64) -> Option<String> {
        Some(demangle(&String::from_utf8_lossy(self.enclosing_symbol(offset)?.name_bytes().ok()?)))
    }

    /// Returns the code of the function that holds `offset`, from its start up to and including that byte.
    pub(crate) fn code_through(&self, offset: u64) -> Option<&[u8]> {
        let symbol = self.enclosing_symbol(offset)?;
        let section = self.file.section_by_index(symbol.section_index()?).ok()?;
        section.data_range(symbol.address(), offset + 1 - symbol.address()).ok()?
    }

    fn enclosing_symbol(&self, offset: u64) -> Option<ElfSymbol64<'static, '_, Endianness>> {
        let functions = self.functions.get_or_init(|| self.read_functions());
        let before = functions[..functions.partition_point(|it| it.start <= offset)].last();
        let index = before.filter(|it| offset - it.start < it.size.into())?.index as usize;
        let (table, index) = match index.checked_sub(self.file.elf_symbol_table().len()) {
            Some(index) => (self.file.dynamic_symbol_table(), index),
            None => (self.file.symbol_table(), index),
        };
        table?.symbol_by_index(SymbolIndex(index)).ok()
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
        functions.shrink_to_fit();
        functions
    }

    /// Returns the inlined functions at `offset`, innermost first. Their `address` is left for the caller to fill
    /// in.
    pub(crate) fn frames(&self, offset: u64) -> Vec<SourceLocation> {
        let mut frames = self.described_frames(offset).unwrap_or_default();
        // Debug information leaves the scope out of some names, and the symbol table does not.
        match (frames.last_mut(), self.symbol(offset)) {
            (Some(outermost), Some(function)) => outermost.function = function,
            (None, Some(function)) => frames.push(SourceLocation { function, ..SourceLocation::default() }),
            (_, None) => {}
        }
        frames
    }

    fn described_frames(&self, offset: u64) -> Option<Vec<SourceLocation>> {
        let lines = self.lines.get_or_init(|| self.read_lines()).as_ref()?;
        let (mut found, mut frames) = (lines.find_frames(offset).skip_all_loads().ok()?, Vec::new());
        while let Some(frame) = found.next().ok()? {
            let function = frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?)));
            let (file, line) = frame.location.and_then(|at| at.file.zip(at.line)).unwrap_or_default();
            frames.push(SourceLocation {
                function: function.unwrap_or_default(),
                file: file.into(),
                line,
                ..SourceLocation::default()
            });
        }
        Some(frames)
    }

    /// Loads the debug information. Compressed sections are skipped, as unpacking them could take gigabytes.
    fn read_lines(&self) -> Option<Lines> {
        let section = |id: SectionId| {
            let stored = self.file.section_by_name(id.name()).and_then(|it| it.compressed_data().ok());
            let plain = stored.filter(|stored| stored.format == CompressionFormat::None);
            Ok::<_, ()>(EndianSlice::new(plain.map_or(&[], |plain| plain.data), NativeEndian))
        };
        Context::from_dwarf(Dwarf::load(section).ok()?).or_log("read debug information")
    }
}
