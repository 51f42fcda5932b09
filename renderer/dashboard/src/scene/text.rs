//! The captions, tooltips and colours that several panes use for the contents of a scene, so that all name
//! them alike.
//!
//! A *slot* is a rank's index when ranks are sorted by switch and node. A *category* of time is a task, an
//! MPI function, or the compute time outside tasks. A *task* is a named, timed part of the program. A *scene*
//! is the analysed data that one picture shows. A *tick* is 10 ms, the unit that replaces steps in a run that
//! has none.

use egui::Color32;
use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::sampled::MIN_SAMPLES;
use rankscope_config::view::Level;
use rankscope_model::frame::Axis;
use rankscope_model::metric::Metric;
use rankscope_model::stall::StallGroup;
use rankscope_model::symbols::Symbol;
use rankscope_model::text;
use rankscope_model::time_category::TimeCategory;
use rankscope_store::slice::describe;

use super::Scene;
use crate::theme::{self, Palette};

/// A nested task's path is shortened if it has more bytes than this.
const MAX_PATH_BYTES: usize = 24;

impl Scene {
    /// Names the steps that the scene shows, as in `whole run` or `steps 11–20`.
    pub fn describe_steps(&self) -> String {
        self.range.map_or("whole run".into(), |range| describe(range, self.steps.numbers.0))
    }

    /// The first and the last number that `--steps` needs to select these steps. Returns `None` for the whole
    /// run.
    pub fn step_numbers(&self) -> Option<(i64, i64)> {
        let range = self.range?;
        if range.axis == Axis::Tick {
            Some((range.start as i64 + 1, range.end as i64))
        } else {
            self.steps.numbers.0
        }
    }

    /// Says which ranks' data is overdue, if any is.
    pub fn overdue_remark(&self) -> Option<String> {
        let &(slot, ns) = self.overdue_slots.iter().max_by_key(|delay| delay.1)?;
        let (ranks, rank) = (text::count(self.overdue_slots.len(), "rank"), self.rank_map.rank(slot));
        Some(format!(
            "No recent data from {ranks}; the last data from rank {rank} came {} ago.",
            text::duration(ns as f64)
        ))
    }

    pub(crate) fn metric_name(&self) -> String {
        self.metric.name(&self.symbols)
    }

    /// Returns `quantity`, prefixed with "change in" if the scene is a difference of two runs.
    pub(crate) fn quantity_name(&self, quantity: String) -> String {
        if self.is_difference { format!("change in {quantity}") } else { quantity }
    }

    /// Describes the metric for one kind of entity, as in `compute time per patch, per step`.
    pub(crate) fn metric_caption(&self, per: &str) -> String {
        self.quantity_name(format!(
            "{} per {per}, {}{}",
            self.metric_name(),
            self.metric.basis_label(self.basis),
            if matches!(self.metric, Metric::Sampled(_)) { ", estimated" } else { "" }
        ))
    }

    /// Describes the values that ranks are coloured by, including any roll-up to nodes or other groups.
    pub(crate) fn rank_caption(&self) -> String {
        let name = self.quantity_name(self.metric_name());
        match self.query.roll_up {
            Level::Rank => self.metric_caption("rank"),
            Level::Switch if !self.rank_map.has_switches() => {
                format!("{name}: {} of all ranks, as no switch is known", self.query.reduce)
            }
            level => {
                let group = if level == Level::Numa { "NUMA domain".into() } else { level.to_string() };
                let summary = self.metric.basis_label(self.basis);
                format!("{name}, {summary}: {} of each {group}'s ranks", self.query.reduce)
            }
        }
    }

    /// Says where a rank runs, as in `node03 · CPUs 0-3`.
    pub(crate) fn location_text(&self, slot: u32) -> String {
        let cpus = &self.rank_map.locations[slot as usize].cpus;
        format!("{} · CPU{} {cpus}", self.rank_map.host(slot).name, if cpus.0.len() == 1 { "" } else { "s" })
    }

