//! A loaded object's dynamic symbols, and its relocations that refer to symbols.

use std::ffi::CStr;

use libc::{Elf64_Rela, Elf64_Sym};
use object::elf;

use super::Object;

/// The relocations that store a symbol's address: in data, in the GOT, and in the PLT's part of the GOT.
const ADDRESS_RELOCATIONS: [u32; 3] = cfg_select! {
    target_arch = "x86_64" => [elf::R_X86_64_64, elf::R_X86_64_GLOB_DAT, elf::R_X86_64_JUMP_SLOT],
    target_arch = "aarch64" => [elf::R_AARCH64_ABS64, elf::R_AARCH64_GLOB_DAT, elf::R_AARCH64_JUMP_SLOT],
    _ => compile_error!("rankscope knows the relocations of x86-64 and AArch64 only"),
};

/// An entry of an object's dynamic symbol table.
#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a CStr,
    pub object: Object<'a>,
    pub(super) entry: *const Elf64_Sym,
}

/// A word in an object's memory where the loader stores a symbol's address.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub symbol: Symbol<'a>,
    pub(super) slot: usize,
    pub(super) addend: usize,
}

impl Symbol<'_> {
    fn read(&self) -> Elf64_Sym {
        // SAFETY: the entry is in the symbol table of an object that is still loaded.
        unsafe { self.entry.read() }
    }

    /// `None` if the object only imports the symbol.
    pub fn address(&self) -> Option<usize> {
        let Elf64_Sym { st_shndx, st_value, .. } = self.read();
        (st_shndx != elf::SHN_UNDEF && st_value != 0)
            .then(|| self.object.base.wrapping_add(st_value as usize))
    }

    pub fn is_function(&self) -> bool {
        self.read().st_info & 0xf == elf::STT_FUNC
    }

    pub fn is_weak(&self) -> bool {
        self.read().st_info >> 4 == elf::STB_WEAK
    }
}

impl Reference<'_> {
    /// What it holds now. Before a lazily bound function's first call, that is an address in the PLT.
    pub fn target(&self) -> usize {
        // SAFETY: the loader has written a word there, in an object that is still loaded.
        unsafe { (self.slot as *const usize).read_unaligned() }.wrapping_sub(self.addend)
    }
}

/// The parts of a `DT_GNU_HASH` table.
struct GnuHash<'a> {
    /// The symbols before this index are not in the table. They are the imported ones.
    first_hashed: usize,
    buckets: &'a [u32],
    /// A hash for each symbol from `first_hashed` on. Its lowest bit marks the last of a bucket.
    hashes: *const u32,
}

impl GnuHash<'_> {
    /// The indices of the bucket that starts with symbol `first`, which is 0 for an empty bucket.
    fn chain(&self, first: u32) -> std::ops::Range<usize> {
        let first = first as usize;
        // SAFETY: each chain ends within the table, at a hash whose lowest bit is set.
        let is_last = |&index: &usize| unsafe { self.hashes.add(index - self.first_hashed).read() } & 1 == 1;
        if first == 0 {
            0..0
        } else {
            first..(first..usize::MAX).find(is_last).map_or(first, |last| last + 1)
        }
    }
}

