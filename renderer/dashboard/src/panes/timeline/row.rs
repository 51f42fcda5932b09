//! Draws one row of the Timeline pane. While the thread's visible events are few, each is a box. Otherwise each narrow column
//! shows how its time divides.
//!
//! A *task* is a named, timed part of the program.

use egui::{Align2, Color32, Rangef, Rect, vec2};
use rankscope_analysis::text::trace::wait_name;
use rankscope_analysis::threads::own_name;
use rankscope_model::symbols::SymbolId;
use rankscope_model::text::duration;
use rankscope_trace::{Piece, Scanner, State, Thread};

use super::time_axis::TimeAxis;
use crate::canvas::Canvas;
use crate::scene::{Row, Scene, Timeline};
use crate::theme;

/// A box needs this width for a tooltip and an arrow, and the next for a label.
const POINTABLE: f32 = 3.0;
const LABELLED: f32 = 28.0;
/// A row of this height shows a column's shares as a stack. A thinner one blends their colours.
const STACKED: f32 = 12.0;
/// Shares are rounded to this many levels, so that neighbouring columns can be drawn as one.
const LEVELS: f32 = 16.0;

/// The end of a wait, at which an arrow from the late thread points.
pub(super) struct Arrow {
    pub x: f32,
    pub y: f32,
    pub late_thread: usize,
    pub wait_width: f32,
}

pub(super) struct RowPainter<'a> {
    pub scene: &'a Scene,
    pub timeline: &'a Timeline,
    pub time: &'a TimeAxis,
    /// A row with more visible calls and tasks than this is drawn in columns.
    pub max_events: usize,
    pub column_width: f32,
}

