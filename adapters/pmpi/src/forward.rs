//! Calls the real MPI function from a wrapper, given its address and its arguments as machine words.

use std::cell::Cell;
use std::ffi::c_int;

/// An argument as it sits in its register or stack slot. The upper half of an `int` is arbitrary.
pub(crate) type Word = usize;

/// Calls `function` with `words` as its arguments. The result of a Fortran subroutine means nothing.
///
/// # Safety
/// `function` is the address of a function that takes only pointers and integers, and `words` are valid arguments
/// for it.
#[inline(always)]
pub(crate) unsafe fn call(function: Word, words: &[Cell<Word>]) -> c_int {
    macro_rules! word {
        ($argument:ident) => {
            Word
        };
    }
    // This expands to one `if let` for each possible number of arguments. When inlined, only the one that fits
    // remains.
    macro_rules! by_length {
        ([$($taken:ident)*] $($rest:ident)*) => {
            if let [$($taken),*] = words {
                // SAFETY: the function takes this many pointers and integers, and each of those is passed as one
                // word.
                return unsafe {
                    std::mem::transmute::<Word, unsafe extern "C-unwind" fn($(word!($taken)),*) -> c_int>(function)($($taken.get()),*)
                };
            }
            by_length!(@next [$($taken)*] $($rest)*);
        };
        (@next [$($taken:ident)*] $next:ident $($rest:ident)*) => { by_length!([$($taken)* $next] $($rest)*) };
        (@next [$($taken:ident)*]) => {};
    }
    by_length!([] a b c d e f g h i j k l m n o p);
    unreachable!("`Wrapper` admits no more than {MAX_WORDS} arguments")
}

/// The largest number of arguments that [`call`] can pass.
pub(crate) const MAX_WORDS: usize = 16;
