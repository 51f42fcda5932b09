//! `rankscope control`: pauses, steps, changes or traces a running program from the shell.
//!
//! Except for a trace, the program must call the *steer hook*, the function in which rankscope may pause or change it. This
//! command appends an *order*, such as "pause", with a random request ID, to the control file in the run's
//! folder. Rank 0 applies the order at the next steer hook, and writes its steering state to the recording,
//! with a reply under that ID. This command follows the recording until it finds the reply.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use clap::{Args, Subcommand, ValueHint};
use rankscope_format::control::{ControlFile, ControlMessage, random_id};
use rankscope_format::{Segment, SegmentReader};
use rankscope_model::limits::REQUESTED_TRACE_MS;
use rankscope_model::record::Record;
use rankscope_model::steering::{Command, LEASE_TIME, Reply, SteeringState};
use rankscope_model::text::printable;

use crate::trace_request;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// How long `status` waits for a reply. It then prints the last recorded state instead of waiting out a long step.
const STATUS_TIMEOUT: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "\
Examples:
  rankscope control out
  rankscope control out break 200
  rankscope control out set 'rebalance every' 50
  rankscope control out resume
  rankscope control out trace 5";

#[derive(Args)]
#[command(
    before_help = EXAMPLES,
    disable_help_subcommand = true,
    subcommand_value_name = "ORDER",
    subcommand_help_heading = "Orders"
)]
pub(crate) struct ControlArgs {
    /// The run's folder, or one segment-NNN.rankscope in it
    #[arg(value_name = "DIR", value_hint = ValueHint::AnyPath)]
    folder: PathBuf,
    /// The launch to steer, counted from 1 [default: the newest]
    #[arg(long, value_name = "N", global = true)]
    segments: Option<u32>,
    /// How long to wait for the run's answer
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds, global = true)]
    timeout: Duration,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Show whether the run is paused, and its variables and commands (the default)
    Status,
    /// Pause at the next steer hook, until resumed
    Pause,
    /// Run to the next steer hook, and pause there
    Step,
    /// End a pause
    Resume,
    /// Pause when step N has ended
    Break {
        /// The step's number, or `none` to clear the break point
        #[arg(value_name = "N", value_parser = parse_break_point, allow_negative_numbers = true)]
        at: Command,
    },
    /// Set a variable on all ranks
    Set {
        /// The variable's name, as `status` lists it
        name: String,
        /// The new value
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Trigger one of the commands that the program offers
    Do {
        /// The command's name, as `status` lists it
        command: String,
    },
    /// Keep every event of the next seconds, and wait until they are recorded. It needs no steer hook
    Trace {
        /// How long to trace
        #[arg(value_name = "SECONDS", default_value = "2", value_parser = parse_trace_time)]
        milliseconds: u32,
    },
}

fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds")
}

fn parse_trace_time(text: &str) -> Result<u32, String> {
    let milliseconds = parse_seconds(text.trim_end_matches(['s', 'S']))
        .ok()
        .and_then(|time| time.as_millis().try_into().ok());
    let allowed = milliseconds.filter(|milliseconds| (1..=REQUESTED_TRACE_MS).contains(milliseconds));
    allowed.ok_or(format!("expected a number of seconds from 0.001 to {}", REQUESTED_TRACE_MS / 1000))
}

fn parse_break_point(text: &str) -> Result<Command, &'static str> {
    match text.trim() {
        text if text.eq_ignore_ascii_case("none") => Ok(Command::BreakAt(None)),
        text => {
            text.parse().map(|step| Command::BreakAt(Some(step))).or(Err("expected a step number, or none"))
        }
    }
}

