//! Reads a loaded object's dynamic symbol table, and the relocations that refer to its symbols.
//!
//! The tables are found through the dynamic section, and are trusted as far as the loader has already trusted them.

use std::ffi::CStr;
use std::ops::Range;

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
    /// The name, without any symbol version.
    pub name: &'a CStr,
    /// The object whose table has the entry. It may define the symbol or only import it.
    pub object: Object<'a>,
    pub(super) entry: *const Elf64_Sym,
}

/// A word in an object's memory, usually in its GOT, where the loader stores a symbol's address.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    /// The referring object's own entry for the symbol.
    pub symbol: Symbol<'a>,
    /// The address of the word.
    pub(super) slot: usize,
    /// The constant that the relocation adds to the symbol's address.
    pub(super) addend: usize,
}

impl Symbol<'_> {
    fn read(&self) -> Elf64_Sym {
        // SAFETY: the entry is in the symbol table of an object that is still loaded.
        unsafe { self.entry.read() }
    }

    /// Returns the address of the definition, or `None` if the object only imports the symbol.
    pub fn address(&self) -> Option<usize> {
        let Elf64_Sym { st_shndx, st_value, .. } = self.read();
        (st_shndx != elf::SHN_UNDEF && st_value != 0)
            .then(|| self.object.base.wrapping_add(st_value as usize))
    }

    /// Returns whether the symbol's type is `STT_FUNC`.
    pub fn is_function(&self) -> bool {
        self.read().st_info & 0xf == elf::STT_FUNC
    }

    /// Returns whether the symbol's binding is `STB_WEAK`. A weak import may stay unresolved.
    pub fn is_weak(&self) -> bool {
        self.read().st_info >> 4 == elf::STB_WEAK
    }
}

impl Reference<'_> {
    /// Returns the address that the reference leads to now. Before the first call of a lazily bound function, that
    /// is an address in the PLT.
    pub fn target(&self) -> usize {
        // SAFETY: the slot comes from a relocation, so it is a word in an object that is still loaded.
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
    /// Returns the indices of the symbols in the bucket with this number, or none if there is no such bucket.
    fn chain(&self, bucket: usize) -> Range<usize> {
        // A bucket holds the index of its first symbol, or 0 if it is empty.
        let Some(first @ 1..) = self.buckets.get(bucket).map(|&first| first as usize) else { return 0..0 };
        // SAFETY: a bucket's chain ends within the table, at a hash whose lowest bit is set.
        let is_last = |&index: &usize| unsafe { self.hashes.add(index - self.first_hashed).read() } & 1 == 1;
        first..(first..usize::MAX).find(is_last).map_or(first, |last| last + 1)
    }

    /// Returns the number of symbols. The table does not store it, but the last chain ends there.
    fn symbol_count(&self) -> usize {
        let last_bucket = (0..self.buckets.len()).max_by_key(|&bucket| self.buckets[bucket]);
        self.chain(last_bucket.unwrap_or(0)).end.max(self.first_hashed)
    }
}

/// The addresses of an object's `DT_SYMTAB` and `DT_STRTAB`.
#[derive(Clone, Copy)]
struct SymbolTable<'a> {
    object: Object<'a>,
    symbols: *const Elf64_Sym,
    strings: usize,
}

impl<'a> SymbolTable<'a> {
    /// # Safety
    /// `index` is less than the number of the table's symbols.
    unsafe fn get(self, index: usize) -> Symbol<'a> {
        let entry = self.symbols.wrapping_add(index);
        // SAFETY: the entry is within the table, and its `st_name` is the offset of a C string in `DT_STRTAB`.
        let name = unsafe { CStr::from_ptr((self.strings + (*entry).st_name as usize) as *const _) };
        Symbol { name, object: self.object, entry }
    }
}

