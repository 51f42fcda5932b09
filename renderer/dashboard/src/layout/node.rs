//! Lays out one node for the Machine pane. [`groups`] sorts the node's cores and ranks into labelled
//! groups of tiles, and [`place`] finds their rectangles.
//!
//! Ranks are given as *slots*, their indices when sorted by switch and node. A rank *floats* if it shares
//! several cores with other ranks, so that no one core can be shown as its own.

use std::collections::{BTreeMap, HashMap};

use egui::{Rect, Vec2, vec2};
use rankscope_analysis::rank_map::{Host, RankLocation};
use rankscope_model::machine::{Cpus, HardwareKind, HardwareObject, Node};
use rankscope_model::text::bytes;

use super::{cut_top, tile};

const GAP: f32 = 6.0;
/// The height of the line with the node's name.
pub(crate) const NODE_HEADING: f32 = 20.0;
/// The height of the line with a group's label.
pub(crate) const GROUP_HEADING: f32 = 17.0;
/// If tiles would be smaller than this many points, the cores are not drawn.
const MIN_TILE: f32 = 7.0;
/// If a group would be narrower than this, its label would not fit, and the cores are not drawn.
const MIN_GROUP: f32 = 56.0;
/// A tile may be stretched by up to this factor to fill its group.
const MAX_STRETCH: f32 = 1.7;

/// What a tile is used for.
#[derive(Debug, PartialEq)]
pub(crate) enum TileUse {
    /// The ranks in these slots run here. Each is bound to this core, or has all of its cores to itself.
    Ranks(Vec<u32>),
    /// Floating ranks may run on this core.
    Shared,
    /// The job may use this core, but no rank is bound to it.
    Idle,
    /// The core is outside the job's cpuset.
    NotOurs,
}

/// A core, or a floating rank.
#[derive(Debug, PartialEq)]
pub(crate) struct Tile {
    /// The core's hardware threads; it is `None` for a rank that has no core of its own.
    pub(crate) cpus: Option<Cpus>,
    /// The core's caches, starting with L1.
    pub(crate) caches: Vec<HardwareObject>,
    pub(crate) usage: TileUse,
}

impl Tile {
    /// A tile that is not a core.
    fn without_core(usage: TileUse) -> Self {
        Self { cpus: None, caches: Vec::new(), usage }
    }
}

/// Tiles that are drawn in one labelled box.
#[derive(Debug, PartialEq)]
pub(crate) struct TileGroup {
    /// The parts of the label, such as package, NUMA domain and cache, largest unit first. If the label is
    /// too long, the last parts are left out.
    pub(crate) label: Vec<String>,
    pub(crate) tiles: Vec<Tile>,
}

/// Names a cache by level and size, as in `L2 512 KiB`.
pub(crate) fn cache_name(cache: &HardwareObject) -> String {
    let level = if let HardwareKind::Cache(level) = cache.kind { level } else { 0 };
    format!("L{level} {}", bytes(cache.bytes as f64).replace(".00 ", " ").replace(".0 ", " "))
}

/// The names of the package and the NUMA domain that contain all of `cpus`.
pub(crate) fn container_names(node: &Node, cpus: &Cpus) -> Vec<String> {
    let container_names = [(HardwareKind::Package, "package"), (HardwareKind::Numa, "NUMA")]
        .map(|(kind, word)| node.object_containing(kind, cpus).map(|part| format!("{word} {}", part.index)));
    container_names.into_iter().flatten().collect()
}

