//! A stacked bar for each rank that shows where its time went, beside a tile with its value of the chosen
//! metric.
//!
//! The Application pane and the detail pane both use it. A *category* of time is a task, an MPI function, or
//! the compute time outside tasks. A *slot* is a rank's index when ranks are sorted by switch and node. A
//! *task* is a named, timed part of the program. A *scene* is the analysed data that one picture shows.

use egui::{Align2, Color32, Rect, vec2};
use rankscope_model::text::{count, duration};
use rankscope_model::time_category::TimeCategory;

use super::{BinnedAxis, ZoomArea, legend};
use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_left, cut_top};
use crate::scale::Scale;
use crate::scene::Scene;
use crate::theme::{self, Palette};

const MAX_ROW_HEIGHT: f32 = 84.0;

/// One coloured section of every bar, and the categories of time that it sums, in sorted order.
struct Band {
    name: String,
    colour: Color32,
    categories: Vec<TimeCategory>,
}

/// The bands from left to right: the tasks that the Steps pane shows, other compute time, waits for a GPU, I/O and sleep, the costliest MPI
/// functions, and the other MPI functions.
fn bands(scene: &Scene, palette: &Palette) -> Vec<Band> {
    let categories = || scene.breakdown.means.iter().map(|&(category, _)| category);
    let is_mpi = |category: &TimeCategory| matches!(category, TimeCategory::Function(_));
    let alone =
        |category, colour| Band { name: scene.category_name(category), colour, categories: vec![category] };
    let tasks: Vec<TimeCategory> = scene.strip.tasks.iter().map(|&task| TimeCategory::Task(task)).collect();
    let mut bands: Vec<Band> =
        tasks.iter().map(|&task| alone(task, scene.category_colour(task, palette))).collect();
    // A run that has tasks keeps the colours for them.
    let is_blocked = |it: &TimeCategory| {
        matches!(it, TimeCategory::GpuWait | TimeCategory::Io | TimeCategory::Idle) && tasks.is_empty()
    };
    let untasked = categories().filter(|it| !is_mpi(it) && !is_blocked(it) && !tasks.contains(it)).collect();
    bands.push(Band {
        categories: untasked,
        ..alone(TimeCategory::Untasked, scene.category_colour(TimeCategory::Untasked, palette))
    });
    let blocked =
        [TimeCategory::GpuWait, TimeCategory::Io, TimeCategory::Idle].into_iter().filter(is_blocked);
    bands.extend(
        blocked
            .filter(|&it| categories().any(|known| known == it))
            .map(|it| alone(it, scene.category_colour(it, palette))),
    );

    let mut functions: Vec<TimeCategory> = categories().filter(is_mpi).collect();
    let others =
        functions.split_off(functions.len().min(if tasks.is_empty() { theme::FUNCTIONS.len() } else { 2 }));
    // Sort by ID, so that a function keeps its colour when it overtakes another.
    functions.sort();
    bands.extend(
        functions.into_iter().zip(theme::FUNCTIONS).map(|(function, colour)| alone(function, colour)),
    );
    bands.extend((!others.is_empty()).then(|| Band {
        name: "other MPI".into(),
        colour: palette.mpi,
        categories: others,
    }));
    bands.iter_mut().for_each(|band| band.categories.sort());
    bands
}

