//! The Timeline pane, which shows a trace: a row for each rank or thread, with its computing, its MPI calls and its waiting.
//!
//! Where rows would be too thin, neighbouring ranks are binned, and one of each bin is drawn. A blend of many ranks would show
//! nothing that any of them did. A *slot* is a rank's index when ranks are sorted by switch and node.

mod row;
mod time_axis;

use egui::{Align2, Rangef, Rect, Stroke, pos2, vec2};
use rankscope_config::view::{View, Zoom};
use rankscope_model::text::{count, duration, percent};

use self::row::{Arrow, RowPainter};
use self::time_axis::TimeAxis;
use super::{BinnedAxis, Pane, ZoomArea, legend};
use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_left, cut_right, cut_top};
use crate::scene::{Row, Scene, Timeline};
use crate::theme;

/// The height of a row that has room for its label. Zooming does not make rows higher than that.
const LABELLED_ROW: f32 = 13.0;
const MIN_ROW: f32 = 4.0;
const MAX_ROW: f32 = 64.0;
/// The height of the pane's heading, axes and legend together.
const FRAME_HEIGHT: f32 = 96.0;
const SUMMARY_WIDTH: f32 = 250.0;
/// Single events are drawn while all visible rows together have no more than this.
const MAX_EVENTS: f32 = 12_000.0;
/// Otherwise they have at most this many columns together, so that a frame takes no longer with more rows.
const MAX_COLUMNS: f32 = 10_000.0;
const MAX_ARROWS: usize = 200;

/// Returns the height of a pane that is drawn alone.
pub(crate) fn height(timeline: &Timeline) -> f32 {
    FRAME_HEIGHT + (timeline.rows.len() as f32 * 36.0).clamp(72.0, 420.0)
}

/// Returns the visible part of the rows. They are magnified with the time, but only until each has its label.
fn visible_rows(zoom: Zoom, rows: usize, height: f32) -> [f64; 2] {
    let factor = zoom.factor.min(rows as f64 * f64::from(LABELLED_ROW / height)).max(1.0);
    let along = if zoom.factor > 1.0 { zoom.span(1)[0] / (1.0 - 1.0 / zoom.factor) } else { 0.0 };
    let from = along.clamp(0.0, 1.0) * (1.0 - 1.0 / factor);
    [from, from + 1.0 / factor]
}

/// Draws the pane, and returns the part that can be zoomed.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    timeline: &Timeline,
    view: &View,
) -> ZoomArea {
    let (mut body, palette) = (pane.body, canvas.palette);
    let (foot, numbers, steps) =
        (cut_bottom(&mut body, 18.0), cut_bottom(&mut body, 19.0), cut_top(&mut body, 13.0));
    let (labels, summaries) = (cut_left(&mut body, 58.0), cut_right(&mut body, SUMMARY_WIDTH));
    let count_of_rows = timeline.rows.len();
    let area = body.with_max_y(body.bottom().min(body.top() + MAX_ROW * count_of_rows.max(1) as f32));
    let time = TimeAxis::new(&timeline.view.summary.window_ns, view.zoom_timeline, area.x_range());
    let least = canvas.least_bin.max(MIN_ROW);
    let bins = BinnedAxis::new(
        count_of_rows as u32,
        area.y_range(),
        visible_rows(view.zoom_timeline, count_of_rows, area.height()),
        least,
    );

    let coarseness = canvas.least_bin / (crate::canvas::MIN_CELL * canvas.pixel);
    let max_events =
        (MAX_EVENTS / coarseness / bins.bins.len().max(1) as f32).min(area.width() / coarseness) as usize;
    let column_width = canvas.least_bin.max(area.width() * bins.bins.len() as f32 / MAX_COLUMNS);
    let (painter, mut arrows, mut free_from) =
        (RowPainter { scene, timeline, time: &time, max_events, column_width }, Vec::new(), f32::MIN);
    for items in bins.bins.clone().map(|bin| bins.items(bin)) {
        let (rows, span) = (&timeline.rows[items.start as usize..items.end as usize], bins.span(&items));
        let Some(row) =
            rows.iter().max_by_key(|row| (canvas.input.selected.contains(row.slot), row.importance))
        else {
            continue;
        };
        let whole = Rect::from_x_y_ranges(area.x_range(), span);
        canvas.clipped(area, |canvas| {
            canvas.hit_area(whole, [row.slot].into_iter(), || scene.rank_tooltip(row.slot));
            painter.draw(canvas, lane(span), row, &mut arrows);
        });
        // An outline of the whole row would hide its events, so only its label is outlined.
        let label = Rect::from_x_y_ranges(labels.left()..=labels.right() - 4.0, span).intersect(labels);
        canvas.highlight_if_chosen(&(rows[0].slot..rows[rows.len() - 1].slot + 1), label);
        if span.center() - LABELLED_ROW / 2.0 >= free_from - 0.5 && area.y_range().contains(span.center()) {
            free_from = span.center() + LABELLED_ROW / 2.0;
            label_row(canvas, timeline, row, span, [labels, summaries]);
        }
    }
    let span_of =
        |thread: usize| lane(bins.span(&bins.items(timeline.row_of_thread[thread] / bins.bin_size)));
    canvas.clipped(area, |canvas| {
        critical_path(canvas, timeline, &time, span_of);
        draw_arrows(canvas, arrows, span_of);
    });
    time.label(
        canvas,
        numbers
            .with_min_x(area.left())
            .with_max_x(area.right())
            .translate(vec2(0.0, area.bottom() - body.bottom())),
    );
    time.mark_steps(canvas, &timeline.view.trace, steps, area.y_range());

    let keys = [
        (theme::TASKS[0], "compute"),
        (palette.mpi, "MPI"),
        (palette.warning, "waiting for another rank"),
        (palette.text, "critical path"),
    ];
    let mut remark = foot;
    legend::swatches(
        canvas,
        cut_right(&mut remark, 420.0),
        &keys.map(|(colour, name)| legend::key(colour, name)),
    );
    let binned = (bins.bin_size > 1).then(|| {
        format!(
            "Of each {}, the one that causes most waiting is drawn.",
            count(bins.bin_size as usize, "rank")
        )
    });
    match &timeline.warning {
        Some(warning) => {
            canvas.text_in(remark, Align2::LEFT_CENTER, warning, theme::NOTE.coloured(palette.warning))
        }
        None => canvas.text_in(
            remark,
            Align2::LEFT_CENTER,
            binned.as_deref().unwrap_or("An arrow leads from a late rank to one that has waited for it."),
            theme::NOTE,
        ),
    };
    let title = canvas.text_in(pane.heading, Align2::LEFT_CENTER, "Timeline", theme::TITLE);
    let range = canvas.text_in(
        pane.heading.with_min_x(title.right() + 14.0),
        Align2::LEFT_CENTER,
        &timeline.range,
        theme::NOTE,
    );
    canvas.text_in(
        pane.heading.with_min_x(range.right() + 14.0),
        Align2::LEFT_CENTER,
        &timeline.waiting,
        theme::BODY,
    );
    ZoomArea::new(area, (timeline.view.summary.elapsed_ns() as f64 / 2000.0).max(count_of_rows as f64 / 8.0))
}

