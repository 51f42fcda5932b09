//! The errors of windows, graphics devices and image files.

/// The reasons why a window or an image cannot be drawn or saved.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No GPU driver can present to this window.
    #[error("no graphics adapter can draw in this window; use --graphics cpu")]
    NoAdapter,
    /// `--graphics` names an adapter that does not exist.
    #[error("no graphics adapter is called '{wanted}'; there are: {found}")]
    NoSuchAdapter {
        /// The name that was asked for.
        wanted: String,
        /// The names of the adapters that exist.
        found: String,
    },
    /// The GPU or the PNG encoder reported this error.
    #[error("the graphics device failed: {0}")]
    Device(String),
    /// The display cannot be reached, or refuses the window, for this reason.
    #[error("no window can be opened: {0}")]
    Window(String),
    /// An image file cannot be written.
    #[error("{}: {cause}", path.display())]
    Save {
        /// The file or the folder that could not be written.
        path: std::path::PathBuf,
        /// The error from the operating system.
        cause: std::io::Error,
    },
}

impl Error {
    pub(crate) fn device(cause: impl ToString) -> Self {
        Self::Device(cause.to_string())
    }

    /// Returns a function that wraps an I/O error with the path that could not be written.
    pub(crate) fn save(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Save { path: path.into(), cause }
    }

    pub(crate) fn window(cause: impl ToString) -> Self {
        Self::Window(cause.to_string())
    }
}
