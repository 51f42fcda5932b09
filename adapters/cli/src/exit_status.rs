//! The command's exit statuses other than 0. Scripts rely on them.

/// `compare --fail-above` found a run that exceeds the limit.
pub(crate) const ABOVE_LIMIT: u8 = 1;
/// The command could not do its work, because of bad input or a lack of resources.
pub(crate) const FAILURE: u8 = 2;
