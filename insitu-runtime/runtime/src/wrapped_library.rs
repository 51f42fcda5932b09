//! The functions of a shared library that a collector wraps or calls.

use std::ffi::CStr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use rankscope_os::elf::Object;

/// A function of the library.
pub(crate) struct Function {
    name: &'static CStr,
    address: AtomicUsize,
}

impl Function {
    pub(crate) const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// Returns the library's own function.
    ///
    /// # Safety
    /// `F` is the type of a pointer to it, and one of the library's wrappers is running.
    pub(crate) unsafe fn get<F>(&self) -> F {
        // SAFETY: all addresses are stored before any wrapper is installed, and `F` has the size of an address.
        unsafe { std::mem::transmute_copy(&self.address.load(Acquire)) }
    }
}

/// What a collector needs of a library.
pub(crate) struct Library {
    /// The wrapped functions, and then those that are only called.
    pub functions: &'static [&'static Function],
    /// Returns the wrappers, in the order of their functions.
    pub wrappers: fn() -> Vec<usize>,
}

impl Library {
    /// Wraps the first of the `objects` that has all the functions. A wrapper can serve only one library, so nothing is
    /// done while the library that was wrapped before is loaded.
    pub(crate) fn install(&self, objects: &[Object<'_>]) {
        let (first, wrappers) = (self.functions[0], (self.wrappers)());
        if objects.iter().any(|object| object.lookup(first.name) == Some(wrappers[0])) {
            return;
        }
        // The program calls a definition of its own without the loader.
        let found = objects.iter().filter(|object| !object.is_program()).find_map(|object| {
            self.functions.iter().map(|function| object.definition(function.name)).collect::<Option<Vec<_>>>()
        });
        let Some(definitions) = found else { return };
        for (function, definition) in self.functions.iter().zip(&definitions) {
            function.address.store(definition.address().unwrap_or(0), Release);
        }
        for (definition, wrapper) in definitions.iter().zip(wrappers) {
            // SAFETY: the wrapper passes its arguments on to this function and returns its result, and the wrapper's
            // library is never unloaded.
            unsafe { definition.replace(objects, wrapper) };
        }
    }
}
