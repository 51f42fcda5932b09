//! Steers a job that records into the folder `out`, through `rankscope control`, and waits for the effects.

use rankscope_format::Segment;
use rankscope_model::steering::SteeringState;

use crate::process::{Running, wait_for};
use crate::sandbox::Sandbox;

impl Sandbox {
    /// Starts a job that records into `out`, and waits until it offers the command `stop`.
    #[track_caller]
    pub fn start_steerable(&self, line: &str) -> Running {
        let job = self.start(&format!("RANKSCOPE_OUTPUT=out RANKSCOPE_DISPLAY=none {line}"));
        self.await_steering("the controls", |state| state.find_command("stop").is_ok());
        job
    }

    /// Waits until the steering state in the recording satisfies `is_wanted`, and returns it.
    #[track_caller]
    pub fn await_steering(&self, what: &str, is_wanted: impl Fn(&SteeringState) -> bool) -> SteeringState {
        wait_for(what, || {
            Segment::find(&self.path("out"), None).ok()?;
            self.load("out").annotations.steering.filter(&is_wanted)
        })
    }

    /// Sends a steering command that must succeed, and returns the last step that had ended by then.
    #[track_caller]
    pub fn control(&self, command: &str) -> i64 {
        let status = self.run(&format!("rankscope control out {command}")).clean().stdout;
        status.lines().next().and_then(|line| line.rsplit(' ').next()?.parse().ok()).unwrap()
    }

    /// Resumes the job until `step` has ended, and waits until that step of every rank is in the recording.
    #[track_caller]
    pub fn run_to(&self, step: i64) {
        self.control(&format!("break {step}"));
        self.control("resume");
        self.await_steering("the break", |state| state.paused && state.step == step);
        self.await_steps(step);
    }

    /// Waits until the recording has exactly this many steps of every rank.
    #[track_caller]
    pub fn await_steps(&self, steps: i64) {
        wait_for("every rank's steps", || {
            let run = self.load("out");
            let arrived = run.ranks.values().filter(|rank| rank.total.steps.count == steps as u64);
            (arrived.count() == run.launch.ranks as usize).then_some(())
        });
    }
}