/// Returns the part of a row's height that its events take. Below that is room for the critical path.
fn lane(span: Rangef) -> Rangef {
    Rangef::new(span.min + span.span() * 0.04, span.max - (span.span() * 0.2).clamp(0.75, 8.0))
}

/// Writes a row's name at the left, and at the right how much its rank waits and for whom.
fn label_row(canvas: &Canvas, timeline: &Timeline, row: &Row, span: Rangef, [labels, summaries]: [Rect; 2]) {
    let (thread, summary) = (&timeline.view.trace.threads[row.thread], &timeline.view.summary);
    let name = if thread.number == 0 {
        format!("r{}", thread.rank)
    } else {
        format!("r{} t{}", thread.rank, thread.number)
    };
    canvas.text(
        pos2(labels.left() + 4.0, span.center()),
        Align2::LEFT_CENTER,
        &name,
        theme::BODY.sized(10.5),
        labels.width() - 8.0,
    );
    let Some(waits) = summary.ranks.get(&thread.rank).filter(|_| thread.number == 0) else { return };
    let share = waits.waiting_ns() as f64 / summary.elapsed_ns().max(1) as f64;
    let whom = waits
        .most_awaited
        .filter(|_| share >= 0.005)
        .map_or(String::new(), |rank| format!(", most for r{rank}"));
    let caused = if waits.caused_ns >= 0.005 * summary.elapsed_ns() as f64 {
        format!("causes {}", duration(waits.caused_ns))
    } else {
        String::new()
    };
    let style = if share >= 0.1 { theme::NOTE.coloured(canvas.palette.warning) } else { theme::NOTE };
    canvas.text(
        pos2(summaries.left() + 10.0, span.center()),
        Align2::LEFT_CENTER,
        &format!("waits {}{whom}", percent(share)),
        style,
        150.0,
    );
    canvas.text(
        pos2(summaries.right(), span.center()),
        Align2::RIGHT_CENTER,
        &caused,
        theme::BODY.sized(10.5),
        95.0,
    );
}

/// Underlines the row on which the critical path lies, at each place along the time.
fn critical_path(
    canvas: &mut Canvas,
    timeline: &Timeline,
    time: &TimeAxis,
    span_of: impl Fn(usize) -> Rangef,
) {
    let segments = &timeline.view.summary.path.segments;
    let on_path = |(x, ns): (Rangef, std::ops::Range<u64>)| {
        let at_ns = ns.start.midpoint(ns.end);
        let segment =
            segments.get(segments.partition_point(|it| it.ns.end <= at_ns)).filter(|it| it.ns.start <= at_ns);
        (x, segment.map(|it| span_of(it.thread)))
    };
    for columns in Vec::from_iter(time.columns(canvas.least_bin).map(on_path)).chunk_by(|a, b| a.1 == b.1) {
        let Some(lane) = columns[0].1 else { continue };
        let thickness = (lane.span() * 0.1).clamp(1.0, 3.5);
        let line = Rect::from_x_y_ranges(
            columns[0].0.min..=columns[columns.len() - 1].0.max,
            lane.max..=lane.max + thickness,
        );
        canvas.cell(line, canvas.palette.text);
    }
}

fn draw_arrows(canvas: &Canvas, mut arrows: Vec<Arrow>, span_of: impl Fn(usize) -> Rangef) {
    arrows.sort_by(|a, b| b.wait_width.total_cmp(&a.wait_width));
    let mut lines = Vec::new();
    for Arrow { x, late_thread, y, .. } in arrows.into_iter().take(MAX_ARROWS) {
        let (from, to) = (pos2(x, span_of(late_thread).center()), pos2(x, y));
        let back = vec2(0.0, if from.y < to.y { -5.0 } else { 5.0 });
        lines.extend(
            [[from, to], [to + back + vec2(-3.0, 0.0), to], [to + back + vec2(3.0, 0.0), to]]
                .into_iter()
                .filter(|_| from != to),
        );
    }
    canvas.lines(&lines, Stroke::new(1.1, canvas.palette.text));
}
