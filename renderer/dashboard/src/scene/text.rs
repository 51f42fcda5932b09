//! How several panes name what is in a scene.

use egui::Color32;
use rankscope_config::view::Level;
use rankscope_model::frame::Axis;
use rankscope_model::stall::StallGroup;
use rankscope_model::symbols::Symbol;
use rankscope_model::text;
use rankscope_model::time_category::TimeCategory;
use rankscope_store::slice::describe;

use super::Scene;
use crate::theme::{self, Palette};

const LONGEST_PATH: usize = 24;

impl Scene {
    /// `whole run`, or `steps 11–20`.
    pub fn describe(&self) -> String {
        self.window.map_or("whole run".into(), |window| describe(window, self.steps.numbers.0))
    }

    /// What `--steps` takes to give these steps, unless they are all.
    pub fn numbers(&self) -> Option<(i64, i64)> {
        let window = self.window?;
        if window.axis == Axis::Tick {
            Some((window.start as i64 + 1, window.end as i64))
        } else {
            self.steps.numbers.0
        }
    }

    pub(crate) fn metric_name(&self) -> String {
        self.metric.name(&self.symbols)
    }

    /// A quantity's name, or that of its change.
    pub(crate) fn as_shown(&self, quantity: String) -> String {
        if self.is_difference { format!("change in {quantity}") } else { quantity }
    }

    /// `compute time per patch, per step`.
    pub(crate) fn metric_caption(&self, per: &str) -> String {
        self.as_shown(format!("{} per {per}, {}", self.metric_name(), self.metric.basis_label(self.basis)))
    }

    /// What ranks are painted with.
    pub(crate) fn rank_caption(&self) -> String {
        let name = self.as_shown(self.metric_name());
        match self.query.roll_up {
            Level::Rank => self.metric_caption("rank"),
            Level::Switch if !self.site.has_switches() => {
                format!("{name}: {} of all ranks, as no switch is known", self.query.reduce)
            }
            level => {
                let group = if level == Level::Numa { "NUMA domain".into() } else { level.to_string() };
                let summary = self.metric.basis_label(self.basis);
                format!("{name}, {summary}: {} of each {group}'s ranks", self.query.reduce)
            }
        }
    }

    /// `node03 · CPUs 0-3`.
    pub(crate) fn whereabouts(&self, slot: u32) -> String {
        let cpus = &self.site.locations[slot as usize].cpus;
        format!("{} · CPU{} {cpus}", self.site.host(slot).name, if cpus.0.len() == 1 { "" } else { "s" })
    }

    pub(crate) fn rank_tooltip(&self, slot: u32) -> String {
        let own = self.scales.own.show(self.own[slot as usize]);
        let mut lines = vec![
            format!("Rank {} · {}", self.site.rank(slot), self.whereabouts(slot)),
            format!("{}: {own}", self.metric_caption("rank")),
        ];
        if self.query.roll_up != Level::Rank {
            lines.push(format!(
                "{}: {}",
                self.rank_caption(),
                self.scales.rank.show(self.values[slot as usize])
            ));
        }
        if let Some((stall, _)) = &self.stall {
            lines.extend(
                stall
                    .threads_of_rank(self.site.rank(slot))
                    .iter()
                    .map(|row| StallGroup::from_thread(row).sentence()),
            );
        }
        let silence = self.silent.iter().find(|silence| silence.0 == slot);
        lines.extend(silence.map(|&(_, ns)| format!("last heard {} ago", text::duration(ns as f64))));
        lines.join("\n")
    }

    /// For a cell that stands for these slots.
    pub(crate) fn group_tooltip(&self, slots: impl Iterator<Item = u32> + Clone) -> String {
        let worst = self.worst(slots.clone()).map_or(String::new(), |slot| self.rank_tooltip(slot));
        match slots.count() {
            1 => worst,
            ranks => format!("The highest of {}:\n{worst}", text::count(ranks, "rank")),
        }
    }

    /// Labels are cut at their end, so a long path keeps only the task's own name.
    pub(crate) fn piece_name(&self, piece: TimeCategory) -> String {
        let whole = piece.name(&self.symbols, !self.strip.tasks.is_empty() || self.breakdown.has_tasks());
        if let TimeCategory::Task(task) = piece
            && let Symbol::Task { name, .. } = self.symbols.get(task)
            && whole.len() > LONGEST_PATH.max(name.len())
        {
            return format!("…/{name}");
        }
        whole
    }

    /// A task has the colour that it has in the strip.
    pub(crate) fn piece_colour(&self, piece: TimeCategory, palette: &Palette) -> Color32 {
        let index = self.strip.tasks.iter().position(|&task| TimeCategory::Task(task) == piece);
        match (piece, index) {
            (TimeCategory::Function(_), _) => palette.mpi,
            (_, Some(index)) => theme::TASKS[index],
            _ if self.strip.tasks.is_empty() => theme::TASKS[0],
            _ => palette.other_compute,
        }
    }
}
