//! The Machine pane: nodes, their cores, and the ranks on them.

use std::collections::BTreeMap;

use egui::{Align2, Rect, vec2};
use rankscope_model::machine::Placement;
use rankscope_model::text::{bytes, count};

use super::{heading, legend, rank_tile};
use crate::canvas::{Canvas, Fill};
use crate::layout::machine::{self, GROUP_HEADING, NODE_HEADING, NodeBox, Tile, Use};
use crate::layout::{best_grid, cut_bottom, tile};
use crate::scene::Scene;
use crate::theme;

/// No more than this many could show their cores, so the work of trying is saved.
const MOST_DETAILED_NODES: usize = 64;

pub fn show(canvas: &mut Canvas, panel: Rect, scene: &Scene) {
    let mut nodes: BTreeMap<u32, Vec<&Placement>> = BTreeMap::new();
    for rank in scene.ranks.values() {
        nodes.entry(rank.placement.node).or_default().push(&rank.placement);
    }
    let mut body = super::split_heading(panel).1;
    let any_missing = scene.values.len() < scene.ranks.len();
    legend::colour_bar(
        canvas,
        &mut body,
        &scene.rank_scale,
        &scene.metric_caption("rank"),
        &legend::missing(any_missing),
    );

    let detailed = nodes.iter().filter(|_| nodes.len() <= MOST_DETAILED_NODES);
    let groups: Vec<_> =
        detailed.map(|(leader, ranks)| machine::groups(scene.nodes.get(leader), ranks)).collect();
    let sizes: Vec<Vec<usize>> =
        groups.iter().map(|node| node.iter().map(|group| group.tiles.len()).collect()).collect();
    let Some(boxes) = machine::place(body, &sizes) else {
        heading(canvas, panel, "Machine", theme::TITLE, "each node shows its highest rank");
        for (ranks, rect) in nodes.values().zip(machine::node_tiles(body, nodes.len())) {
            whole_node(canvas, scene, rect, ranks);
        }
        return;
    };
    heading(canvas, panel, "Machine", theme::TITLE, "node › package › core");
    for ((ranks, groups), NodeBox { rect, groups: rects }) in nodes.values().zip(&groups).zip(boxes) {
        node_frame(canvas, scene, rect, ranks);
        for (group, (frame, tiles)) in groups.iter().zip(rects) {
            canvas.outline(frame, theme::HAIRLINE);
            let row = frame.with_max_y(frame.top() + GROUP_HEADING).shrink2(vec2(6.0, 0.0));
            canvas.text_in(row, Align2::LEFT_CENTER, &group.label, theme::NOTE.sized(10.0));
            group.tiles.iter().zip(tiles).for_each(|(tile, rect)| core(canvas, scene, rect, tile));
        }
    }
}

fn node_frame(canvas: &mut Canvas, scene: &Scene, rect: Rect, ranks: &[&Placement]) {
    canvas.cell(rect, theme::RAISED);
    let row = rect.with_max_y(rect.top() + NODE_HEADING).shrink2(vec2(6.0, 0.0));
    let host = canvas.text_in(row, Align2::LEFT_CENTER, &ranks[0].host, theme::BODY);
    let resident: f64 = ranks.iter().filter_map(|placement| scene.resident_bytes.get(&placement.rank)).sum();
    if let Some(node) = scene.nodes.get(&ranks[0].node).filter(|_| resident > 0.0) {
        let memory = format!("{} of {}", bytes(resident), bytes(node.memory_bytes() as f64));
        canvas.label(row.with_min_x(host.right() + 8.0), Align2::RIGHT_CENTER, &memory, theme::NOTE);
    }
}

fn core(canvas: &mut Canvas, scene: &Scene, mut rect: Rect, Tile { cpus, usage }: &Tile) {
    let name = cpus.as_ref().map(|cpus| format!("CPU {cpus}"));
    if let Some(name) = name.as_ref().filter(|_| rect.height() > 56.0) {
        canvas.label(cut_bottom(&mut rect, 15.0), Align2::CENTER_BOTTOM, name, theme::NOTE.sized(10.0));
    }
    let (word, meaning) = match usage {
        Use::Ranks(ranks) => return ranks_on_core(canvas, scene, rect, ranks),
        Use::Shared => ("shared", "floating ranks may run here"),
        Use::Idle => ("idle", "no rank is bound here"),
        Use::NotOurs => ("not ours", "outside this job's cpuset"),
    };
    match usage {
        Use::Shared => canvas.cell(rect, theme::CONTROL),
        Use::NotOurs => canvas.cell(rect, Fill { colour: theme::RAISED, hatch: theme::VOID }),
        _ => {}
    }
    canvas.outline(rect, theme::HAIRLINE);
    canvas.label(rect, Align2::CENTER_CENTER, word, theme::NOTE);
    canvas.target(rect, None, || format!("{}: {meaning}", name.unwrap_or_default()));
}

fn ranks_on_core(canvas: &mut Canvas, scene: &Scene, rect: Rect, ranks: &[u32]) {
    let (grid, gap) = (best_grid(rect.size(), ranks.len(), vec2(1.0, 1.0)), canvas.pixel());
    if tile(rect, grid, 0, gap).size().min_elem() >= 3.0 * canvas.pixel() {
        ranks
            .iter()
            .enumerate()
            .for_each(|(at, &rank)| rank_tile(canvas, scene, tile(rect, grid, at, gap), rank));
    } else if let Some(worst) = scene.worst(ranks.iter().copied()) {
        rank_tile(canvas, scene, rect, worst);
        canvas.mark_if(ranks, rect);
    }
}

fn whole_node(canvas: &mut Canvas, scene: &Scene, rect: Rect, placements: &[&Placement]) {
    let ranks: Vec<u32> = placements.iter().map(|placement| placement.rank).collect();
    let Some(worst) = scene.worst(ranks.iter().copied()) else { return };
    let fill = scene.rank_fill(worst);
    canvas.cell(rect, fill);
    canvas.tile_text(rect, fill, &placements[0].host, &scene.rank_value(worst));
    canvas.mark_if(&ranks, rect);
    let tooltip = || format!("The highest of {}:\n{}", count(ranks.len(), "rank"), scene.rank_tooltip(worst));
    canvas.target(rect, Some(worst), tooltip);
}