impl<'a> Object<'a> {
    pub fn soname(&self) -> Option<&'a CStr> {
        self.strings(elf::DT_SONAME).next()
    }

    /// The names of the libraries that it was linked against.
    pub fn needed(&self) -> impl Iterator<Item = &'a CStr> + use<'a> {
        self.strings(elf::DT_NEEDED)
    }

    /// Whether it was linked with `-Bsymbolic`, so that it calls its own definitions directly.
    pub fn binds_to_itself(&self) -> bool {
        self.entries(elf::DT_SYMBOLIC).next().is_some()
            || self.entries(elf::DT_FLAGS).any(|flags| flags & elf::DF_SYMBOLIC as usize != 0)
    }

    /// The address of its definition of `name`.
    pub fn lookup(&self, name: &CStr) -> Option<usize> {
        self.definition(name)?.address()
    }

    pub fn definition(&self, name: &CStr) -> Option<Symbol<'a>> {
        let candidates = self.gnu_hash().map_or(1..self.symbol_count(), |table| {
            let bucket = (elf::gnu_hash(name.to_bytes()) as usize).checked_rem(table.buckets.len());
            table.chain(bucket.map_or(0, |bucket| table.buckets[bucket]))
        });
        self.symbols_at(candidates).find(|symbol| symbol.name == name && symbol.address().is_some())
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
        let last_chain = |table: GnuHash<'_>| {
            table.chain(table.buckets.iter().copied().max().unwrap_or(0)).end.max(table.first_hashed)
        };
        self.symbols_at(1..self.gnu_hash().map_or(self.symbol_count(), last_chain))
    }

    /// The symbols that it needs from other objects.
    pub fn imports(&self) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
        // A library's table of hashes leaves out exactly its imports. A program's has those whose address it
        // takes, and the table of an object that defines nothing may say anything.
        let table = self.gnu_hash().filter(|table| !self.is_program() && table.first_hashed > 1);
        let end = table.map_or_else(
            || self.references().map(|it| self.index_of(&it.symbol) + 1).max().unwrap_or(0),
            |table| table.first_hashed,
        );
        self.symbols_at(1..end).filter(|symbol| symbol.address().is_none())
    }

    pub fn references(&self) -> impl Iterator<Item = Reference<'a>> + use<'a> {
        let relocations = |table, bytes| -> &'a [Elf64_Rela] {
            let Some((start, bytes)) = self.table(table).zip(self.entries(bytes).next()) else { return &[] };
            // SAFETY: the dynamic section gives the address and the size of this table.
            unsafe { std::slice::from_raw_parts(start as *const _, bytes / size_of::<Elf64_Rela>()) }
        };
        // The relative relocations come first, have no symbol, and can be millions.
        let relative = self.entries(elf::DT_RELACOUNT).next().unwrap_or(0);
        let of_data = relocations(elf::DT_RELA, elf::DT_RELASZ).iter().skip(relative);
        let (base, symbol_at) = (self.base, self.symbol_reader());
        of_data.chain(relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ)).filter_map(move |relocation| {
            let (index, kind) = ((relocation.r_info >> 32) as usize, relocation.r_info as u32);
            let symbol = (index != 0 && ADDRESS_RELOCATIONS.contains(&kind)).then(|| symbol_at(index))??;
            let slot = base.wrapping_add(relocation.r_offset as usize);
            Some(Reference { symbol, slot, addend: relocation.r_addend as usize })
        })
    }

    fn index_of(&self, symbol: &Symbol<'_>) -> usize {
        (symbol.entry.addr() - self.table(elf::DT_SYMTAB).unwrap_or(0)) / size_of::<Elf64_Sym>()
    }

    fn symbols_at(&self, indices: std::ops::Range<usize>) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
        indices.filter_map(self.symbol_reader())
    }

    /// The result takes an index from one of the object's own tables.
    fn symbol_reader(&self) -> impl Fn(usize) -> Option<Symbol<'a>> + use<'a> {
        let (object, tables) = (*self, self.table(elf::DT_SYMTAB).zip(self.table(elf::DT_STRTAB)));
        move |index| {
            let (symbols, strings) = tables?;
            let entry = (symbols as *const Elf64_Sym).wrapping_add(index);
            // SAFETY: the loader trusts the same index, and the entry's offset of a C string.
            let name = unsafe { CStr::from_ptr((strings + (*entry).st_name as usize) as *const _) };
            Some(Symbol { name, object, entry })
        }
    }

    fn strings(&self, tag: u32) -> impl Iterator<Item = &'a CStr> + use<'a> {
        let strings = self.table(elf::DT_STRTAB);
        // SAFETY: the value of an entry with such a tag is the offset of a C string in that table.
        self.entries(tag)
            .filter_map(move |offset| Some(unsafe { CStr::from_ptr((strings? + offset) as *const _) }))
    }

    fn gnu_hash(&self) -> Option<GnuHash<'a>> {
        let header = self.table(elf::DT_GNU_HASH)? as *const u32;
        // SAFETY: the table is four counts, a Bloom filter of 64-bit words, the buckets, and the hashes.
        unsafe {
            let [buckets, first_hashed, filter_words] = [0, 1, 2].map(|at| header.add(at).read() as usize);
            let start = header.add(4 + 2 * filter_words);
            let hashes = start.add(buckets);
            Some(GnuHash { first_hashed, buckets: std::slice::from_raw_parts(start, buckets), hashes })
        }
    }

    /// For an object that has only the older `DT_HASH` table.
    fn symbol_count(&self) -> usize {
        // SAFETY: the second word of that table is the number of symbols.
        self.table(elf::DT_HASH).map_or(0, |table| unsafe { (table as *const u32).add(1).read() } as usize)
    }
}
