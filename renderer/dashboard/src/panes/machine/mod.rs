//! The Machine pane: the tree of network switches as nested boxes, with the nodes inside them.
//!
//! Each node is drawn in as much detail as there is room for: its cores, its ranks, or one tile. A tile that
//! stands for several ranks shows the highest value among them. A *slot* is a rank's index when ranks are
//! sorted by switch and node, so each node and switch is a range of slots. A *scene* is the analysed data
//! that one picture shows.

mod detail_level;
mod gpus;
mod node;
mod threads;

use std::ops::Range;

use egui::{Align2, Rect, Vec2, vec2};
use rankscope_analysis::rank_map::{Host, Switch};
use rankscope_config::view::View;
use rankscope_model::text::count;

use self::detail_level::DetailLevel;
pub(crate) use self::node::NodeLayoutCache;
use super::{Pane, ZoomArea, legend};
use crate::canvas::Canvas;
use crate::layout::{best_grid, tile, treemap, zoomed};
use crate::scene::Scene;
use crate::theme;

const SWITCH_HEADING: f32 = 18.0;

/// The state of one drawing of the pane.
struct MachinePainter<'a> {
    scene: &'a Scene,
    /// Whether nodes that run no rank of this job are shown.
    with_idle: bool,
    cache: &'a mut NodeLayoutCache,
    /// The coarsest level of detail that has been drawn so far.
    detail: DetailLevel,
}

/// Draws the pane with its title and legend, and returns the part that can be zoomed.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    view: &View,
    cache: &mut NodeLayoutCache,
) -> ZoomArea {
    let mut body = pane.body;
    let mut painter = MachinePainter { scene, with_idle: view.idle_nodes, cache, detail: DetailLevel::Cores };
    // Switch 0 is an unnamed root above all other switches and nodes.
    let root = &scene.rank_map.switches[0];
    let mut keys = legend::missing(canvas, scene.shown_values.iter().any(|value| value.is_nan()));
    keys.extend((view.idle_nodes && root.idle > 0).then(|| legend::key(canvas.palette.control, "idle")));
    legend::colour_bar(canvas, &mut body, &scene.scales.rank, &scene.rank_caption(), &keys);
    let whole = zoomed(body, view.zoom_machine);
    canvas.clipped(body, |canvas| painter.inside(canvas, root, whole, body.size()));

    let above = if scene.rank_map.has_switches() { "switch › " } else { "" };
    let note = match painter.detail {
        DetailLevel::Cores if !scene.threads.in_slots(&root.slots).is_empty() => {
            format!("{above}node › package › core › thread")
        }
        DetailLevel::Cores => format!("{above}node › package › core"),
        DetailLevel::Ranks => format!("{above}node › rank"),
        DetailLevel::Nodes => "each node shows its highest rank".into(),
        DetailLevel::SeveralNodes => "each tile shows its highest rank".into(),
    };
    pane.title(canvas, "Machine", theme::TITLE, &[&note]);
    ZoomArea::new(body, 4.0 * (painter.weight(root) as f64).sqrt())
}

