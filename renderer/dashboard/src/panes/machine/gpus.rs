//! Draws a node's GPUs as a row of cards below its cores. A card's top has the colour of the metric, and below that are
//! the GPU's load and what is wrong with it.
//!
//! A *scene* is the analysed data that one picture shows. A *slot* is a rank's index when ranks are sorted by switch and node.

use egui::{Align2, Rect, Stroke, vec2};
use rankscope_analysis::rank_map::Host;
use rankscope_model::text::{bytes, percent, quantity, ranges};

use crate::canvas::{Canvas, Fill};
use crate::layout::node::container_names;
use crate::layout::{best_grid, cut_bottom, cut_top, tile};
use crate::scene::{Gpu, Scene};
use crate::theme;

/// The greatest height of a row of cards, for GPUs with a load and for those without.
const ROW: f32 = 104.0;
const BARE_ROW: f32 = 34.0;
/// The cards take at most this share of the node's height, and are left out if that is less than [`MIN_HEIGHT`].
const MAX_SHARE: f32 = 0.42;
const MIN_HEIGHT: f32 = 9.0;
/// More cards go into a second row if they would be narrower than this.
const MIN_WIDTH: f32 = 64.0;
const LINE: f32 = 15.0;
const BAR: f32 = 5.0;

/// Removes the room for the GPUs of the host with this index from the bottom of `node`, and returns it.
pub(super) fn cut_room(scene: &Scene, index: u32, node: &mut Rect) -> Option<Rect> {
    let count = scene.rank_map.hosts[index as usize].gpus.len() as f32;
    let row = if scene.gpus.of_host(index).is_empty() { BARE_ROW } else { ROW };
    let height = (row * (count * MIN_WIDTH / node.width()).ceil()).min(MAX_SHARE * node.height());
    (height >= MIN_HEIGHT).then(|| cut_bottom(node, height))
}

/// Draws the GPUs of the host with this index in `room`.
pub(super) fn show(canvas: &mut Canvas, scene: &Scene, index: u32, room: Rect) {
    let (host, read) = (&scene.rank_map.hosts[index as usize], scene.gpus.of_host(index));
    let gap = (room.height() / 14.0).clamp(1.0, 6.0);
    let room = Rect::from_min_max(room.min + vec2(gap, 0.0), room.max - vec2(gap, gap));
    let count = host.gpus.len();
    let grid = if room.width() >= MIN_WIDTH * count as f32 {
        [count, 1]
    } else {
        best_grid(room.size(), count, vec2(1.3, 1.0))
    };
    for at in 0..count {
        let rect = tile(room, grid, at, gap);
        match read.iter().find(|gpu| gpu.place.1 == at) {
            _ if !rect.intersects(canvas.clip()) => {}
            Some(gpu) => card(canvas, scene, host, rect, gpu),
            None => bare_card(canvas, host, at, rect, !read.is_empty()),
        }
    }
}

/// Names the NUMA domain or the package that a GPU is attached to.
fn near(host: &Host, at: usize) -> Option<String> {
    container_names(host.node.as_ref()?, &host.gpus[at].cpus).pop()
}

fn heading(host: &Host, at: usize) -> String {
    let near = near(host, at).map_or(String::new(), |part| format!(" · near {part}"));
    format!("GPU {}{near}\n{}", host.gpus[at].name, host.gpus[at].model)
}

/// Writes the GPU's name in `rect`, with the part that it is near if that fits.
fn name_line(canvas: &Canvas, host: &Host, at: usize, rect: Rect) {
    let name = &host.gpus[at].name;
    let whole = near(host, at).map(|part| format!("{name} · {part}"));
    whole
        .iter()
        .chain([name])
        .any(|text| canvas.text_if_fits(rect, Align2::CENTER_CENTER, text, theme::NOTE));
}

/// Draws a GPU without a load. If others of its node have one, it `is_foreign`: the job may not use it.
fn bare_card(canvas: &mut Canvas, host: &Host, at: usize, rect: Rect, is_foreign: bool) {
    let palette = canvas.palette;
    canvas.cell(
        rect,
        if is_foreign {
            Fill { colour: palette.raised, hatch: palette.background }
        } else {
            palette.control.into()
        },
    );
    canvas.outline(rect, palette.hairline());
    name_line(canvas, host, at, rect.shrink(1.0));
    canvas.tooltip(rect, || heading(host, at) + if is_foreign { "\nnot visible to this job" } else { "" });
}

