//! The wording of the findings about uneven work: between ranks, between roles, over time and between threads.
//!
//! A role is a group of ranks that do the same kind of work. A task is a named, timed region of the application.

use rankscope_model::application::has_atoms;
use rankscope_model::frame::{Axis, StepRange, TICK_NS};
use rankscope_model::text::{count, duration, percent};
use rankscope_model::time_category::TimeCategory;
use rankscope_store::run::Run;

use super::phrases::{Sentences, SiteName, cpu_line, rank_list, role_name, waiting_lines};
use crate::findings::{
    CellLoad, Imbalance, Moment, Scope, SharedCode, SlowCoreEvidence, ThreadSpread, UnevenRank,
};
use crate::roles::Role;
use crate::threads::own_name;

/// The evidence of a `thread-imbalance` finding lists at most this many ranks.
const MAX_LISTED_RANKS: usize = 3;

/// What the sentences of all these findings need.
pub(super) struct Context<'a> {
    pub run: &'a Run,
    /// The ranks that the finding names, worst first.
    pub ranks: &'a [u32],
    /// The clause that names its task or its function.
    pub in_task: &'a str,
    /// Its saving, as a percentage.
    pub saving: &'a str,
    pub site_name: SiteName<'a>,
}

impl Context<'_> {
    pub(super) fn slow_core(&self, imbalance: &Imbalance<'_>, evidence: SlowCoreEvidence) -> Sentences {
        let reason = match evidence {
            SlowCoreEvidence::Tasks(tasks) => {
                let all = if tasks == 2 { "both".into() } else { format!("all {tasks}") };
                format!("on no more cells, and is slower by the same factor in {all} large tasks")
            }
            SlowCoreEvidence::ClockRate(share) => format!("at {} of the mean clock rate", percent(share)),
        };
        Sentences {
            message: format!("{} {reason}.", self.clause(imbalance)),
            detail: format!(
                "Look at its clock speed, cooling and memory; a core like the others would save {}.",
                self.saving
            ),
            evidence: self.lines(imbalance),
        }
    }

    pub(super) fn load(
        &self,
        imbalance: &Imbalance<'_>,
        since_step: Option<i64>,
        awaited_in: Option<TimeCategory>,
        may_be_slow_core: bool,
    ) -> Sentences {
        let since = since_step.map_or(String::new(), |step| format!(", since step {step}"));
        let others = awaited_in
            .map(|function| format!("; the others wait in {}", function.name(&self.run.symbols, true)));
        let doubt = if may_be_slow_core {
            " The cause is more work or a slower core; see whether it stays with the rank on other cores."
        } else {
            ""
        };
        Sentences {
            message: format!(
                "{}{}{since}{}.",
                self.clause(imbalance),
                self.in_task,
                others.unwrap_or_default()
            ),
            detail: format!("An even spread would save up to {} of the time.{doubt}", self.saving),
            evidence: self.lines(imbalance),
        }
    }

    pub(super) fn roles(
        &self,
        busiest_ns: f64,
        (lightest, lightest_ns): &(Role, f64),
        fair_ranks: f64,
    ) -> Sentences {
        let (busiest, lightest) = (rank_list(self.ranks), role_name(self.run, lightest));
        let verb = if self.ranks.len() == 1 { "has" } else { "have" };
        let [own, theirs] = [busiest_ns, *lightest_ns].map(duration);
        Sentences {
            message: format!("{busiest} {verb} another role than {lightest}, and more work{}.", self.in_task),
            detail: format!(
                "Giving that role {:.1}× its share of the ranks, or less work, would save up to {} of the time.",
                fair_ranks / self.ranks.len() as f64,
                self.saving
            ),
            evidence: vec![format!(
                "A rank of that role works for {own} on average, and one of the other role for {theirs}."
            )],
        }
    }

    pub(super) fn moving(
        &self,
        [excess_ns, mean_ns]: [f64; 2],
        total_load_balance: f64,
        saving_share: f64,
        sample: StepRange,
        moves: &[(u32, Moment)],
    ) -> Sentences {
        let (ratio, in_task) = (1.0 + excess_ns / mean_ns, self.in_task);
        let later = moves.iter().skip(1).map(|(rank, moment)| match *moment {
            Moment::Step(step) => format!("rank {rank} from step {step}"),
            Moment::Time(ns) => format!("rank {rank} from about {}", duration(ns as f64)),
        });
        let which = match moves.first() {
            Some((first, _)) => format!(": rank {first} at first, and {}", Vec::from_iter(later).join(", ")),
            None => ", but which one changes, so the totals hide it".into(),
        };
        let (when, length) = match sample.axis {
            Axis::Step => ("In each step", count(sample.width() as usize, "step")),
            Axis::Tick => ("At any time", duration(sample.width() as f64 * TICK_NS as f64)),
        };
        let [over_totals, in_samples] = [total_load_balance, mean_ns / (mean_ns + excess_ns)].map(percent);
        Sentences {
            message: format!("{when} one rank computes {ratio:.1}× the mean{in_task}{which}."),
            detail: format!(
                "Balancing every step, or synchronising less often, would save up to {} of the time.",
                percent(saving_share)
            ),
            evidence: vec![
                format!(
                    "Load balance is {over_totals} over the totals, and {in_samples} in ranges of up to {length}."
                ),
                format!(
                    "{} take turns as the busiest, and hold the others up for {}.",
                    rank_list(self.ranks),
                    duration(excess_ns)
                ),
            ],
        }
    }

    pub(super) fn threads(&self, uneven: &[UnevenRank]) -> Sentences {
        let symbols = &self.run.symbols;
        let name = |code| match code {
            SharedCode::Task(task) => format!("“{}”", own_name(symbols, task)),
            SharedCode::Function(function) => symbols.functions().get(function).short_name(),
        };
        let line = |&UnevenRank { rank, code, spread, .. }: &UnevenRank| {
            let ThreadSpread { busiest, threads, max_ns, mean_ns } = spread;
            let about = if matches!(code, SharedCode::Function(_)) { "about " } else { "" };
            let (code, max, mean) = (name(code), duration(max_ns), duration(mean_ns));
            format!(
                "Rank {rank}, {code}: thread {busiest} works {about}{max}, the mean of {threads} threads {mean}"
            )
        };
        let UnevenRank { rank, code, spread, .. } = uneven[0];
        let others = match uneven.len() - 1 {
            0 => String::new(),
            more => format!("; {} likewise", count(more, "more rank")),
        };
        Sentences {
            message: format!(
                "Thread {} of rank {rank} works {:.1}× as long as its mean thread, in {}{}{others}.",
                spread.busiest,
                spread.max_ns / spread.mean_ns,
                if matches!(code, SharedCode::Task(_)) { "task " } else { "" },
                name(code),
            ),
            detail: format!(
                "Sharing the work evenly, as with a dynamic schedule, would save that rank up to {} of its time.",
                self.saving
            ),
            evidence: uneven.iter().take(MAX_LISTED_RANKS).map(line).collect(),
        }
    }

    /// Returns a clause such as `Rank 3 (node01) computes 1.8× the mean`.
    fn clause(&self, imbalance: &Imbalance<'_>) -> String {
        let subject = match *self.ranks {
            [only] => format!("Rank {only} ({}) computes", self.run.host(only)),
            [a, b] => format!("Ranks {a} and {b} compute up to"),
            _ => format!("{} ranks, led by rank {}, compute up to", self.ranks.len(), self.ranks[0]),
        };
        let ([own_ns, mean_ns], scope) = (imbalance.whole_ns, imbalance.scope);
        let [ratio, whole] =
            [imbalance.max_ns / imbalance.mean_ns, own_ns / mean_ns].map(|ratio| format!("{ratio:.1}"));
        let of_role = if scope.without_other_roles { " of the same role" } else { "" };
        let left_out = left_out(scope).filter(|_| ratio != whole).map(|what| format!(" (without {what})"));
        format!("{subject} {ratio}× the mean{of_role}{}", left_out.unwrap_or_default())
    }

    fn lines(&self, imbalance: &Imbalance<'_>) -> Vec<String> {
        let [max, mean] = [imbalance.max_ns, imbalance.mean_ns].map(duration);
        let cell = if has_atoms(&self.run.symbols) { "atom" } else { "cell" };
        let whose = if imbalance.scope.without_other_roles { "the mean of its role" } else { "the mean" };
        let without = left_out(imbalance.scope).map_or(String::new(), |what| format!(", without {what}"));
        let mut lines = vec![format!("Rank {} works for {max}{without}; {whose} is {mean}.", self.ranks[0])];
        let [own_ns, mean_ns] = imbalance.whole_ns;
        lines.extend((imbalance.scope != Scope::default()).then(|| {
            let (own, ratio) = (duration(own_ns), own_ns / mean_ns);
            format!("Its whole compute time, which the pictures show, is {own}, or {ratio:.1}× the mean of all ranks.")
        }));
        lines.extend(imbalance.nodes.map(|balance| balance.to_string()));
        lines.extend(imbalance.cells.map(|CellLoad { cells_ratio, cost_ratio }| {
            format!("It has {cells_ratio:.2}× the mean rank's {cell}s, at {cost_ratio:.2}× the mean cost per {cell}.")
        }));
        lines.extend(imbalance.cpu.iter().map(cpu_line));
        lines.extend(waiting_lines(self.site_name, self.ranks, imbalance.waiting.as_ref()));
        lines
    }
}

/// Names the parts of the compute time that do not count as work, if there are any.
fn left_out(scope: Scope) -> Option<String> {
    let parts = [
        (scope.without_spikes, "the slow steps"),
        (scope.without_cpu_wait, "waits for a CPU"),
        (scope.without_blocked_time, "I/O or sleep"),
    ];
    let names = Vec::from_iter(parts.into_iter().filter(|part| part.0).map(|part| part.1));
    (!names.is_empty()).then(|| names.join(" or "))
}