impl MachinePainter<'_> {
    /// The number of shown nodes under a switch, to which its area is proportional.
    fn weight(&self, switch: &Switch) -> usize {
        switch.used + if self.with_idle { switch.idle } else { 0 }
    }

    /// The indices of the shown hosts that are attached directly to `switch`, and its shown child switches.
    fn contents<'b>(&self, switches: &'b [Switch], switch: &'b Switch) -> (&'b [u32], Vec<&'b Switch>) {
        let is_shown =
            |&host: &u32| self.with_idle || !self.scene.rank_map.hosts[host as usize].slots.is_empty();
        let children = switch.switches.iter().map(|&child| &switches[child as usize]);
        let children = children.filter(|child| self.weight(child) > 0).collect();
        (&switch.hosts[..switch.hosts.partition_point(is_shown)], children)
    }

    /// Fills `rect` with the child switches and the hosts of `switch`. Rows and columns are chosen for the
    /// `unzoomed` size, so that nothing changes place during a zoom.
    fn inside(&mut self, canvas: &mut Canvas, switch: &Switch, rect: Rect, unzoomed: Vec2) {
        let (hosts, children) = self.contents(&self.scene.rank_map.switches, switch);
        let weights = children.iter().map(|child| self.weight(child)).chain([hosts.len()]);
        let weights: Vec<f32> = weights.filter(|&weight| weight > 0).map(|weight| weight as f32).collect();
        let gap = ((rect.area() / weights.len() as f32).sqrt() * 0.05).min(6.0);
        let with_gap = Rect { max: rect.max + Vec2::splat(gap), ..rect };
        for (index, share) in treemap(unzoomed, &weights).into_iter().enumerate() {
            let [min, max] = [share.min, share.max].map(|corner| with_gap.lerp_inside(corner.to_vec2()));
            // Limit the gap, so that a small switch among large ones keeps some room.
            let max = max - Vec2::splat(gap).min((max - min) * 0.3);
            let (part, unzoomed) = (Rect { min, max }.intersect(rect), unzoomed * share.size());
            if !part.intersects(canvas.clip()) {
                continue;
            }
            match children.get(index) {
                Some(child) => self.switch(canvas, child, part, unzoomed),
                None => self.hosts(canvas, hosts, part, unzoomed),
            }
        }
    }

    /// Draws a switch as a named box with its contents, or as one tile if `rect` is too small.
    fn switch(&mut self, canvas: &mut Canvas, switch: &Switch, rect: Rect, unzoomed: Vec2) {
        if rect.size().min_elem() < 3.0 * canvas.least_bin {
            return self.tile(
                canvas,
                std::slice::from_ref(&switch.slots),
                rect,
                0.0,
                DetailLevel::SeveralNodes,
            );
        }
        // A chain of switches that each have only one child shares one box.
        let (mut switch, mut name) = (switch, switch.name.clone());
        while let ([], children) = self.contents(&self.scene.rank_map.switches, switch)
            && let [only] = children[..]
        {
            (switch, name) = (only, format!("{name} › {}", only.name));
        }
        let margin = (rect.size().min_elem() * 0.025).min(5.0);
        let heading = ((rect.size().min_elem() - 40.0) * 0.5).clamp(margin, SWITCH_HEADING);
        if margin >= 1.5 {
            canvas.outline(rect, canvas.palette.hairline());
        }
        let row = rect.with_max_y(rect.top() + heading).shrink2(vec2(margin + 1.0, 0.0));
        let row = row.with_min_x(row.left().max(canvas.clip().left()));
        let title =
            if name.to_lowercase().starts_with("sw") { name.clone() } else { format!("switch {name}") };
        if heading >= 12.0 && !canvas.text_if_fits(row, Align2::LEFT_CENTER, &title, theme::NOTE) {
            canvas.text_in(row, Align2::LEFT_CENTER, &name, theme::NOTE);
        }
        if canvas.input.lasso.is_none() {
            let (nodes, ranks) = (count(switch.used, "node"), count(switch.slots.len(), "rank"));
            canvas.hit_area(rect, switch.slots.clone(), || {
                format!("Switch {name}\n{ranks} on {nodes}, {} idle", switch.idle)
            });
        }
        self.inside(canvas, switch, rect.shrink(margin).with_min_y(rect.top() + heading), unzoomed);
    }

    /// Draws the visible ones of these hosts in a grid.
    fn hosts(&mut self, canvas: &mut Canvas, hosts: &[u32], rect: Rect, unzoomed: Vec2) {
        let [columns, rows] = best_grid(unzoomed, hosts.len(), vec2(1.15, 1.0));
        let pitch = rect.size() / vec2(columns as f32, rows as f32);
        // Where nodes are too small to see, a square of `side` × `side` nodes makes one tile.
        let side = ((canvas.least_bin / pitch.min_elem().max(1e-3)).ceil() as usize).max(1);
        let grid = [columns.div_ceil(side), rows.div_ceil(side)];
        let gap = ((pitch.min_elem() - 3.0) * 0.08).min(6.0);
        let gap = if gap > canvas.pixel / 3.0 { gap.max(canvas.pixel) } else { 0.0 };
        let seen = canvas.clip().translate(-rect.min.to_vec2());
        let in_sight = |axis: usize| {
            let at = |point: f32| point / (rect.size()[axis] + gap) * grid[axis] as f32;
            at(seen.min[axis]) as usize..(at(seen.max[axis]).ceil() as usize).min(grid[axis])
        };
        let (all, mut slots) = (&self.scene.rank_map.hosts, Vec::new());
        for (row, column) in in_sight(1).flat_map(|row| in_sight(0).map(move |column| (row, column))) {
            let room = tile(rect, grid, row * grid[0] + column, gap);
            let square = (row * side..(row + 1) * side).flat_map(|row| {
                (column * side..((column + 1) * side).min(columns)).map(move |column| row * columns + column)
            });
            let mut square = square.filter_map(|at| hosts.get(at));
            if side > 1 {
                slots.clear();
                slots.extend(square.map(|&host| all[host as usize].slots.clone()));
                self.tile(canvas, &slots, room, gap, DetailLevel::SeveralNodes);
            } else if let Some(&host) = square.next() {
                self.host(canvas, host, room, gap);
            }
        }
    }

    /// Draws the host with this index: idle, in detail, or as one tile.
    fn host(&mut self, canvas: &mut Canvas, index: u32, rect: Rect, gap: f32) {
        let scene = self.scene;
        let Host { name, slots, .. } = &scene.rank_map.hosts[index as usize];
        if slots.is_empty() {
            canvas.cell(rect, canvas.palette.control);
            if rect.width() > 30.0 {
                let style = theme::NOTE.sized((rect.width() / 6.0).clamp(8.0, theme::NOTE.size));
                canvas.text_if_fits(rect.shrink2(vec2(2.0, 0.0)), Align2::CENTER_CENTER, name, style);
            }
            return canvas.tooltip(rect, || format!("{name}: not in this job"));
        }
        if let Some(detail) = node::show(canvas, scene, index, rect, self.cache) {
            self.record_detail(detail);
        } else {
            self.tile(canvas, std::slice::from_ref(slots), rect, gap, DetailLevel::Nodes);
            let value = scene.max_value(slots.clone());
            if rect.width() > 30.0 {
                let texts = || [name.clone(), scene.scales.rank.format(value)];
                canvas.tile_text(rect, canvas.value_fill(value, &scene.scales.rank), texts);
            }
        }
    }

    /// Draws one cell for all of these slots, in the colour of the highest value among them.
    fn tile(&mut self, canvas: &mut Canvas, slots: &[Range<u32>], rect: Rect, gap: f32, detail: DetailLevel) {
        let scene = self.scene;
        if slots.iter().all(Range::is_empty) {
            return canvas.cell(if slots.is_empty() { Rect::NOTHING } else { rect }, canvas.palette.control);
        }
        self.record_detail(detail);
        let most = slots.iter().fold(f64::NAN, |most, slots| most.max(scene.max_value(slots.clone())));
        canvas.cell(rect, canvas.value_fill(most, &scene.scales.rank));
        let pitch = rect.expand(gap / 2.0);
        for (highlight, chosen) in canvas.highlighted_slots() {
            if slots.iter().any(|slots| chosen.overlaps(slots)) {
                canvas.highlight(highlight, pitch);
            }
        }
        let all = || slots.iter().flat_map(Range::clone);
        canvas.add_page_rect(pitch, all(), None);
        canvas.hit_area(pitch, all(), || scene.group_tooltip(all()));
    }

    /// Records that something was drawn at this level of detail.
    fn record_detail(&mut self, detail: DetailLevel) {
        if detail > self.detail {
            self.detail = detail;
        }
    }
}
