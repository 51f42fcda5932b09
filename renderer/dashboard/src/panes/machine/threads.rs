//! Draws a core of the Machine pane with the threads that ran mostly on it. A *slot* is a rank's index when
//! ranks are sorted by switch and node.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Rect, vec2};
use rankscope_analysis::rank_map::Host;
use rankscope_model::machine::Cpus;
use rankscope_model::text::{duration, percent};

use crate::canvas::{Canvas, MIN_CELL};
use crate::layout::{best_grid, tile};
use crate::panes::rank_tile;
use crate::scene::{Scene, Thread};

/// What a core's tile shows: a whole rank, given by its slot, or one thread.
pub(crate) enum Occupant<'a> {
    Rank(u32),
    Thread(&'a Thread),
}

/// Lists what to show on `core`, to which the ranks in the `bound` slots are bound.
///
/// A rank is replaced by its threads if any of them ran within its binding, so the list may be empty. Returns
/// `None` if threads make no difference to this core.
pub(crate) fn occupants<'a>(
    scene: &'a Scene,
    host: &Host,
    core: &Cpus,
    bound: &[u32],
) -> Option<Vec<Occupant<'a>>> {
    let is_replaced_by_threads = |&slot: &u32| {
        let binding = &scene.rank_map.locations[slot as usize].cpus;
        scene.threads.in_slots(&(slot..slot + 1)).iter().any(|thread| binding.contains(thread.cpu))
    };
    let ranks = bound.iter().filter(|slot| !is_replaced_by_threads(slot)).map(|&slot| Occupant::Rank(slot));
    let threads = scene.threads.in_slots(&host.slots).iter().filter(|thread| core.contains(thread.cpu));
    (threads.clone().next().is_some() || bound.iter().any(is_replaced_by_threads))
        .then(|| ranks.chain(threads.map(Occupant::Thread)).collect())
}

/// Fills `rect` with a tile for each occupant, or, if the tiles would be too small, with one tile for the
/// highest value.
pub(crate) fn show(canvas: &mut Canvas, scene: &Scene, rect: Rect, mut occupants: Vec<Occupant<'_>>) {
    let grid_for = |count| best_grid(rect.size(), count, vec2(1.6, 1.0));
    let side = tile(rect, grid_for(occupants.len()), 0, 0.0).size().min_elem() / canvas.pixel;
    if side < MIN_CELL.max(canvas.least_bin) {
        occupants.sort_by(|a, b| value(scene, b).total_cmp(&value(scene, a)));
        occupants.truncate(1);
    }
    let (grid, gap) = (grid_for(occupants.len()), if side >= 8.0 { canvas.pixel } else { 0.0 });
    for (at, occupant) in occupants.iter().enumerate() {
        let rect = tile(rect, grid, at, gap);
        match *occupant {
            Occupant::Rank(slot) => rank_tile(canvas, scene, rect, gap, slot),
            Occupant::Thread(thread) => thread_tile(canvas, scene, rect, gap, thread),
        }
    }
}

/// The value that colours an occupant. A thread has its rank's value unless the metric is measured by thread.
fn value(scene: &Scene, occupant: &Occupant<'_>) -> f64 {
    match *occupant {
        Occupant::Rank(slot) => scene.shown_values[slot as usize],
        Occupant::Thread(thread) => thread.value.unwrap_or(scene.shown_values[thread.slot as usize]),
    }
}

/// Draws one thread's tile. A click on it selects the thread's rank.
fn thread_tile(canvas: &mut Canvas, scene: &Scene, rect: Rect, gap: f32, thread: &Thread) {
    let (value, scale) = (value(scene, &Occupant::Thread(thread)), &scene.scales.rank);
    let &Thread { slot, number, cpu, .. } = thread;
    let fill = canvas.value_fill(value, scale);
    canvas.cell(rect, fill);
    canvas
        .tile_text(rect, fill, || [format!("r{} t{number}", scene.rank_map.rank(slot)), scale.format(value)]);
    let pitch = rect.expand(gap / 2.0);
    canvas.highlight_if_chosen(&(slot..slot + 1), pitch);
    canvas.hit_area(pitch, slot..slot + 1, || {
        let (share, basis) = (percent(thread.share.into()), scene.basis.describe());
        let [work, wait] = [thread.work_ns, thread.wait_ns].map(duration);
        let rank = scene.rank_tooltip(slot);
        format!("Thread {number} · {share} on CPU {cpu}\nworks {work} and waits {wait}, {basis}\n{rank}")
    });
}
