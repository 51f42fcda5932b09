//! Projects a metric onto a regular grid over the domain, for the whole run of a program that regrids.
//!
//! The last patches (boxes of the application's mesh) say little about where such a run has spent its time. So each
//! frame's amounts are laid on the boxes that the rank had in that frame. A frame is what one rank did over a range of
//! steps.

use std::collections::BTreeSet;

use rankscope_model::application::{BoxBounds, Patch};
use rankscope_model::gauge::OrderedF64;
use rankscope_model::metric::Metric;
use rankscope_store::run::Run;
use rankscope_store::{RankHistory, StoredFrame};

use super::patches::{adds_up, amounts};

/// The cells along each axis of the grid, in one, two and three dimensions.
const CELLS: [usize; 3] = [256, 96, 32];
/// At most this many frames of a rank are read, and about this many patches in all. They are spread evenly over the run.
const MAX_FRAMES: usize = 128;
const MAX_PATCHES: usize = 400_000;
/// A run is shown this way only if at least this many frames can be read,
const MIN_FRAMES: usize = 4;
/// and if this share of the patches in them are not among the last.
const MIN_CHANGED_SHARE: f64 = 0.2;

/// One cell of the grid.
pub struct Place {
    /// Its box, as a patch of one cell.
    pub patch: Patch,
    /// A rank that has much of its amount. It is the one with most of it, if any has more than half.
    pub rank: u32,
    /// The amount that lies in it.
    pub amount: f64,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    amount: f64,
    rank: u32,
    /// How far that rank is ahead in a majority vote.
    lead: f64,
}

/// Returns the cells that any patch has covered. Returns `None` if the metric does not add up, or the mesh has hardly
/// changed, or has too many patches.
pub fn by_place(run: &Run, metric: Metric) -> Option<Vec<Place>> {
    let last = || {
        run.ranks.values().flat_map(|rank| {
            rank.total.patches.iter().filter(|row| rank.total.owns_patch_at_end(row.0, row.1))
        })
    };
    // With one patch for each rank, the ranks' own boxes say more.
    let count =
        Some(last().count()).filter(|&count| count > run.ranks.len() && adds_up(&run.symbols, metric))?;
    let frames = Some(MAX_FRAMES.min(MAX_PATCHES / count)).filter(|&frames| frames >= MIN_FRAMES)?;
    let last_boxes = BTreeSet::from_iter(last().map(|(patch, _)| (patch.level, patch.bounds)));
    let first_ranks = run.ranks.values().step_by(run.ranks.len().div_ceil(16));
    let (mut all, mut changed) = (0.0, 0.0);
    for frame in
        first_ranks.flat_map(|rank| StoredFrame::unpack_all(spread(run, rank, MIN_FRAMES).map(|it| it.0)))
    {
        all += frame.data.patches.len() as f64;
        changed += frame
            .data
            .patches
            .iter()
            .filter(|row| !last_boxes.contains(&(row.0.level, row.0.bounds)))
            .count() as f64;
    }
    if changed <= MIN_CHANGED_SHARE * all {
        return None;
    }

    let mut boxes: Vec<(u32, BoxBounds, f64)> = Vec::new();
    for (&rank, history) in &run.ranks {
        let (first, (chosen, weights)): (_, (Vec<_>, Vec<_>)) =
            (boxes.len(), spread(run, history, frames).unzip());
        for (frame, weight) in StoredFrame::unpack_all(chosen).zip(weights) {
            let own = amounts(&run.symbols, metric, rank, &frame.data)
                .filter(|(patch, _)| !patch.bounds.is_empty());
            boxes.extend(own.map(|(patch, amount)| (rank, patch.bounds, weight * amount)));
        }
        // The frames that were read stand for the rank's whole amount.
        let read: f64 = boxes[first..].iter().map(|row| row.2).sum();
        let factor =
            metric.amount(&run.symbols, rank, &history.total).unwrap_or(0.0) / read.max(f64::MIN_POSITIVE);
        boxes[first..].iter_mut().for_each(|row| row.2 *= factor.min(f64::MAX));
    }
    on_grid(&boxes)
}

