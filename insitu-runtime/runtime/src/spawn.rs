use rankscope_os::signals::without_signals;

/// The application's signals must reach its own threads, and our `SIGPIPE` or `SIGXFSZ` must reach nobody.
pub(crate) fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    without_signals(|| std::thread::Builder::new().name(name.into()).spawn(work).map(drop))
}
