//! Follows and steers a run on another host through the user's own `ssh`, for `rankscope view HOST:DIR`.
//!
//! [`client`] runs on the user's desktop, and starts the hidden subcommand `serve` on the other host.
//! [`protocol`] describes what the two send each other. [`link`] is one ssh connection, and [`address`]
//! parses `HOST:DIR`.

pub(crate) mod address;
pub(crate) mod client;
mod link;
pub(crate) mod protocol;
