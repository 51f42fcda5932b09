//! Turns recorded runs into text, JSON, HTML pages and the file formats of other tools.
//!
//! This crate is the last stage of the flow of data: `rankscope-store` opens a recording, `rankscope-analysis`
//! draws conclusions from it, and the functions here write them out. It opens no file and prints nothing itself.
//! The `rankscope` command does both.
//!
//! Most functions take a `Run`, which is an opened recording, and a `Slice`, which is each rank's data summed over
//! the range of steps that is reported on.

#![forbid(unsafe_code)]

mod any_table;
pub mod compare;
pub mod export;
mod html;
mod json;
pub mod model;
pub mod run;
mod table;

pub use self::html::page_view;
