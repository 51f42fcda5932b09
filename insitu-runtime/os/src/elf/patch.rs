//! Changes where a loaded object's symbols and references lead. Each function returns false if the kernel
//! refuses the write.

use super::{Object, Reference, Symbol};

impl Symbol<'_> {
    /// Makes every later look-up that finds this definition give `address`: those of libraries that are loaded
    /// later, of lazy binding, and of `dlsym`.
    ///
    /// # Safety
    /// `address` is a function that can stand in for this one, and that stays loaded.
    pub unsafe fn redirect(&self, address: usize) -> bool {
        // SAFETY: the loader reads the value only to add the base to it.
        unsafe { self.object.write(self.value_field(), address.wrapping_sub(self.object.base)) }
    }

    /// Makes later look-ups pass over this definition, as the loader does for any symbol whose value is 0.
    pub fn hide(&self) -> bool {
        // SAFETY: 0 is a valid value, and references that are bound already stay as they are.
        unsafe { self.object.write(self.value_field(), 0) }
    }

    fn value_field(&self) -> usize {
        self.entry.addr() + std::mem::offset_of!(libc::Elf64_Sym, st_value)
    }
}

impl Reference<'_> {
    /// Does what the loader would have done had it found the symbol at `address`.
    ///
    /// # Safety
    /// The object's code can use what is at `address` as this symbol.
    pub unsafe fn bind(&self, address: usize) -> bool {
        // SAFETY: the slot is where the loader stores this symbol's address.
        self.target() == address
            || unsafe { self.symbol.object.write(self.slot, address.wrapping_add(self.addend)) }
    }
}

impl<'a> Symbol<'a> {
    /// Redirects this definition, and also each reference in `objects` that is bound to it already.
    ///
    /// # Safety
    /// As for [`Symbol::redirect`].
    pub unsafe fn replace(&self, objects: &[Object<'a>], address: usize) {
        let Some(old) = self.address() else { return };
        let references = objects.iter().flat_map(Object::references);
        // SAFETY: the caller vouches that `address` can stand in for the old function.
        unsafe {
            self.redirect(address);
            for reference in references.filter(|it| it.target() == old && it.symbol.name == self.name) {
                reference.bind(address);
            }
        }
    }
}

impl Object<'_> {
    /// Stores a word, and leaves its page as protected as the loader made it.
    ///
    /// # Safety
    /// Nothing in the process relies on the old value at `place`.
    unsafe fn write(&self, place: usize, value: usize) -> bool {
        let Some(segment) = self.segment_at(libc::PT_LOAD, place).filter(|_| place.is_multiple_of(8)) else {
            return false;
        };
        // SAFETY: `sysconf` has no preconditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page = place - place % page_bytes;
        // After relocation the loader protects the pages that end within the RELRO segment.
        let is_relro = self.segment_at(libc::PT_GNU_RELRO, page + page_bytes - 1).is_some();
        let flags =
            [(libc::PF_R, libc::PROT_READ), (libc::PF_W, libc::PROT_WRITE), (libc::PF_X, libc::PROT_EXEC)];
        let of_segment = flags.iter().filter(|(flag, _)| segment.p_flags & flag != 0).map(|(_, it)| it).sum();
        let protection = if is_relro { libc::PROT_READ } else { of_segment };
        // SAFETY: the page is the object's own, and it never has fewer rights than the loader gave it.
        let protect = |rights| unsafe { libc::mprotect(page as *mut _, page_bytes, rights) == 0 };
        let is_read_only = protection & libc::PROT_WRITE == 0;
        if is_read_only && !protect(protection | libc::PROT_WRITE) {
            return false;
        }
        // SAFETY: the word is aligned and writable, so other threads see the old value or the new one.
        unsafe { (place as *mut usize).write_volatile(value) };
        !is_read_only || protect(protection)
    }
}
