//! The Application pane: the best picture of the work that the run allows.

mod grid;
mod patches;

use egui::Rect;

use super::{heading, legend, rank_bars};
use crate::canvas::Canvas;
use crate::scene::Scene;
use crate::theme;

/// Whether there is nothing better to show than each rank's time.
pub fn shows_rank_bars(scene: &Scene) -> bool {
    scene.projection.patches.is_empty() && grid::dims(scene).is_none()
}

pub fn show(canvas: &mut Canvas, panel: Rect, scene: &Scene) {
    if !scene.projection.patches.is_empty() {
        return patches::show(canvas, panel, scene);
    }
    let grid = grid::dims(scene);
    let note = match grid {
        Some(dims) => {
            format!("Cartesian grid {}", dims.iter().map(u32::to_string).collect::<Vec<_>>().join(" × "))
        }
        None => "compute and MPI functions by rank".into(),
    };
    let mut body = heading(canvas, panel, "Application", theme::TITLE, &note);
    let missing = legend::missing(scene.values.len() < scene.ranks.len());
    legend::colour_bar(canvas, &mut body, &scene.rank_scale, &scene.metric_caption("rank"), &missing);
    match grid {
        Some(dims) => grid::show(canvas, body, scene, dims),
        None => rank_bars::show(canvas, body, scene, &scene.ranks.keys().copied().collect::<Vec<_>>()),
    }
}
