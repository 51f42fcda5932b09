//! The Machine pane: switches, and the nodes under them in as much detail as there is room for.

mod detail_level;
mod node;
mod threads;

use std::ops::Range;

use egui::{Align2, Rect, Vec2, vec2};
use rankscope_analysis::rank_map::{Host, Switch};
use rankscope_config::view::View;
use rankscope_model::text::count;

use self::detail_level::Detail;
pub(crate) use self::node::Memory;
use super::{Pane, Stage, legend};
use crate::canvas::{Canvas, LEAST_CELL};
use crate::layout::{best_grid, tile, treemap, zoomed};
use crate::scene::Scene;
use crate::theme;

const SWITCH_HEADING: f32 = 18.0;

struct Painter<'a> {
    scene: &'a Scene,
    with_idle: bool,
    memory: &'a mut Memory,
    /// The coarsest that has been drawn.
    detail: Detail,
}

pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    view: &View,
    memory: &mut Memory,
) -> Stage {
    let mut body = pane.body;
    let mut painter = Painter { scene, with_idle: view.idle_nodes, memory, detail: Detail::Cores };
    let root = &scene.site.switches[0];
    let mut keys = legend::missing(canvas, scene.values.iter().any(|value| value.is_nan()));
    keys.extend((view.idle_nodes && root.idle > 0).then(|| legend::key(canvas.palette.control, "idle")));
    legend::colour_bar(canvas, &mut body, &scene.scales.rank, &scene.rank_caption(), &keys);
    let whole = zoomed(body, view.zoom_machine);
    canvas.clipped(body, |canvas| painter.inside(canvas, root, whole, body.size()));

    let above = if scene.site.has_switches() { "switch › " } else { "" };
    let note = match painter.detail {
        Detail::Cores if !scene.threads.of_slots(&root.slots).is_empty() => {
            format!("{above}node › package › core › thread")
        }
        Detail::Cores => format!("{above}node › package › core"),
        Detail::Ranks => format!("{above}node › rank"),
        Detail::Nodes => "each node shows its highest rank".into(),
        Detail::SeveralNodes => "each tile shows its highest rank".into(),
    };
    pane.title(canvas, "Machine", theme::TITLE, &[&note]);
    Stage::new(body, 4.0 * (painter.weight(root) as f64).sqrt())
}

