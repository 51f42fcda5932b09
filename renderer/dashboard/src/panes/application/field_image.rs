//! One flat picture of a field: a plane, a cut, or a look through it. Where boxes outnumber the pixels it is
//! binned, so that its cost on the screen does not depend on how many there are.

use std::ops::Range;

use egui::{Pos2, Rect, Vec2, pos2, vec2};

use crate::scene::{Block, Field};

/// With more boxes in sight than this, they are binned.
pub(crate) const MOST_EXACT: usize = 3000;
/// A plane that is seen from its edge would otherwise have bins without end.
const MOST_BINS_ALONG: f32 = 256.0;
/// After this many bins have been written, boxes that lie on top of each other count only at their centres.
const MOST_WRITES: usize = 6_000_000;

/// A group of blocks that is no wider than this is drawn as its highest.
const MOST_BINS_A_GROUP: f32 = 1.6;
/// Seen through, this many of the highest blocks are drawn one by one, and the rest by their groups.
const MOST_SEEN_THROUGH: usize = 50_000;
/// About how much of the rectangle round it a box fills, along each side.
const FULLNESS: f32 = 0.72;

/// Which part of a sheet a box covers.
#[derive(Clone, Copy)]
pub(crate) enum Plane {
    /// The x and y axes.
    Flat,
    /// The plane that crosses `axis` at `at`, along the two `axes`, within `bounds`.
    Cut { axis: usize, at: f32, axes: [usize; 2], bounds: Rect },
    /// All boxes, each axis of the field going this way on the sheet.
    Through([Vec2; 3]),
}

impl Plane {
    /// With a `fullness` of 1 it covers all of the box's outline; less comes nearer to its area.
    #[inline]
    pub(crate) fn footprint(&self, Block { lower, upper, .. }: &Block, fullness: f32) -> Option<Rect> {
        match *self {
            Self::Flat => Some(Rect { min: pos2(lower[0], lower[1]), max: pos2(upper[0], upper[1]) }),
            Self::Cut { axis, at, axes: [u, v], bounds } => (lower[axis] <= at && at < upper[axis])
                .then(|| {
                    Rect { min: pos2(lower[u], lower[v]), max: pos2(upper[u], upper[v]) }.intersect(bounds)
                })
                .filter(Rect::is_positive),
            Self::Through(axes) => {
                let (mut centre, mut size) = (vec2(1.0, 1.0), Vec2::ZERO);
                for axis in 0..3 {
                    centre += axes[axis] * (lower[axis] + upper[axis] - 1.0);
                    size += axes[axis].abs() * (upper[axis] - lower[axis]);
                }
                Some(Rect::from_center_size((centre * 0.5).to_pos2(), size * fullness))
            }
        }
    }
}

/// Where the unit square of a sheet is on the screen.
#[derive(Clone, Copy)]
pub(crate) struct Map {
    pub(crate) origin: Pos2,
    pub(crate) axes: [Vec2; 2],
}

impl Map {
    pub(crate) fn to_screen(self, at: Pos2) -> Pos2 {
        self.origin + self.axes[0] * at.x + self.axes[1] * at.y
    }

    pub(crate) fn to_sheet(self, point: Pos2) -> Pos2 {
        let ([u, v], offset) = (self.axes, point - self.origin);
        pos2(offset.x * v.y - offset.y * v.x, u.x * offset.y - u.y * offset.x) / (u.x * v.y - u.y * v.x)
    }

    pub(crate) fn corners(self, rect: Rect) -> [Pos2; 4] {
        [rect.left_top(), rect.right_top(), rect.right_bottom(), rect.left_bottom()]
            .map(|at| self.to_screen(at))
    }

    /// A length on the screen, along each axis of the sheet.
    pub(crate) fn span(self, points: f32) -> Vec2 {
        vec2(points / self.axes[0].length(), points / self.axes[1].length())
    }
}

pub(crate) struct Sheet {
    pub(crate) map: Map,
    pub(crate) plane: Plane,
    /// Each rectangle and the block that it shows. Later ones lie on top.
    pub(crate) facets: Vec<(Rect, u32)>,
    pub(crate) is_binned: bool,
}