/// Draws the bars of the slots between the two fractions in `span`. `values` has each slot's value for its
/// tile. Where ranks share a row, the row shows the rank with the highest value.
pub(crate) fn show(
    canvas: &mut Canvas,
    mut body: Rect,
    scene: &Scene,
    span: [f64; 2],
    (values, scale): (&[f64], &Scale),
) -> ZoomArea {
    let bands = bands(scene, canvas.palette);
    let keys: Vec<_> = bands.iter().map(|band| legend::key(band.colour, &band.name)).collect();
    for keys in keys.chunks(keys.len().div_ceil(keys.len().div_ceil(4))).rev() {
        legend::swatches(canvas, cut_bottom(&mut body, 15.0), keys);
    }
    cut_bottom(&mut body, 4.0);

    let ranks = scene.rank_map.all().end;
    let least = canvas.least_bin;
    let note = (ranks as f32 * least > body.height()).then(|| cut_top(&mut body, 16.0));
    let body =
        Rect::from_center_size(body.center(), body.size().min(vec2(f32::MAX, MAX_ROW_HEIGHT * ranks as f32)));
    let binned = BinnedAxis::new(ranks, body.y_range(), span, least);
    if let Some(note) = note.filter(|_| binned.bin_size > 1) {
        let text = format!("each row shows the highest of {}", count(binned.bin_size as usize, "rank"));
        canvas.text_in(note, Align2::LEFT_TOP, &text, theme::NOTE);
    }
    let gap =
        if binned.pitch < 7.0 { 0.0 } else { (binned.pitch as f32 / 7.0).clamp(1.5 * canvas.pixel, 6.0) };
    let longest = scene.elapsed.iter().fold(1.0, |most, &ns| ns.max(most));
    let last = scene.rank_map.slots_by_rank().next_back().map_or(0, |slot| scene.rank_map.rank(slot));
    let names = canvas.text_width(&format!("r{last}"), theme::BODY) + 8.0;
    canvas.clipped(body, |canvas| {
        for slots in binned.bins.clone().map(|bin| binned.items(bin)) {
            let Some(slot) = scene.highest_slot(slots.clone()) else { continue };
            let mut row = Rect::from_x_y_ranges(body.x_range(), binned.span(&slots));
            canvas.hit_area(row, slots.clone(), || scene.group_tooltip(slots.clone()));
            let name = format!("r{}", scene.rank_map.rank(slot));
            let room = cut_left(&mut row, names);
            canvas.text_if_fits(
                room,
                Align2::LEFT_CENTER,
                &name,
                theme::BODY.sized(room.height().clamp(8.0, theme::BODY.size)),
            );
            canvas.highlight_if_chosen(&slots, row);
            bar(
                canvas,
                row.shrink2(vec2(0.0, gap / 2.0)),
                scene,
                slot,
                (values[slot as usize], scale),
                &bands,
                longest,
            );
        }
    });
    ZoomArea::new(body, f64::from(ranks) / 8.0)
}

/// Draws one rank's tile and bar. The bar's full width stands for `longest` nanoseconds.
fn bar(
    canvas: &mut Canvas,
    mut row: Rect,
    scene: &Scene,
    slot: u32,
    (value, scale): (f64, &Scale),
    bands: &[Band],
    longest: f64,
) {
    let rank = scene.rank_map.rank(slot);
    let (tile, fill) = (cut_left(&mut row, 66.0), canvas.value_fill(value, scale));
    canvas.cell(tile, fill);
    canvas.text_if_fits(
        tile,
        Align2::CENTER_CENTER,
        &scale.format(value),
        theme::NOTE.readable_on(fill.colour),
    );
    cut_left(&mut row, 6.0);
    let (width, own) = (row.width(), scene.breakdown.of_rank(rank));
    for band in bands {
        let is_inside =
            |place: u32| band.categories.binary_search(&scene.breakdown.means[place as usize].0).is_ok();
        let ns: f64 =
            own.iter().filter(|category| is_inside(category.0)).map(|category| f64::from(category.1)).sum();
        let section = cut_left(&mut row, width * (ns / longest) as f32);
        canvas.cell(section, band.colour);
        if section.width() > 24.0 {
            canvas.text_if_fits(
                section.shrink2(vec2(3.0, 0.0)),
                Align2::CENTER_CENTER,
                &duration(ns),
                theme::NOTE.readable_on(band.colour),
            );
        }
        let basis = scene.basis.describe();
        canvas.hit_area(section, slot..slot + 1, || {
            format!("Rank {rank} · {}: {} {basis}", band.name, duration(ns))
        });
    }
}
