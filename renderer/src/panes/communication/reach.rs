//! How far the traffic goes: the shares within a NUMA domain, a node, a switch, and beyond.

use egui::{Align2, Rect, vec2};
use rankscope_model::text::percent;

use crate::canvas::Canvas;
use crate::layout::tile;
use crate::scene::Scene;
use crate::theme;

/// Writes the shares side by side, in the two lines that start at `row`.
pub fn show(canvas: &mut Canvas, row: Rect, scene: &Scene) {
    let (reach, site) = (scene.traffic.reach, &scene.site);
    let all: f64 = reach.iter().sum();
    let has_switches = site.has_switches();
    let parts = [
        ("in NUMA", "within a NUMA domain", site.addresses.iter().any(|address| address.numa.is_some())),
        ("in node", "within a node, but not known to stay in one NUMA domain", true),
        ("in switch", "between the nodes of one switch", has_switches),
        if has_switches { ("beyond", "between switches", true) } else { ("off node", "between nodes", true) },
    ];
    let shown: Vec<_> =
        parts.into_iter().zip(reach).filter(|((_, _, is_known), _)| *is_known && all > 0.0).collect();
    let room = Rect::from_min_size(row.min - vec2(0.0, 2.0), vec2(row.width(), 26.0));
    for (index, ((name, meaning, _), sum)) in shown.iter().enumerate() {
        let column = tile(room, [4, 1], 4 - shown.len() + index, 0.0);
        canvas.text_in(column, Align2::RIGHT_TOP, &percent(sum / all), theme::BODY);
        if !canvas.label(column.shrink2(vec2(1.0, 0.0)), Align2::RIGHT_BOTTOM, name, theme::NOTE.sized(9.5)) {
            canvas.text_in(
                column,
                Align2::RIGHT_BOTTOM,
                name.trim_start_matches("in "),
                theme::NOTE.sized(9.5),
            );
        }
        canvas.tooltip(column, || format!("The share of the {} that is {meaning}", scene.filter.measure));
    }
}
