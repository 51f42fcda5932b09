//! The tile of one rank, as the Machine pane and the grid view draw it.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::Rect;

use crate::canvas::Canvas;
use crate::scene::Scene;

/// Draws a tile in the colour of the rank's value, labelled if there is room. `slot` is the rank's index in
/// the scene's lists. The tile's hit area and highlight extend over half of the `gap` around it.
pub(crate) fn rank_tile(canvas: &mut Canvas, scene: &Scene, rect: Rect, gap: f32, slot: u32) {
    let (value, scale) = (scene.shown_values[slot as usize], &scene.scales.rank);
    let fill = canvas.value_fill(value, scale);
    canvas.cell(rect, fill);
    canvas.tile_text(rect, fill, || {
        // A small tile omits the unit, which the legend shows.
        let digits = if rect.width() < 60.0 && !value.is_nan() {
            scale.unit.digits(value)
        } else {
            scale.format(value)
        };
        [format!("r{}", scene.rank_map.rank(slot)), digits]
    });
    let pitch = rect.expand(gap / 2.0);
    canvas.highlight_if_chosen(&(slot..slot + 1), pitch);
    canvas.hit_area(pitch, slot..slot + 1, || scene.rank_tooltip(slot));
}
