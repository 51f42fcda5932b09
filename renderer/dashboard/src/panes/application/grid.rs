//! The Application pane's view of the ranks in their process grid, with a labelled tile for each rank.
//!
//! The first two axes that have more than one rank span the plane. Any further axes make layers, which are
//! drawn side by side. A *slot* is a rank's index when ranks are sorted by switch and node. A *scene* is the
//! analysed data that one picture shows.

use egui::{Align2, Rect, vec2};
use rankscope_config::view::Zoom;

use crate::canvas::Canvas;
use crate::layout::{best_grid, cut_bottom, cut_left, fit, tile, zoomed};
use crate::panes::{ZoomArea, rank_tile};
use crate::scene::{RankGrid, Scene};
use crate::theme;

/// Draws the grid into `body`, magnified by `zoom`.
pub(crate) fn show(canvas: &mut Canvas, body: Rect, scene: &Scene, grid: &RankGrid, zoom: Zoom) -> ZoomArea {
    canvas.clipped(body, |canvas| layers(canvas, zoomed(body, zoom), scene, grid));
    ZoomArea::new(body, (scene.rank_map.locations.len() as f64).sqrt() / 2.0)
}

/// Draws all layers and the names of the axes into `body`.
fn layers(canvas: &mut Canvas, mut body: Rect, scene: &Scene, RankGrid { dims, places, .. }: &RankGrid) {
    let mut axes = (0..dims.len()).filter(|&axis| dims[axis] > 1);
    let (across, up, deeper) = (axes.next(), axes.next(), axes.collect::<Vec<_>>());
    let along =
        |values: &[u32], axis: Option<usize>, default| axis.map_or(default, |axis| values[axis] as usize);
    let plane = [along(dims, across, 1), along(dims, up, 1)];
    let layers: usize = deeper.iter().map(|&axis| dims[axis] as usize).product();

    cut_left(&mut body, 16.0);
    cut_bottom(&mut body, 16.0);
    let shape = vec2(plane[0] as f32, plane[1] as f32);
    // A very narrow layer is widened, so that its proportions are at most 4 to 1.
    let shape = shape.max(vec2(shape.y, shape.x) / 4.0);
    let layer_grid = best_grid(body.size(), layers, shape);
    let caption = if layers > 1 && body.height() / layer_grid[1] as f32 > 60.0 { 16.0 } else { 0.0 };
    let layer_rects: Vec<Rect> = (0..layers)
        .map(|layer| tile(body, layer_grid, layer, caption / 2.0 + 2.0))
        .map(|room| fit(room.with_min_y(room.top() + caption), shape))
        .collect();

    let gap = (layer_rects[0].width() / plane[0] as f32 / 24.0).min(4.0);
    for (slot, place) in (0..).zip(places).filter_map(|(slot, place)| Some((slot, place.as_ref()?))) {
        let layer =
            deeper.iter().fold(0, |layer, &axis| layer * dims[axis] as usize + place.coords[axis] as usize);
        let (column, row) = (along(&place.coords, across, 0), plane[1] - 1 - along(&place.coords, up, 0));
        let rect = tile(layer_rects[layer], plane, row * plane[0] + column, gap);
        rank_tile(canvas, scene, rect, gap, slot);
        canvas.hit_area(rect, slot..slot + 1, || {
            format!("{}\nat {:?}", scene.rank_tooltip(slot), place.coords)
        });
        if (column, row) == (0, 0) && caption > 0.0 {
            let name: Vec<_> =
                deeper.iter().map(|&axis| format!("axis {axis} = {}", place.coords[axis])).collect();
            let room = layer_rects[layer].with_min_y(rect.top() - caption).with_max_y(rect.top());
            canvas.text_if_fits(room, Align2::LEFT_CENTER, &name.join(", "), theme::NOTE);
        }
    }
    let all = layer_rects.iter().fold(Rect::NOTHING, |all, frame| all.union(*frame));
    if let Some(axis) = across {
        canvas.text(
            all.center_bottom() + vec2(0.0, 4.0),
            Align2::CENTER_TOP,
            &format!("axis {axis} →"),
            theme::NOTE,
            99.0,
        );
    }
    if let Some(axis) = up {
        canvas.vertical_text(
            all.left_center() - vec2(10.0, 0.0),
            &format!("axis {axis} →"),
            theme::NOTE,
            99.0,
        );
    }
}