impl RowPainter<'_> {
    /// Draws `row` at the height `lane`, and adds its waits to `arrows`.
    pub(super) fn draw(&self, canvas: &mut Canvas, lane: Rangef, row: &Row, arrows: &mut Vec<Arrow>) {
        let (thread, ns) = (&self.timeline.view.trace.threads[row.thread], &self.time.ns);
        let traced = thread.traced(ns);
        for outside in [ns.start..traced.start, traced.end..ns.end].into_iter().filter(|it| !it.is_empty()) {
            canvas.cell(
                Rect::from_x_y_ranges(self.time.x(outside.start)..=self.time.x(outside.end), lane),
                canvas.missing_fill(),
            );
        }
        if thread.calls_in(ns).len() + thread.task_changes_in(ns).len() <= self.max_events {
            thread.pieces(ns).for_each(|piece| self.draw_piece(canvas, lane, row, thread, &piece, arrows));
        } else {
            self.draw_columns(canvas, lane, thread);
        }
    }

    /// The colour of time outside MPI. A thread that waits in OpenMP, and a worker without a task, are idle.
    fn compute_colour(&self, canvas: &Canvas, thread: &Thread, task: SymbolId) -> Color32 {
        let is_idle = self.scene.symbols.is_openmp_wait(task)
            || (thread.number > 0 && task == SymbolId::NONE && thread.calls.is_empty());
        if is_idle { canvas.palette.control } else { theme::TASKS[0] }
    }

    /// Returns a piece's label, and the rest of its tooltip.
    fn describe(&self, thread: &Thread, piece: &Piece<'_>) -> (String, String) {
        let (symbols, functions) = (&self.scene.symbols, self.scene.symbols.functions());
        match piece.state {
            State::Compute { task: SymbolId::NONE, .. } => {
                match thread.most_sampled(&piece.ns, |key| key.owner(functions)) {
                    Some(function) => (functions.get(function).short_name(), ", by its samples".into()),
                    None => (String::new(), "outside MPI".into()),
                }
            }
            State::Compute { task, .. } => (own_name(symbols, task).into(), String::new()),
            State::Mpi(call) => (symbols.name(call.site), String::new()),
            State::Waiting(call, wait) => {
                let late = self.timeline.view.trace.thread(wait.late).rank;
                (
                    format!("waits for r{late}"),
                    format!(" in {}: {}", symbols.name(call.site), wait_name(wait.kind)),
                )
            }
        }
    }

    fn draw_piece(
        &self,
        canvas: &mut Canvas,
        lane: Rangef,
        row: &Row,
        thread: &Thread,
        piece: &Piece<'_>,
        arrows: &mut Vec<Arrow>,
    ) {
        let mut rect = Rect::from_x_y_ranges(self.time.x(piece.ns.start)..=self.time.x(piece.ns.end), lane);
        let colour = match piece.state {
            State::Compute { task, .. } => self.compute_colour(canvas, thread, task),
            State::Mpi(_) => canvas.palette.mpi,
            State::Waiting(..) => canvas.palette.warning,
        };
        if rect.width() < POINTABLE {
            return canvas.cell(rect, colour);
        }
        if let State::Waiting(_, wait) = piece.state
            && wait.until_ns <= self.time.ns.end
            && lane.span() >= STACKED / 2.0
        {
            arrows.push(Arrow {
                x: rect.right(),
                y: lane.center(),
                late_thread: wait.late.thread as usize,
                wait_width: rect.width(),
            });
        }
        rect.max.x -= if rect.width() > 2.0 * POINTABLE { canvas.pixel } else { 0.0 };
        canvas.cell(rect, colour);
        if rect.width() >= LABELLED && lane.span() >= 10.0 {
            let (room, label, style) = (
                rect.shrink2(vec2(2.0, 0.0)),
                self.describe(thread, piece).0,
                theme::NOTE.sized(10.0).readable_on(colour),
            );
            let short = if matches!(piece.state, State::Waiting(..)) {
                label.replace("waits for ", "")
            } else {
                Scene::fitted_name(&label, room.width(), |text| canvas.text_width(text, style))
            };
            _ = [label, short]
                .iter()
                .any(|text| canvas.text_if_fits(room, Align2::CENTER_CENTER, text, style));
        }
        canvas.hit_area(rect, [row.slot].into_iter(), || {
            let (label, rest) = self.describe(thread, piece);
            format!(
                "Rank {} · {label}{rest}\n{} from {:.6} s",
                thread.rank,
                duration((piece.ns.end - piece.ns.start) as f64),
                piece.ns.start as f64 / 1e9
            )
        });
    }

    fn draw_columns(&self, canvas: &mut Canvas, lane: Rangef, thread: &Thread) {
        let (palette, mut scanner) = (canvas.palette, Scanner::new(thread));
        let mut before = scanner.mpi_and_waiting_ns(self.time.ns.start);
        let columns = self.time.columns(self.column_width).filter_map(|(_, ns)| {
            let ns = Some(thread.traced(&ns)).filter(|ns| !ns.is_empty())?;
            let (until, length) = (scanner.mpi_and_waiting_ns(ns.end), (ns.end - ns.start) as f32);
            let shares = [0, 1].map(|at| {
                (until[at].saturating_sub(before[at]) as f32 / length * LEVELS).round().min(LEVELS) / LEVELS
            });
            before = until;
            let compute = self.compute_colour(canvas, thread, scanner.task_at(ns.start.midpoint(ns.end)));
            Some((Rangef::new(self.time.x(ns.start), self.time.x(ns.end)), (shares, compute)))
        });
        let mut cells = Vec::new();
        for equal in Vec::from_iter(columns).chunk_by(|a, b| a.1 == b.1) {
            let (x, ([mpi, waiting], compute)) = (equal[0].0.min..=equal[equal.len() - 1].0.max, equal[0].1);
            if lane.span() >= STACKED {
                let y = |share: f32| lane.min + share * lane.span();
                let parts =
                    [(0.0, waiting, palette.warning), (waiting, mpi, palette.mpi), (mpi, 1.0, compute)];
                cells.extend(
                    parts.map(|(from, to, colour)| {
                        (Rect::from_x_y_ranges(x.clone(), y(from)..=y(to)), colour)
                    }),
                );
            } else {
                let in_mpi = palette.mpi.lerp_to_gamma(palette.warning, waiting / mpi.max(1.0 / LEVELS));
                cells.push((Rect::from_x_y_ranges(x, lane), compute.lerp_to_gamma(in_mpi, mpi)));
            }
        }
        // A page joins neighbouring cells of one colour, which keeps it small.
        if canvas.is_for_page() {
            cells.sort_by_key(|cell| cell.1.to_array());
        }
        cells.into_iter().for_each(|(rect, colour)| canvas.cell(rect, colour));
    }
}
