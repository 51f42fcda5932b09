//! Runs the renderer as a separate process, `rankscope render`, which follows the recording's file.
//!
//! The child forks and exits at once, so an application that waits for all of its children has none of ours. The
//! renderer's standard input is a socket. It tells each side when the other is gone, and carries the renderer's
//! process ID at the start and the run's one-line headline at the end. The renderer prints nothing, so its
//! standard output is used to pass [`disk_full::token`], with which a full disk is reported only once.

use std::io::{ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use rankscope_config::options::Display;
use rankscope_format::{Segment, disk_full};
use rankscope_log::OrLog;
use rankscope_recorder::collectors::background_cpu;
use rankscope_recorder::collectors::background_cpu::Worker;

use super::timeout::WRITER_TIMEOUT;
use crate::install;

/// Prefixes of the variables that would make the renderer load the recorder, or be taken for a rank.
const LAUNCHER_VARIABLES: [&str; 6] = ["LD_PRELOAD", "OMPI_", "OPAL_", "ORTE_", "PMI", "HYDRA_"];

/// A running renderer. Dropping this kills it if it has not ended.
pub(crate) struct RendererProcess {
    id: libc::pid_t,
    socket: UnixStream,
    /// What the renderer has sent after its process ID.
    headline: Vec<u8>,
    /// The last reading of its CPU clock.
    cpu_ns: u64,
}

impl RendererProcess {
    pub(crate) fn start(segment: &Segment, display: Display) -> std::io::Result<Self> {
        let (mut socket, theirs) = UnixStream::pair()?;
        // Without a `pre_exec`, std spawns the child without `fork`, which is unsafe with some RDMA drivers.
        let mut command = Command::new(install::command());
        command.args([
            "render",
            "--display",
            &display.to_string(),
            "--segments",
            &segment.number.to_string(),
        ]);
        let token = disk_full::token()
            .and_then(|token| token.try_clone().or_log("pass the disk-full token to the renderer"))
            .map_or(Stdio::null(), Stdio::from);
        command.arg(&segment.folder).stdin(OwnedFd::from(theirs)).stdout(token);
        for (name, _) in std::env::vars_os() {
            if LAUNCHER_VARIABLES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            {
                command.env_remove(name);
            }
        }
        let mut child = command.spawn()?;
        drop(command);
        let mut id = [0; 4];
        socket.set_read_timeout(Some(WRITER_TIMEOUT))?;
        socket.read_exact(&mut id)?;
        socket.set_nonblocking(true)?;
        // This fails if the application ignores SIGCHLD, and then there is nothing to reap.
        let _ = child.wait();
        Ok(Self { id: libc::pid_t::from_ne_bytes(id), socket, headline: Vec::new(), cpu_ns: 0 })
    }

    /// Tells the renderer that the recording has ended.
    pub(crate) fn signal_end(&self) {
        // This fails if the renderer has already exited, which is fine.
        let _ = self.socket.shutdown(Shutdown::Write);
    }

    /// Reads what the renderer has sent, and returns whether it has closed its end of the socket.
    pub(crate) fn has_ended(&mut self) -> bool {
        !self.socket.read_to_end(&mut self.headline).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }

    /// Returns the run's headline, once the renderer has ended.
    pub(crate) fn headline(&self) -> Option<String> {
        (!self.headline.is_empty()).then(|| String::from_utf8_lossy(&self.headline).into_owned())
    }

    /// Adds the CPU time that the renderer has used since the last call to rankscope's own cost.
    pub(crate) fn sample_cpu(&mut self) {
        let mut clock = 0;
        // SAFETY: `clock` is a live local.
        if unsafe { libc::clock_getcpuclockid(self.id, &mut clock) } == 0 {
            background_cpu::sample_clock(Worker::Renderer, clock, &mut self.cpu_ns);
        }
    }
}

impl Drop for RendererProcess {
    /// Kills a renderer that is still running, which would keep the launcher waiting on its standard error.
    fn drop(&mut self) {
        if self.id > 0 && !self.has_ended() {
            // SAFETY: `kill` takes no pointers. The renderer still holds its end of the socket, so the ID is still
            // its own.
            unsafe { libc::kill(self.id, libc::SIGKILL) };
        }
    }
}
