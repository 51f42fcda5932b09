//! Starts rankscope's own threads inside the application's process.

use std::thread::JoinHandle;

use rankscope_os::signals::without_signals;

/// Runs `work` on a new thread with all signals blocked. The application's signals must reach its own
/// threads, and a `SIGPIPE` or `SIGXFSZ` that rankscope causes must reach none.
pub(crate) fn spawn_without_signals(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> std::io::Result<JoinHandle<()>> {
    without_signals(|| std::thread::Builder::new().name(name.into()).spawn(work))
}
