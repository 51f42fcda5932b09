//! The comparison of several runs, which `rankscope compare` prints.
//!
//! The first run is the base, and every other run is compared with it. A [`GateResult`] says which runs
//! exceed the base by more than the limit of `--fail-above`.

mod gate;
mod json;
mod page;
mod text;

pub use self::gate::{GateResult, MissingCounter};
pub use self::json::json;
pub use self::page::page;
pub use self::text::text;
