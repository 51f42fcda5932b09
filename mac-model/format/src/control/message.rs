//! What a controller tells a run, as a line of text. `docs/format.md` gives the fields.

use std::hash::{BuildHasher, RandomState};

use rankscope_model::steering::Command;
use rankscope_model::text::printable;

/// Stands for a window. Its pause and its break last only while it is heard from.
pub type Lease = u64;

#[derive(Clone, Debug, PartialEq)]
pub enum ControlMessage {
    /// The run answers the `ticket` in a panel. With no `order`, that is all it does.
    Request {
        request_id: u64,
        lease: Option<Lease>,
        command: Option<Command>,
    },
    Alive(Lease),
    Gone(Lease),
}

/// A ticket or a lease that no other controller, on any host, is likely to pick.
pub fn random_id() -> u64 {
    RandomState::new().hash_one(std::process::id())
}

impl ControlMessage {
    /// Without a line end. The last field is a full stop, so that a line that was cut means nothing.
    pub fn to_line(&self) -> String {
        let field = |text: &str| printable(text.trim());
        match self {
            Self::Alive(lease) => format!("alive\t{lease}\t."),
            Self::Gone(lease) => format!("gone\t{lease}\t."),
            Self::Request { request_id: ticket, lease, command: order } => {
                let order = match order {
                    None => "status".into(),
                    Some(Command::Pause) => "pause".into(),
                    Some(Command::Step) => "step".into(),
                    Some(Command::Resume) => "resume".into(),
                    Some(Command::BreakAt(None)) => "break\tnone".into(),
                    Some(Command::BreakAt(Some(step))) => format!("break\t{step}"),
                    Some(Command::Set { name, value }) => format!("set\t{}\t{}", field(name), field(value)),
                    Some(Command::Custom(name)) => format!("do\t{}", field(name)),
                };
                let lease = lease.map_or("-".into(), |lease| lease.to_string());
                format!("request\t{ticket}\t{lease}\t{order}\t.")
            }
        }
    }

    pub fn from_line(line: &str) -> Option<Self> {
        let fields: Vec<_> = line.trim().strip_suffix("\t.")?.split('\t').collect();
        match fields[..] {
            ["alive", lease] => lease.parse().ok().map(Self::Alive),
            ["gone", lease] => lease.parse().ok().map(Self::Gone),
            ["request", ticket, lease, ref order @ ..] => {
                let order = match *order {
                    ["status"] => None,
                    ["pause"] => Some(Command::Pause),
                    ["step"] => Some(Command::Step),
                    ["resume"] => Some(Command::Resume),
                    ["break", "none"] => Some(Command::BreakAt(None)),
                    ["break", step] => Some(Command::BreakAt(Some(step.parse().ok()?))),
                    ["set", name, value] => Some(Command::Set { name: name.into(), value: value.into() }),
                    ["do", name] => Some(Command::Custom(name.into())),
                    _ => return None,
                };
                let lease = if lease == "-" { None } else { Some(lease.parse().ok()?) };
                Some(Self::Request { request_id: ticket.parse().ok()?, lease, command: order })
            }
            _ => None,
        }
    }
}
