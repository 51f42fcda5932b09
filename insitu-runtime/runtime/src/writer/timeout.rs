//! The time limit on waiting for the writer and the renderer.

use std::time::Duration;

/// How long the job waits for a stuck disk, for the renderer to start, or for the last image.
pub(crate) const WRITER_TIMEOUT: Duration = Duration::from_secs(10);
