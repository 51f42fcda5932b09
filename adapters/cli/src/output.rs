//! Where an export goes.

use std::fs::File;
use std::io::{BufWriter, Error, IsTerminal, Result, Write, stdout};
use std::path::Path;

/// A file or the standard output. The file is made at the first write, so a refused export leaves it alone.
pub struct Output<'a> {
    path: Option<&'a Path>,
    stream: Option<BufWriter<Box<dyn Write>>>,
}

impl<'a> Output<'a> {
    pub fn new(path: Option<&'a Path>) -> Self {
        Self { path, stream: None }
    }

    pub fn is_terminal(&self) -> bool {
        self.path.is_none() && stdout().is_terminal()
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()
    }

    fn with_stream<T>(&mut self, action: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
        let path = self.path;
        let named = |error: Error| match path {
            Some(path) => Error::new(error.kind(), format!("{}: {error}", path.display())),
            None => error,
        };
        let stream = match (&mut self.stream, path) {
            (Some(stream), _) => stream,
            (none, Some(path)) => none.insert(BufWriter::new(Box::new(File::create(path).map_err(named)?))),
            (none, None) => none.insert(BufWriter::new(Box::new(stdout().lock()))),
        };
        action(stream).map_err(named)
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
