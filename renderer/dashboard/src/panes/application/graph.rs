//! The Application pane's view of the ranks as a graph: a tile for each rank, and a line between neighbours.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Pos2, Rect, Stroke, Vec2, pos2};
use rankscope_analysis::patterns::NeighbourGraph;
use rankscope_config::view::Zoom;

use crate::canvas::Canvas;
use crate::layout::{fit, zoomed};
use crate::panes::{ZoomArea, rank_tile};
use crate::scene::Scene;

/// The least and the greatest side of a tile, as a share of the distance between neighbours.
const TILE_SIDE: [f32; 2] = [0.2, 0.6];

/// Draws the graph into `body`, magnified by `zoom`.
pub(crate) fn show(
    canvas: &mut Canvas,
    body: Rect,
    scene: &Scene,
    graph: &NeighbourGraph,
    zoom: Zoom,
) -> ZoomArea {
    let mut places = Vec::from_iter(graph.ranks.iter().map(|&(_, place)| Pos2::from(place)));
    // The graph's longer side follows the pane's.
    if (Rect::from_points(&places).aspect_ratio() > 1.0) != (body.aspect_ratio() > 1.0) {
        places.iter_mut().for_each(|place| *place = pos2(place.y, place.x));
    }
    let distances =
        places.iter().enumerate().flat_map(|(at, a)| places[..at].iter().map(|b| (*a - *b).abs().max_elem()));
    let side = (0.9 * distances.fold(f32::MAX, f32::min)).clamp(TILE_SIDE[0], TILE_SIDE[1]);
    let hull = Rect::from_points(&places).expand(side / 2.0);
    let area = fit(zoomed(body.shrink(4.0), zoom), hull.size());
    let scale = area.width() / hull.width();
    let centre = |at: usize| area.min + (places[at] - hull.min) * scale;
    canvas.clipped(body, |canvas| {
        // Lines are drawn over tiles, so each ends at the edges of its two.
        let line = |&[a, b]: &[usize; 2]| {
            let along = centre(b) - centre(a);
            let inside = along * (side * scale / 2.0 / along.abs().max_elem()).min(0.5);
            [centre(a) + inside, centre(b) - inside]
        };
        canvas.lines(&Vec::from_iter(graph.edges.iter().map(line)), Stroke::new(1.0, canvas.palette.muted));
        for (at, slot) in
            graph.ranks.iter().enumerate().filter_map(|(at, it)| Some((at, scene.rank_map.slot(it.0)?)))
        {
            rank_tile(
                canvas,
                scene,
                Rect::from_center_size(centre(at), Vec2::splat(side * scale)),
                2.0,
                slot,
            );
        }
    });
    ZoomArea::new(body, (graph.ranks.len() as f64).sqrt())
}
