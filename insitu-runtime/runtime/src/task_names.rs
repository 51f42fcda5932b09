//! Makes task names for frameworks, from their labels or from addresses in the program.
//!
//! A *task* is a named, timed region of the program, and its *handle* is the number of its name.

use std::sync::{LazyLock, Mutex};

use rankscope_model::limits::NAMES;
use rankscope_recorder::code_address::locate;
use rankscope_recorder::guard::lock;
use rankscope_recorder::stack::on_large_stack;
use rankscope_recorder::task;
use rankscope_recorder::task::{Handle, Naming, Origin};
use rankscope_recorder::text::Text;
use rankscope_recorder::thread::ThreadRecorder;
use rustc_hash::FxHashMap;

use crate::symbolise::Symboliser;

/// The longest name, in characters. C++ templates make names of thousands of characters.
const MAX_CHARS: usize = 120;

static SYMBOLISER: LazyLock<Mutex<Symboliser>> = LazyLock::new(Mutex::default);

/// A task name that a framework has given. Such tasks may overlap others, and long names are shortened.
#[derive(Clone, Copy)]
pub struct Label<'a>(pub &'a Text<'a>);

impl Naming for Label<'_> {
    #[inline(always)]
    fn handle(self, recorder: &mut ThreadRecorder) -> Handle {
        let long = self.0.get().filter(|bytes| bytes.len() > MAX_CHARS);
        long.map_or_else(|| recorder.handle_from(Origin::Framework, self.0), long_label)
    }
}

/// Returns the handle for a long label. Kokkos labels a kernel with its C++ type if the program gives no label.
fn long_label(bytes: &[u8]) -> Handle {
    static KNOWN: LazyLock<Mutex<FxHashMap<Box<[u8]>, Handle>>> = LazyLock::new(Mutex::default);
    let mut known = lock(&KNOWN);
    known.get(bytes).copied().unwrap_or_else(|| {
        let handle = task::register_name(&shorten(String::from_utf8_lossy(bytes).into()), Origin::Framework);
        if known.len() < NAMES {
            known.insert(bytes.into(), handle);
        }
        handle
    })
}

/// Names the function at `address`, such as `mesh::sweep`, or `solver+0x12a0` in a stripped program.
pub fn function_at(address: usize) -> String {
    let address = locate(address);
    on_large_stack(|| lock(&SYMBOLISER).function(&address)).map_or_else(|| address.describe(None), shorten)
}

/// Names the call that returns to this address. `sweep #2` is the second call in `sweep` to the same function.
/// Unlike a line number, that name survives edits to the program.
pub fn call_at(return_address: usize) -> String {
    let address = locate(return_address);
    let call = on_large_stack(|| lock(&SYMBOLISER).numbered_call(&address));
    call.map_or_else(
        || address.describe(None),
        |(function, number)| format!("{} #{number}", shorten(function)),
    )
}

/// Shortens a long name by emptying its innermost brackets and then, if need be, by cutting out its middle.
fn shorten(name: String) -> String {
    let down_to = |deepest: usize| {
        let mut depth = 0_usize;
        let is_kept = |character: &char| {
            let before = depth;
            depth = (depth + usize::from("<(".contains(*character)))
                .saturating_sub(">)".contains(*character).into());
            before.min(depth) <= deepest
        };
        name.chars().filter(is_kept).collect::<Vec<char>>()
    };
    let fitting =
        [usize::MAX, 3, 2, 1, 0].into_iter().map(down_to).find(|characters| characters.len() <= MAX_CHARS);
    fitting.map(String::from_iter).unwrap_or_else(|| {
        let characters = down_to(0);
        characters[..MAX_CHARS / 2 - 1]
            .iter()
            .chain(&['…'])
            .chain(&characters[characters.len() - MAX_CHARS / 2..])
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_name_is_shortened_and_no_more_than_it_must_be() {
        let name = |depth| format!("For<{}int{}>::run(int)", "View<".repeat(depth), ">".repeat(depth));
        assert_eq!(shorten(name(5)), name(5));
        assert_eq!(shorten(name(300)), "For<View<View<View<>>>>::run(int)");
        assert_eq!(shorten(format!("f<{}>", "int, ".repeat(50))), "f<>");
        assert_eq!(shorten("é".repeat(2000) + "z"), format!("{0}…{0}z", "é".repeat(59)));
    }
}
