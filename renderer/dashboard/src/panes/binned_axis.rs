//! Bins along an axis.

use std::ops::Range;

/// `count` things along a line, of which a zoom shows a part, in bins that are wide enough to be seen.
#[derive(Clone, PartialEq)]
pub(crate) struct Ruler {
    pub(crate) count: u32,
    /// The things in a bin.
    pub(crate) side: u32,
    /// The bins that are in sight.
    pub(crate) bins: Range<u32>,
    /// Where the first thing starts, and the length of each, in points.
    pub(crate) origin: f64,
    pub(crate) pitch: f64,
}

impl Ruler {
    pub(crate) fn new(count: u32, room: egui::Rangef, [from, to]: [f64; 2], least_bin: f32) -> Self {
        let things = f64::from(count.max(1));
        let pitch = f64::from(room.span().max(1.0)) / (things * (to - from));
        let side = ((f64::from(least_bin) / pitch).ceil() as u32).clamp(1, 1 << 24).next_power_of_two();
        let bin = |fraction: f64| fraction * things / f64::from(side);
        let bins = bin(from) as u32..(bin(to).ceil() as u32).min(count.div_ceil(side));
        Self { count, side, bins, origin: f64::from(room.min) - from * things * pitch, pitch }
    }

    pub(crate) fn things(&self, bin: u32) -> Range<u32> {
        bin * self.side..((bin + 1) * self.side).min(self.count)
    }

    pub(crate) fn span(&self, things: &Range<u32>) -> egui::Rangef {
        let at = |thing: u32| (self.origin + f64::from(thing) * self.pitch) as f32;
        egui::Rangef::new(at(things.start), at(things.end))
    }

    pub(crate) fn bin_at(&self, point: f32) -> u32 {
        ((f64::from(point) - self.origin) / self.pitch) as u32 / self.side
    }
}