impl Sheet {
    /// What is in `sight` on the screen, up to the `finest` level, in cells of at least `least` points.
    pub(crate) fn new(field: &Field, map: Map, plane: Plane, sight: Rect, finest: u32, least: f32) -> Self {
        let corners = [sight.left_top(), sight.right_top(), sight.left_bottom(), sight.right_bottom()];
        let unit = Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0));
        let window = Rect::from_points(&corners.map(|corner| map.to_sheet(corner))).intersect(unit);
        let mut sheet = Self { map, plane, facets: Vec::new(), is_binned: false };
        if !(window.is_positive() && window.is_finite()) {
            return sheet;
        }
        // A finer patch hides a coarser one, unless all are seen through.
        let by_level = !matches!(plane, Plane::Through(_));
        let height = |block: &Block| {
            u64::from(if by_level { block.level } else { 0 }) << 32 | u64::from(block.height())
        };
        let mut bins = Bins::new(window, map.span(least).max(window.size() / MOST_BINS_ALONG));
        let in_sight =
            |block, fullness| plane.footprint(block, fullness).filter(|rect| rect.intersects(window));
        // Seen through, the highest hide most of the others, which then need no look.
        let groups = if by_level { &field.groups } else { field.groups_falling() };
        let mut looked_at = 0;
        for group in groups.iter().filter(|group| group.hull.level <= finest) {
            let Some(hull) = in_sight(&group.hull, 1.0) else { continue };
            if sheet.facets.len() > MOST_EXACT {
                if matches!(plane, Plane::Flat)
                    && (hull.size() * bins.density).max_elem() <= MOST_BINS_A_GROUP
                {
                    bins.add(hull, height(&group.hull), group.highest);
                    continue;
                }
                if !by_level && bins.hide(hull, height(&group.hull)) {
                    continue;
                }
                if !by_level && looked_at > MOST_SEEN_THROUGH {
                    bins.add(hull.scale_from_center(FULLNESS), height(&group.hull), group.highest);
                    continue;
                }
            }
            looked_at += group.blocks.len();
            for (index, block) in field.blocks_of(group) {
                if let Some(rect) = in_sight(block, FULLNESS) {
                    bins.add(rect, height(block), index);
                    sheet.facets.extend((sheet.facets.len() <= MOST_EXACT).then_some((rect, index)));
                }
            }
        }
        sheet.is_binned = sheet.facets.len() > MOST_EXACT;
        if sheet.is_binned {
            sheet.facets = bins.facets(if let Plane::Cut { bounds, .. } = plane { bounds } else { unit });
        } else {
            sheet.facets.sort_by_key(|&(_, index)| height(&field.blocks[index as usize]));
            sheet.facets.iter_mut().for_each(|(rect, _)| *rect = at_least(*rect, map.span(least)));
        }
        sheet
    }

    /// The block that is shown at a point of the screen.
    pub(crate) fn block_at(&self, point: Pos2) -> Option<u32> {
        let at = self.map.to_sheet(point);
        self.facets.iter().rev().find(|(rect, _)| rect.contains(at)).map(|&(_, index)| index)
    }
}

pub(crate) fn at_least(rect: Rect, size: Vec2) -> Rect {
    if (rect.size() - size).min_elem() >= 0.0 {
        rect
    } else {
        Rect::from_center_size(rect.center(), rect.size().max(size))
    }
}

/// Edges on a sheet that are nearer than this are one. A power of two keeps the usual ones in their places.
pub(crate) fn grain(least_cell: Vec2) -> f32 {
    (least_cell.min_elem() / 8.0).log2().floor().exp2().max(1e-8)
}

/// A grid that keeps the highest block in each bin. It is fixed to the sheet, so a pan does not shimmer.
struct Bins {
    /// The bins in a unit of the sheet, the first bin in sight, and how many are.
    density: Vec2,
    first: Vec2,
    count: [usize; 2],
    heights: Vec<u64>,
    blocks: Vec<u32>,
    writes: usize,
}

impl Bins {
    fn new(window: Rect, least: Vec2) -> Self {
        let density = (Vec2::splat(1.0) / least).floor().max(Vec2::splat(1.0));
        let first = (window.min.to_vec2() * density).floor();
        let size = ((window.max.to_vec2() * density).ceil() - first).max(Vec2::splat(1.0));
        let count = [size.x as usize, size.y as usize];
        let bins = count[0] * count[1];
        Self { density, first, count, heights: vec![0; bins], blocks: vec![0; bins], writes: 0 }
    }

    /// The bins along an axis whose centres `rect` covers, or else the one that holds its own.
    #[inline(always)]
    fn covered(&self, rect: Rect, axis: usize) -> Range<usize> {
        let at = |end: Pos2| end[axis] * self.density[axis] - self.first[axis];
        let (from, to, count) = (at(rect.min), at(rect.max), self.count[axis] as u32);
        let (start, end) = ((from + 0.5) as u32, ((to + 0.5) as u32).min(count));
        if start < end && self.writes < MOST_WRITES {
            return start as usize..end as usize;
        }
        let middle = (((from + to) * 0.5) as u32).min(count - 1) as usize;
        middle..middle + 1
    }

    #[inline]
    fn add(&mut self, rect: Rect, height: u64, block: u32) {
        let (columns, rows) = (self.covered(rect, 0), self.covered(rect, 1));
        self.writes += columns.len() * rows.len();
        for row in rows {
            for at in row * self.count[0] + columns.start..row * self.count[0] + columns.end {
                if height > self.heights[at] {
                    (self.heights[at], self.blocks[at]) = (height, block);
                }
            }
        }
    }

    /// Whether all that `rect` covers is at least this high already.
    fn hide(&self, rect: Rect, height: u64) -> bool {
        let columns = self.covered(rect, 0);
        self.covered(rect, 1)
            .all(|row| self.heights[row * self.count[0]..][columns.clone()].iter().all(|&it| it >= height))
    }

    /// Neighbours in a row that show one block make one facet.
    fn facets(&self, bounds: Rect) -> Vec<(Rect, u32)> {
        let corner = |column: usize, row: usize| {
            ((vec2(column as f32, row as f32) + self.first) / self.density).to_pos2()
        };
        let mut facets = Vec::new();
        for row in 0..self.count[1] {
            let shown = |column: usize| {
                let at = row * self.count[0] + column;
                (column < self.count[0] && self.heights[at] > 0).then(|| self.blocks[at])
            };
            let mut start = 0;
            for end in (1..=self.count[0]).filter(|&end| shown(end) != shown(end - 1)) {
                let rect = Rect { min: corner(start, row), max: corner(end, row + 1) }.intersect(bounds);
                facets.extend(shown(start).map(|block| (rect, block)));
                start = end;
            }
        }
        facets
    }
}
