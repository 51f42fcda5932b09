//! Rank 0's steering logic, with no I/O. It turns users' requests into decisions for all ranks, and keeps the
//! steering state (the pause, the break and the variables) that viewers show.
//!
//! A viewer's window holds a *lease*, an ID that it keeps renewing while it is open, and that lapses when it goes
//! away. A pause or a break that the window asked for then ends too. A *break* is a request to pause at a given
//! step.

use rankscope_format::control::{ControlMessage, Lease};
use rankscope_model::limits::CONTROLS;
use rankscope_model::record::Record;
use rankscope_model::steering::{Command, Reply, Setting, SteeringState, TimelineMarker, Variable};
use rankscope_recorder::guard::warn;

use super::broadcast::{SteeringBroadcast, Value};

/// How often a paused run repeats its state, to show that it is alive.
const HEARTBEAT_NS: u64 = 5_000_000_000;

/// Who asked for a pause or a break: a window's lease, or `None` for a command in the shell.
type Holder = Option<Lease>;

#[derive(Default)]
pub(crate) struct SteeringController {
    state: SteeringState,
    /// How many steps had ended at the current hook.
    position: u64,
    /// Who has paused the run. While it is set, the run is paused, or will be at its next hook.
    pause: Option<Holder>,
    break_holder: Holder,
    /// Whether the current hook returns even if the run is paused, as it does for a single step.
    leaving: bool,
    /// The timeline markers that have not been published yet.
    markers: Vec<TimelineMarker>,
    /// Whether there is anything new to publish.
    changed: bool,
    published_ns: u64,
}

impl SteeringController {
    /// Lists a variable with its current value or, with no `setting`, a command.
    pub(crate) fn offer(&mut self, name: &str, setting: Option<Setting>) {
        let SteeringState { variables, commands, .. } = &mut self.state;
        let is_full = variables.len() + commands.len() == CONTROLS;
        match (setting, variables.iter_mut().find(|variable| variable.name == name)) {
            (Some(setting), Some(known)) => {
                self.changed |= std::mem::replace(&mut known.setting, setting) != setting;
                return;
            }
            (None, _) if commands.iter().any(|known| known == name) => return,
            _ if is_full => {
                return warn("controls", || {
                    format!("more than {CONTROLS} variables and commands are offered; the rest are left out")
                });
            }
            (Some(setting), None) => variables.push(Variable { name: name.into(), setting }),
            (None, _) => commands.push(name.into()),
        }
        self.changed = true;
    }

    /// Notes that the run has reached a hook after `position` steps, the last of which had the number `step`.
    pub(crate) fn arrive(&mut self, position: u64, step: i64) {
        (self.position, self.state.step, self.leaving) = (position, step, false);
        if self.state.break_at.take_if(|at| *at <= step).is_some() {
            self.pause_for(self.break_holder);
            self.add_marker("paused at a break".into());
        }
    }

    /// Handles requests until there is something to broadcast, and returns that. `None` means that the run stays
    /// paused.
    pub(crate) fn decide(
        &mut self,
        mut inbox: impl Iterator<Item = ControlMessage>,
        now_ns: u64,
    ) -> Option<SteeringBroadcast> {
        while !self.leaving
            && let Some(message) = inbox.next()
        {
            if let Some(change) = self.handle_message(message) {
                return Some(change);
            }
        }
        let stays = self.pause.is_some() && !self.leaving;
        let was_paused = std::mem::replace(&mut self.state.paused, stays);
        self.changed |= was_paused != stays || (stays && now_ns >= self.published_ns + HEARTBEAT_NS);
        if was_paused {
            self.state.paused_until_ns = now_ns;
        }
        match (was_paused, stays) {
            (_, false) => Some(SteeringBroadcast::Continue),
            (false, true) => Some(SteeringBroadcast::Pause),
            (true, true) => None,
        }
    }

    fn handle_message(&mut self, message: ControlMessage) -> Option<SteeringBroadcast> {
        match message {
            ControlMessage::Request { request_id, lease, command } => {
                let outcome = command.map_or(Ok(None), |command| self.execute(&command, lease));
                self.state.replies.push(Reply { request_id, refusal: outcome.as_ref().err().cloned() });
                self.changed = true;
                return outcome.ok().flatten();
            }
            ControlMessage::Gone(lease) => {
                self.changed |= self.break_holder == Some(lease) && self.state.break_at.take().is_some();
                if self.pause.take_if(|holder| *holder == Some(lease)).is_some() {
                    self.add_marker("resumed, as its window has gone".into());
                }
            }
            ControlMessage::Alive(_) => {}
        }
        None
    }

    /// Carries out a user's command. Returns the change to broadcast, if any, or the reason for refusing it.
    fn execute(&mut self, command: &Command, from: Holder) -> Result<Option<SteeringBroadcast>, String> {
        self.state.check(command)?;
        match command {
            Command::Pause | Command::Step => {
                if self.pause.is_none() {
                    self.add_marker("paused".into());
                }
                self.pause_for(from);
                if *command == Command::Step {
                    (self.pause, self.leaving) = (Some(from), true);
                }
            }
            Command::Resume => {
                if self.pause.take().is_some() {
                    self.add_marker("resumed".into());
                }
            }
            // The writer thread carries this out, and does not pass it on.
            Command::Trace(_) => {}
            Command::BreakAt(step) => (self.state.break_at, self.break_holder) = (*step, from),
            Command::Set { name, value } => {
                let (index, setting) = self.state.parse_change(name, value)?;
                self.state.variables[index].setting = setting;
                let name = self.state.variables[index].name.clone();
                self.add_marker(format!("{name} = {setting}"));
                let value = match setting {
                    Setting::Integer { value, .. } => Value::Integer(value),
                    Setting::Real { value, .. } => Value::Real(value),
                    Setting::Flag { value } => Value::Flag(value),
                };
                return Ok(Some(SteeringBroadcast::Change(name, value)));
            }
            Command::Custom(name) => {
                let name = self.state.find_command(name)?.to_owned();
                self.add_marker(name.clone());
                // Only the application can run the command, so the hook must return. That also keeps two of the
                // same command from merging into one.
                self.leaving = true;
                return Ok(Some(SteeringBroadcast::Change(name, Value::Command)));
            }
        }
        Ok(None)
    }

    /// Pauses the run for `holder`. A pause from the shell stays the shell's, so that it outlasts any window.
    fn pause_for(&mut self, holder: Holder) {
        if self.pause != Some(None) {
            self.pause = Some(holder);
        }
    }

    fn add_marker(&mut self, text: String) {
        self.markers.push(TimelineMarker { position: self.position, step: self.state.step, text });
        self.changed = true;
    }

    /// Returns the new markers and the steering state, if anything has changed or `force` is set.
    pub(crate) fn take_records(&mut self, force: bool, now_ns: u64) -> Vec<Record> {
        if !std::mem::take(&mut self.changed) && !force {
            return Vec::new();
        }
        self.published_ns = now_ns;
        let answers = std::mem::take(&mut self.state.replies);
        let state = Record::Steering(SteeringState { replies: answers, ..self.state.clone() });
        self.markers.drain(..).map(Record::Marker).chain([state]).collect()
    }
}

#[cfg(test)]
mod tests;
