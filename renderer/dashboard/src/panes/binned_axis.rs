//! An axis of equally wide items, such as ranks, that can be zoomed. Where items are too narrow to see,
//! neighbours are put together in bins.

use std::ops::Range;

/// Maps `count` items, and their bins, to screen coordinates along one axis.
#[derive(Clone, PartialEq)]
pub(crate) struct BinnedAxis {
    pub(crate) count: u32,
    /// The number of items in a bin, which is a power of two.
    pub(crate) bin_size: u32,
    /// The indices of the visible bins.
    pub(crate) bins: Range<u32>,
    /// The screen coordinate at which item 0 starts. It is outside the pane if the axis is zoomed.
    pub(crate) origin: f64,
    /// The width of one item, in points.
    pub(crate) pitch: f64,
}

impl BinnedAxis {
    /// Fills `room` with the items between the fractions `from` and `to` of all, in bins that are at least
    /// `least_bin` points wide.
    pub(crate) fn new(count: u32, room: egui::Rangef, [from, to]: [f64; 2], least_bin: f32) -> Self {
        let items = f64::from(count.max(1));
        let pitch = f64::from(room.span().max(1.0)) / (items * (to - from));
        let bin_size = ((f64::from(least_bin) / pitch).ceil() as u32).clamp(1, 1 << 24).next_power_of_two();
        let bin = |fraction: f64| fraction * items / f64::from(bin_size);
        let bins = bin(from) as u32..(bin(to).ceil() as u32).min(count.div_ceil(bin_size));
        Self { count, bin_size, bins, origin: f64::from(room.min) - from * items * pitch, pitch }
    }

    /// The items in this bin.
    pub(crate) fn items(&self, bin: u32) -> Range<u32> {
        bin * self.bin_size..((bin + 1) * self.bin_size).min(self.count)
    }

    /// The screen coordinates that these items cover.
    pub(crate) fn span(&self, items: &Range<u32>) -> egui::Rangef {
        let at = |item: u32| (self.origin + f64::from(item) * self.pitch) as f32;
        egui::Rangef::new(at(items.start), at(items.end))
    }

    /// The bin at this screen coordinate.
    pub(crate) fn bin_at(&self, point: f32) -> u32 {
        ((f64::from(point) - self.origin) / self.pitch) as u32 / self.bin_size
    }
}
