//! Decides where things go on the screen. All functions here are pure functions of sizes and counts, and all
//! lengths are in points.
//!
//! The `cut_*` functions remove a strip from one side of a rectangle and return the strip. Panes use them to
//! hand out their room piece by piece.
//!
//! The *domain panes* are Machine, Application and Communication.

pub(crate) mod node;
pub(crate) mod outline;

use egui::{Rect, Vec2, vec2};
use rankscope_config::view::Zoom;

/// The size in points that the dashboard is designed for.
pub const DESIGN_SIZE: Vec2 = vec2(1440.0, 810.0);
/// The least size in points that the dashboard is laid out in. A smaller window scales it down.
pub const MIN_SIZE: Vec2 = vec2(1280.0, 720.0);
/// The height of one metric's chart in the Steps pane.
pub(crate) const CHART_HEIGHT: f32 = 48.0;
const GAP: f32 = 9.0;

/// The parts of the screen. From the top: the header, the banner, the three domain panes side by side, the
/// Steps pane with the detail pane beside it or else the Timeline pane, and the steering bar if there is one. A pane that is not shown has
/// [`Rect::NOTHING`].
pub(crate) struct Regions {
    pub(crate) header: Rect,
    pub(crate) banner: Rect,
    pub(crate) machine: Rect,
    pub(crate) application: Rect,
    pub(crate) communication: Rect,
    pub(crate) steps: Rect,
    pub(crate) detail: Rect,
    pub(crate) timeline: Rect,
    pub(crate) steering: Option<Rect>,
}

impl Regions {
    /// Divides `screen`. The lower row grows with the number of `charts` in the Steps pane.
    pub(crate) fn new(screen: Rect, charts: usize, with_steering: bool, with_timeline: bool) -> Self {
        let mut rest = screen.shrink2(vec2(GAP, 0.0)).with_max_y(screen.bottom() - GAP);
        let header = cut_top(&mut rest, 44.0);
        let banner = cut_top(&mut rest, 50.0);
        cut_top(&mut rest, GAP);
        let steering = with_steering
            .then(|| cut_bottom(&mut rest, 34.0 + GAP))
            .map(|bar| bar.with_min_y(bar.top() + GAP));
        let lower_height = match with_timeline {
            true => rest.height() * 0.46,
            false => (rest.height() * 0.3).clamp(180.0, 260.0) + CHART_HEIGHT * 0.7 * charts as f32,
        };
        let lower = cut_bottom(&mut rest, lower_height);
        cut_bottom(&mut rest, GAP);
        let [machine, application, communication] = std::array::from_fn(|at| tile(rest, [3, 1], at, GAP));
        let [steps, detail, timeline] = match with_timeline {
            true => [Rect::NOTHING, Rect::NOTHING, lower],
            false => {
                [lower.with_max_x(application.right()), lower.with_min_x(communication.left()), Rect::NOTHING]
            }
        };
        Self { header, banner, machine, application, communication, steps, detail, timeline, steering }
    }

    /// The pane at the lower left, which is the Steps pane or the Timeline pane.
    pub(crate) fn lower(&self) -> Rect {
        self.steps.union(self.timeline)
    }

    /// The regions that have a filled background, which is all but the header.
    pub(crate) fn panels(&self) -> impl Iterator<Item = Rect> {
        [
            self.banner,
            self.machine,
            self.application,
            self.communication,
            self.steps,
            self.detail,
            self.timeline,
        ]
        .into_iter()
        .filter(Rect::is_positive)
        .chain(self.steering)
    }
}

pub(crate) fn cut_top(rect: &mut Rect, height: f32) -> Rect {
    let piece;
    (piece, *rect) = rect.split_top_bottom_at_y(rect.top() + height);
    piece
}

pub(crate) fn cut_bottom(rect: &mut Rect, height: f32) -> Rect {
    let piece;
    (*rect, piece) = rect.split_top_bottom_at_y(rect.bottom() - height);
    piece
}

pub(crate) fn cut_left(rect: &mut Rect, width: f32) -> Rect {
    let piece;
    (piece, *rect) = rect.split_left_right_at_x(rect.left() + width);
    piece
}

pub(crate) fn cut_right(rect: &mut Rect, width: f32) -> Rect {
    let piece;
    (*rect, piece) = rect.split_left_right_at_x(rect.right() - width);
    piece
}

