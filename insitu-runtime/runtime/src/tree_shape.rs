//! The shape of the tree of nodes that carries the records to rank 0.

/// The most children of a node.
pub const FAN_IN: i32 = 16;

/// Returns the number of levels below rank 0's node, in a job of so many `nodes`.
pub(crate) fn levels(nodes: u32) -> u32 {
    nodes.saturating_sub(1).checked_ilog(FAN_IN as u32).map_or(0, |levels| levels + 1)
}
