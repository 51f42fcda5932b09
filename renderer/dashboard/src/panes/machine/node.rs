//! Draws one node of the Machine pane: its cores, caches and GPUs with the ranks on them, or only its ranks
//! if there is less room. A *slot* is a rank's index when ranks are sorted by switch and node.
//!
//! A *scene* is the analysed data that one picture shows. A *floating* rank shares several cores with other
//! ranks, so it gets a tile apart from the cores.

use egui::{Align2, Rect, vec2};
use rankscope_analysis::rank_map::Host;
use rankscope_model::machine::HardwareKind;
use rankscope_model::text::{bytes, count};
use rustc_hash::FxHashMap;

use super::detail_level::DetailLevel;
use super::{gpus, threads};
use crate::canvas::{Canvas, Fill, MIN_CELL};
use crate::layout::node::{self, GROUP_HEADING, NODE_HEADING, Tile, TileGroup, TileUse, cache_name};
use crate::layout::{best_grid, cut_bottom, cut_top, tile};
use crate::panes::rank_tile;
use crate::scene::Scene;
use crate::theme;

/// A smaller node cannot show its cores, so no layout is tried for it.
const MIN_WITH_CORES: egui::Vec2 = vec2(80.0, 64.0);
/// Ranks get tiles of their own if those are at least this many points wide.
const MIN_RANK: f32 = 4.0;
/// The height of the line under a core that names its CPUs or its cache.
const UNDERLINE: f32 = 14.0;
/// The cache is emptied when it holds more layouts than this.
const MAX_CACHED_LAYOUTS: usize = 512;

/// The groups of tiles of the hosts that have been visible.
#[derive(Default)]
pub(crate) struct NodeLayoutCache {
    /// The serial number of the rank map that the groups were made from.
    rank_map_serial: u64,
    /// Keyed by the host's index, and by whether cores are also grouped by L3 cache.
    groups: FxHashMap<(u32, bool), Vec<TileGroup>>,
}

/// Draws the host with this index, and returns the level of detail. Returns `None`, and draws nothing, if
/// `rect` is too small to tell its ranks apart.
pub(super) fn show(
    canvas: &mut Canvas,
    scene: &Scene,
    index: u32,
    rect: Rect,
    cache: &mut NodeLayoutCache,
) -> Option<DetailLevel> {
    let host = &scene.rank_map.hosts[index as usize];
    if cache.rank_map_serial != scene.rank_map_serial || cache.groups.len() > MAX_CACHED_LAYOUTS {
        *cache = NodeLayoutCache { rank_map_serial: scene.rank_map_serial, ..NodeLayoutCache::default() };
    }
    let mut above_gpus = rect;
    let gpu_room = gpus::cut_room(scene, index, &mut above_gpus);
    // Try the cores grouped by L3 cache, then the cores in fewer groups, and then the ranks alone.
    for by_cache in [true, false].into_iter().filter(|_| (rect.size() - MIN_WITH_CORES).min_elem() >= 0.0) {
        let groups = cache.groups.entry((index, by_cache));
        let groups = groups.or_insert_with(|| node::groups(host, &scene.rank_map.locations, by_cache));
        let sizes: Vec<usize> = groups.iter().map(|group| group.tiles.len()).collect();
        if let Some(boxes) = node::place(above_gpus, &sizes) {
            background(canvas, scene, host, rect, NODE_HEADING);
            groups
                .iter()
                .zip(boxes)
                .for_each(|(own, (rect, tiles))| group(canvas, scene, host, own, rect, &tiles));
            gpu_room.into_iter().for_each(|room| gpus::show(canvas, scene, index, room));
            return Some(DetailLevel::Cores);
        }
    }
    let has_heading = rect.width() >= 44.0 && rect.height() >= 44.0;
    // Beside the ranks alone, only GPUs with a load are worth their room.
    let gpu_room = gpu_room.filter(|_| has_heading && !scene.gpus.of_host(index).is_empty());
    let mut room = if has_heading { gpu_room.map_or(rect, |_| above_gpus).shrink(2.0) } else { rect };
    cut_top(&mut room, if has_heading { 12.0 } else { 0.0 });
    let ranks = host.slots.len();
    if ranks == 1 && !has_heading || room.area() < ranks as f32 * MIN_RANK * MIN_RANK {
        return None;
    }
    if has_heading {
        background(canvas, scene, host, rect, 14.0);
    }
    ranks_in(canvas, scene, room, host.slots.clone());
    gpu_room.into_iter().for_each(|room| gpus::show(canvas, scene, index, room));
    Some(DetailLevel::Ranks)
}

/// Draws the node's background, and its heading with the name and the memory in use.
fn background(canvas: &mut Canvas, scene: &Scene, host: &Host, rect: Rect, heading: f32) {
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
        canvas.text_if_fits(row.with_min_x(name.right() + 8.0), Align2::RIGHT_CENTER, memory, theme::NOTE);
    }
    if canvas.input.lasso.is_none() {
        canvas.hit_area(rect, host.slots.clone(), || {
            let resident = memory.map_or(String::new(), |memory| format!("\n{memory} resident"));
            format!("{} · {}{resident}", host.name, count(host.slots.len(), "rank"))
        });
    }
}