impl Painter<'_> {
    fn weight(&self, branch: &Switch) -> usize {
        branch.used + if self.with_idle { branch.idle } else { 0 }
    }

    /// A switch's own hosts, and the switches under it, that are shown.
    fn contents<'b>(&self, site: &'b [Switch], branch: &'b Switch) -> (&'b [u32], Vec<&'b Switch>) {
        let is_shown = |&host: &u32| self.with_idle || !self.scene.site.hosts[host as usize].slots.is_empty();
        let children = branch.switches.iter().map(|&child| &site[child as usize]);
        let children = children.filter(|child| self.weight(child) > 0).collect();
        (&branch.hosts[..branch.hosts.partition_point(is_shown)], children)
    }

    /// Fills `rect` with what is under a switch. Rows and columns are chosen for the `unzoomed` size, so that
    /// nothing changes place in a zoom.
    fn inside(&mut self, canvas: &mut Canvas, branch: &Switch, rect: Rect, unzoomed: Vec2) {
        let (hosts, children) = self.contents(&self.scene.site.switches, branch);
        let weights = children.iter().map(|child| self.weight(child)).chain([hosts.len()]);
        let weights: Vec<f32> = weights.filter(|&weight| weight > 0).map(|weight| weight as f32).collect();
        let gap = ((rect.area() / weights.len() as f32).sqrt() * 0.05).min(6.0);
        let with_gap = Rect { max: rect.max + Vec2::splat(gap), ..rect };
        for (index, share) in treemap(unzoomed, &weights).into_iter().enumerate() {
            let [min, max] = [share.min, share.max].map(|corner| with_gap.lerp_inside(corner.to_vec2()));
            // A small switch among large ones keeps some room.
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

    fn switch(&mut self, canvas: &mut Canvas, branch: &Switch, rect: Rect, unzoomed: Vec2) {
        if rect.size().min_elem() < 3.0 * LEAST_CELL * canvas.pixel {
            return self.tile(canvas, std::slice::from_ref(&branch.slots), rect, 0.0, Detail::SeveralNodes);
        }
        // Switches with nothing but one other under them share its box.
        let (mut branch, mut name) = (branch, branch.name.clone());
        while let ([], children) = self.contents(&self.scene.site.switches, branch)
            && let [only] = children[..]
        {
            (branch, name) = (only, format!("{name} › {}", only.name));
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
        if heading >= 12.0 && !canvas.label(row, Align2::LEFT_CENTER, &title, theme::NOTE) {
            canvas.text_in(row, Align2::LEFT_CENTER, &name, theme::NOTE);
        }
        if canvas.hand.lasso.is_none() {
            let (nodes, ranks) = (count(branch.used, "node"), count(branch.slots.len(), "rank"));
            canvas.target(rect, branch.slots.clone(), || {
                format!("Switch {name}\n{ranks} on {nodes}, {} idle", branch.idle)
            });
        }
        self.inside(canvas, branch, rect.shrink(margin).with_min_y(rect.top() + heading), unzoomed);
    }

    fn hosts(&mut self, canvas: &mut Canvas, hosts: &[u32], rect: Rect, unzoomed: Vec2) {
        let [columns, rows] = best_grid(unzoomed, hosts.len(), vec2(1.15, 1.0));
        let pitch = rect.size() / vec2(columns as f32, rows as f32);
        // Where nodes are too small to see, a square of them makes one tile.
        let side = ((LEAST_CELL * canvas.pixel / pitch.min_elem().max(1e-3)).ceil() as usize).max(1);
        let grid = [columns.div_ceil(side), rows.div_ceil(side)];
        let gap = ((pitch.min_elem() - 3.0) * 0.08).min(6.0);
        let gap = if gap > canvas.pixel / 3.0 { gap.max(canvas.pixel) } else { 0.0 };
        let seen = canvas.clip().translate(-rect.min.to_vec2());
        let in_sight = |axis: usize| {
            let at = |point: f32| point / (rect.size()[axis] + gap) * grid[axis] as f32;
            at(seen.min[axis]) as usize..(at(seen.max[axis]).ceil() as usize).min(grid[axis])
        };
        let (all, mut slots) = (&self.scene.site.hosts, Vec::new());
        for (row, column) in in_sight(1).flat_map(|row| in_sight(0).map(move |column| (row, column))) {
            let room = tile(rect, grid, row * grid[0] + column, gap);
            let square = (row * side..(row + 1) * side).flat_map(|row| {
                (column * side..((column + 1) * side).min(columns)).map(move |column| row * columns + column)
            });
            let mut square = square.filter_map(|at| hosts.get(at));
            if side > 1 {
                slots.clear();
                slots.extend(square.map(|&host| all[host as usize].slots.clone()));
                self.tile(canvas, &slots, room, gap, Detail::SeveralNodes);
            } else if let Some(&host) = square.next() {
                self.host(canvas, host, room, gap);
            }
        }
    }

    fn host(&mut self, canvas: &mut Canvas, index: u32, rect: Rect, gap: f32) {
        let scene = self.scene;
        let Host { name, slots, .. } = &scene.site.hosts[index as usize];
        if slots.is_empty() {
            canvas.cell(rect, canvas.palette.control);
            if rect.width() > 30.0 {
                let style = theme::NOTE.sized((rect.width() / 6.0).clamp(8.0, theme::NOTE.size));
                canvas.label(rect.shrink2(vec2(2.0, 0.0)), Align2::CENTER_CENTER, name, style);
            }
            return canvas.tooltip(rect, || format!("{name}: not in this job"));
        }
        if let Some(detail) = node::show(canvas, scene, index, rect, self.memory) {
            self.note(detail);
        } else {
            self.tile(canvas, std::slice::from_ref(slots), rect, gap, Detail::Nodes);
            let value = scene.most(slots.clone());
            if rect.width() > 30.0 {
                let texts = || [name.clone(), scene.scales.rank.show(value)];
                canvas.tile_text(rect, canvas.fill(value, &scene.scales.rank), texts);
            }
        }
    }

    /// One cell for all of these slots, which shows the highest.
    fn tile(&mut self, canvas: &mut Canvas, slots: &[Range<u32>], rect: Rect, gap: f32, detail: Detail) {
        let scene = self.scene;
        if slots.iter().all(Range::is_empty) {
            return canvas.cell(if slots.is_empty() { Rect::NOTHING } else { rect }, canvas.palette.control);
        }
        self.note(detail);
        let most = slots.iter().fold(f64::NAN, |most, slots| most.max(scene.most(slots.clone())));
        canvas.cell(rect, canvas.fill(most, &scene.scales.rank));
        let pitch = rect.expand(gap / 2.0);
        for (mark, chosen) in canvas.chosen() {
            if slots.iter().any(|slots| chosen.overlaps(slots)) {
                canvas.mark(mark, pitch);
            }
        }
        let all = || slots.iter().flat_map(Range::clone);
        canvas.target(pitch, all(), || scene.group_tooltip(all()));
    }

    fn note(&mut self, detail: Detail) {
        if detail > self.detail {
            self.detail = detail;
        }
    }
}