/// Divides `area` into a grid of `[columns, rows]` with gaps, and returns the tile at `index`, counted row by
/// row.
pub(crate) fn tile(area: Rect, [columns, rows]: [usize; 2], index: usize, gap: f32) -> Rect {
    let pitch = (area.size() + Vec2::splat(gap)) / vec2(columns as f32, rows as f32);
    // Neighbours compute their common edge with the same expression, so rounding opens no crack between them.
    let corner =
        |far: usize| area.min + vec2((index % columns + far) as f32, (index / columns + far) as f32) * pitch;
    Rect::from_min_max(corner(0), corner(1) - Vec2::splat(gap))
}

/// Returns the `[columns, rows]` of the grid in which `count` items with the proportions of `shape` come out
/// largest in `area`.
pub(crate) fn best_grid(area: Vec2, count: usize, shape: Vec2) -> [usize; 2] {
    let ideal = (count as f32 * (area.x / shape.x) / (area.y / shape.y).max(1e-6)).sqrt() as usize;
    let near = ideal.clamp(1, count.max(1)).saturating_sub(3).max(1)..=ideal.saturating_add(4).min(count);
    let grids = near.map(|columns| [columns, count.div_ceil(columns)]);
    let size = |[columns, rows]: &[usize; 2]| (area / shape / vec2(*columns as f32, *rows as f32)).min_elem();
    grids.max_by(|a, b| size(a).total_cmp(&size(b)).then((b[0] * b[1]).cmp(&(a[0] * a[1])))).unwrap_or([1, 1])
}

/// The largest rectangle with the proportions of `shape` that fits in `area`, centred in it.
pub(crate) fn fit(area: Rect, shape: Vec2) -> Rect {
    Rect::from_center_size(area.center(), shape * (area.size() / shape).min_elem())
}

/// The rectangle that a whole picture takes when it is magnified so that the part chosen by `zoom` fills
/// `area`.
pub(crate) fn zoomed(area: Rect, zoom: Zoom) -> Rect {
    let size = area.size() * zoom.factor as f32;
    Rect::from_min_size(area.center() - size * vec2(zoom.centre[0] as f32, zoom.centre[1] as f32), size)
}

/// Divides the unit square into a rectangle for each weight, with an area in proportion to it. The rectangles
/// are in rows, in the order of the weights, and come out about square when the unit square is stretched to
/// `size`.
pub(crate) fn treemap(size: Vec2, weights: &[f32]) -> Vec<Rect> {
    let (mut rects, mut top, mut rest) = (Vec::new(), 0.0, weights);
    let total: f64 = weights.iter().map(|&weight| f64::from(weight)).sum();
    // Choose the rows for the effective number of items, in which small weights count for little.
    let squares: f64 = weights.iter().map(|&weight| f64::from(weight).powi(2)).sum();
    let rows = best_grid(size, (total * total / squares).round() as usize, vec2(1.6, 1.0))[1];
    for row in 1..=rows {
        // Take as many weights as bring the row's lower edge nearest to where rows of equal height would have
        // it.
        let mut bottom = top;
        let fits = |&(index, &weight): &(usize, &f32)| {
            let share = f64::from(weight) / total;
            let takes = index == 0 || row == rows || bottom + share / 2.0 <= row as f64 / rows as f64 + 1e-9;
            bottom += if takes { share } else { 0.0 };
            takes
        };
        let count = rest.iter().enumerate().take_while(fits).count();
        let (own, mut left) = (rest.split_off(..count).unwrap_or_default(), 0.0);
        for &weight in own {
            let right = left + f64::from(weight) / total / (bottom - top);
            rects.push(Rect::from_x_y_ranges(left as f32..=right as f32, top as f32..=bottom as f32));
            left = right;
        }
        top = bottom;
    }
    rects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_treemap_gives_each_weight_its_share_and_no_two_overlap() {
        for weights in [&[1.0][..], &[1.0, 30.0, 2.0], &[8.0; 12], &[100.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]] {
            let (rects, total) = (treemap(vec2(440.0, 390.0), weights), weights.iter().sum::<f32>());
            assert_eq!(rects.len(), weights.len());
            assert!(
                rects.iter().zip(weights).all(|(rect, weight)| (rect.area() - weight / total).abs() < 1e-5)
            );
            assert!((0..rects.len()).all(|a| (0..a).all(|b| !rects[a].shrink(1e-5).intersects(rects[b]))));
        }
    }
}
