//! The figures under the communication matrix that say how far the traffic travels: the shares that stay
//! within a NUMA domain, a node or a switch, and the share that goes further.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Align2, Rect, vec2};
use rankscope_model::text::percent;

use crate::canvas::Canvas;
use crate::layout::cut_right;
use crate::scene::Scene;
use crate::theme;

/// Writes the shares side by side at the right of `row`, each with its name below it. A share is left out if
/// the machine's description lacks that level.
pub(crate) fn show(canvas: &mut Canvas, row: Rect, scene: &Scene) {
    let (by_distance, rank_map) = (scene.traffic.by_distance, &scene.rank_map);
    let all: f64 = by_distance.iter().sum();
    let has_switches = rank_map.has_switches();
    let parts = [
        ("in NUMA", "within a NUMA domain", rank_map.resources.iter().any(|address| address.numa.is_some())),
        ("in node", "within a node, but not known to stay in one NUMA domain", true),
        ("in switch", "between the nodes of one switch", has_switches),
        if has_switches { ("beyond", "between switches", true) } else { ("off node", "between nodes", true) },
    ];
    let shown: Vec<_> =
        parts.into_iter().zip(by_distance).filter(|((_, _, is_known), _)| *is_known && all > 0.0).collect();
    let mut room = Rect::from_min_size(row.min - vec2(0.0, 2.0), vec2(row.width(), 26.0));
    let style = theme::NOTE.sized(9.5);
    let width = |name: &str| canvas.text_width(name, style).max(30.0) + 9.0;
    let is_roomy = shown.iter().map(|((name, ..), _)| width(name)).sum::<f32>() <= room.width() + 9.0;
    let names: Vec<&str> = shown
        .iter()
        .map(|((name, ..), _)| if is_roomy { name } else { name.trim_start_matches("in ") })
        .collect();
    let widths: Vec<f32> = names.iter().map(|name| width(name)).collect();
    for (((_, meaning, _), sum), (name, width)) in shown.iter().zip(names.into_iter().zip(widths)).rev() {
        let column = cut_right(&mut room, width);
        canvas.text_in(column, Align2::RIGHT_TOP, &percent(sum / all), theme::BODY);
        canvas.text_in(column, Align2::RIGHT_BOTTOM, name, style);
        canvas.tooltip(column, || {
            format!("The share of the {} for traffic {meaning}", scene.traffic_filter.measure)
        });
    }
}
