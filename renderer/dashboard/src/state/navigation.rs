//! Moves the range of shown steps through the run, by key, by drag or by playback.
//!
//! A *position* is a place on the run's axis of steps, counted in steps, or in 10 ms ticks if the run has no
//! steps. A *scene* is the analysed data that one picture shows.

use std::ops::Range;

use egui::Ui;

use super::{Dashboard, StepSelection};
use crate::scene::{RunStatus, Scene};

/// How long playback shows each range of steps.
const SECONDS_PER_PICTURE: f64 = 0.125;
impl Dashboard {
    /// Shows these steps, and stops the playback.
    pub(crate) fn choose(&mut self, steps: StepSelection) {
        self.steps = steps;
        self.playback.stop();
    }

    /// Shows this range of positions, and stops the playback.
    pub(crate) fn go_to(&mut self, positions: Range<u64>) {
        self.choose(StepSelection::Positions(positions));
    }

    /// Returns `range` moved by `by` positions, or as far as the ends of the run allow.
    pub(crate) fn shifted(&self, range: &Range<u64>, by: i64) -> Range<u64> {
        let all = self.step_axis.as_ref().map_or(range.clone(), |step_axis| step_axis.positions.clone());
        let width = (range.end - range.start).min(all.end - all.start);
        let start = range.start.saturating_add_signed(by).clamp(all.start, all.end - width);
        start..start + width
    }

    /// The range from which to move: the one that the user asked for, or else the one that is shown. If the
    /// whole run is shown, it is the first bar of the Steps pane.
    pub(crate) fn range(&self, scene: &Scene) -> Option<Range<u64>> {
        let step_axis = self.step_axis.as_ref()?;
        let first_bar = step_axis.positions.start
            ..(step_axis.positions.start / step_axis.bar_width + 1) * step_axis.bar_width;
        Some(match &self.steps {
            StepSelection::Positions(asked) => asked.clone(),
            _ => scene.range.map_or(first_bar, |range| range.positions()),
        })
    }

    /// Moves forwards or backwards by as many steps as are shown. Returns false if the range could not move,
    /// at an end of the run.
    pub(crate) fn advance(&mut self, scene: &Scene, forwards: bool) -> bool {
        let Some(asked) = self.range(scene) else { return false };
        // Where the recording is coarser than the requested range, more is shown than was asked for. Move
        // past all of it.
        let covers = |shown: &Range<u64>| shown.start <= asked.start && asked.end <= shown.end;
        let shown = scene.range.map(|range| range.positions()).filter(covers).unwrap_or(asked.clone());
        let by = match (scene.range.is_some() || matches!(self.steps, StepSelection::Positions(_)), forwards)
        {
            (false, _) => 0,
            (_, true) => (shown.end - asked.start) as i64,
            (_, false) => -((asked.end - shown.start) as i64),
        };
        let next = StepSelection::Positions(self.shifted(&asked, by));
        std::mem::replace(&mut self.steps, next.clone()) != next
    }

    /// Stops the playback, or starts it. It starts at the beginning unless a range before the end is shown.
    pub(crate) fn toggle_playback(&mut self, scene: &Scene) {
        let Some((range, end)) = self.range(scene).zip(self.step_axis.as_ref().map(|it| it.positions.end))
        else {
            return;
        };
        // `playback.0` is the time at which the next steps are due, NaN before the first, or `None` if
        // stopped.
        if self.playback.0.take().is_none() {
            let from_the_start = range.end >= end || !matches!(self.steps, StepSelection::Positions(_));
            self.go_to(self.shifted(&range, if from_the_start { i64::MIN } else { 0 }));
            self.playback.0 = Some(f64::NAN);
        }
    }

    /// During playback, moves to the next steps when they are due. At the end of a live run, it follows the
    /// run.
    pub(crate) fn play(&mut self, ui: &Ui, scene: &Scene) {
        let (Some(due), StepSelection::Positions(asked)) = (self.playback.0, &self.steps) else { return };
        let now = ui.input(|input| input.time);
        // The scene of a large run takes a while to build. Wait for it, so that no steps are skipped.
        let has_arrived =
            scene.range.is_some_and(|shown| shown.start <= asked.start && asked.end <= shown.end);
        if has_arrived && (due.is_nan() || now >= due) {
            self.playback.0 = Some(now + SECONDS_PER_PICTURE);
            if !due.is_nan() && !self.advance(scene, true) {
                self.choose(if scene.status == RunStatus::Live {
                    StepSelection::Follow
                } else {
                    self.steps.clone()
                });
            }
        }
        ui.ctx().request_repaint_after_secs(SECONDS_PER_PICTURE as f32);
    }
}
