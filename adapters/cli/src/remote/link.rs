//! One connection to `rankscope serve` on another host.
//!
//! A [`Link`] is an `ssh` process. The recording's records come from its standard output, after a greeting line, and
//! steering orders go to its standard input. A [`RemoteRecording`] outlives its links, so that a new link resumes
//! where a dropped one stopped.
//!
//! A *record* is one entry of a recording.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use rankscope_format::{RecordError, ResumeOffset};
use rankscope_log::OrLog;
use rankscope_model::record::Record;
use rankscope_model::steering::HEARTBEAT_INTERVAL;

use super::address::{RemotePath, shell_word};
use super::protocol::{CAUGHT_UP, GREETING};

/// These options ask for no terminal, which would alter bytes, and end a link that has been silent for 15 s.
const SSH_OPTIONS: [&str; 4] =
    ["-T", "-oServerAliveInterval=5", "-oServerAliveCountMax=3", "-oConnectTimeout=20"];
/// How much a login script may print before the greeting.
const MAX_BYTES_BEFORE_GREETING: u64 = 1 << 20;
const ORDER_QUEUE_LENGTH: usize = 256;

/// The recording that is followed, and how far it has been read.
pub(super) struct RemoteRecording {
    pub path: RemotePath,
    /// The path of `rankscope` on the other host.
    command: String,
    /// The number of the launch. `None` asks for the newest, and is replaced by the number in the first greeting.
    segment: Option<u32>,
    /// The checksum in the first greeting, which tells this recording from a later one of the same name.
    identity: Option<String>,
    offset: ResumeOffset,
}

impl RemoteRecording {
    pub(super) fn new(path: RemotePath, command: &str, segment: Option<u32>) -> Self {
        Self { path, command: command.into(), segment, identity: None, offset: ResumeOffset::default() }
    }

    fn serve_command_line(&self) -> String {
        let segment = self.segment.map(|number| format!(" --segments {number}")).unwrap_or_default();
        let [command, folder] = [&self.command, &self.path.folder].map(|path| shell_word(path));
        format!("{command} serve --from {}{segment} -- {folder}", self.offset.record_bytes())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub(super) struct LinkError {
    text: String,
    /// Whether connecting again may work.
    pub is_transient: bool,
}

impl LinkError {
    fn permanent(text: String) -> Self {
        Self { text, is_transient: false }
    }
}

pub(super) enum Received {
    Record(Box<Record>),
    /// All the records that existed when the link was opened have been received.
    CaughtUp,
}

pub(super) struct Link {
    ssh: Child,
    from_server: BufReader<ChildStdout>,
}

impl Link {
    /// Starts ssh and waits for the server's greeting. Also returns the channel for lines to the server.
    ///
    /// ssh and the remote command print their own errors, as they share this process's standard error.
    pub(super) fn open(recording: &mut RemoteRecording) -> Result<(Self, Sender<String>), LinkError> {
        let mut command = Command::new("ssh");
        command.args(SSH_OPTIONS).args(["--", &recording.path.host, &recording.serve_command_line()]);
        let mut ssh = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn())
            .map_err(|error| LinkError::permanent(format!("cannot run ssh: {error}")))?;
        let (to_server, from_server) = ssh.stdin.take().zip(ssh.stdout.take()).expect("both are piped");
        let (lines, queue) = bounded(ORDER_QUEUE_LENGTH);
        std::thread::spawn(move || write_lines(to_server, &queue).or_log("write to ssh"));

        let mut link = Self { ssh, from_server: BufReader::new(from_server) };
        let Some((segment, identity)) = link.read_greeting() else {
            // This closes ssh's standard input, so that the remote command ends.
            drop(lines);
            return Err(link.diagnose(recording));
        };
        if *recording.identity.get_or_insert_with(|| identity.clone()) != identity {
            return Err(LinkError::permanent(format!(
                "the recording on {} has been replaced",
                recording.path.host
            )));
        }
        recording.segment = Some(segment);
        Ok((link, lines))
    }

    /// Skips a login script's output, and returns the launch number and the checksum in the greeting.
    fn read_greeting(&mut self) -> Option<(u32, String)> {
        let lines = (&mut self.from_server).take(MAX_BYTES_BEFORE_GREETING).split(b'\n');
        lines.map_while(|line| line.or_log("read from ssh")).find_map(|line| {
            let line = String::from_utf8_lossy(&line);
            let (segment, identity) = line.strip_prefix(GREETING)?.trim().split_once(' ')?;
            Some((segment.parse().ok()?, identity.into()))
        })
    }

    /// Works out why no greeting came. ssh exits with 255 for its own errors, and otherwise with the remote shell's
    /// status, which is 126 or 127 if the command cannot be run.
    fn diagnose(mut self, recording: &RemoteRecording) -> LinkError {
        let (RemotePath { host, folder }, command) = (&recording.path, &recording.command);
        if self.from_server.fill_buf().is_ok_and(|rest| !rest.is_empty()) {
            return LinkError::permanent(format!("`{command}` on {host} does not answer as rankscope does"));
        }
        match self.ssh.wait().or_log("wait for ssh").and_then(|status| status.code()) {
            Some(255) | None => {
                LinkError { text: format!("ssh cannot connect to {host}"), is_transient: true }
            }
            Some(126 | 127) => LinkError::permanent(format!(
                "{host} cannot run `{command}`; give the path of rankscope there with --remote-command"
            )),
            Some(_) => LinkError::permanent(format!("`{command}` on {host} cannot serve {folder}")),
        }
    }

    /// Waits for the next record. A record that is cut short does not advance the offset, so the next link
    /// sends it again.
    pub(super) fn next(&mut self, recording: &mut RemoteRecording) -> Result<Received, LinkError> {
        let host = &recording.path.host;
        let dropped = || LinkError { text: format!("the link to {host} has dropped"), is_transient: true };
        loop {
            let mut record = Vec::new();
            rankscope_format::read_record(&mut self.from_server, &mut record)
                .or_log("read from ssh")
                .ok_or_else(dropped)?;
            if record == CAUGHT_UP {
                return Ok(Received::CaughtUp);
            }
            let decoded = rankscope_format::decode(&mut record.as_slice()).map_err(|error| match error {
                RecordError::Torn => dropped(),
                error => LinkError::permanent(format!("a record from {host} {error}")),
            })?;
            recording.offset.advance(&record);
            // A record of a kind that this version does not know decodes to `None`, and is skipped.
            if let Some(decoded) = decoded {
                return Ok(Received::Record(Box::new(decoded)));
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.ssh.kill().and_then(|()| self.ssh.wait()).or_log("end ssh");
    }
}

/// Writes each queued line to the server, and an empty line as a heartbeat whenever none comes in time.
fn write_lines(mut to_server: ChildStdin, queue: &Receiver<String>) -> std::io::Result<()> {
    loop {
        match queue.recv_timeout(HEARTBEAT_INTERVAL) {
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            line => writeln!(to_server, "{}", line.unwrap_or_default())?,
        }
    }
}
