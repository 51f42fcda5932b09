//! Traces a range of steps or of time, of which every event is kept.
//!
//! `plan` decides when a trace begins and ends on this rank, by the options or by a user's `request`. The recorder collects
//! its events, and `sender` encodes them on the helper thread. `share` limits their size.

pub(crate) mod plan;
pub(crate) mod request;
pub(crate) mod sender;
pub(crate) mod share;
