//! The ways in which an export fails.

/// Why an export failed.
#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    /// The runs lack something that the format needs, and nothing was written. The text says what they lack.
    #[error("{0}")]
    Refused(String),
    /// The output could not be written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub(super) type Result<T> = std::result::Result<T, ExportError>;

/// Returns an [`ExportError::Refused`] with the given reason.
pub(super) fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(ExportError::Refused(reason.into()))
}
