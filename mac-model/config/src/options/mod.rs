//! The options of a run, and how they are read.
//!
//! Each option has one name and one parser, listed in an [`OptionSpec`]. The same entry serves as a flag
//! (`--snapshot-steps`), a variable (`RANKSCOPE_SNAPSHOT_STEPS`), a setting in code and a key in a TOML file.
//! [`Options::resolve`] combines those sources. [`SPECS`] lists the options that control a run, and [`VIEW_SPECS`]
//! those that choose what the dashboard shows. [`Triggers`] holds the thresholds of step time and imbalance above
//! which an extra image is saved.

mod file;
mod resolve;
mod run_specs;
mod spec;
mod values;
mod view_specs;

pub use self::resolve::all_specs;
pub use self::run_specs::SPECS;
pub use self::spec::OptionSpec;
pub use self::values::{Display, Graphics, ImageSize, Options, Sampler, Triggers};
pub use self::view_specs::VIEW_SPECS;
