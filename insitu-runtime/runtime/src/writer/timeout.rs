//! The time limit on rank 0's waits for the writer, which is the thread that appends to the recording, and for the
//! renderer, which draws the window and the images. When it has passed, the job goes on without them.

use std::time::Duration;

/// How long the job waits for a stuck disk, for the renderer to start, or for the image of the finished run.
pub(crate) const WRITER_TIMEOUT: Duration = Duration::from_secs(10);
