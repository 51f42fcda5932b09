//! The inside of one node: its cores, caches and GPUs with the ranks on them, or else its ranks alone.

use egui::{Align2, Rect, vec2};
use rankscope_analysis::rank_map::Host;
use rankscope_model::machine::HardwareKind;
use rankscope_model::text::{bytes, count};
use rustc_hash::FxHashMap;

use super::detail_level::Detail;
use super::threads;
use crate::canvas::{Canvas, Fill, LEAST_CELL};
use crate::layout::node::{self, GROUP_HEADING, Group, NODE_HEADING, Tile, Use, cache_name};
use crate::layout::{best_grid, cut_bottom, cut_top, tile};
use crate::panes::rank_tile;
use crate::scene::Scene;
use crate::theme;

/// No smaller node could show its cores, so the work of trying is saved.
const LEAST_WITH_CORES: egui::Vec2 = vec2(80.0, 64.0);
/// Ranks get tiles of their own where those are this many points wide.
const LEAST_RANK: f32 = 4.0;
/// The height of a line under a core.
const UNDERLINE: f32 = 14.0;
const MOST_REMEMBERED: usize = 512;

/// The groups of the hosts that have been in sight, with and without the L3 caches apart.
#[derive(Default)]
pub(crate) struct Memory {
    site_serial: u64,
    groups: FxHashMap<(u32, bool), Vec<Group>>,
}

/// Draws the host with this index, unless `rect` is too small to tell its ranks apart.
pub(super) fn show(
    canvas: &mut Canvas,
    scene: &Scene,
    index: u32,
    rect: Rect,
    memory: &mut Memory,
) -> Option<Detail> {
    let host = &scene.site.hosts[index as usize];
    if memory.site_serial != scene.site_serial || memory.groups.len() > MOST_REMEMBERED {
        *memory = Memory { site_serial: scene.site_serial, ..Memory::default() };
    }
    for by_cache in [true, false].into_iter().filter(|_| (rect.size() - LEAST_WITH_CORES).min_elem() >= 0.0) {
        let groups = memory.groups.entry((index, by_cache));
        let groups = groups.or_insert_with(|| node::groups(host, &scene.site.locations, by_cache));
        let sizes: Vec<usize> = groups.iter().map(|group| group.tiles.len()).collect();
        if let Some(boxes) = node::place(rect, &sizes) {
            frame(canvas, scene, host, rect, NODE_HEADING);
            groups
                .iter()
                .zip(boxes)
                .for_each(|(own, (rect, tiles))| group(canvas, scene, host, own, rect, &tiles));
            return Some(Detail::Cores);
        }
    }
    let has_heading = rect.width() >= 44.0 && rect.height() >= 44.0;
    let mut room = if has_heading { rect.shrink(2.0) } else { rect };
    cut_top(&mut room, if has_heading { 12.0 } else { 0.0 });
    let ranks = host.slots.len();
    if ranks == 1 && !has_heading || room.area() < ranks as f32 * LEAST_RANK * LEAST_RANK {
        return None;
    }
    if has_heading {
        frame(canvas, scene, host, rect, 14.0);
    }
    ranks_in(canvas, scene, room, host.slots.clone());
    Some(Detail::Ranks)
}

fn frame(canvas: &mut Canvas, scene: &Scene, host: &Host, rect: Rect, heading: f32) {
    canvas.cell(rect, canvas.palette.raised);
    let is_large = heading >= NODE_HEADING;
    let row = rect.with_max_y(rect.top() + heading).shrink2(vec2(if is_large { 6.0 } else { 2.0 }, 0.0));
    let row = row.intersect(canvas.clip().with_min_y(f32::MIN));
    let name = canvas.text_in(
        row,
        Align2::LEFT_CENTER,
        &host.name,
        if is_large { theme::BODY } else { theme::NOTE.sized(9.5) },
    );
    let resident = host.slots.clone().map(|slot| scene.resident_bytes[slot as usize].max(0.0)).sum::<f64>();
    let fitted =
        host.node.as_ref().map(|node| node.memory_bytes()).filter(|&fitted| fitted > 0 && resident > 0.0);
    let memory = fitted.map(|fitted| format!("{} of {}", bytes(resident), bytes(fitted as f64)));
    if let Some(memory) = memory.as_ref().filter(|_| is_large) {
        canvas.label(row.with_min_x(name.right() + 8.0), Align2::RIGHT_CENTER, memory, theme::NOTE);
    }
    if canvas.hand.lasso.is_none() {
        canvas.target(rect, host.slots.clone(), || {
            let resident = memory.map_or(String::new(), |memory| format!("\n{memory} resident"));
            format!("{} · {}{resident}", host.name, count(host.slots.len(), "rank"))
        });
    }
}

