//! Which steps are shown, and moving through them.

use std::ops::Range;

use egui::Ui;

use super::{Dashboard, StepSelection};
use crate::scene::{RunStatus, Scene};

const SECONDS_A_PICTURE: f64 = 0.125;
impl Dashboard {
    pub(crate) fn choose(&mut self, steps: StepSelection) {
        self.steps = steps;
        self.playback.stop();
    }

    pub(crate) fn go_to(&mut self, positions: Range<u64>) {
        self.choose(StepSelection::Positions(positions));
    }

    /// `range`, moved as far towards `by` as the run allows.
    pub(crate) fn shifted(&self, range: &Range<u64>, by: i64) -> Range<u64> {
        let all = self.timeline.as_ref().map_or(range.clone(), |timeline| timeline.positions.clone());
        let width = (range.end - range.start).min(all.end - all.start);
        let start = range.start.saturating_add_signed(by).clamp(all.start, all.end - width);
        start..start + width
    }

    /// The steps that are asked for, if they are not all; else the first bar's.
    pub(crate) fn range(&self, scene: &Scene) -> Option<Range<u64>> {
        let timeline = self.timeline.as_ref()?;
        let first_bar = timeline.positions.start
            ..(timeline.positions.start / timeline.bar_width + 1) * timeline.bar_width;
        Some(match &self.steps {
            StepSelection::Positions(asked) => asked.clone(),
            _ => scene.window.map_or(first_bar, |window| window.positions()),
        })
    }

    /// Moves on, or back, by as many steps as are shown. False at the end of the run.
    pub(crate) fn turn(&mut self, scene: &Scene, forwards: bool) -> bool {
        let Some(asked) = self.range(scene) else { return false };
        // Where the recording is coarser than what was asked for, all that is shown is left behind.
        let covers = |shown: &Range<u64>| shown.start <= asked.start && asked.end <= shown.end;
        let shown = scene.window.map(|window| window.positions()).filter(covers).unwrap_or(asked.clone());
        let by = match (scene.window.is_some() || matches!(self.steps, StepSelection::Positions(_)), forwards)
        {
            (false, _) => 0,
            (_, true) => (shown.end - asked.start) as i64,
            (_, false) => -((asked.end - shown.start) as i64),
        };
        let next = StepSelection::Positions(self.shifted(&asked, by));
        std::mem::replace(&mut self.steps, next.clone()) != next
    }

    pub(crate) fn toggle_playback(&mut self, scene: &Scene) {
        let Some((range, end)) = self.range(scene).zip(self.timeline.as_ref().map(|it| it.positions.end))
        else {
            return;
        };
        if self.playback.0.take().is_none() {
            let from_the_start = range.end >= end || !matches!(self.steps, StepSelection::Positions(_));
            self.go_to(self.shifted(&range, if from_the_start { i64::MIN } else { 0 }));
            self.playback.0 = Some(f64::NAN);
        }
    }

    pub(crate) fn play(&mut self, ui: &Ui, scene: &Scene) {
        let (Some(due), StepSelection::Positions(asked)) = (self.playback.0, &self.steps) else { return };
        let now = ui.input(|input| input.time);
        // The scene of a large run takes a while; no steps are skipped for that.
        let has_arrived =
            scene.window.is_some_and(|shown| shown.start <= asked.start && asked.end <= shown.end);
        if has_arrived && (due.is_nan() || now >= due) {
            self.playback.0 = Some(now + SECONDS_A_PICTURE);
            if !due.is_nan() && !self.turn(scene, true) {
                self.choose(if scene.status == RunStatus::Live {
                    StepSelection::Follow
                } else {
                    self.steps.clone()
                });
            }
        }
        ui.ctx().request_repaint_after_secs(SECONDS_A_PICTURE as f32);
    }
}
