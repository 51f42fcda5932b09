//! Starts a virtual X server, so that the cost of a live window can be measured on a machine without a display.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// A running X server, which is ended when this is dropped.
pub(crate) struct Xvfb {
    server: Child,
    /// The value for `DISPLAY`.
    pub display: String,
}

impl Xvfb {
    pub(crate) fn start() -> Result<Self> {
        // With `-displayfd 1`, Xvfb picks a free display and prints its number once it is ready.
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1920x1080x24"])
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run Xvfb")?;
        let output = server.stdout.take().context("Xvfb has no output")?;
        let mut xvfb = Self { server, display: ":".into() };
        ensure!(BufReader::new(output).read_line(&mut xvfb.display)? > 0, "Xvfb did not start");
        xvfb.display.pop();
        Ok(xvfb)
    }
}

impl Drop for Xvfb {
    fn drop(&mut self) {
        if let Err(error) = self.server.kill().and_then(|()| self.server.wait()) {
            eprintln!("cannot end Xvfb: {error}");
        }
    }
}
