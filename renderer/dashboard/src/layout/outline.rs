//! Computes the common outline of rectangles that may touch, such as the highlighted cells or the patches of
//! one rank.
//!
//! A *patch* is a box of the program's mesh that one rank owns.

use egui::{Pos2, Rect, pos2};

/// Returns the edges around each group of rectangles, without the edges that two rectangles of a group share.
/// Each rectangle comes with the number of its group. Coordinates are rounded to multiples of `grain`, so
/// that edges which nearly meet count as shared.
pub(crate) fn around(rects: impl Iterator<Item = (u32, Rect)>, grain: f32) -> Vec<[Pos2; 2]> {
    let mut boxes: Vec<(u32, [i32; 4])> = Vec::new();
    for (group, Rect { min, max }) in rects {
        let [x0, y0, x1, y1] = [min.x, min.y, max.x, max.y].map(|at| (at / grain).round() as i32);
        match boxes.last_mut() {
            // Most rectangles come row by row, and joining neighbours here leaves little to sort.
            Some((last, [_, top, right, bottom]))
                if (*last, *top, *right, *bottom) == (group, y0, x0, y1) =>
            {
                *right = x1
            }
            _ => boxes.push((group, [x0, y0, x1, y1])),
        }
    }
    // Sweep along each horizontal and vertical line. An edge that faces one way counts 1, and an edge that
    // faces the other way counts -1, so shared edges cancel. The outline is where the sum is not zero. Each
    // entry is the line, a coordinate along it, and the change of the sum there.
    let mut ends: Vec<((u32, bool, i32), i32, i32)> = Vec::with_capacity(8 * boxes.len());
    for (group, [x0, y0, x1, y1]) in boxes {
        for (upright, line, from, to, sign) in
            [(false, y0, x0, x1, 1), (false, y1, x0, x1, -1), (true, x0, y0, y1, 1), (true, x1, y0, y1, -1)]
        {
            ends.extend([((group, upright, line), from, sign), ((group, upright, line), to, -sign)]);
        }
    }
    ends.sort_unstable();
    let (mut edges, mut sum, mut start) = (Vec::new(), 0, 0);
    for here in ends.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let (((_, upright, line), at, _), before) = (here[0], sum);
        sum += here.iter().map(|end| end.2).sum::<i32>();
        if before == 0 {
            start = at;
        } else if sum == 0 {
            let point = |along: i32| {
                if upright { pos2(line as f32, along as f32) } else { pos2(along as f32, line as f32) }
            };
            edges.push([point(start) * grain, point(at) * grain]);
        }
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edges_inside_a_group_vanish() {
        let rect = |x0, y0, x1, y1| Rect::from_min_max(pos2(x0, y0), pos2(x1, y1));
        let rects = [rect(0.0, 0.0, 4.0, 2.0), rect(0.0, 2.0, 1.0, 3.0)];
        let length = |groups: [u32; 2]| -> f32 {
            around(groups.into_iter().zip(rects), 1.0).iter().map(|[from, to]| from.distance(*to)).sum()
        };
        assert_eq!((length([7, 7]), length([7, 8])), (14.0, 16.0));
    }
}
