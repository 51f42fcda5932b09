//! Turns a code address (a module, which is the program or a library, and an offset in it) into a function, a file
//! and a line.
//!
//! It reads the module's file, which can take seconds, so none of this is for a hot path.

mod arithmetic;
mod demangle;
mod dwarf_reader;
mod elf_file;
mod file_copy;
mod module;

use std::collections::HashMap;
use std::path::Path;

use rankscope_model::call_site::{CodeAddress, SourceLocation};
use rankscope_model::stack::{self, CodeName, SourceLine};

use self::file_copy::Access;
use self::module::Module;
use crate::secrets::SECRETS;

/// A function from a file whose path has one of these is a part of the language's library. Where it is inlined, it
/// counts as the line that calls it.
const LIBRARY_SOURCES: [&str; 5] = ["/usr/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/", "/rustc/"];

/// Decodes the last four bytes of `code` as a relative call, and returns its target relative to the start of
/// `code`. Bytes that are no call give the same target as a real call only by rare chance.
fn callee(code: &[u8]) -> Option<i64> {
    let word = i64::from(i32::from_le_bytes(*code.last_chunk()?));
    Some(code.len() as i64 + if cfg!(target_arch = "aarch64") { (word << 38 >> 36) - 4 } else { word })
}

/// Looks addresses up, and keeps the modules that it has read until it is dropped.
pub(crate) struct Symboliser {
    modules: HashMap<String, Option<Module>>,
    access: Access,
}

impl Default for Symboliser {
    /// Makes one for the code that this rank runs.
    fn default() -> Self {
        Self { modules: HashMap::new(), access: Access::RunningCode }
    }
}

impl Symboliser {
    /// Makes one for any rank's code. It keeps files open, so drop it soon.
    pub(crate) fn for_any_rank() -> Self {
        Self { access: Access::AnyCode, ..Self::default() }
    }

    /// Returns the functions around a return address, innermost inlined function first, each with its line if
    /// there is debug information. It is empty if the module has no symbols for the address.
    pub(crate) fn callers(&mut self, address: &CodeAddress) -> Vec<SourceLocation> {
        // The call itself lies before its return address.
        let frames =
            self.module(&address.module).map(|module| module.frames(address.offset.saturating_sub(1)));
        let location = |SourceLine { function, file, line }| SourceLocation {
            address: address.clone(),
            function,
            file,
            line,
        };
        frames.into_iter().flatten().map(location).collect()
    }

    /// Describes a sampled address. Returns `None` if this node has no such file as the rank that took the sample.
    pub(crate) fn describe(&mut self, module: &stack::Module, offset: u64) -> Option<CodeName> {
        let opened = self
            .module(&module.path)
            .filter(|it| module.build_id.is_empty() || it.file.build_id() == module.build_id)?;
        let mut functions = opened.frames(offset);
        let outermost = functions.pop();
        functions.retain(|it| {
            !it.function.is_empty() && !LIBRARY_SOURCES.iter().any(|part| it.file.contains(part))
        });
        functions.extend(outermost.filter(|it| !it.function.is_empty()));
        let arithmetic = arithmetic::count(offset, |at| opened.file.code(at, arithmetic::INSTRUCTION_BYTES));
        Some(CodeName { location: stack::Location { module: module.key, offset }, functions, arithmetic })
    }

    /// Returns the function whose code holds this address, using only the symbol table.
    pub(crate) fn function(&mut self, address: &CodeAddress) -> Option<String> {
        self.module(&address.module)?.symbol(address.offset)
    }

    /// Returns the function around a return address, and which of its calls to the same callee that is, from 1.
    pub(crate) fn numbered_call(&mut self, address: &CodeAddress) -> Option<(String, usize)> {
        let (module, inside) = (self.module(&address.module)?, address.offset.checked_sub(1)?);
        let code = module.code_through(inside)?;
        let calls = (0..=code.len()).filter(|&end| callee(&code[..end]) == callee(code));
        Some((module.symbol(inside)?, calls.count()))
    }

    fn module(&mut self, path: &str) -> Option<&Module> {
        // The rank that recorded the path has masked the secrets in it.
        let original =
            || SECRETS.originals(path).find(|it| Path::new(it).exists()).unwrap_or_else(|| path.into());
        self.modules.entry(path.into()).or_insert_with(|| Module::open(&original(), self.access)).as_ref()
    }
}

#[cfg(test)]
mod tests {
    use rankscope_recorder::code_address::locate;

    use super::*;

    #[test]
    fn a_function_of_ours_and_one_of_the_c_librarys_are_named() {
        let mut symboliser = Symboliser::default();
        let own = locate(callee as *const () as usize);
        assert_eq!(symboliser.function(&own).unwrap(), "rankscope_runtime::symbolise::callee");
        // SAFETY: the name is a C string.
        let theirs = locate(unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"qsort_r".as_ptr()) } as usize + 5);
        assert_eq!(symboliser.callers(&theirs)[0].function, "qsort_r");
        assert_eq!(symboliser.callers(&locate(8)), []);
    }
}
