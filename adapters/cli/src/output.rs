//! The destination of `rankscope export`, of a report, or of a page: a file or standard output.

use std::fs::File;
use std::io::{BufWriter, Error, IsTerminal, Result, Write, stdout};
use std::path::Path;

/// A buffered writer that creates its file at the first write, so that a refused export leaves an existing file alone.
pub(crate) struct Output<'a> {
    path: Option<&'a Path>,
    stream: Option<BufWriter<Box<dyn Write>>>,
}

impl<'a> Output<'a> {
    /// Writes to `path`, or to standard output if that is `None`.
    pub(crate) fn new(path: Option<&'a Path>) -> Self {
        Self { path, stream: None }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.path.is_none() && stdout().is_terminal()
    }

    /// Flushes the output. If nothing was written, this creates an empty file.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.flush()
    }

    /// Opens the stream if needed and runs `action` on it. An error gets the file's path, and keeps its kind.
    fn with_stream<T>(&mut self, action: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
        let path = self.path;
        let add_path = |error: Error| match path {
            Some(path) => Error::new(error.kind(), format!("{}: {error}", path.display())),
            None => error,
        };
        let stream = match (&mut self.stream, path) {
            (Some(stream), _) => stream,
            (unopened, Some(path)) => {
                unopened.insert(BufWriter::new(Box::new(File::create(path).map_err(add_path)?)))
            }
            (unopened, None) => unopened.insert(BufWriter::new(Box::new(stdout().lock()))),
        };
        action(stream).map_err(add_path)
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> Result<usize> {
        self.with_stream(|stream| stream.write(bytes))
    }

    fn flush(&mut self) -> Result<()> {
        self.with_stream(|stream| stream.flush())
    }
}