fn group(canvas: &mut Canvas, scene: &Scene, host: &Host, group: &Group, rect: Rect, rects: &[Rect]) {
    if !rect.intersects(canvas.clip()) {
        return;
    }
    canvas.outline(rect, canvas.palette.hairline());
    let row = rect.with_max_y(rect.top() + GROUP_HEADING).shrink2(vec2(6.0, 0.0));
    let (row, style) = (row.intersect(canvas.clip().with_min_y(f32::MIN)), theme::NOTE.sized(10.0));
    let whole = group.label.join(" · ");
    let brief = whole.replace("package", "pkg");
    let shorter = (1..group.label.len()).rev().map(|words| group.label[..words].join(" · "));
    let mut labels = [whole.clone(), brief]
        .into_iter()
        .chain(shorter.flat_map(|it| [it.clone(), it.replace("package", "pkg")]));
    if !labels.any(|label| canvas.label(row, Align2::LEFT_CENTER, &label, style)) {
        canvas.text_in(row, Align2::LEFT_CENTER, &whole, style);
    }
    let slots = group
        .tiles
        .iter()
        .flat_map(|tile| if let Use::Ranks(slots) = &tile.usage { &slots[..] } else { &[] });
    if canvas.hand.lasso.is_none() {
        canvas.target(rect, slots.copied(), || format!("{} · {whole}", host.name));
    }

    let mut rects = rects.to_vec();
    if rects.first().is_some_and(|tile| tile.height() > 72.0 && tile.width() > 56.0) {
        cache_bars(canvas, &group.tiles, &mut rects);
    }
    group.tiles.iter().zip(rects).for_each(|(tile, rect)| core(canvas, scene, host, rect, tile));
}

/// Takes the foot of each core for its L2 cache, as one bar under the cores of a row that share it.
fn cache_bars(canvas: &mut Canvas, tiles: &[Tile], rects: &mut [Rect]) {
    let caches =
        tiles.iter().map(|tile| tile.caches.iter().find(|cache| cache.kind == HardwareKind::Cache(2)));
    let feet = caches.zip(rects).filter_map(|(cache, rect)| Some((cache?, cut_bottom(rect, UNDERLINE))));
    let feet: Vec<_> = feet.collect();
    for shared in feet.chunk_by(|a, b| a.0 == b.0 && a.1.top() == b.1.top()) {
        let bar = shared[0].1.union(shared[shared.len() - 1].1);
        canvas.cell(bar, canvas.palette.control);
        canvas.label(bar, Align2::CENTER_CENTER, &cache_name(shared[0].0), theme::NOTE.sized(9.5));
    }
}

fn core(
    canvas: &mut Canvas,
    scene: &Scene,
    host: &Host,
    mut rect: Rect,
    Tile { cpus, caches, usage }: &Tile,
) {
    let name = || cpus.as_ref().map_or(String::new(), |cpus| format!("CPU {cpus}"));
    let about = || [name()].into_iter().chain(caches.iter().map(cache_name)).collect::<Vec<_>>().join(" · ");
    if cpus.is_some() && rect.height() > 56.0 {
        let line = cut_bottom(&mut rect, UNDERLINE + 1.0);
        canvas.label(line, Align2::CENTER_CENTER, &name(), theme::NOTE.sized(10.0));
        canvas.tooltip(line, about);
    }
    let palette = canvas.palette;
    let bound = if let Use::Ranks(slots) = usage { &slots[..] } else { &[] };
    let has_lost_its_ranks = match cpus.as_ref().and_then(|core| threads::occupants(scene, host, core, bound))
    {
        Some(occupants) if !occupants.is_empty() => return threads::show(canvas, scene, rect, occupants),
        occupants => occupants.is_some(),
    };
    let (fill, word, meaning): (Fill, &str, &str) = match usage {
        _ if has_lost_its_ranks => {
            (palette.control.into(), "spare", "its rank's threads ran mostly elsewhere")
        }
        Use::Ranks(slots) => return ranks_in(canvas, scene, rect, slots.iter().copied()),
        Use::Shared => (palette.control.into(), "shared", "floating ranks may run here"),
        Use::Idle => (palette.raised.into(), "idle", "no rank is bound here"),
        Use::NotOurs => (
            Fill { colour: palette.raised, hatch: palette.background },
            "not ours",
            "outside this job's cpuset",
        ),
        &Use::Gpu(index) => (palette.control.into(), &host.gpus[index].name, &host.gpus[index].model),
    };
    canvas.cell(rect, fill);
    canvas.outline(rect, palette.hairline());
    canvas.label(rect.shrink(1.0), Align2::CENTER_CENTER, word, theme::NOTE);
    canvas.tooltip(rect, || {
        format!("{}\n{meaning}", if cpus.is_some() { about() } else { format!("GPU {word}") })
    });
}

/// A tile for each rank, or one for the highest if those would be too small.
fn ranks_in(
    canvas: &mut Canvas,
    scene: &Scene,
    rect: Rect,
    slots: impl ExactSizeIterator<Item = u32> + Clone,
) {
    let grid = best_grid(rect.size(), slots.len(), vec2(1.0, 1.0));
    let side = tile(rect, grid, 0, 0.0).size().min_elem() / canvas.pixel;
    let gap = if side >= 8.0 { canvas.pixel } else { 0.0 };
    if side >= LEAST_CELL {
        slots
            .enumerate()
            .for_each(|(at, slot)| rank_tile(canvas, scene, tile(rect, grid, at, gap), gap, slot));
    } else if let Some(worst) = scene.worst(slots.clone()) {
        rank_tile(canvas, scene, rect, 0.0, worst);
        slots.clone().for_each(|slot| canvas.mark_if(&(slot..slot + 1), rect));
        canvas.target(rect, slots.clone(), || scene.group_tooltip(slots));
    }
}
