//! Rank 0's side of steering: turns letters into decrees, and keeps the panel that tells of them.

use rankscope_format::control::{ControlMessage, Lease};
use rankscope_model::limits::CONTROLS;
use rankscope_model::record::Record;
use rankscope_model::steering::{Command, Reply, Setting, SteeringState, TimelineMarker, Variable};

use super::decree::{Decree, Value};
use crate::fault::warn;

/// How often a paused run shows that it lives.
const SIGN_OF_LIFE_NS: u64 = 5_000_000_000;

/// Who has ordered a pause or a break: a window, or else the shell.
type Holder = Option<Lease>;

#[derive(Default)]
pub struct Helm {
    panel: SteeringState,
    position: u64,
    /// While there is one the run is paused, or will be at its next hook.
    pause: Option<Holder>,
    break_holder: Holder,
    /// This hook returns, pause or not.
    leaving: bool,
    marks: Vec<TimelineMarker>,
    changed: bool,
    told_ns: u64,
}

impl Helm {
    /// Shows a variable as the application has it now, or with no `setting` a command.
    pub fn offer(&mut self, name: &str, setting: Option<Setting>) {
        let SteeringState { variables, commands, .. } = &mut self.panel;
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

    /// The run has come to a hook, after `position` steps of which the last was `step`.
    pub fn arrive(&mut self, position: u64, step: i64) {
        (self.position, self.panel.step, self.leaving) = (position, step, false);
        if self.panel.break_at.take_if(|at| *at <= step).is_some() {
            self.pause_for(self.break_holder);
            self.mark("paused at a break".into());
        }
    }

    /// What all ranks must hear next. `None` while the run stays paused.
    pub fn decide(
        &mut self,
        mut letters: impl Iterator<Item = ControlMessage>,
        now_ns: u64,
    ) -> Option<Decree> {
        while !self.leaving
            && let Some(letter) = letters.next()
        {
            if let Some(change) = self.read(letter) {
                return Some(change);
            }
        }
        let stays = self.pause.is_some() && !self.leaving;
        let was_paused = std::mem::replace(&mut self.panel.paused, stays);
        self.changed |= was_paused != stays || (stays && now_ns >= self.told_ns + SIGN_OF_LIFE_NS);
        if was_paused {
            self.panel.paused_until_ns = now_ns;
        }
        match (was_paused, stays) {
            (_, false) => Some(Decree::Go),
            (false, true) => Some(Decree::Hold),
            (true, true) => None,
        }
    }

    fn read(&mut self, letter: ControlMessage) -> Option<Decree> {
        match letter {
            ControlMessage::Request { request_id: ticket, lease, command: order } => {
                let outcome = order.map_or(Ok(None), |order| self.obey(&order, lease));
                self.panel
                    .replies
                    .push(Reply { request_id: ticket, refusal: outcome.as_ref().err().cloned() });
                self.changed = true;
                return outcome.ok().flatten();
            }
            ControlMessage::Gone(lease) => {
                self.changed |= self.break_holder == Some(lease) && self.panel.break_at.take().is_some();
                if self.pause.take_if(|holder| *holder == Some(lease)).is_some() {
                    self.mark("resumed, as its window has gone".into());
                }
            }
            ControlMessage::Alive(_) => {}
        }
        None
    }

    fn obey(&mut self, order: &Command, from: Holder) -> Result<Option<Decree>, String> {
        self.panel.check(order)?;
        match order {
            Command::Pause | Command::Step => {
                if self.pause.is_none() {
                    self.mark("paused".into());
                }
                self.pause_for(from);
                if *order == Command::Step {
                    (self.pause, self.leaving) = (Some(from), true);
                }
            }
            Command::Resume => {
                if self.pause.take().is_some() {
                    self.mark("resumed".into());
                }
            }
            Command::BreakAt(step) => (self.panel.break_at, self.break_holder) = (*step, from),
            Command::Set { name, value } => {
                let (index, setting) = self.panel.parse_change(name, value)?;
                self.panel.variables[index].setting = setting;
                let name = self.panel.variables[index].name.clone();
                self.mark(format!("{name} = {setting}"));
                let value = match setting {
                    Setting::Integer { value, .. } => Value::Integer(value),
                    Setting::Real { value, .. } => Value::Real(value),
                    Setting::Flag { value } => Value::Flag(value),
                };
                return Ok(Some(Decree::Change(name, value)));
            }
            Command::Custom(name) => {
                let name = self.panel.find_command(name)?.to_owned();
                self.mark(name.clone());
                // Only the application can carry it out. Leaving also keeps the next from merging with it.
                self.leaving = true;
                return Ok(Some(Decree::Change(name, Value::Command)));
            }
        }
        Ok(None)
    }

    /// A pause from the shell does not become a window's by being ordered again.
    fn pause_for(&mut self, holder: Holder) {
        if self.pause != Some(None) {
            self.pause = Some(holder);
        }
    }

    fn mark(&mut self, text: String) {
        self.marks.push(TimelineMarker { position: self.position, step: self.panel.step, text });
        self.changed = true;
    }

    /// Whether a controller waits for the news.
    pub fn is_awaited(&self) -> bool {
        self.changed && (self.panel.paused || !self.marks.is_empty() || !self.panel.replies.is_empty())
    }

    /// The new marks and the panel, if anything has changed or if `anyway`.
    pub fn news(&mut self, anyway: bool, now_ns: u64) -> Vec<Record> {
        if !std::mem::take(&mut self.changed) && !anyway {
            return Vec::new();
        }
        self.told_ns = now_ns;
        let answers = std::mem::take(&mut self.panel.replies);
        let panel = Record::Steering(SteeringState { replies: answers, ..self.panel.clone() });
        self.marks.drain(..).map(Record::Marker).chain([panel]).collect()
    }
}

#[cfg(test)]
mod tests;
