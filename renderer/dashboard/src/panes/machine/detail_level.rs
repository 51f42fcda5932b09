//! How much detail the Machine pane has room for.

/// The finest things that a part of the picture tells apart.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Detail {
    Cores,
    Ranks,
    Nodes,
    SeveralNodes,
}
