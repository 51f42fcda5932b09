//! Calls the function that a wrapper stands in front of.

use std::ffi::c_int;

use crate::arguments::Word;

/// Calls `function` with these arguments. A Fortran subroutine's result means nothing.
///
/// # Safety
/// `function` takes these words, and no floating-point argument.
#[inline(always)]
pub unsafe fn call(function: Word, words: &[Word]) -> c_int {
    macro_rules! word {
        ($argument:ident) => {
            Word
        };
    }
    macro_rules! by_length {
        ([$($taken:ident)*] $($rest:ident)*) => {
            if let &[$($taken),*] = words {
                // SAFETY: as the caller promises.
                return unsafe {
                    std::mem::transmute::<Word, unsafe extern "C-unwind" fn($(word!($taken)),*) -> c_int>(function)($($taken),*)
                };
            }
            by_length!(@next [$($taken)*] $($rest)*);
        };
        (@next [$($taken:ident)*] $next:ident $($rest:ident)*) => { by_length!([$($taken)* $next] $($rest)*) };
        (@next [$($taken:ident)*]) => {};
    }
    by_length!([] a b c d e f g h i j k l m n o p);
    unreachable!("`Wrapper` admits no more than {MOST_WORDS} arguments")
}

pub const MOST_WORDS: usize = 16;
