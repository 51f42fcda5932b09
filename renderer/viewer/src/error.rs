//! The errors of windows, graphics devices and image files.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no graphics adapter can draw in this window; use --graphics cpu")]
    NoAdapter,
    #[error("no graphics adapter is called '{wanted}'; there are: {found}")]
    NoSuchAdapter { wanted: String, found: String },
    #[error("the graphics device failed: {0}")]
    Device(String),
    #[error("no window can be opened: {0}")]
    Window(String),
    #[error("{}: {cause}", path.display())]
    Save { path: std::path::PathBuf, cause: std::io::Error },
}

impl Error {
    pub(crate) fn device(cause: impl ToString) -> Self {
        Self::Device(cause.to_string())
    }

    pub(crate) fn save(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> Self {
        |cause| Self::Save { path: path.into(), cause }
    }

    pub(crate) fn window(cause: impl ToString) -> Self {
        Self::Window(cause.to_string())
    }
}
