//! Works out one flat image of a field: the field itself if it is flat, and otherwise a cut or a see-through
//! projection.
//!
//! A *field* is a set of blocks (mesh patches, or the ranks of a grid) scaled into the unit cube, and an
//! image has its own coordinates in the unit square. If too many blocks are visible, the image is binned, and
//! each bin shows the block with the highest value. So the cost of drawing does not grow with the number of
//! blocks. A *group* is up to 16 consecutive blocks with one bounding box, its *hull*. A block or a group is
//! *high* if its value is.

use std::ops::Range;

use egui::{Pos2, Rect, Vec2, pos2, vec2};

use crate::scene::{Block, Field};

/// If more blocks than this are visible, they are binned.
pub(crate) const MAX_EXACT: usize = 3000;
/// The most bins along an axis. A plane that is seen edge-on would otherwise have no limit.
const MAX_BINS_ALONG: f32 = 256.0;
/// After this many writes to bins, each further block goes only into the bin at its centre. That bounds the
/// time for blocks that overlap.
const MAX_WRITES: usize = 6_000_000;

/// A group of blocks that spans at most this many bins is drawn as its highest block.
const MAX_BINS_PER_GROUP: f32 = 1.6;
/// In the see-through view, this many of the highest blocks are binned one by one, and the rest by their
/// groups.
const MAX_SEEN_THROUGH: usize = 50_000;
/// About how much of its bounding rectangle a projected block fills, along each side.
const FULLNESS: f32 = 0.72;

/// How the blocks of a field are projected onto an image.
#[derive(Clone, Copy)]
pub(crate) enum ImagePlane {
    /// The field's x and y axes are the image's.
    Flat,
    /// The image is the plane that crosses `axis` at `at`. It spans the two `axes`, and is limited to
    /// `bounds`.
    Cut { axis: usize, at: f32, axes: [usize; 2], bounds: Rect },
    /// All blocks are projected. Each vector is the direction of one of the field's axes on the image.
    Through([Vec2; 3]),
}

impl ImagePlane {
    /// The rectangle that a block covers on the image, or `None` if a cut misses it. In the see-through view,
    /// a `fullness` of 1 gives the block's bounding rectangle, and a smaller one comes nearer to its true
    /// area.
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

/// The affine transform from the unit square of an image to the screen.
#[derive(Clone, Copy)]
pub(crate) struct ScreenTransform {
    pub(crate) origin: Pos2,
    pub(crate) axes: [Vec2; 2],
}

impl ScreenTransform {
    pub(crate) fn to_screen(self, at: Pos2) -> Pos2 {
        self.origin + self.axes[0] * at.x + self.axes[1] * at.y
    }

    pub(crate) fn to_image(self, point: Pos2) -> Pos2 {
        let ([u, v], offset) = (self.axes, point - self.origin);
        pos2(offset.x * v.y - offset.y * v.x, u.x * offset.y - u.y * offset.x) / (u.x * v.y - u.y * v.x)
    }

    /// The corners of a rectangle of the image on the screen, in order around it.
    pub(crate) fn corners(self, rect: Rect) -> [Pos2; 4] {
        [rect.left_top(), rect.right_top(), rect.right_bottom(), rect.left_bottom()]
            .map(|at| self.to_screen(at))
    }

