//! How much detail the Machine pane had room for, which the note in its heading reports.

/// The smallest unit that has a tile of its own, from the finest to the coarsest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum DetailLevel {
    Cores,
    Ranks,
    Nodes,
    SeveralNodes,
}