impl<'a> Object<'a> {
    /// Returns the library's `DT_SONAME`, the name by which other objects depend on it.
    pub fn soname(&self) -> Option<&'a CStr> {
        // SAFETY: the value of `DT_SONAME` is an offset in the string table.
        unsafe { self.strings(elf::DT_SONAME) }.next()
    }

    /// Returns the names of the libraries that the object was linked against.
    pub fn needed(&self) -> impl Iterator<Item = &'a CStr> + use<'a> {
        // SAFETY: the value of `DT_NEEDED` is an offset in the string table.
        unsafe { self.strings(elf::DT_NEEDED) }
    }

    /// Returns whether the object was linked with `-Bsymbolic`, so that it calls its own definitions directly.
    pub fn binds_to_itself(&self) -> bool {
        self.dynamic_values(elf::DT_SYMBOLIC).next().is_some()
            || self.dynamic_values(elf::DT_FLAGS).any(|flags| flags & elf::DF_SYMBOLIC as usize != 0)
    }

    /// Returns the address of the object's own definition of `name`.
    pub fn lookup(&self, name: &CStr) -> Option<usize> {
        self.definition(name)?.address()
    }

    /// Finds the object's own definition of `name`.
    pub fn definition(&self, name: &CStr) -> Option<Symbol<'a>> {
        self.definitions(name).next()
    }

    /// Returns the address of the version of the function `name` that a program which is linked today gets.
    pub fn default_function(&self, name: &CStr) -> Option<usize> {
        let versions = self.table_address(elf::DT_VERSYM);
        // SAFETY: that table has 16 bits for each symbol.
        let version =
            |symbol| versions.map_or(0, |at| unsafe { (at as *const u16).add(self.index_of(symbol)).read() });
        let all = Vec::from_iter(self.definitions(name).filter(Symbol::is_function));
        all.iter().find(|symbol| version(symbol) & elf::VERSYM_HIDDEN == 0)?.address()
    }

    /// Returns the object's own definitions of `name`, of which there is one for each version.
    pub fn definitions(&self, name: &CStr) -> impl Iterator<Item = Symbol<'a>> {
        let candidates = self.gnu_hash().map_or(1..self.sysv_symbol_count(), |table| {
            let bucket = (elf::gnu_hash(name.to_bytes()) as usize).checked_rem(table.buckets.len());
            table.chain(bucket.unwrap_or(0))
        });
        // SAFETY: the indices come from the object's own hash table.
        unsafe { self.symbols_at(candidates) }
            .filter(move |symbol| symbol.name == name && symbol.address().is_some())
    }

    /// Returns all dynamic symbols, both defined and imported.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
        let count = self.gnu_hash().map_or(self.sysv_symbol_count(), |table| table.symbol_count());
        // SAFETY: the count comes from the object's own hash table.
        unsafe { self.symbols_at(1..count) }
    }

    /// Returns the symbols that the object needs from other objects.
    pub fn imports(&self) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
        // In a library, the imports are exactly the symbols before the hashed ones. A program also hashes the
        // imports whose address it takes, and an object that defines nothing has no meaningful hash table. For
        // those two, the highest index that a relocation uses bounds the search.
        let table = self.gnu_hash().filter(|table| !self.is_program() && table.first_hashed > 1);
        let end = table.map_or_else(
            || self.references().map(|it| self.index_of(&it.symbol) + 1).max().unwrap_or(0),
            |table| table.first_hashed,
        );
        // SAFETY: `end` is the first hashed index, or follows an index that a relocation uses.
        unsafe { self.symbols_at(1..end) }.filter(|symbol| symbol.address().is_none())
    }

    /// Returns each word of the object in which the loader stores a symbol's address.
    pub fn references(&self) -> impl Iterator<Item = Reference<'a>> + use<'a> {
        let relocations = |table, bytes| -> &'a [Elf64_Rela] {
            let Some((start, bytes)) = self.table_address(table).zip(self.dynamic_values(bytes).next())
            else {
                return &[];
            };
            // SAFETY: the dynamic section gives the address and the size of this table.
            unsafe { std::slice::from_raw_parts(start as *const _, bytes / size_of::<Elf64_Rela>()) }
        };
        // The relative relocations come first, have no symbol, and can be millions.
        let relative = self.dynamic_values(elf::DT_RELACOUNT).next().unwrap_or(0);
        let data_relocations = relocations(elf::DT_RELA, elf::DT_RELASZ).iter().skip(relative);
        let (base, table) = (self.base, self.symbol_table());
        data_relocations.chain(relocations(elf::DT_JMPREL, elf::DT_PLTRELSZ)).filter_map(move |relocation| {
            let (index, kind) = ((relocation.r_info >> 32) as usize, relocation.r_info as u32);
            let table = table.filter(|_| index != 0 && ADDRESS_RELOCATIONS.contains(&kind))?;
            // SAFETY: the index is a relocation's, which the loader looks up in the same table.
            let symbol = unsafe { table.get(index) };
            let slot = base.wrapping_add(relocation.r_offset as usize);
            Some(Reference { symbol, slot, addend: relocation.r_addend as usize })
        })
    }

    fn index_of(&self, symbol: &Symbol<'_>) -> usize {
        (symbol.entry.addr() - self.table_address(elf::DT_SYMTAB).unwrap_or(0)) / size_of::<Elf64_Sym>()
    }

    /// # Safety
    /// Each of the `indices` is less than the number of the object's symbols.
    unsafe fn symbols_at(&self, indices: Range<usize>) -> impl Iterator<Item = Symbol<'a>> + use<'a> {
        let table = self.symbol_table();
        // SAFETY: every index is within the table.
        indices.filter_map(move |index| Some(unsafe { table?.get(index) }))
    }

    fn symbol_table(&self) -> Option<SymbolTable<'a>> {
        let symbols = self.table_address(elf::DT_SYMTAB)? as *const Elf64_Sym;
        Some(SymbolTable { object: *self, symbols, strings: self.table_address(elf::DT_STRTAB)? })
    }

    /// Returns the string of each dynamic entry with this tag.
    ///
    /// # Safety
    /// The values of entries with `tag` are offsets in the string table.
    unsafe fn strings(&self, tag: i64) -> impl Iterator<Item = &'a CStr> + use<'a> {
        let strings = self.table_address(elf::DT_STRTAB);
        // SAFETY: each offset is that of a C string in the table, which stays loaded for `'a`.
        self.dynamic_values(tag)
            .filter_map(move |offset| Some(unsafe { CStr::from_ptr((strings? + offset) as *const _) }))
    }

    fn gnu_hash(&self) -> Option<GnuHash<'a>> {
        let header = self.table_address(elf::DT_GNU_HASH)? as *const u32;
        // SAFETY: the table is four counts, a Bloom filter of 64-bit words, the buckets, and the hashes.
        unsafe {
            let [buckets, first_hashed, filter_words] = [0, 1, 2].map(|at| header.add(at).read() as usize);
            let start = header.add(4 + 2 * filter_words);
            let hashes = start.add(buckets);
            Some(GnuHash { first_hashed, buckets: std::slice::from_raw_parts(start, buckets), hashes })
        }
    }

    /// Returns the number of symbols according to the older `DT_HASH` table, or 0 if the object has none.
    fn sysv_symbol_count(&self) -> usize {
        // SAFETY: the second word of that table is the number of symbols.
        self.table_address(elf::DT_HASH)
            .map_or(0, |table| unsafe { (table as *const u32).add(1).read() } as usize)
    }
}