/// Groups the tiles of `host`. `locations` has the CPU binding of each slot.
///
/// First come the cores, grouped by package, NUMA domain and, if `by_cache`, shared L3 cache. Then come the
/// floating ranks, grouped by binding.
pub(crate) fn groups(host: &Host, locations: &[RankLocation], by_cache: bool) -> Vec<TileGroup> {
    let cores = host.node.as_deref().map(Node::cores).unwrap_or_default();
    let ranks = || host.slots.clone().map(|slot| (slot, &locations[slot as usize].cpus));
    // Count the ranks that may run on each CPU.
    let mut users: HashMap<u32, usize> = HashMap::new();
    ranks().flat_map(|(_, cpus)| &cpus.0).for_each(|&cpu| *users.entry(cpu).or_default() += 1);
    let (placed, floating): (Vec<_>, Vec<_>) = ranks().partition(|(_, cpus)| {
        let alone = cpus.0.iter().all(|cpu| users[cpu] == 1);
        cores.iter().any(|core| core.overlaps(cpus) && (alone || cpus.is_within(core)))
    });

    // Groups are told apart by their label and a key, the first CPU of their L3 cache, since two caches can
    // have the same label.
    let mut groups: Vec<(Option<u32>, TileGroup)> = Vec::new();
    let mut add = |key: Option<u32>, label: Vec<String>, tile: Tile| match groups
        .iter_mut()
        .find(|(known, group)| *known == key && group.label == label)
    {
        Some((_, group)) => group.tiles.push(tile),
        None => groups.push((key, TileGroup { label, tiles: vec![tile] })),
    };
    for (node, core) in host.node.iter().flat_map(|node| cores.iter().map(move |core| (node, core))) {
        let on_core: Vec<u32> =
            placed.iter().filter(|rank| rank.1.overlaps(core)).map(|rank| rank.0).collect();
        let usage = if !on_core.is_empty() {
            TileUse::Ranks(on_core)
        } else if core.0.iter().any(|cpu| users.contains_key(cpu)) {
            TileUse::Shared
        } else if core.overlaps(&node.allowed) {
            TileUse::Idle
        } else {
            TileUse::NotOurs
        };
        let cache = |level| node.object_containing(HardwareKind::Cache(level), core);
        let shared = cache(3).filter(|cache| by_cache && !cache.cpus.is_within(core));
        let label = container_names(node, core).into_iter().chain(shared.map(cache_name)).collect();
        let tile =
            Tile { cpus: Some(core.clone()), caches: (1..=3).filter_map(cache).cloned().collect(), usage };
        add(shared.and_then(|cache| cache.cpus.0.first().copied()), label, tile);
    }
    let mut by_binding: BTreeMap<&Cpus, Vec<u32>> = BTreeMap::new();
    floating.into_iter().for_each(|(slot, cpus)| by_binding.entry(cpus).or_default().push(slot));
    for (cpus, slots) in by_binding {
        for slot in slots {
            add(
                None,
                vec![format!("floating on CPUs {cpus}")],
                Tile::without_core(TileUse::Ranks(vec![slot])),
            );
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// The grid of a node: its columns of groups, the columns of tiles in each group, and the size of a tile.
struct NodeGrid {
    group_columns: usize,
    tile_columns: usize,
    tile_side: f32,
}

/// For each row of groups, the number of rows of tiles that it needs. `groups` has each group's tile count.
fn tile_rows(groups: &[usize], group_columns: usize, tile_columns: usize) -> impl Iterator<Item = usize> {
    let rows = move |row: &[usize]| row.iter().map(|tiles| tiles.div_ceil(tile_columns)).max().unwrap_or(0);
    groups.chunks(group_columns).map(rows)
}

/// What remains of a box without its padding and a heading of this height.
pub(crate) fn inside(rect: Rect, heading: f32) -> Rect {
    Rect::from_min_max(rect.min + vec2(GAP, heading), rect.max - Vec2::splat(GAP))
}

/// The height of one row of tiles, when rows of groups with these numbers of tile `rows` share `inner`.
fn row_height(inner: Rect, rows: impl Iterator<Item = usize>) -> f32 {
    let (bands, rows) = rows.fold((0.0, 0), |(bands, sum), rows| (bands + 1.0, sum + rows));
    (inner.height() - (bands * (GROUP_HEADING + 2.0 * GAP) - GAP)) / rows.max(1) as f32
}

/// Tries all reasonable grids, and returns the one with the largest tiles. A later grid must be 2% better to
/// win.
fn best_node_grid(inner: Rect, groups: &[usize]) -> Option<NodeGrid> {
    let mut best: Option<NodeGrid> = None;
    for group_columns in 1..=groups.len().min(4) {
        let width = tile(inner, [group_columns, 1], 0, GAP).width() - 2.0 * GAP;
        for tile_columns in (1..=(*groups.iter().max()?).min(64)).filter(|_| width >= MIN_GROUP) {
            let height = row_height(inner, tile_rows(groups, group_columns, tile_columns));
            let tile_side = height.min(width / tile_columns as f32);
            if tile_side > best.as_ref().map_or(MIN_TILE, |best| best.tile_side * 1.02) {
                best = Some(NodeGrid { group_columns, tile_columns, tile_side });
            }
        }
    }
    best
}

/// Returns each group's box and the rectangles of its tiles, or `None` if they do not fit in `node`. `groups`
/// has each group's tile count.
pub(crate) fn place(node: Rect, groups: &[usize]) -> Option<Vec<(Rect, Vec<Rect>)>> {
    let mut inner = inside(node, NODE_HEADING);
    let NodeGrid { group_columns, tile_columns, tile_side } = best_node_grid(inner, groups)?;
    let gap = (tile_side / 12.0).clamp(1.0, 5.0);
    let rows = || tile_rows(groups, group_columns, tile_columns);
    let height = row_height(inner, rows());
    let mut boxes = Vec::new();
    for (row, tile_rows) in groups.chunks(group_columns).zip(rows()) {
        let band = cut_top(&mut inner, GROUP_HEADING + GAP + height * tile_rows as f32);
        cut_top(&mut inner, GAP);
        for (column, &tiles) in row.iter().enumerate() {
            let group = tile(band, [row.len(), 1], column, GAP);
            let room = inside(group, GROUP_HEADING);
            // A group with few tiles spreads them out.
            let grid = [tiles.div_ceil(tiles.div_ceil(tile_columns)), tiles.div_ceil(tile_columns)];
            let most = vec2(grid[0] as f32, grid[1] as f32) * tile_side * MAX_STRETCH;
            let room = Rect::from_center_size(room.center(), room.size().min(most));
            boxes.push((group, (0..tiles).map(|at| tile(room, grid, at, gap)).collect()));
        }
    }
    Some(boxes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpus(list: impl IntoIterator<Item = u32>) -> Cpus {
        Cpus(list.into_iter().collect())
    }

    fn part(kind: HardwareKind, cpus: Cpus) -> HardwareObject {
        HardwareObject { kind, index: 0, cpus, bytes: 32 << 20 }
    }

    fn described(groups: &[TileGroup]) -> Vec<String> {
        let usage = |group: &TileGroup| {
            format!("{:?}", group.tiles.iter().map(|tile| &tile.usage).collect::<Vec<_>>())
        };
        groups.iter().map(|group| format!("{}: {}", group.label.join(", "), usage(group))).collect()
    }

    #[test]
    fn bound_ranks_are_on_their_cores_and_floating_ranks_are_in_their_own_group() {
        let cores = (0..7).map(|core| part(HardwareKind::Core, cpus([core, core + 7])));
        let parts = cores.chain([part(HardwareKind::Package, cpus(0..14))]).collect();
        let node =
            Node { cpus: cpus(0..14), allowed: cpus((0..6).chain(7..13)), objects: parts, ..Node::default() };
        let bindings = [cpus([0]), cpus([7]), cpus([1, 2]), cpus([3, 4]), cpus([3, 4])];
        let locations: Vec<_> =
            (0..).zip(bindings).map(|(rank, cpus)| RankLocation { rank, cpus, grid: None }).collect();
        let host = Host { node: Some(node.into()), slots: 0..5, ..Host::default() };
        assert_eq!(
            described(&groups(&host, &locations, true)),
            [
                "package 0: [Ranks([0, 1]), Ranks([2]), Ranks([2]), Shared, Shared, Idle, NotOurs]",
                "floating on CPUs 3-4: [Ranks([3]), Ranks([4])]"
            ]
        );
    }

    #[test]
    fn cores_are_grouped_by_l3_cache() {
        let caches = [0..2, 2..4].map(|range| part(HardwareKind::Cache(3), cpus(range)));
        let parts = caches.into_iter().chain([part(HardwareKind::Numa, cpus(0..4))]).collect();
        let node = Node { cpus: cpus(0..4), allowed: cpus(0..4), objects: parts, ..Node::default() };
        let host = Host { node: Some(node.into()), ..Host::default() };
        assert_eq!(
            described(&groups(&host, &[], true)),
            ["NUMA 0, L3 32 MiB: [Idle, Idle]", "NUMA 0, L3 32 MiB: [Idle, Idle]"]
        );
        assert_eq!(described(&groups(&host, &[], false))[0], "NUMA 0: [Idle, Idle, Idle, Idle]");
    }

    #[test]
    fn tiles_stay_in_their_boxes_and_do_not_overlap() {
        let area = Rect::from_min_size(egui::Pos2::ZERO, vec2(220.0, 390.0));
        for groups in [&[1][..], &[2, 4], &[16; 8], &[64], &[3, 1, 9]] {
            let mut all: Vec<Rect> = Vec::new();
            for (group, tiles) in place(area, groups).unwrap() {
                assert!(area.contains_rect(group) && tiles.iter().all(|tile| group.contains_rect(*tile)));
                all.extend(tiles);
            }
            assert_eq!(all.len(), groups.iter().sum::<usize>());
            assert!((0..all.len()).all(|a| (0..a).all(|b| !all[a].intersects(all[b]))));
        }
        assert!(place(area, &[64; 100]).is_none());
    }
}
