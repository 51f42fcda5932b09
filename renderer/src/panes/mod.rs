//! The parts of the dashboard, each of which draws one region of a scene.

pub mod application;
pub mod banner;
pub mod communication;
pub mod detail;
pub mod header;
mod histogram;
pub mod legend;
pub mod machine;
mod rank_bars;
mod stall;
pub mod steps;

use std::ops::Range;

use egui::{Align2, Rect, vec2};
use rankscope_config::view::Zoom;

use crate::canvas::Canvas;
use crate::layout::cut_top;
use crate::scene::Scene;
use crate::theme::{self, Type};

/// A pane's room.
#[derive(Clone, Copy)]
pub struct Pane {
    pub heading: Rect,
    pub body: Rect,
    /// A window's menus take the right of the heading, and say some of what a picture must write out.
    pub has_menus: bool,
}

impl Pane {
    pub fn new(panel: Rect) -> Self {
        let mut body = panel.shrink2(vec2(14.0, 0.0)).with_max_y(panel.bottom() - 8.0);
        Self { heading: cut_top(&mut body, 36.0), body, has_menus: false }
    }

    /// Writes the title, and at the right the first of `notes` that fits; the last is cut short if need be.
    pub fn title(&self, canvas: &Canvas, title: &str, style: Type, notes: &[&str]) {
        let title = canvas.text_in(self.heading, Align2::LEFT_CENTER, title, style);
        let room = self.heading.with_min_x(title.right() + 14.0);
        let fitting = notes.iter().find(|note| canvas.width(note, theme::NOTE) <= room.width());
        canvas.text_in(room, Align2::RIGHT_CENTER, fitting.or(notes.last()).unwrap_or(&""), theme::NOTE);
    }
}

/// The part of a pane that zooms and pans.
#[derive(Clone, Copy)]
pub struct Stage {
    pub area: Rect,
    /// The greatest zoom that shows anything new.
    pub most: f64,
    /// A drag turns it.
    pub orbits: bool,
}

impl Stage {
    fn new(area: Rect, most: f64) -> Self {
        Self { area, most: most.clamp(1.0, Zoom::MAX_FACTOR), orbits: false }
    }
}

/// `count` things along a line, of which a zoom shows a part, in bins that are wide enough to be seen.
#[derive(Clone, PartialEq)]
struct Ruler {
    count: u32,
    /// The things in a bin.
    side: u32,
    /// The bins that are in sight.
    bins: Range<u32>,
    /// Where the first thing starts, and the length of each, in points.
    origin: f64,
    pitch: f64,
}

impl Ruler {
    fn new(count: u32, room: egui::Rangef, [from, to]: [f64; 2], least_bin: f32) -> Self {
        let things = f64::from(count.max(1));
        let pitch = f64::from(room.span().max(1.0)) / (things * (to - from));
        let side = ((f64::from(least_bin) / pitch).ceil() as u32).clamp(1, 1 << 24).next_power_of_two();
        let bin = |fraction: f64| fraction * things / f64::from(side);
        let bins = bin(from) as u32..(bin(to).ceil() as u32).min(count.div_ceil(side));
        Self { count, side, bins, origin: f64::from(room.min) - from * things * pitch, pitch }
    }

    fn things(&self, bin: u32) -> Range<u32> {
        bin * self.side..((bin + 1) * self.side).min(self.count)
    }

    fn span(&self, things: &Range<u32>) -> egui::Rangef {
        let at = |thing: u32| (self.origin + f64::from(thing) * self.pitch) as f32;
        egui::Rangef::new(at(things.start), at(things.end))
    }

    fn bin_at(&self, point: f32) -> u32 {
        ((f64::from(point) - self.origin) / self.pitch) as u32 / self.side
    }
}

/// A tile for a rank, in the colour of its value, labelled where there is room. It owns half the `gap` round it.
fn rank_tile(canvas: &mut Canvas, scene: &Scene, rect: Rect, gap: f32, slot: u32) {
    let (value, scale) = (scene.values[slot as usize], &scene.scales.rank);
    let fill = canvas.fill(value, scale);
    canvas.cell(rect, fill);
    canvas.tile_text(rect, fill, || {
        // Small tiles leave the unit to the legend.
        let digits =
            if rect.width() < 60.0 && !value.is_nan() { scale.unit.digits(value) } else { scale.show(value) };
        [format!("r{}", scene.site.rank(slot)), digits]
    });
    let pitch = rect.expand(gap / 2.0);
    canvas.mark_if(&(slot..slot + 1), pitch);
    canvas.target(pitch, slot..slot + 1, || scene.rank_tooltip(slot));
}
