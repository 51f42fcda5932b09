//! Where things go: pure functions of sizes and counts.

pub mod machine;

use egui::{Rect, Vec2, pos2, vec2};

/// The size in points that the dashboard is designed for, and the least that it is laid out in.
pub const DESIGN_SIZE: Vec2 = vec2(1440.0, 810.0);
pub const LEAST_SIZE: Vec2 = vec2(1280.0, 720.0);
const GAP: f32 = 9.0;

pub struct Regions {
    pub header: Rect,
    pub banner: Rect,
    pub machine: Rect,
    pub application: Rect,
    pub communication: Rect,
    pub steps: Rect,
    pub detail: Rect,
}

impl Regions {
    pub fn of(screen: Rect) -> Self {
        let mut rest = screen.shrink2(vec2(GAP, 0.0)).with_max_y(screen.bottom() - GAP);
        let header = cut_top(&mut rest, 44.0);
        let banner = cut_top(&mut rest, 50.0);
        cut_top(&mut rest, GAP);
        let lower_height = (rest.height() * 0.3).min(260.0);
        let lower = cut_bottom(&mut rest, lower_height);
        cut_bottom(&mut rest, GAP);
        let [machine, application, communication] = std::array::from_fn(|at| tile(rest, [3, 1], at, GAP));
        let (steps, detail) = (lower.with_max_x(application.right()), lower.with_min_x(communication.left()));
        Self { header, banner, machine, application, communication, steps, detail }
    }

    pub fn panels(&self) -> [Rect; 6] {
        [self.banner, self.machine, self.application, self.communication, self.steps, self.detail]
    }
}

pub fn cut_top(rect: &mut Rect, height: f32) -> Rect {
    let piece;
    (piece, *rect) = rect.split_top_bottom_at_y(rect.top() + height);
    piece
}

pub fn cut_bottom(rect: &mut Rect, height: f32) -> Rect {
    let piece;
    (*rect, piece) = rect.split_top_bottom_at_y(rect.bottom() - height);
    piece
}

pub fn cut_left(rect: &mut Rect, width: f32) -> Rect {
    let piece;
    (piece, *rect) = rect.split_left_right_at_x(rect.left() + width);
    piece
}

pub fn cut_right(rect: &mut Rect, width: f32) -> Rect {
    let piece;
    (*rect, piece) = rect.split_left_right_at_x(rect.right() - width);
    piece
}

/// The tile at `index`, row by row, of `area` cut into `[columns, rows]` with gaps between.
pub fn tile(area: Rect, [columns, rows]: [usize; 2], index: usize, gap: f32) -> Rect {
    let pitch = (area.size() + Vec2::splat(gap)) / vec2(columns as f32, rows as f32);
    let corner = pos2((index % columns) as f32 * pitch.x, (index / columns) as f32 * pitch.y);
    Rect::from_min_size(corner + area.min.to_vec2(), pitch - Vec2::splat(gap))
}

/// The columns and rows in which `count` things of this `shape` come out largest in `area`.
pub fn best_grid(area: Vec2, count: usize, shape: Vec2) -> [usize; 2] {
    let grids = (1..=count).map(|columns| [columns, count.div_ceil(columns)]);
    let size = |[columns, rows]: &[usize; 2]| (area / shape / vec2(*columns as f32, *rows as f32)).min_elem();
    grids.max_by(|a, b| size(a).total_cmp(&size(b)).then((b[0] * b[1]).cmp(&(a[0] * a[1])))).unwrap_or([1, 1])
}

/// The largest rectangle of this `shape` in the middle of `area`.
pub fn fit(area: Rect, shape: Vec2) -> Rect {
    Rect::from_center_size(area.center(), shape * (area.size() / shape).min_elem())
}
