//! A node as groups of cores with ranks on them, and where those go on the screen.

use std::collections::{BTreeMap, HashMap};

use egui::{Rect, Vec2, vec2};
use rankscope_model::machine::{Cpus, Node, PartKind, Placement};

use super::{best_grid, cut_top, tile};

const GAP: f32 = 6.0;
pub const NODE_HEADING: f32 = 20.0;
pub const GROUP_HEADING: f32 = 17.0;
/// With tiles smaller than this, whole nodes are drawn instead.
const LEAST_TILE: f32 = 7.0;
/// A tile may be this much longer than it is wide, to fill its group.
const MOST_STRETCH: f32 = 1.7;

#[derive(Debug, PartialEq)]
pub enum Use {
    /// These ranks run here: each is bound to this core, or has all of its cores to itself.
    Ranks(Vec<u32>),
    /// Ranks that are not tied to it may run here.
    Shared,
    Idle,
    /// Outside the job's cpuset.
    NotOurs,
}

#[derive(Debug, PartialEq)]
pub struct Tile {
    /// The core's hardware threads; `None` for a rank that has no core of its own.
    pub cpus: Option<Cpus>,
    pub usage: Use,
}

#[derive(Debug, PartialEq)]
pub struct Group {
    pub label: String,
    pub tiles: Vec<Tile>,
}

/// Cores by package and NUMA domain, then the ranks that float over several cores, by binding.
pub fn groups(node: Option<&Node>, ranks: &[&Placement]) -> Vec<Group> {
    let cores = node.map(Node::cores).unwrap_or_default();
    let mut users: HashMap<u32, Vec<u32>> = HashMap::new();
    for placement in ranks {
        placement.cpus.0.iter().for_each(|&cpu| users.entry(cpu).or_default().push(placement.rank));
    }
    let is_placed = |Placement { cpus, .. }: &Placement| {
        let alone = cpus.0.iter().all(|cpu| users[cpu].len() == 1);
        cores.iter().any(|core| core.overlaps(cpus) && (alone || cpus.is_within(core)))
    };
    let (placed, floating): (Vec<&Placement>, Vec<_>) =
        ranks.iter().partition(|placement| is_placed(placement));

    let mut groups: Vec<Group> = Vec::new();
    for (node, core) in node.into_iter().flat_map(|node| cores.iter().map(move |core| (node, core))) {
        let on_core: Vec<u32> =
            placed.iter().filter(|rank| rank.cpus.overlaps(core)).map(|rank| rank.rank).collect();
        let usage = if !on_core.is_empty() {
            Use::Ranks(on_core)
        } else if core.0.iter().any(|cpu| users.contains_key(cpu)) {
            Use::Shared
        } else if core.overlaps(&node.allowed) {
            Use::Idle
        } else {
            Use::NotOurs
        };
        let holders = [(PartKind::Package, "package"), (PartKind::Numa, "NUMA")]
            .map(|(kind, word)| node.part_holding(kind, core).map(|part| format!("{word} {}", part.index)));
        let label = holders.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        let tile = Tile { cpus: Some(core.clone()), usage };
        match groups.iter_mut().find(|group| group.label == label) {
            Some(group) => group.tiles.push(tile),
            None => groups.push(Group { label, tiles: vec![tile] }),
        }
    }

    let mut by_binding: BTreeMap<&Cpus, Vec<Tile>> = BTreeMap::new();
    for Placement { rank, cpus, .. } in floating {
        by_binding.entry(cpus).or_default().push(Tile { cpus: None, usage: Use::Ranks(vec![*rank]) });
    }
    groups.extend(
        by_binding
            .into_iter()
            .map(|(cpus, tiles)| Group { label: format!("floating on CPUs {cpus}"), tiles }),
    );
    groups
}

pub struct NodeBox {
    pub rect: Rect,
    /// Each group's box, and its tiles.
    pub groups: Vec<(Rect, Vec<Rect>)>,
}

/// How nodes are cut up: into this grid, and each into columns of groups, each with columns of tiles.
struct Plan {
    nodes: [usize; 2],
    group_columns: usize,
    tile_columns: usize,
    tile_side: f32,
}

/// The rows of tiles that each row of groups needs.
fn tile_rows(groups: &[usize], group_columns: usize, tile_columns: usize) -> Vec<usize> {
    let rows = |row: &[usize]| row.iter().map(|tiles| tiles.div_ceil(tile_columns)).max().unwrap_or(0);
    groups.chunks(group_columns).map(rows).collect()
}

fn inside(rect: Rect, heading: f32) -> Rect {
    Rect::from_min_max(rect.min + vec2(GAP, heading), rect.max - Vec2::splat(GAP))
}

/// The height left for one row of tiles, when `rows` share the inside of a node.
fn row_height(inner: Rect, rows: &[usize]) -> f32 {
    let frames = rows.len() as f32 * (GROUP_HEADING + 2.0 * GAP) - GAP;
    (inner.height() - frames) / rows.iter().sum::<usize>().max(1) as f32
}

