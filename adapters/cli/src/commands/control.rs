//! `rankscope control`: steers a run from the shell.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use clap::{Args, Subcommand, ValueHint};
use rankscope_format::control::{ControlFile, ControlMessage, random_id};
use rankscope_format::{Segment, SegmentReader};
use rankscope_model::record::Record;
use rankscope_model::steering::{Command, LEASE_TIME, Reply, SteeringState};
use rankscope_model::text::printable;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// After this, `status` tells what it knows, and does not wait out a long step.
const STATUS_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(
    disable_help_subcommand = true,
    subcommand_value_name = "ORDER",
    subcommand_help_heading = "Orders"
)]
pub struct ControlArgs {
    /// The run's folder, or one segment-NNN.rankscope in it
    #[arg(value_name = "DIR", value_hint = ValueHint::AnyPath)]
    folder: PathBuf,
    /// The launch to steer, counted from 1 [default: the newest]
    #[arg(long, value_name = "N", global = true)]
    segments: Option<u32>,
    /// How long to wait for the run's answer
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, global = true)]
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
    /// Pause once a step has ended
    Break {
        /// The step's number, or none
        #[arg(value_name = "N", value_parser = break_point, allow_negative_numbers = true)]
        at: Command,
    },
    /// Set a variable on all ranks
    Set {
        name: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Give one of the application's commands
    Do { command: String },
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds")
}

fn break_point(text: &str) -> Result<Command, &'static str> {
    match text.trim() {
        text if text.eq_ignore_ascii_case("none") => Ok(Command::BreakAt(None)),
        text => {
            text.parse().map(|step| Command::BreakAt(Some(step))).or(Err("expected a step number, or none"))
        }
    }
}

pub fn control(ControlArgs { folder, segments, timeout, action }: ControlArgs) -> Result<()> {
    let order = match action.unwrap_or(Action::Status) {
        Action::Status => None,
        Action::Pause => Some(Command::Pause),
        Action::Step => Some(Command::Step),
        Action::Resume => Some(Command::Resume),
        Action::Break { at } => Some(at),
        Action::Set { name, value } => Some(Command::Set { name, value }),
        Action::Do { command } => Some(Command::Custom(command)),
    };
    let segment = Segment::find(&folder, segments)?;
    let mut watch = Watch {
        reader: SegmentReader::new(segment.path()),
        ticket: random_id(),
        panel: None,
        answer: None,
        ended: false,
    };
    watch.catch_up()?;
    ensure!(!watch.ended, "the run has ended");
    let Some(panel) = &watch.panel else {
        bail!("the run is not steerable: it has not called the steer hook")
    };
    order.iter().try_for_each(|order| panel.check(order)).map_err(Error::msg)?;
    let letter = ControlMessage::Request { request_id: watch.ticket, lease: None, command: order.clone() };
    ControlFile::send(&segment, &letter).map_err(Error::msg)?;
    watch.await_answer(&segment, order.as_ref(), timeout)?;

    let lines = watch.panel.map(|panel| describe(&panel, watch.ended)).unwrap_or_default();
    Ok(lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{}", printable(line)))?)
}

/// Follows the panels of a recording.
struct Watch {
    reader: SegmentReader,
    ticket: u64,
    panel: Option<SteeringState>,
    answer: Option<Reply>,
    ended: bool,
}

impl Watch {
    fn catch_up(&mut self) -> Result<()> {
        Ok(self.reader.poll_records(|record| {
            match rankscope_format::decode_unless_batch(record)? {
                Some(Record::Steering(panel)) => {
                    let answer = panel.replies.iter().find(|answer| answer.request_id == self.ticket);
                    self.answer = self.answer.take().or(answer.cloned());
                    self.panel = Some(panel);
                }
                Some(Record::End) => self.ended = true,
                _ => {}
            }
            Ok(ControlFlow::Continue(()))
        })?)
    }

    fn await_answer(&mut self, segment: &Segment, order: Option<&Command>, timeout: Duration) -> Result<()> {
        let (started, mut is_read) = (Instant::now(), false);
        loop {
            std::thread::sleep(POLL_INTERVAL);
            self.catch_up()?;
            is_read = is_read || !ControlFile::has_messages(segment);
            let (waited, is_paused) =
                (started.elapsed(), self.panel.as_ref().is_some_and(|panel| panel.paused));
            match &self.answer {
                Some(Reply { refusal: Some(refusal), .. }) => bail!("{refusal}"),
                Some(_) if order != Some(&Command::Step) || is_paused || self.ended => return Ok(()),
                Some(_) => ensure!(
                    waited < timeout,
                    "the step is still going after {timeout:?}; it pauses at its end"
                ),
                None if self.ended => bail!("the run has ended without taking the order"),
                None if !is_read => ensure!(
                    waited < timeout.min(2 * LEASE_TIME),
                    "the run does not read its orders; it has been killed or stopped"
                ),
                None if order.is_none() && waited >= timeout.min(STATUS_PATIENCE) => return Ok(()),
                None => ensure!(
                    waited < timeout,
                    "the run has not come to a steer hook in {timeout:?}; it takes the order when it does"
                ),
            }
        }
    }
}

fn describe(panel: &SteeringState, ended: bool) -> Vec<String> {
    let state = match (ended, panel.paused) {
        (true, _) => "ended",
        (_, true) => "paused",
        _ => "running",
    };
    let mut lines = vec![format!("{state} after step {}", panel.step)];
    lines.extend(panel.break_at.map(|step| format!("break at step {step}")));
    lines.extend(panel.variables.iter().map(|variable| {
        format!("{} = {} ({})", variable.name, variable.setting, variable.setting.describe_range())
    }));
    lines.extend((!panel.commands.is_empty()).then(|| format!("commands: {}", panel.commands.join(", "))));
    lines
}
