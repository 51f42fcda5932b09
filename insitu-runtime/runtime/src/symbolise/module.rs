//! Names the addresses of one program or library, from its symbols and its DWARF debug information. Both may be in a
//! separate file.
//!
//! A look-up in damaged or missing data gives `None`, and the address is then shown as an offset.

use std::cell::OnceCell;
use std::fs;
use std::path::Path;

use addr2line::Context;
use addr2line::gimli::Dwarf;
use rankscope_log::OrLog;
use rankscope_model::function_kind::FunctionKind;
use rankscope_model::stack::SourceLine;
use rankscope_os::memory_map;

use super::demangle::demangle;
use super::dwarf_reader::DwarfReader;
use super::elf_file::ElfFile;
use super::file_copy::Access;

pub(super) struct Module {
    lines: OnceCell<Option<Context<DwarfReader>>>,
    /// Whether it is a library of the system. Nobody changes their lines, and their debug information is large.
    is_system: bool,
    pub file: ElfFile,
    debug_file: OnceCell<Option<ElfFile>>,
}

impl Module {
    pub(super) fn open(path: &str, access: Access) -> Option<Self> {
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
        let (is_system, (lines, debug_file)) =
            (FunctionKind::of("", path) == FunctionKind::System, Default::default());
        Some(Self { lines, is_system, file: ElfFile::open(Path::new(path), access)?, debug_file })
    }

    fn debug_file(&self) -> Option<&ElfFile> {
        self.debug_file
            .get_or_init(|| (!self.file.has_debug_information()).then(|| self.file.debug_file())?)
            .as_ref()
    }

    /// Returns the readable name of the function that holds `offset`.
    pub(super) fn symbol(&self, offset: u64) -> Option<String> {
        let (name, _) = self.file.symbol(offset).or_else(|| self.debug_file()?.symbol(offset))?;
        Some(demangle(&String::from_utf8_lossy(name)))
    }

    /// Returns the code of the function that holds `offset`, from its start up to and including that byte.
    pub(super) fn code_through(&self, offset: u64) -> Option<&[u8]> {
        let (_, start) = self.file.symbol(offset).or_else(|| self.debug_file()?.symbol(offset))?;
        self.file.code(start, offset - start + 1)
    }

    /// Returns the inlined functions at `offset`, innermost first.
    pub(super) fn frames(&self, offset: u64) -> Vec<SourceLine> {
        let mut frames = self.described_frames(offset).unwrap_or_default();
        // Debug information leaves the scope out of some names, and the symbol table does not.
        match (frames.last_mut(), self.symbol(offset)) {
            (Some(outermost), Some(function)) => outermost.function = function,
            (None, Some(function)) => frames.push(SourceLine { function, ..SourceLine::default() }),
            (_, None) => {}
        }
        frames
    }

    fn described_frames(&self, offset: u64) -> Option<Vec<SourceLine>> {
        let lines = self.lines.get_or_init(|| self.read_lines()).as_ref()?;
        let (mut found, mut frames) = (lines.find_frames(offset).skip_all_loads().ok()?, Vec::new());
        while let Some(frame) = found.next().ok()? {
            let function = frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?)));
            let (file, line) = frame.location.and_then(|at| at.file.zip(at.line)).unwrap_or_default();
            frames.push(SourceLine { function: function.unwrap_or_default(), file: file.into(), line });
        }
        Some(frames)
    }

    fn read_lines(&self) -> Option<Context<DwarfReader>> {
        let file = (!self.is_system).then(|| self.debug_file().unwrap_or(&self.file))?;
        let mut dwarf = Dwarf::load(|id| Ok::<_, ()>(file.section(id.name()))).ok()?;
        if let Some(shared) = file.shared_debug_file() {
            dwarf.load_sup(|id| Ok::<_, ()>(shared.section(id.name()))).ok()?;
        }
        Context::from_dwarf(dwarf).or_log("read debug information")
    }
}