    /// The tooltip of one rank: where it runs, its value, its blocked calls, and whether its data is overdue.
    pub(crate) fn rank_tooltip(&self, slot: u32) -> String {
        let own = self.scales.own.format(self.own_values[slot as usize]);
        let mut lines = vec![
            format!("Rank {} · {}", self.rank_map.rank(slot), self.location_text(slot)),
            format!("{}: {own}", self.metric_caption("rank")),
        ];
        if self.query.roll_up != Level::Rank {
            lines.push(format!(
                "{}: {}",
                self.rank_caption(),
                self.scales.rank.format(self.shown_values[slot as usize])
            ));
        }
        if let Some((stall, _)) = &self.stall {
            lines.extend(
                stall
                    .threads_of_rank(self.rank_map.rank(slot))
                    .iter()
                    .map(|row| StallGroup::from_thread(row).sentence()),
            );
        }
        let delay = self.overdue_slots.iter().find(|delay| delay.0 == slot);
        lines.extend(
            delay.map(|&(_, ns)| format!("this rank's last data came {} ago", text::duration(ns as f64))),
        );
        lines.join("\n")
    }

    /// The tooltip of a cell that stands for all of these slots. It describes the one with the highest value.
    pub(crate) fn group_tooltip(&self, slots: impl Iterator<Item = u32> + Clone) -> String {
        let worst = self.highest_slot(slots.clone()).map_or(String::new(), |slot| self.rank_tooltip(slot));
        match slots.count() {
            1 => worst,
            ranks => format!("The highest of {}:\n{worst}", text::count(ranks, "rank")),
        }
    }

    /// The label of a category. Labels are truncated at their end, so a long path is reduced to the task's
    /// own name.
    pub(crate) fn category_name(&self, category: TimeCategory) -> String {
        let whole = category.name(&self.symbols, !self.strip.tasks.is_empty() || self.breakdown.has_tasks());
        if let TimeCategory::Task(task) = category
            && let Symbol::Task { name, .. } = self.symbols.get(task)
            && whole.len() > MAX_PATH_BYTES.max(name.len())
        {
            return format!("…/{name}");
        }
        whole
    }

    /// Shortens the name of a function to `width`. It drops the outer namespaces, and then the start of the class's name.
    /// `measure` gives a text's width.
    pub(crate) fn fitted_name(mut name: &str, width: f32, measure: impl Fn(&str) -> f32) -> String {
        while measure(name) > width
            && let Some((outer, inner)) = name
                .split_once("::")
                .filter(|(outer, _)| outer.matches('<').count() == outer.matches('>').count())
        {
            let starts = outer.char_indices().filter(|&(at, letter)| at > 0 && letter.is_uppercase());
            let mut cut = starts.map(|(at, _)| format!("…{}", &name[at..]));
            if !inner.contains("::")
                && let Some(fitting) = cut.find(|text| measure(text) <= width)
            {
                return fitting;
            }
            name = inner;
        }
        name.into()
    }

    /// The breakdown that says the most: by task if the program has any, and else by function if it was sampled.
    pub(crate) fn best_breakdown(&self) -> &Breakdown {
        self.by_function.as_ref().filter(|_| self.prefers_functions()).unwrap_or(&self.breakdown)
    }

    /// Whether the functions are shown by default, as the program has no tasks and there are enough samples.
    pub(crate) fn prefers_functions(&self) -> bool {
        self.by_function.is_some()
            && self.samples >= MIN_SAMPLES
            && !self.breakdown.has_tasks()
            && self.strip.tasks.is_empty()
    }

    /// The colour of a category. A task has the same colour as in the Steps pane.
    pub(crate) fn category_colour(&self, category: TimeCategory, palette: &Palette) -> Color32 {
        let index = self.strip.tasks.iter().position(|&task| TimeCategory::Task(task) == category);
        match (category, index) {
            (TimeCategory::Function(_), _) => palette.mpi,
            (TimeCategory::Io, _) => theme::TASKS[2],
            (TimeCategory::GpuWait, _) => theme::TASKS[1],
            (TimeCategory::Idle, _) => palette.other_compute,
            (_, Some(index)) => theme::TASKS[index],
            _ if self.strip.tasks.is_empty() => theme::TASKS[0],
            _ => palette.other_compute,
        }
    }
}