/// Returns at most `count` of a rank's frames, spread evenly, each with the factor by which it stands for more time.
fn spread<'a>(
    run: &Run,
    rank: &'a RankHistory,
    count: usize,
) -> impl Iterator<Item = (&'a StoredFrame, f64)> + use<'a> {
    let frames = rank.timeline(run.axis()).frames();
    frames.chunks(frames.len().div_ceil(count).max(1)).map(|chunk| {
        let (elapsed_ns, middle) =
            (|frame: &StoredFrame| frame.times().elapsed_ns as f64, &chunk[chunk.len() / 2]);
        (middle, chunk.iter().map(elapsed_ns).sum::<f64>() / elapsed_ns(middle).max(1.0))
    })
}

/// Divides each box's amount between the cells that it covers, by volume.
fn on_grid(boxes: &[(u32, BoxBounds, f64)]) -> Option<Vec<Place>> {
    let axes = boxes.iter().map(|row| row.1.len()).min()?;
    let domain = Vec::from_iter((0..axes).map(|axis| {
        boxes.iter().fold([f64::MAX, f64::MIN], |ends, row| {
            [ends[0].min(row.1[axis][0].0), ends[1].max(row.1[axis][1].0)]
        })
    }));
    let sizes: [usize; 3] = std::array::from_fn(|axis| match domain.get(axis) {
        Some([lower, upper]) if (upper - lower).is_normal() => CELLS[axes - 1],
        _ => 1,
    });
    let mut cells: Vec<Option<Cell>> = vec![None; sizes.iter().product()];
    for &(rank, bounds, amount) in boxes {
        let [xs, ys, zs] = std::array::from_fn(|axis| match sizes[axis] {
            1 => vec![(0, 1.0)],
            size => shares(
                bounds[axis]
                    .map(|end| size as f64 * (end.0 - domain[axis][0]) / (domain[axis][1] - domain[axis][0])),
                size,
            ),
        });
        for (&(z, deep), &(y, high)) in zs.iter().flat_map(|z| ys.iter().map(move |y| (z, y))) {
            for &(x, wide) in &xs {
                let (cell, part) = (
                    cells[(z * sizes[1] + y) * sizes[0] + x].get_or_insert_default(),
                    amount * deep * high * wide,
                );
                cell.amount += part;
                cell.lead += if cell.rank == rank { part } else { -part };
                if cell.lead <= 0.0 {
                    (cell.rank, cell.lead) = (rank, -cell.lead);
                }
            }
        }
    }
    let place = |(at, cell): (usize, Option<Cell>)| {
        let index = [at % sizes[0], at / sizes[0] % sizes[1], at / sizes[0] / sizes[1]];
        let bounds = domain.iter().enumerate().map(|(axis, [lower, upper])| {
            [0, 1].map(|side| {
                OrderedF64(lower + (upper - lower) * (index[axis] + side) as f64 / sizes[axis] as f64)
            })
        });
        let patch = Patch { id: at as u64, level: 0, cells: 1, bounds: bounds.collect() };
        cell.map(|Cell { amount, rank, .. }| Place { patch, rank, amount })
    };
    let mut places = Vec::from_iter(cells.into_iter().enumerate().filter_map(place));
    places.sort_by_key(|place| place.rank);
    Some(places)
}

/// Returns the cells along one axis that an interval covers, each with its share of the interval. The ends are in cells.
fn shares([from, to]: [f64; 2], size: usize) -> Vec<(usize, f64)> {
    let first = (from as usize).min(size - 1);
    let share = |cell: usize| {
        if to > from { (to.min(cell as f64 + 1.0) - from.max(cell as f64)) / (to - from) } else { 1.0 }
    };
    (first..(to.ceil() as usize).clamp(first + 1, size)).map(|cell| (cell, share(cell).max(0.0))).collect()
}
