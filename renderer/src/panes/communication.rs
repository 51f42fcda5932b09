//! The Communication pane: who sent how much to whom.

use egui::{Align2, Rect, Stroke, Vec2, pos2, vec2};
use rankscope_model::communication::Kind;
use rankscope_model::text::{bytes, percent, quantity};

use super::{heading, legend};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_top, fit, tile};
use crate::scene::Scene;
use crate::theme;
use crate::traffic::Traffic;

/// The room for one line of labels along the matrix.
const LINE: f32 = 15.0;

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::PointToPoint => "point-to-point",
        Kind::OneSided => "one-sided",
        Kind::Collective => "collective",
    }
}

pub fn measure_name(count_messages: bool) -> &'static str {
    if count_messages { "messages" } else { "bytes" }
}

/// `with_note` says in words what the window's menus would.
pub fn show(canvas: &mut Canvas, panel: Rect, scene: &Scene, with_note: bool) {
    let traffic = &scene.traffic;
    let measure = measure_name(traffic.count_messages);
    let note = if with_note {
        format!("{} {measure}, in node order", kind_name(traffic.kind))
    } else {
        String::new()
    };
    let mut body = heading(canvas, panel, "Communication", theme::TITLE, &note);
    let nodes: Vec<&[u32]> =
        traffic.order.chunk_by(|a, b| node_of(scene, *a) == node_of(scene, *b)).collect();

    let mut caption = format!("{measure} {}, log scale", scene.slice.basis().describe());
    if traffic.ranks_per_bin > 1 {
        caption += &format!("; busiest pair of {0}×{0}", traffic.ranks_per_bin);
    }
    if let Some(share) = traffic.off_node.filter(|_| nodes.len() > 1) {
        caption += &format!("; {} leaves its node", percent(share));
    }
    legend::colour_bar(
        canvas,
        &mut body,
        &scene.traffic_scale,
        &caption,
        &[legend::key(theme::VOID, "none")],
    );
    if traffic.order.is_empty() {
        return;
    }

    let bins = traffic.order.len().div_ceil(traffic.ranks_per_bin);
    let with_ranks = body.height() / traffic.order.len() as f32 >= 15.0;
    let with_nodes = nodes.len() > 1 || !with_ranks;
    let rank_width = if with_ranks {
        canvas.width(&format!("r{}", traffic.order.iter().max().unwrap_or(&0)), theme::NOTE) + 6.0
    } else {
        0.0
    };
    let ranks_room = vec2(rank_width, if with_ranks { LINE } else { 0.0 });
    let margin = ranks_room + Vec2::splat(if with_nodes { 2.0 * LINE } else { LINE });
    cut_left(&mut body, margin.x);
    cut_top(&mut body, margin.y);
    let matrix = fit(body, vec2(1.0, 1.0));
    let outer = matrix.min - margin + Vec2::splat(LINE / 2.0);
    canvas.text(pos2(matrix.center().x, outer.y), Align2::CENTER_CENTER, "receiver", theme::NOTE, 99.0);
    canvas.upright(pos2(outer.x, matrix.center().y), "sender", theme::NOTE, 99.0);

    canvas.cell(matrix, theme::VOID);
    cells(canvas, scene, matrix, bins);
    if with_ranks {
        rank_labels(canvas, traffic, matrix, ranks_room);
    }
    if with_nodes {
        node_labels(canvas, scene, &nodes, matrix, ranks_room, bins * traffic.ranks_per_bin);
    }
    if let Some(at) = traffic.order.iter().position(|&rank| Some(rank) == canvas.marked) {
        canvas.mark(&[[1, bins], [bins, 1]].map(|grid| tile(matrix, grid, at / traffic.ranks_per_bin, 0.0)));
    }
}

fn node_of(scene: &Scene, rank: u32) -> u32 {
    scene.ranks[&rank].placement.node
}

fn cells(canvas: &mut Canvas, scene: &Scene, matrix: Rect, bins: usize) {
    let traffic = &scene.traffic;
    for (row, senders) in traffic.order.chunks(traffic.ranks_per_bin).enumerate() {
        let (rect, sender) = (tile(matrix, [1, bins], row, 0.0), senders[0]);
        let heard = senders.iter().any(|rank| scene.slice.ranks.contains_key(rank));
        if !heard {
            canvas.cell(rect, crate::canvas::Fill::MISSING);
        }
        canvas.target(rect, Some(sender), || {
            format!("From rank {sender}: {}", if heard { "none" } else { "no data" })
        });
    }
    let seam = if matrix.width() / bins as f32 > 12.0 { canvas.pixel() } else { 0.0 };
    for (&(row, column), pair) in &traffic.cells {
        let rect = tile(matrix, [bins, bins], row * bins + column, seam);
        let value = traffic.value(pair);
        let colour = scene.traffic_scale.colour(value);
        canvas.cell(rect, colour);
        if rect.width() > 30.0 {
            let style =
                theme::BODY.sized((rect.width() / 5.6).clamp(8.0, 13.0)).coloured(theme::ink_on(colour));
            canvas.label(rect, Align2::CENTER_CENTER, &scene.traffic_scale.show(value), style);
        }
        canvas.target(rect, Some(pair.sender), || {
            let (volume, messages) = (bytes(pair.bytes), quantity(pair.messages, "messages"));
            format!(
                "Rank {} → rank {}\n{volume} in {messages}, {}",
                pair.sender,
                pair.receiver,
                scene.slice.basis().describe()
            )
        });
    }
}

fn rank_labels(canvas: &mut Canvas, traffic: &Traffic, matrix: Rect, room: Vec2) {
    let ranks = traffic.order.len();
    let above = matrix.with_min_y(matrix.top() - room.y).with_max_y(matrix.top() - 2.0);
    let beside = matrix.with_min_x(matrix.left() - room.x).with_max_x(matrix.left() - 5.0);
    // Columns may have room for the numbers alone.
    let prefix = if matrix.width() / ranks as f32 >= room.x { "r" } else { "" };
    for (index, &rank) in traffic.order.iter().enumerate() {
        let (column, row) = (tile(above, [ranks, 1], index, 0.0), tile(beside, [1, ranks], index, 0.0));
        canvas.label(column, Align2::CENTER_BOTTOM, &format!("{prefix}{rank}"), theme::NOTE);
        canvas.label(row, Align2::RIGHT_CENTER, &format!("r{rank}"), theme::NOTE);
        for label in [column, row] {
            canvas.target(label, Some(rank), || format!("Rank {rank}"));
        }
    }
}

/// Frames each node's own traffic, and names the node where there is room.
fn node_labels(canvas: &Canvas, scene: &Scene, nodes: &[&[u32]], matrix: Rect, inset: Vec2, slots: usize) {
    let mut start = 0.0;
    for ranks in nodes {
        let side = matrix.width() * ranks.len() as f32 / slots as f32;
        let block = Rect::from_min_size(matrix.min + Vec2::splat(start), Vec2::splat(side));
        start += side;
        if side >= 8.0 {
            canvas.outline(block, Stroke::new(canvas.pixel(), theme::MUTED));
        }
        if side >= 40.0 {
            let (host, line) =
                (&scene.ranks[&ranks[0]].placement.host, matrix.min - inset - Vec2::splat(LINE / 2.0 + 1.0));
            canvas.text(pos2(block.center().x, line.y), Align2::CENTER_CENTER, host, theme::NOTE, side - 4.0);
            canvas.upright(pos2(line.x, block.center().y), host, theme::NOTE, side - 4.0);
        }
    }
}