    /// Converts a length on the screen into the image's units, along each of its axes.
    pub(crate) fn span(self, points: f32) -> Vec2 {
        vec2(points / self.axes[0].length(), points / self.axes[1].length())
    }
}

/// The visible blocks of a field on one plane.
pub(crate) struct FieldImage {
    pub(crate) transform: ScreenTransform,
    pub(crate) plane: ImagePlane,
    /// Each rectangle, in the image's coordinates, with the index of the block that it shows. Later ones lie
    /// on top.
    pub(crate) rects: Vec<(Rect, u32)>,
    /// Whether the rectangles are rows of adjacent bins rather than whole blocks.
    pub(crate) is_binned: bool,
}

impl FieldImage {
    /// Collects the blocks that are visible in the screen rectangle `sight`, up to the refinement level
    /// `finest`. No block is drawn smaller than `least` points, and no bin smaller than `least_bin`.
    pub(crate) fn new(
        field: &Field,
        transform: ScreenTransform,
        plane: ImagePlane,
        sight: Rect,
        finest: u32,
        [least, least_bin]: [f32; 2],
    ) -> Self {
        let corners = [sight.left_top(), sight.right_top(), sight.left_bottom(), sight.right_bottom()];
        let unit = Rect::from_min_max(Pos2::ZERO, pos2(1.0, 1.0));
        let visible = Rect::from_points(&corners.map(|corner| transform.to_image(corner))).intersect(unit);
        let mut image = Self { transform, plane, rects: Vec::new(), is_binned: false };
        if !(visible.is_positive() && visible.is_finite()) {
            return image;
        }
        // Where blocks overlap, the one with the greater priority is shown. That is the finer one and then
        // the higher value, but in the see-through view only the value counts.
        let by_level = !matches!(plane, ImagePlane::Through(_));
        let priority = |block: &Block| {
            u64::from(if by_level { block.level } else { 0 }) << 32 | u64::from(block.sort_key())
        };
        let mut bins = Bins::new(visible, transform.span(least_bin).max(visible.size() / MAX_BINS_ALONG));
        let in_sight =
            |block, fullness| plane.footprint(block, fullness).filter(|rect| rect.intersects(visible));
        // In the see-through view, start with the highest groups. They hide most others, which can then be
        // skipped.
        let groups = if by_level { &field.groups } else { field.groups_by_value() };
        let mut looked_at = 0;
        for group in groups.iter().filter(|group| group.hull.level <= finest) {
            let Some(hull) = in_sight(&group.hull, 1.0) else { continue };
            // Once it is certain that the image is binned, handle whole groups at once where that is
            // possible.
            if image.rects.len() > MAX_EXACT {
                if matches!(plane, ImagePlane::Flat)
                    && (hull.size() * bins.density).max_elem() <= MAX_BINS_PER_GROUP
                {
                    bins.add(hull, priority(&group.hull), group.highest);
                    continue;
                }
                if !by_level && bins.hides(hull, priority(&group.hull)) {
                    continue;
                }
                if !by_level && looked_at > MAX_SEEN_THROUGH {
                    bins.add(hull.scale_from_center(FULLNESS), priority(&group.hull), group.highest);
                    continue;
                }
            }
            looked_at += group.blocks.len();
            for (index, block) in field.blocks_of(group) {
                if let Some(rect) = in_sight(block, FULLNESS) {
                    bins.add(rect, priority(block), index);
                    image.rects.extend((image.rects.len() <= MAX_EXACT).then_some((rect, index)));
                }
            }
        }
        image.is_binned = image.rects.len() > MAX_EXACT;
        if image.is_binned {
            image.rects = bins.rects(if let ImagePlane::Cut { bounds, .. } = plane { bounds } else { unit });
        } else {
            image.rects.sort_by_key(|&(_, index)| priority(&field.blocks[index as usize]));
            image.rects.iter_mut().for_each(|(rect, _)| *rect = at_least(*rect, transform.span(least)));
        }
        image
    }

