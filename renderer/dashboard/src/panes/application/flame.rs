//! The Application pane's flame graph: the sampled call stacks, merged, with the outermost function at the top.
//!
//! A box's width is its function's time, as the mean over the ranks. Its colour is how much more time the selected
//! ranks spend there than the others. Without a selection, the rank with the highest value of the metric is compared.
//! A *slot* is a rank's index when ranks are sorted by switch and node. A *scene* is the analysed data that one picture
//! shows.

use egui::{Align2, Rect, vec2};
use rankscope_analysis::sampled::FlameNode;
use rankscope_config::view::Zoom;
use rankscope_model::text::{count, duration, percent};

use crate::canvas::Canvas;
use crate::panes::{Pane, ZoomArea, legend};
use crate::scale::Scale;
use crate::scene::Scene;
use crate::theme;

/// The least and the greatest height of a row.
const ROW_HEIGHTS: [f32; 2] = [13.0, 24.0];
/// The scale covers at least this share of the whole time, so that the noise of sampling stays pale.
const MIN_SCALE_SHARE: f64 = 0.2;
/// A larger selection is represented by this many of its ranks, evenly spread.
const MAX_COMPARED: usize = 1024;

/// Returns the height of a wide pane that has room for all rows, or `None` if there are no samples.
pub(crate) fn pane_height(scene: &Scene) -> Option<f32> {
    const HEADING_AND_LEGEND: f32 = 92.0;
    const LEAST_VISIBLE_SHARE: f64 = 0.002;
    let visible =
        scene.flame.nodes.iter().filter(|node| node.mean_ns > LEAST_VISIBLE_SHARE * scene.flame.total_ns);
    Some(HEADING_AND_LEGEND + (visible.map(|node| node.depth).max()? + 1) as f32 * ROW_HEIGHTS[1])
}

/// Draws the graph as a pane of its own.
pub(crate) fn show_alone(canvas: &mut Canvas, pane: Pane, scene: &Scene) {
    let (_, note) = show(canvas, pane.body, scene, Zoom::default());
    pane.title(canvas, "Flame graph", theme::TITLE, &[&note]);
}

/// Draws the graph into `body`. Returns the part that can be zoomed, and a note for the title.
pub(crate) fn show(canvas: &mut Canvas, mut body: Rect, scene: &Scene, zoom: Zoom) -> (ZoomArea, String) {
    let (graph, functions) = (&scene.flame, scene.symbols.functions());
    let selected = canvas.input.selected.slots();
    let slots =
        if selected.is_empty() { &scene.highest_slots[..scene.highest_slots.len().min(1)] } else { selected };
    let compared = slots.iter().step_by(slots.len().div_ceil(MAX_COMPARED).max(1));
    let (own_ns, _) = graph.means_of(compared.map(|&slot| scene.rank_map.rank(slot)));
    // The mean over all ranks includes the compared ones.
    let others = graph.rank_count().saturating_sub(slots.len());
    let factor =
        if others == 0 || slots.is_empty() { 0.0 } else { graph.rank_count() as f64 / others as f64 };
    let excess_ns = |at: usize| (own_ns[at] - graph.nodes[at].mean_ns) * factor;
    let extreme_ns =
        (0..graph.nodes.len()).map(|at| excess_ns(at).abs()).fold(MIN_SCALE_SHARE * graph.total_ns, f64::max);
    let scale = Scale::diverging(extreme_ns, "ns");
    let whose = match slots {
        [slot] => format!("rank {}", scene.rank_map.rank(*slot)),
        _ => format!("the {} selected ranks", slots.len()),
    };
    let caption = format!("time on {whose} minus the others, {}, estimated", scene.basis.describe());
    legend::colour_bar(canvas, &mut body, &scale, &caption, &[]);

    let [from, to] = zoom.span(0);
    let x = |ns: f64| body.left() + ((ns / graph.total_ns - from) / (to - from)) as f32 * body.width();
    let span = |node: &FlameNode| {
        x(node.start_ns).max(body.left())..=x(node.start_ns + node.mean_ns).min(body.right())
    };
    let width = |node: &FlameNode| span(node).end() - span(node).start();
    let visible =
        Vec::from_iter(graph.nodes.iter().enumerate().filter(|(_, node)| width(node) >= canvas.least_bin));
    let rows = visible.iter().map(|(_, node)| node.depth + 1).max().unwrap_or(1);
    // If the rows do not fit, the outer functions that span the whole width are left out.
    let trunk = visible.iter().filter(|(_, node)| width(node) > 0.95 * body.width()).count();
    let skipped = rows.saturating_sub((body.height() / ROW_HEIGHTS[0]) as usize).min(trunk.saturating_sub(1));
    let height = (body.height() / (rows - skipped) as f32).clamp(ROW_HEIGHTS[0], ROW_HEIGHTS[1]);
    canvas.clipped(body, |canvas| {
        for &(at, node) in visible.iter().filter(|(_, node)| node.depth >= skipped) {
            let top = body.top() + (node.depth - skipped) as f32 * height;
            let rect = Rect::from_x_y_ranges(span(node), top..=top + height).shrink(canvas.pixel / 2.0);
            let (fill, function) = (canvas.value_fill(excess_ns(at), &scale), functions.get(node.function));
            canvas.cell(rect, fill);
            if rect.width() > 30.0 {
                let (room, name) = (rect.shrink2(vec2(3.0, 0.0)), function.short_name());
                let style = theme::NOTE.sized(10.0).readable_on(fill.colour);
                let name = &Scene::fitted_name(&name, room.width(), |text| canvas.text_width(text, style));
                canvas.text_in(room, Align2::LEFT_CENTER, name, style);
            }
            canvas.tooltip(rect, || {
                let (mean, own, share) =
                    (duration(node.mean_ns), duration(own_ns[at]), percent(node.mean_ns / graph.total_ns));
                format!("{}\nabout {mean} on the mean rank ({share}), and {own} on {whose}", function.name)
            });
        }
    });
    (ZoomArea::new(body, 100.0), count(scene.samples as usize, "sample"))
}
