//! The messages in the control file, which a controller (a viewer or `rankscope control`) sends to a running job.
//!
//! Each message is one line of tab-separated fields, which `docs/format.md` lists.

use std::hash::{BuildHasher, RandomState};

use rankscope_model::steering::Command;
use rankscope_model::text::printable;

/// The ID of a viewer's lease, which is its right to keep the run paused. A pause or breakpoint that a viewer set
/// lasts only while its heartbeats arrive.
pub type Lease = u64;

/// One line of the control file.
#[derive(Clone, Debug, PartialEq)]
pub enum ControlMessage {
    /// Asks the run to carry out a command, and to reply in its next steering record.
    Request {
        /// The ID that the reply will carry.
        request_id: u64,
        /// The viewer that sent the request. Without one, a pause lasts until it is ended by another command.
        lease: Option<Lease>,
        /// What to do. With `None` the run only replies, which shows its state.
        command: Option<Command>,
    },
    /// The heartbeat of a viewer that is still open.
    Alive(Lease),
    /// The viewer has closed, so its pause and breakpoint end.
    Gone(Lease),
}

/// Returns an ID that no other process, on any host, is likely to pick.
pub fn random_id() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

impl ControlMessage {
    /// Encodes the message, without a line end. The last field is a full stop, so that a cut line is never valid.
    pub fn to_line(&self) -> String {
        let field = |text: &str| printable(text.trim());
        match self {
            Self::Alive(lease) => format!("alive\t{lease}\t."),
            Self::Gone(lease) => format!("gone\t{lease}\t."),
            Self::Request { request_id, lease, command } => {
                let command = match command {
                    None => "status".into(),
                    Some(Command::Pause) => "pause".into(),
                    Some(Command::Step) => "step".into(),
                    Some(Command::Resume) => "resume".into(),
                    Some(Command::BreakAt(None)) => "break\tnone".into(),
                    Some(Command::BreakAt(Some(step))) => format!("break\t{step}"),
                    Some(Command::Set { name, value }) => format!("set\t{}\t{}", field(name), field(value)),
                    Some(Command::Trace(milliseconds)) => format!("trace\t{milliseconds}"),
                    Some(Command::Custom(name)) => format!("do\t{}", field(name)),
                };
                let lease = lease.map_or("-".into(), |lease| lease.to_string());
                format!("request\t{request_id}\t{lease}\t{command}\t.")
            }
        }
    }

    /// Decodes a line, or returns `None` if it is not a whole message.
    pub fn from_line(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.trim().strip_suffix("\t.")?.split('\t').collect();
        match fields[..] {
            ["alive", lease] => lease.parse().ok().map(Self::Alive),
            ["gone", lease] => lease.parse().ok().map(Self::Gone),
            ["request", request_id, lease, ref command @ ..] => {
                let command = match *command {
                    ["status"] => None,
                    ["pause"] => Some(Command::Pause),
                    ["step"] => Some(Command::Step),
                    ["resume"] => Some(Command::Resume),
                    ["break", "none"] => Some(Command::BreakAt(None)),
                    ["break", step] => Some(Command::BreakAt(Some(step.parse().ok()?))),
                    ["set", name, value] => Some(Command::Set { name: name.into(), value: value.into() }),
                    ["trace", milliseconds] => Some(Command::Trace(milliseconds.parse().ok()?)),
                    ["do", name] => Some(Command::Custom(name.into())),
                    _ => return None,
                };
                let lease = if lease == "-" { None } else { Some(lease.parse().ok()?) };
                Some(Self::Request { request_id: request_id.parse().ok()?, lease, command })
            }
            _ => None,
        }
    }
}
