//! The tile of one rank.

use egui::Rect;

use crate::canvas::Canvas;
use crate::scene::Scene;

/// A tile for a rank, in the colour of its value, labelled where there is room. It owns half the `gap` round it.
pub(crate) fn rank_tile(canvas: &mut Canvas, scene: &Scene, rect: Rect, gap: f32, slot: u32) {
    let (value, scale) = (scene.values[slot as usize], &scene.scales.rank);
    let fill = canvas.fill(value, scale);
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