/// Draws a group's box in `rect`, with the longest form of its label that fits, and its tiles in `rects`.
fn group(canvas: &mut Canvas, scene: &Scene, host: &Host, group: &TileGroup, rect: Rect, rects: &[Rect]) {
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
    if !labels.any(|label| canvas.text_if_fits(row, Align2::LEFT_CENTER, &label, style)) {
        canvas.text_in(row, Align2::LEFT_CENTER, &whole, style);
    }
    let slots = group
        .tiles
        .iter()
        .flat_map(|tile| if let TileUse::Ranks(slots) = &tile.usage { &slots[..] } else { &[] });
    if canvas.input.lasso.is_none() {
        canvas.hit_area(rect, slots.copied(), || format!("{} · {whole}", host.name));
    }

    let mut rects = rects.to_vec();
    if rects.first().is_some_and(|tile| tile.height() > 72.0 && tile.width() > 56.0) {
        cache_bars(canvas, &group.tiles, &mut rects);
    }
    group.tiles.iter().zip(rects).for_each(|(tile, rect)| core(canvas, scene, host, rect, tile));
}

/// Removes the bottom strip of each core's rectangle to show its L2 cache. Cores in a row that share a cache
/// get one bar.
fn cache_bars(canvas: &mut Canvas, tiles: &[Tile], rects: &mut [Rect]) {
    let caches =
        tiles.iter().map(|tile| tile.caches.iter().find(|cache| cache.kind == HardwareKind::Cache(2)));
    let feet = caches.zip(rects).filter_map(|(cache, rect)| Some((cache?, cut_bottom(rect, UNDERLINE))));
    let feet: Vec<_> = feet.collect();
    for shared in feet.chunk_by(|a, b| a.0 == b.0 && a.1.top() == b.1.top()) {
        let bar = shared[0].1.union(shared[shared.len() - 1].1);
        canvas.cell(bar, canvas.palette.control);
        canvas.text_if_fits(bar, Align2::CENTER_CENTER, &cache_name(shared[0].0), theme::NOTE.sized(9.5));
    }
}

/// Draws one tile: a core with its ranks or threads, an unused core, or a floating rank.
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
        canvas.text_if_fits(line, Align2::CENTER_CENTER, &name(), theme::NOTE.sized(10.0));
        canvas.tooltip(line, about);
    }
    let palette = canvas.palette;
    let bound = if let TileUse::Ranks(slots) = usage { &slots[..] } else { &[] };
    let threads_ran_elsewhere =
        match cpus.as_ref().and_then(|core| threads::occupants(scene, host, core, bound)) {
            Some(occupants) if !occupants.is_empty() => return threads::show(canvas, scene, rect, occupants),
            occupants => occupants.is_some(),
        };
    let (fill, word, meaning): (Fill, &str, &str) = match usage {
        _ if threads_ran_elsewhere => {
            (palette.control.into(), "spare", "its rank's threads ran mostly elsewhere")
        }
        TileUse::Ranks(slots) => return ranks_in(canvas, scene, rect, slots.iter().copied()),
        TileUse::Shared => (palette.control.into(), "shared", "floating ranks may run here"),
        TileUse::Idle => (palette.raised.into(), "idle", "no rank is bound here"),
        TileUse::NotOurs => (
            Fill { colour: palette.raised, hatch: palette.background },
            "not ours",
            "outside this job's cpuset",
        ),
    };
    canvas.cell(rect, fill);
    canvas.outline(rect, palette.hairline());
    canvas.text_if_fits(rect.shrink(1.0), Align2::CENTER_CENTER, word, theme::NOTE);
    canvas.tooltip(rect, || format!("{}\n{meaning}", about()));
}

/// Fills `rect` with a tile for each rank, or, if the tiles would be too small, with one tile for the rank
/// with the highest value.
fn ranks_in(
    canvas: &mut Canvas,
    scene: &Scene,
    rect: Rect,
    slots: impl ExactSizeIterator<Item = u32> + Clone,
) {
    let grid = best_grid(rect.size(), slots.len(), vec2(1.0, 1.0));
    let side = tile(rect, grid, 0, 0.0).size().min_elem() / canvas.pixel;
    let gap = if side >= 8.0 { canvas.pixel } else { 0.0 };
    if side >= MIN_CELL.max(canvas.least_bin) {
        slots
            .enumerate()
            .for_each(|(at, slot)| rank_tile(canvas, scene, tile(rect, grid, at, gap), gap, slot));
    } else if let Some(worst) = scene.highest_slot(slots.clone()) {
        rank_tile(canvas, scene, rect, 0.0, worst);
        slots.clone().for_each(|slot| canvas.highlight_if_chosen(&(slot..slot + 1), rect));
        canvas.hit_area(rect, slots.clone(), || scene.group_tooltip(slots));
    }
}
