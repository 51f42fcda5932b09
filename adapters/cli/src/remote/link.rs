//! One connection: an `ssh` process, the records that come out of it, and the lines that go in.

use std::fmt;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use rankscope_format::{RecordError, ResumeOffset};
use rankscope_model::record::Record;
use rankscope_model::steering::HEARTBEAT_INTERVAL;

use super::address::{RemotePath, shell_word};
use super::protocol::{CAUGHT_UP, GREETING};

/// No terminal, which would mangle bytes, and an end to a link that has been silent for 15 s.
const SSH_OPTIONS: [&str; 4] =
    ["-T", "-oServerAliveInterval=5", "-oServerAliveCountMax=3", "-oConnectTimeout=20"];
/// How much a login script may print before the greeting.
const CHATTER_BYTES: u64 = 1 << 20;
const QUEUED_ORDERS: usize = 256;

/// What is followed, and how far it has been read. It outlives each link.
pub struct Place {
    pub address: RemotePath,
    command: String,
    segment: Option<u32>,
    /// Tells this recording from a later one of the same name.
    identity: Option<String>,
    read: ResumeOffset,
}

impl Place {
    pub fn new(address: RemotePath, command: &str, segment: Option<u32>) -> Self {
        Self { address, command: command.into(), segment, identity: None, read: ResumeOffset::default() }
    }

    fn remote_line(&self) -> String {
        let segment = self.segment.map(|number| format!(" --segments {number}")).unwrap_or_default();
        let [command, folder] = [&self.command, &self.address.folder].map(|path| shell_word(path));
        format!("{command} serve --from {}{segment} -- {folder}", self.read.record_bytes())
    }
}

#[derive(Debug)]
pub struct Failure {
    text: String,
    /// Another try may work.
    pub may_pass: bool,
}

impl Failure {
    fn lasting(text: String) -> Self {
        Self { text, may_pass: false }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.write_str(&self.text)
    }
}

impl std::error::Error for Failure {}

pub enum Item {
    Message(Box<Record>),
    CaughtUp,
}

pub struct Link {
    ssh: Child,
    from: BufReader<ChildStdout>,
}

impl Link {
    /// Also returns the way for orders. ssh and the remote command speak for themselves on standard error.
    pub fn open(place: &mut Place) -> Result<(Self, Sender<String>), Failure> {
        let mut command = Command::new("ssh");
        command.args(SSH_OPTIONS).args(["--", &place.address.host, &place.remote_line()]);
        let mut ssh = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn())
            .map_err(|error| Failure::lasting(format!("cannot run ssh: {error}")))?;
        let (to, from) = ssh.stdin.take().zip(ssh.stdout.take()).expect("both are piped");
        let (lines, queue) = bounded(QUEUED_ORDERS);
        std::thread::spawn(move || write_lines(to, &queue));

        let mut link = Self { ssh, from: BufReader::new(from) };
        let Some((segment, identity)) = link.greeting() else {
            drop(lines);
            return Err(link.failure(place));
        };
        if *place.identity.get_or_insert_with(|| identity.clone()) != identity {
            return Err(Failure::lasting(format!(
                "the recording on {} has been replaced",
                place.address.host
            )));
        }
        place.segment = Some(segment);
        Ok((link, lines))
    }

    fn greeting(&mut self) -> Option<(u32, String)> {
        (&mut self.from).take(CHATTER_BYTES).split(b'\n').map_while(Result::ok).find_map(|line| {
            let line = String::from_utf8_lossy(&line);
            let (segment, identity) = line.strip_prefix(GREETING)?.trim().split_once(' ')?;
            Some((segment.parse().ok()?, identity.into()))
        })
    }

    /// Why no greeting came, by ssh's exit status, which is the remote shell's unless it is 255.
    fn failure(mut self, place: &Place) -> Failure {
        let (RemotePath { host, folder }, command) = (&place.address, &place.command);
        if self.from.fill_buf().is_ok_and(|rest| !rest.is_empty()) {
            return Failure::lasting(format!("`{command}` on {host} does not answer as rankscope does"));
        }
        match self.ssh.wait().ok().and_then(|status| status.code()) {
            Some(255) | None => Failure { text: format!("ssh cannot connect to {host}"), may_pass: true },
            Some(126 | 127) => Failure::lasting(format!(
                "{host} cannot run `{command}`; give the path of rankscope there with --remote-command"
            )),
            Some(_) => Failure::lasting(format!("`{command}` on {host} cannot serve {folder}")),
        }
    }

    /// Waits for a record. One that the link cuts short is not counted, and so comes again.
    pub fn next(&mut self, place: &mut Place) -> Result<Item, Failure> {
        let host = &place.address.host;
        let dropped = || Failure { text: format!("the link to {host} has dropped"), may_pass: true };
        loop {
            let mut record = Vec::new();
            rankscope_format::read_record(&mut self.from, &mut record).map_err(|_| dropped())?;
            if record == CAUGHT_UP {
                return Ok(Item::CaughtUp);
            }
            let message = rankscope_format::decode(&mut record.as_slice()).map_err(|error| match error {
                RecordError::Torn => dropped(),
                error => Failure::lasting(format!("a record from {host} {error}")),
            })?;
            place.read.advance(&record);
            if let Some(message) = message {
                return Ok(Item::Message(Box::new(message)));
            }
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // Either fails only if ssh has ended already.
        let _ = self.ssh.kill().and_then(|()| self.ssh.wait());
    }
}

fn write_lines(mut to: ChildStdin, queue: &Receiver<String>) -> std::io::Result<()> {
    loop {
        match queue.recv_timeout(HEARTBEAT_INTERVAL) {
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            line => writeln!(to, "{}", line.unwrap_or_default())?,
        }
    }
}