fn best_plan(area: Rect, nodes: &[Vec<usize>]) -> Option<Plan> {
    let mut shapes: Vec<&Vec<usize>> = nodes.iter().collect();
    shapes.sort();
    shapes.dedup();
    let most_groups = nodes.iter().map(Vec::len).max()?;
    let most_tiles = *nodes.iter().flatten().max()?;
    let mut best: Option<Plan> = None;
    for columns in 1..=nodes.len().min(12) {
        let grid = [columns, nodes.len().div_ceil(columns)];
        let inner = inside(tile(area, grid, 0, GAP), NODE_HEADING);
        for group_columns in 1..=most_groups.min(4) {
            let width = tile(inner, [group_columns, 1], 0, GAP).width() - 2.0 * GAP;
            for tile_columns in 1..=most_tiles.min(64) {
                let heights = shapes
                    .iter()
                    .map(|node| row_height(inner, &tile_rows(node, group_columns, tile_columns)));
                let tile_side = heights.fold(width / tile_columns as f32, f32::min);
                if tile_side > best.as_ref().map_or(LEAST_TILE, |best| best.tile_side * 1.02) {
                    best = Some(Plan { nodes: grid, group_columns, tile_columns, tile_side });
                }
            }
        }
    }
    best
}

/// Lays out nodes, each given by the number of tiles in each of its groups. `None` if they do not fit.
pub fn place(area: Rect, nodes: &[Vec<usize>]) -> Option<Vec<NodeBox>> {
    let Plan { nodes: grid, group_columns, tile_columns, tile_side } = best_plan(area, nodes)?;
    let gap = (tile_side / 12.0).clamp(1.0, 5.0);
    let place_node = |(index, groups): (usize, &Vec<usize>)| {
        let rect = tile(area, grid, index, GAP);
        let mut inner = inside(rect, NODE_HEADING);
        let rows = tile_rows(groups, group_columns, tile_columns);
        let height = row_height(inner, &rows);
        let mut boxes = Vec::new();
        for (row, tile_rows) in groups.chunks(group_columns).zip(rows) {
            let band = cut_top(&mut inner, GROUP_HEADING + GAP + height * tile_rows as f32);
            cut_top(&mut inner, GAP);
            for (column, &tiles) in row.iter().enumerate() {
                let group = tile(band, [group_columns, 1], column, GAP);
                let room = inside(group, GROUP_HEADING);
                let grid = [tile_columns, tile_rows];
                let most = vec2(tile_columns as f32, tile_rows as f32) * tile_side * MOST_STRETCH;
                let room = Rect::from_center_size(room.center(), room.size().min(most));
                boxes.push((group, (0..tiles).map(|at| tile(room, grid, at, gap)).collect()));
            }
        }
        NodeBox { rect, groups: boxes }
    };
    Some(nodes.iter().enumerate().map(place_node).collect())
}

/// One plain tile for each of `count` nodes.
pub fn node_tiles(area: Rect, count: usize) -> impl Iterator<Item = Rect> {
    let grid = best_grid(area.size(), count, vec2(1.5, 1.0));
    let gap = (area.width() / grid[0] as f32 / 12.0).min(4.0);
    (0..count).map(move |index| tile(area, grid, index, gap))
}

#[cfg(test)]
mod tests {
    use rankscope_model::machine::Part;

    use super::*;

    fn cpus(list: impl IntoIterator<Item = u32>) -> Cpus {
        Cpus(list.into_iter().collect())
    }

    #[test]
    fn ranks_sit_on_their_cores_and_floating_ones_do_not_pretend_to() {
        let part = |kind, cpus| Part { kind, index: 0, cpus, bytes: 0 };
        let cores = (0..7).map(|core| part(PartKind::Core, cpus([core, core + 7])));
        let parts = cores.chain([part(PartKind::Package, cpus(0..14))]).collect();
        let node = Node { cpus: cpus(0..14), allowed: cpus((0..6).chain(7..13)), parts, ..Node::default() };
        let bindings = [cpus([0]), cpus([7]), cpus([1, 2]), cpus([3, 4]), cpus([3, 4])];
        let ranks: Vec<_> = (0..)
            .zip(bindings)
            .map(|(rank, cpus)| Placement { rank, cpus, ..Placement::default() })
            .collect();

        let groups = groups(Some(&node), &ranks.iter().collect::<Vec<_>>());
        let usage =
            |group: &Group| format!("{:?}", group.tiles.iter().map(|tile| &tile.usage).collect::<Vec<_>>());
        assert_eq!((&*groups[0].label, &*groups[1].label), ("package 0", "floating on CPUs 3-4"));
        assert_eq!(
            usage(&groups[0]),
            "[Ranks([0, 1]), Ranks([2]), Ranks([2]), Shared, Shared, Idle, NotOurs]"
        );
        assert_eq!(usage(&groups[1]), "[Ranks([3]), Ranks([4])]");
    }

    #[test]
    fn tiles_stay_in_their_boxes_and_apart() {
        let area = Rect::from_min_size(egui::Pos2::ZERO, vec2(440.0, 390.0));
        for nodes in
            [vec![vec![1]], vec![vec![2, 4]; 2], vec![vec![16; 8]], vec![vec![5, 5], vec![64], vec![3, 1, 9]]]
        {
            let boxes = place(area, &nodes).unwrap();
            let mut all: Vec<Rect> = Vec::new();
            for (group, tiles) in boxes.iter().flat_map(|node| &node.groups) {
                assert!(area.contains_rect(*group) && tiles.iter().all(|tile| group.contains_rect(*tile)));
                all.extend(tiles);
            }
            assert_eq!(all.len(), nodes.iter().flatten().sum::<usize>());
            assert!((0..all.len()).all(|a| (0..a).all(|b| !all[a].intersects(all[b]))));
        }
        assert!(place(area, &vec![vec![64, 64]; 100]).is_none());
    }
}
