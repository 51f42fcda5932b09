//! An X server for the window that is measured.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

pub struct Screen {
    server: Child,
    /// The value for `DISPLAY`.
    pub display: String,
}

impl Screen {
    pub fn start() -> Result<Self> {
        let mut server = Command::new("Xvfb")
            .args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1920x1080x24"])
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot run Xvfb")?;
        let output = server.stdout.take().context("Xvfb has no output")?;
        let mut screen = Self { server, display: ":".into() };
        ensure!(BufReader::new(output).read_line(&mut screen.display)? > 0, "Xvfb did not start");
        screen.display.pop();
        Ok(screen)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // These fail only if the server has ended already.
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
