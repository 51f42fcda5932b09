//! What the GPU painter and the CPU painter report after an attempt to paint the window.

/// The outcome of painting a frame.
pub(crate) enum Painted {
    /// The frame is on the screen, or the window is hidden and needs none.
    Done,
    TryAgain,
    WindowGone,
}
