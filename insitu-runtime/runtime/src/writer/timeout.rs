use std::time::Duration;

pub(crate) const WRITER_TIMEOUT: Duration = Duration::from_secs(10);
