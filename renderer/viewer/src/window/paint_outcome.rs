//! What the GPU painter and the CPU painter report after an attempt to paint the window.

/// The outcome of an attempt to paint the window.
pub(crate) enum PaintOutcome {
    /// The picture is on the screen, or the window is hidden and needs none.
    Done,
    /// The surface was out of date and has been set up again, so the window must be painted once more.
    TryAgain,
    /// The window no longer exists.
    WindowGone,
}