pub(crate) fn control(ControlArgs { folder, segments, timeout, action }: ControlArgs) -> Result<()> {
    let segment = Segment::find(&folder, segments)?;
    let order = match action.unwrap_or(Action::Status) {
        Action::Status => None,
        Action::Pause => Some(Command::Pause),
        Action::Step => Some(Command::Step),
        Action::Resume => Some(Command::Resume),
        Action::Break { at } => Some(at),
        Action::Set { name, value } => Some(Command::Set { name, value }),
        Action::Do { command } => Some(Command::Custom(command)),
        Action::Trace { milliseconds } => return trace_request::make(&segment, milliseconds, timeout),
    };
    let mut follower = SteeringFollower {
        reader: SegmentReader::new(segment.path()),
        request_id: random_id(),
        state: None,
        reply: None,
        ended: false,
    };
    follower.catch_up()?;
    ensure!(!follower.ended, "the run has ended");
    let Some(state) = &follower.state else {
        bail!("the run is not steerable: it has not called the steer hook")
    };
    order.iter().try_for_each(|order| state.check(order)).map_err(Error::msg)?;
    let request =
        ControlMessage::Request { request_id: follower.request_id, lease: None, command: order.clone() };
    ControlFile::send(&segment, &request).map_err(Error::msg)?;
    follower.wait_for_reply(&segment, order.as_ref(), timeout)?;

    let lines = follower.state.map(|state| describe(&state, follower.ended)).unwrap_or_default();
    Ok(lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{}", printable(line)))?)
}

/// Follows the steering records of a recording, and looks for the reply to one order.
struct SteeringFollower {
    reader: SegmentReader,
    /// The number that identifies the order in its reply.
    request_id: u64,
    /// The newest steering state, or `None` if the program has not called the steer hook.
    state: Option<SteeringState>,
    reply: Option<Reply>,
    ended: bool,
}

impl SteeringFollower {
    /// Reads the records that have been written since the last call.
    fn catch_up(&mut self) -> Result<()> {
        Ok(self.reader.poll_records(|record| {
            match rankscope_format::decode_unless_batch(record)? {
                Some(Record::Steering(state)) => {
                    let reply = state.replies.iter().find(|reply| reply.request_id == self.request_id);
                    self.reply = self.reply.take().or(reply.cloned());
                    self.state = Some(state);
                }
                Some(Record::End) => self.ended = true,
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })?)
    }

    /// Polls until the order has taken effect. Fails if it is refused, or if `timeout` passes first.
    ///
    /// An `order` of `None` only asks for the status.
    fn wait_for_reply(
        &mut self,
        segment: &Segment,
        order: Option<&Command>,
        timeout: Duration,
    ) -> Result<()> {
        let (started, mut is_read) = (Instant::now(), false);
        loop {
            std::thread::sleep(POLL_INTERVAL);
            self.catch_up()?;
            is_read = is_read || !ControlFile::has_messages(segment);
            let (waited, is_paused) =
                (started.elapsed(), self.state.as_ref().is_some_and(|state| state.paused));
            match &self.reply {
                Some(Reply { refusal: Some(refusal), .. }) => bail!("{refusal}"),
                // The reply to `step` comes when the step starts, so this command also waits for the next
                // pause.
                Some(_) if order != Some(&Command::Step) || is_paused || self.ended => return Ok(()),
                Some(_) => ensure!(
                    waited < timeout,
                    "the step has not ended after {timeout:?}; the run will pause when it ends"
                ),
                None if self.ended => bail!("the run has ended without carrying out the order"),
                // Rank 0 reads the control file on a thread of its own, even in the middle of a long step.
                None if !is_read => ensure!(
                    waited < timeout.min(2 * LEASE_TIME),
                    "the run does not read its orders; it has been killed or stopped"
                ),
                None if order.is_none() && waited >= timeout.min(STATUS_TIMEOUT) => return Ok(()),
                None => ensure!(
                    waited < timeout,
                    "no steer hook was called in {timeout:?}; the next one will carry out the order"
                ),
            }
        }
    }
}

/// Returns the lines that the command prints: the status, the break point, the variables and the commands.
fn describe(state: &SteeringState, ended: bool) -> Vec<String> {
    let status = match (ended, state.paused) {
        (true, _) => "ended",
        (_, true) => "paused",
        _ => "running",
    };
    let mut lines = vec![format!("{status} after step {}", state.step)];
    lines.extend(state.break_at.map(|step| format!("break at step {step}")));
    lines.extend(state.variables.iter().map(|variable| {
        format!("{} = {} ({})", variable.name, variable.setting, variable.setting.describe_range())
    }));
    lines.extend((!state.commands.is_empty()).then(|| format!("commands: {}", state.commands.join(", "))));
    lines
}
