//! Patches a loaded object's symbol table and GOT in memory, so that calls arrive at another function.
//!
//! The MPI wrappers are installed this way. A function here that returns `bool` returns false if the write was
//! refused, and has then written the cause to the debug log.

use std::io;

use rankscope_log::OrLog;

use super::{Object, Reference, Symbol};

impl Symbol<'_> {
    /// Makes every later look-up that finds this definition return `address`. That covers libraries that are loaded
    /// later, lazy binding, and `dlsym`.
    ///
    /// # Safety
    /// `address` is a function with this one's signature and behaviour, and its library stays loaded.
    pub unsafe fn redirect(&self, address: usize) -> bool {
        // SAFETY: the loader reads `st_value` only to add the load bias to it, which then gives `address`.
        unsafe { self.object.write(self.value_field(), address.wrapping_sub(self.object.base)) }
    }

    /// Makes later look-ups skip this definition, as the loader does for any symbol whose value is 0.
    ///
    /// # Safety
    /// Every later look-up of the name finds another definition of the same type, or can cope with finding none.
    pub unsafe fn hide(&self) -> bool {
        // SAFETY: the loader accepts 0 in `st_value`, and references that are bound already keep their address.
        unsafe { self.object.write(self.value_field(), 0) }
    }

    /// Returns the address of this entry's `st_value`.
    fn value_field(&self) -> usize {
        self.entry.addr() + std::mem::offset_of!(libc::Elf64_Sym, st_value)
    }
}

impl Reference<'_> {
    /// Stores what the loader would have stored if it had found the symbol at `address`.
    ///
    /// # Safety
    /// `address` holds a function or variable of the type that the object's code expects of this symbol, and stays
    /// valid for as long as that code uses it.
    pub unsafe fn bind(&self, address: usize) -> bool {
        // SAFETY: the slot holds nothing but this symbol's address, and `address` has the symbol's type.
        self.target() == address
            || unsafe { self.symbol.object.write(self.slot, address.wrapping_add(self.addend)) }
    }
}

impl<'a> Symbol<'a> {
    /// Redirects this definition, and also each reference in `objects` that is already bound to it.
    ///
    /// # Safety
    /// `address` is a function with this one's signature and behaviour, and its library stays loaded.
    pub unsafe fn replace(&self, objects: &[Object<'a>], address: usize) {
        let Some(old) = self.address() else { return };
        let references = objects.iter().flat_map(Object::references);
        // SAFETY: `address` has the old function's signature, and only references to that function are changed.
        unsafe {
            self.redirect(address);
            for reference in references.filter(|it| it.target() == old && it.symbol.name == self.name) {
                reference.bind(address);
            }
        }
    }
}

impl Object<'_> {
    /// Replaces each pointer to the function `old` in the object's tables of constants by `new`. Those tables are in
    /// the part that is read-only after relocation. Returns how many pointers it has replaced.
    ///
    /// # Safety
    /// `new` is a function with the signature and behaviour of `old`, and its library stays loaded.
    pub unsafe fn replace_in_tables(&self, old: usize, new: usize) -> usize {
        let tables = self.segments.iter().filter(|segment| segment.p_type == libc::PT_GNU_RELRO);
        let words = tables.flat_map(|segment| {
            let start = self.base.wrapping_add(segment.p_vaddr as usize);
            (start.next_multiple_of(8)..start + segment.p_filesz as usize / 8 * 8).step_by(8)
        });
        // SAFETY: the word lies in a loaded segment. One that holds the address of `old` is a pointer to it.
        let replace = |&at: &usize| unsafe { (at as *const usize).read() == old && self.write(at, new) };
        words.filter(|&at| self.contains(at)).filter(replace).count()
    }

    /// Stores `value` in the word at `address`, and leaves the page with the protection that the loader gave it.
    ///
    /// # Safety
    /// All code that reads the word at `address` works correctly with `value`.
    unsafe fn write(&self, address: usize, value: usize) -> bool {
        // SAFETY: the word's readers accept `value`, which is this function's own condition.
        let result = unsafe { self.try_write(address, value) };
        result.or_log(format_args!("patch address {address:#x} in {}", self.name())).is_some()
    }

    /// # Safety
    /// All code that reads the word at `address` works correctly with `value`.
    unsafe fn try_write(&self, address: usize, value: usize) -> io::Result<()> {
        let segment = self.segment_at(libc::PT_LOAD, address).filter(|_| address.is_multiple_of(8));
        let segment = segment.ok_or_else(|| io::Error::other("it is no aligned word of that object"))?;
        // SAFETY: `sysconf` has no preconditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = address - address % page_bytes;
        // After relocation the loader protects the pages that end within the RELRO segment.
        let is_relro = self.segment_at(libc::PT_GNU_RELRO, page + page_bytes - 1).is_some();
        let flags =
            [(libc::PF_R, libc::PROT_READ), (libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
        let segment_protection =
            flags.iter().filter(|(flag, _)| segment.p_flags & flag != 0).map(|(_, it)| it).sum();
        let protection = if is_relro { libc::PROT_READ } else { segment_protection };
        // SAFETY: the page is the object's own, and it never has fewer rights than the loader gave it.
        let protect = |rights| match unsafe { libc::mprotect(page as *mut _, page_bytes, rights) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        };
        let is_read_only = protection & libc::PROT_WRITE == 0;
        if is_read_only {
            protect(protection | libc::PROT_WRITE)?;
        }
        // SAFETY: the word is aligned and writable, so other threads see the old value or the new one.
        unsafe { (address as *mut usize).write_volatile(value) };
        if is_read_only { protect(protection) } else { Ok(()) }
    }
}