    /// The index of the block that is shown at a point of the screen.
    pub(crate) fn block_at(&self, point: Pos2) -> Option<u32> {
        let at = self.transform.to_image(point);
        self.rects.iter().rev().find(|(rect, _)| rect.contains(at)).map(|&(_, index)| index)
    }
}

/// Grows `rect` about its centre until it has at least this size.
pub(crate) fn at_least(rect: Rect, size: Vec2) -> Rect {
    if (rect.size() - size).min_elem() >= 0.0 {
        rect
    } else {
        Rect::from_center_size(rect.center(), rect.size().max(size))
    }
}

/// The distance below which two edges on an image count as one, given the size of the smallest cell. It is a
/// power of two, so that rounding does not move the edges of a regularly refined mesh.
pub(crate) fn grain(least_cell: Vec2) -> f32 {
    (least_cell.min_elem() / 8.0).log2().floor().exp2().max(1e-8)
}

/// A grid that keeps the block with the greatest priority in each bin. The grid is fixed to the image and not
/// to the screen, so that it does not shimmer during a pan.
struct Bins {
    /// The number of bins in one unit of the image, along each axis.
    density: Vec2,
    /// The column and the row of the first visible bin.
    first: Vec2,
    /// The numbers of visible columns and rows.
    count: [usize; 2],
    /// For each bin, row by row, the priority of its block, or 0 if it is empty.
    priorities: Vec<u64>,
    /// For each bin, the index of its block.
    blocks: Vec<u32>,
    /// How many bins have been visited so far, to be compared with [`MAX_WRITES`].
    writes: usize,
}

impl Bins {
    /// Covers the `visible` part of an image with empty bins of at least the size `least`.
    fn new(visible: Rect, least: Vec2) -> Self {
        let density = (Vec2::splat(1.0) / least).floor().max(Vec2::splat(1.0));
        let first = (visible.min.to_vec2() * density).floor();
        let size = ((visible.max.to_vec2() * density).ceil() - first).max(Vec2::splat(1.0));
        let count = [size.x as usize, size.y as usize];
        let bins = count[0] * count[1];
        Self { density, first, count, priorities: vec![0; bins], blocks: vec![0; bins], writes: 0 }
    }

    /// The bins along `axis` whose centres `rect` covers. If there are none, it is the bin that holds the
    /// centre of `rect`.
    #[inline(always)]
    fn covered(&self, rect: Rect, axis: usize) -> Range<usize> {
        let at = |end: Pos2| end[axis] * self.density[axis] - self.first[axis];
        let (from, to, count) = (at(rect.min), at(rect.max), self.count[axis] as u32);
        let (start, end) = ((from + 0.5) as u32, ((to + 0.5) as u32).min(count));
        if start < end && self.writes < MAX_WRITES {
            return start as usize..end as usize;
        }
        let middle = (((from + to) * 0.5) as u32).min(count - 1) as usize;
        middle..middle + 1
    }

    #[inline]
    /// Puts `block` into the bins under `rect` that hold only a lower priority.
    fn add(&mut self, rect: Rect, priority: u64, block: u32) {
        let (columns, rows) = (self.covered(rect, 0), self.covered(rect, 1));
        self.writes += columns.len() * rows.len();
        for row in rows {
            for at in row * self.count[0] + columns.start..row * self.count[0] + columns.end {
                if priority > self.priorities[at] {
                    (self.priorities[at], self.blocks[at]) = (priority, block);
                }
            }
        }
    }

    /// Whether all bins under `rect` already have at least this priority.
    fn hides(&self, rect: Rect, priority: u64) -> bool {
        let columns = self.covered(rect, 0);
        self.covered(rect, 1).all(|row| {
            self.priorities[row * self.count[0]..][columns.clone()].iter().all(|&it| it >= priority)
        })
    }

    /// The filled bins as rectangles, clipped to `bounds`. Neighbours in a row that show the same block are
    /// joined.
    fn rects(&self, bounds: Rect) -> Vec<(Rect, u32)> {
        let corner = |column: usize, row: usize| {
            ((vec2(column as f32, row as f32) + self.first) / self.density).to_pos2()
        };
        let mut rects = Vec::new();
        for row in 0..self.count[1] {
            let shown = |column: usize| {
                let at = row * self.count[0] + column;
                (column < self.count[0] && self.priorities[at] > 0).then(|| self.blocks[at])
            };
            let mut start = 0;
            for end in (1..=self.count[0]).filter(|&end| shown(end) != shown(end - 1)) {
                let rect = Rect { min: corner(start, row), max: corner(end, row + 1) }.intersect(bounds);
                rects.extend(shown(start).map(|block| (rect, block)));
                start = end;
            }
        }
        rects
    }
}
