//! A node as groups of cores with ranks on them, and where those go on the screen.

use std::collections::{BTreeMap, HashMap};

use egui::{Rect, Vec2, vec2};
use rankscope_analysis::rank_map::{Host, RankLocation};
use rankscope_model::machine::{Cpus, HardwareKind, HardwareObject, Node};
use rankscope_model::text::bytes;

use super::{cut_top, tile};

const GAP: f32 = 6.0;
pub(crate) const NODE_HEADING: f32 = 20.0;
pub(crate) const GROUP_HEADING: f32 = 17.0;
/// With tiles smaller than this, the cores are not drawn.
const LEAST_TILE: f32 = 7.0;
/// Nor are they if a group would be too narrow for its label.
const LEAST_GROUP: f32 = 56.0;
/// A tile may be this much longer than it is wide, to fill its group.
const MOST_STRETCH: f32 = 1.7;

#[derive(Debug, PartialEq)]
pub(crate) enum Use {
    /// The ranks in these slots run here: each is bound to this core, or has all of its cores to itself.
    Ranks(Vec<u32>),
    /// Ranks that are not tied to it may run here.
    Shared,
    Idle,
    /// Outside the job's cpuset.
    NotOurs,
    /// The host's GPU with this index.
    Gpu(usize),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Tile {
    /// The core's hardware threads; `None` for a GPU, or a rank that has no core of its own.
    pub(crate) cpus: Option<Cpus>,
    /// From the innermost.
    pub(crate) caches: Vec<HardwareObject>,
    pub(crate) usage: Use,
}

impl Tile {
    fn apart(usage: Use) -> Self {
        Self { cpus: None, caches: Vec::new(), usage }
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Group {
    /// From the outermost; the last words are the first to be left out.
    pub(crate) label: Vec<String>,
    pub(crate) tiles: Vec<Tile>,
}

/// `L2 512 KiB`.
pub(crate) fn cache_name(cache: &HardwareObject) -> String {
    let level = if let HardwareKind::Cache(level) = cache.kind { level } else { 0 };
    format!("L{level} {}", bytes(cache.bytes as f64).replace(".00 ", " ").replace(".0 ", " "))
}

/// The package and the NUMA domain that hold all of `cpus`.
fn holders(node: &Node, cpus: &Cpus) -> Vec<String> {
    let holders = [(HardwareKind::Package, "package"), (HardwareKind::Numa, "NUMA")]
        .map(|(kind, word)| node.object_containing(kind, cpus).map(|part| format!("{word} {}", part.index)));
    holders.into_iter().flatten().collect()
}

/// Cores by package, NUMA domain and, if `by_cache`, shared L3 cache; then the ranks that float over several
/// cores, by binding; then the GPUs, by what they are near.
pub(crate) fn groups(host: &Host, seats: &[RankLocation], by_cache: bool) -> Vec<Group> {
    let cores = host.node.as_deref().map(Node::cores).unwrap_or_default();
    let ranks = || host.slots.clone().map(|slot| (slot, &seats[slot as usize].cpus));
    let mut users: HashMap<u32, usize> = HashMap::new();
    ranks().flat_map(|(_, cpus)| &cpus.0).for_each(|&cpu| *users.entry(cpu).or_default() += 1);
    let (placed, floating): (Vec<_>, Vec<_>) = ranks().partition(|(_, cpus)| {
        let alone = cpus.0.iter().all(|cpu| users[cpu] == 1);
        cores.iter().any(|core| core.overlaps(cpus) && (alone || cpus.is_within(core)))
    });

    let mut groups: Vec<(Option<u32>, Group)> = Vec::new();
    let mut add = |key: Option<u32>, label: Vec<String>, tile: Tile| match groups
        .iter_mut()
        .find(|(known, group)| *known == key && group.label == label)
    {
        Some((_, group)) => group.tiles.push(tile),
        None => groups.push((key, Group { label, tiles: vec![tile] })),
    };
    for (node, core) in host.node.iter().flat_map(|node| cores.iter().map(move |core| (node, core))) {
        let on_core: Vec<u32> =
            placed.iter().filter(|rank| rank.1.overlaps(core)).map(|rank| rank.0).collect();
        let usage = if !on_core.is_empty() {
            Use::Ranks(on_core)
        } else if core.0.iter().any(|cpu| users.contains_key(cpu)) {
            Use::Shared
        } else if core.overlaps(&node.allowed) {
            Use::Idle
        } else {
            Use::NotOurs
        };
        let cache = |level| node.object_containing(HardwareKind::Cache(level), core);
        let shared = cache(3).filter(|cache| by_cache && !cache.cpus.is_within(core));
        let label = holders(node, core).into_iter().chain(shared.map(cache_name)).collect();
        let tile =
            Tile { cpus: Some(core.clone()), caches: (1..=3).filter_map(cache).cloned().collect(), usage };
        add(shared.and_then(|cache| cache.cpus.0.first().copied()), label, tile);
    }
    let mut by_binding: BTreeMap<&Cpus, Vec<u32>> = BTreeMap::new();
    floating.into_iter().for_each(|(slot, cpus)| by_binding.entry(cpus).or_default().push(slot));
    for (cpus, slots) in by_binding {
        for slot in slots {
            add(None, vec![format!("floating on CPUs {cpus}")], Tile::apart(Use::Ranks(vec![slot])));
        }
    }
    for (index, gpu) in host.gpus.iter().enumerate() {
        let near = host.node.as_ref().and_then(|node| holders(node, &gpu.cpus).pop());
        let label = ["GPUs".into()].into_iter().chain(near.map(|part| format!("near {part}"))).collect();
        add(None, label, Tile::apart(Use::Gpu(index)));
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// How a node is cut up: into columns of groups, each with columns of tiles.
struct Plan {
    group_columns: usize,
    tile_columns: usize,
    tile_side: f32,
}

/// The rows of tiles that each row of groups needs.
fn tile_rows(groups: &[usize], group_columns: usize, tile_columns: usize) -> impl Iterator<Item = usize> {
    let rows = move |row: &[usize]| row.iter().map(|tiles| tiles.div_ceil(tile_columns)).max().unwrap_or(0);
    groups.chunks(group_columns).map(rows)
}

pub(crate) fn inside(rect: Rect, heading: f32) -> Rect {
    Rect::from_min_max(rect.min + vec2(GAP, heading), rect.max - Vec2::splat(GAP))
}

/// The height left for one row of tiles, when `rows` share the inside of a node.
fn row_height(inner: Rect, rows: impl Iterator<Item = usize>) -> f32 {
    let (bands, rows) = rows.fold((0.0, 0), |(bands, sum), rows| (bands + 1.0, sum + rows));
    (inner.height() - (bands * (GROUP_HEADING + 2.0 * GAP) - GAP)) / rows.max(1) as f32
}

fn best_plan(inner: Rect, groups: &[usize]) -> Option<Plan> {
    let mut best: Option<Plan> = None;
    for group_columns in 1..=groups.len().min(4) {
        let width = tile(inner, [group_columns, 1], 0, GAP).width() - 2.0 * GAP;
        for tile_columns in (1..=(*groups.iter().max()?).min(64)).filter(|_| width >= LEAST_GROUP) {
            let height = row_height(inner, tile_rows(groups, group_columns, tile_columns));
            let tile_side = height.min(width / tile_columns as f32);
            if tile_side > best.as_ref().map_or(LEAST_TILE, |best| best.tile_side * 1.02) {
                best = Some(Plan { group_columns, tile_columns, tile_side });
            }
        }
    }
    best
}

/// The box and the tiles of each group, given how many tiles it has. `None` if they do not fit in the node.
pub(crate) fn place(node: Rect, groups: &[usize]) -> Option<Vec<(Rect, Vec<Rect>)>> {
    let mut inner = inside(node, NODE_HEADING);
    let Plan { group_columns, tile_columns, tile_side } = best_plan(inner, groups)?;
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
            let most = vec2(grid[0] as f32, grid[1] as f32) * tile_side * MOST_STRETCH;
            let room = Rect::from_center_size(room.center(), room.size().min(most));
            boxes.push((group, (0..tiles).map(|at| tile(room, grid, at, gap)).collect()));
        }
    }
    Some(boxes)
}

#[cfg(test)]
mod tests {
    use rankscope_model::machine::Gpu;

    use super::*;

    fn cpus(list: impl IntoIterator<Item = u32>) -> Cpus {
        Cpus(list.into_iter().collect())
    }

    fn part(kind: HardwareKind, cpus: Cpus) -> HardwareObject {
        HardwareObject { kind, index: 0, cpus, bytes: 32 << 20 }
    }

    fn described(groups: &[Group]) -> Vec<String> {
        let usage =
            |group: &Group| format!("{:?}", group.tiles.iter().map(|tile| &tile.usage).collect::<Vec<_>>());
        groups.iter().map(|group| format!("{}: {}", group.label.join(", "), usage(group))).collect()
    }

    #[test]
    fn ranks_sit_on_their_cores_and_floating_ones_do_not_pretend_to() {
        let cores = (0..7).map(|core| part(HardwareKind::Core, cpus([core, core + 7])));
        let parts = cores.chain([part(HardwareKind::Package, cpus(0..14))]).collect();
        let node =
            Node { cpus: cpus(0..14), allowed: cpus((0..6).chain(7..13)), objects: parts, ..Node::default() };
        let bindings = [cpus([0]), cpus([7]), cpus([1, 2]), cpus([3, 4]), cpus([3, 4])];
        let seats: Vec<_> =
            (0..).zip(bindings).map(|(rank, cpus)| RankLocation { rank, cpus, grid: None }).collect();
        let host = Host { node: Some(node.into()), slots: 0..5, ..Host::default() };
        assert_eq!(
            described(&groups(&host, &seats, true)),
            [
                "package 0: [Ranks([0, 1]), Ranks([2]), Ranks([2]), Shared, Shared, Idle, NotOurs]",
                "floating on CPUs 3-4: [Ranks([3]), Ranks([4])]"
            ]
        );
    }

    #[test]
    fn cores_go_by_their_last_cache_and_gpus_by_what_they_are_near() {
        let caches = [0..2, 2..4].map(|range| part(HardwareKind::Cache(3), cpus(range)));
        let parts = caches.into_iter().chain([part(HardwareKind::Numa, cpus(0..4))]).collect();
        let node = Node { cpus: cpus(0..4), allowed: cpus(0..4), objects: parts, ..Node::default() };
        let gpus = vec![Gpu { cpus: cpus(0..4), ..Gpu::default() }];
        let host = Host { node: Some(node.into()), gpus, ..Host::default() };
        assert_eq!(
            described(&groups(&host, &[], true)),
            [
                "NUMA 0, L3 32 MiB: [Idle, Idle]",
                "NUMA 0, L3 32 MiB: [Idle, Idle]",
                "GPUs, near NUMA 0: [Gpu(0)]"
            ]
        );
        assert_eq!(described(&groups(&host, &[], false))[0], "NUMA 0: [Idle, Idle, Idle, Idle]");
    }

    #[test]
    fn tiles_stay_in_their_boxes_and_apart() {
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