/// Says what is wrong with a GPU, in a long form and a short one.
fn fault(gpu: &Gpu) -> Option<[String; 2]> {
    match gpu.throttling.filter(|_| !gpu.slots.is_empty()) {
        Some((lost, _)) => Some([format!("throttled {}", percent(lost)), "throttled".into()]),
        None if gpu.is_crowded => Some([format!("shared by {}", gpu.slots.len()), "shared".into()]),
        None if !gpu.far_ranks.is_empty() => {
            Some([format!("far from r{}", ranges(&gpu.far_ranks)), "far".into()])
        }
        None => None,
    }
}

/// Draws a GPU with its load. It has the highest value of its ranks, unless the metric is measured by GPU.
fn card(canvas: &mut Canvas, scene: &Scene, host: &Host, rect: Rect, gpu: &Gpu) {
    let (palette, scale, at) = (canvas.palette, &scene.scales.rank, gpu.place.1);
    let of_ranks = || Some(scene.shown_values[scene.highest_slot(gpu.slots.iter().copied())? as usize]);
    let (value, fault, mut top) = (gpu.value.or_else(of_ranks), fault(gpu), rect);
    let mut ranks = Vec::from_iter(gpu.slots.iter().map(|&slot| scene.rank_map.rank(slot)));
    ranks.sort_unstable();
    let users = match () {
        () if !ranks.is_empty() => format!("r{}", ranges(&ranks)),
        () if gpu.is_free => "unused".into(),
        () => "no rank".into(),
    };
    let busy = gpu.means.utilisation.map(|busy| busy.clamp(0.0, 100.0) / 100.0);

    canvas.cell(rect, palette.control);
    if top.height() >= 3.0 * LINE {
        name_line(canvas, host, at, cut_top(&mut top, LINE));
    }
    if top.height() >= 2.0 * LINE + BAR {
        let (line, busy_text) = (cut_bottom(&mut top, LINE), busy.map(percent));
        let (texts, style) = match (&fault, busy_text) {
            (Some(fault), _) => (fault.clone(), theme::TITLE.sized(11.0).readable_on(palette.warning)),
            (None, Some(busy)) => ([format!("{busy} busy"), busy], theme::BODY),
            (None, None) => (Default::default(), theme::BODY),
        };
        fault.iter().for_each(|_| canvas.cell(line, palette.warning));
        texts.iter().any(|text| canvas.text_if_fits(line, Align2::CENTER_CENTER, text, style));
    }
    if let Some(busy) = busy.filter(|_| top.height() >= 3.0 * BAR) {
        let bar = cut_bottom(&mut top, BAR);
        canvas.cell(bar, palette.empty);
        canvas.cell(bar.with_max_x(bar.left() + busy as f32 * bar.width()), palette.text);
    }
    let fill = value.map_or(palette.raised.into(), |value| canvas.value_fill(value, scale));
    canvas.cell(top, fill);
    canvas.tile_text(top, fill, || [users.clone(), value.map_or(String::new(), |value| scale.format(value))]);
    let width = if rect.height() >= 3.0 * LINE { 2.0 } else { 1.0 };
    canvas.outline(
        rect,
        if fault.is_some() { Stroke::new(width, palette.warning) } else { palette.hairline() },
    );

    gpu.slots.iter().for_each(|&slot| canvas.highlight_if_chosen(&(slot..slot + 1), top));
    canvas.hit_area(rect, gpu.slots.iter().copied(), || {
        let means = gpu.means;
        let figures = [
            Some(users),
            busy.map(|busy| format!("{} busy", percent(busy))),
            means.memory.map(bytes),
            means.power.map(|power| quantity(power.round(), "W")),
            means.clock.map(|clock| quantity(clock.round(), "MHz")),
        ];
        let cause = gpu.throttling.map_or(String::new(), |(_, cause)| format!(", by {cause}"));
        let fault = fault.map_or(String::new(), |[long, _]| format!("\n{long}{cause}"));
        format!("{}\n{}{fault}", heading(host, at), Vec::from_iter(figures.into_iter().flatten()).join(" · "))
    });
}
