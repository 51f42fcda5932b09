//! The wording of a comparison of runs: its headline, its warnings, the names of its rows, and the gate's
//! verdict.
//!
//! The base is the run that the others are compared with. The gate is a limit on how much a run may exceed
//! the base. A task is a named, timed region of the application.

use rankscope_model::text::{bytes, count, duration, number, percent, quantity};

use crate::compare::{
    Cause, Change, Comparison, EntryKind, Figure, FunctionChange, Judgement, Outcome, ProfileEntry, Scaling,
    Verdict,
};

/// Formats the change from `base` to `other`: `+30%`, `-2.5%`, `×34`, or `new` if `base` is zero.
pub fn relative(base: f64, other: f64) -> String {
    let percent = (other / base - 1.0) * 100.0;
    match percent.abs() {
        _ if base == other => "0%".into(),
        _ if base == 0.0 => "new".into(),
        1000.0.. => format!("×{:.0}", other / base),
        9.95.. => format!("{percent:+.0}%"),
        0.095.. => format!("{percent:+.1}%"),
        _ => format!("{percent:+.2}%"),
    }
}

impl Comparison {
    /// Returns what the times refer to: `per step`, or `in total` for runs without steps.
    pub fn basis(&self) -> &'static str {
        if self.has_steps() { "per step" } else { "in total" }
    }

    /// Says in one sentence how the run at this index differs from the base, and why.
    pub fn headline(&self, run: usize) -> String {
        let (base, own, contrast) = (&self.runs[0], &self.runs[run], &self.contrasts[run]);
        if let Some(Scaling { speed_up, efficiency }) = self.scaling(run).filter(|_| own.ranks != base.ranks)
        {
            return format!(
                "{} on {} is {}× as fast as {} on {}, an efficiency of {}.",
                own.name,
                count(own.ranks as usize, "rank"),
                number(speed_up),
                base.name,
                base.ranks,
                percent(efficiency)
            );
        }
        let whole = &contrast.changes[0];
        let (verdict, joint) = match whole.verdict {
            Verdict::Same => {
                (format!("{} is not clearly faster or slower than {}", own.name, base.name), ", but")
            }
            _ => (format!("{} is {} than {}", own.name, whole.word(), base.name), ":"),
        };
        let is_noise = whole.verdict == Verdict::Same
            && (!whole.has_repeats || whole.noise.is_some_and(|ns| whole.delta_ns().abs() <= ns));
        let doubt = if is_noise { ", within the noise" } else { "" };
        let clause = |cause| format!("{joint} {}", cause_clause(cause, contrast.function.as_ref()));
        let cause = contrast.cause.as_ref().map_or(String::new(), clause);
        format!("{verdict} ({} {}{doubt}){cause}.", relative(whole.base, whole.other), self.basis())
    }

    /// Gives the two times behind a run's headline, and the noise of their difference.
    pub fn confidence(&self, run: usize) -> String {
        let whole = &self.contrasts[run].changes[0];
        let (base, other, basis) = (duration(whole.base), duration(whole.other), self.basis());
        let usual = format!(
            "A change under {} is taken for the usual noise from run to run; --vs with 4 runs or more measures it.",
            percent(whole.usual_ns / whole.base)
        );
        match whole.noise.map(duration) {
            Some(noise) if whole.has_repeats => {
                format!("From {base} to {other} {basis}, with a noise of ±{noise} from run to run.")
            }
            Some(noise) => {
                format!("From {base} to {other} {basis}, with a noise of ±{noise} from step to step. {usual}")
            }
            None => format!("From {base} to {other} {basis}. {usual}"),
        }
    }

    /// Lists the differences that make the comparison less reliable: unfinished runs, other programs, and
    /// other numbers of steps.
    pub fn warnings(&self) -> Vec<String> {
        let base = &self.runs[0];
        let unlike = "the runs do not all have like steps, so they are compared by their totals";
        let mut warnings = Vec::from_iter(self.has_unused_steps.then(|| unlike.into()));
        for run in &self.runs {
            let name = &run.name;
            warnings.extend((!run.complete).then(|| format!("{name} is incomplete (running or killed)")));
            if run.program != base.program {
                warnings.push(format!("{name} ran {}, and {} ran {}", run.program, base.name, base.program));
            }
            if let Some((own, theirs)) = run.steps.zip(base.steps).filter(|(own, theirs)| own != theirs) {
                let own = count(own as usize, "step");
                warnings.push(format!(
                    "{name} has {own}, and {} has {theirs}; --steps picks the same",
                    base.name
                ));
            }
        }
        warnings
    }
}

impl Change {
    /// Returns `slower`, `faster`, or an empty string if the change is not significant.
    pub fn word(&self) -> &'static str {
        match self.verdict {
            Verdict::Slower => "slower",
            Verdict::Faster => "faster",
            Verdict::Same => "",
        }
    }
}

impl ProfileEntry {
    /// Returns the full name, which for a nested task is `outer/inner`.
    pub fn name(&self, has_steps: bool) -> String {
        match self.kind {
            EntryKind::All => if has_steps { "step" } else { "run" }.into(),
            EntryKind::Compute => "compute".into(),
            EntryKind::OtherCompute => "other compute".into(),
            EntryKind::Mpi => "MPI".into(),
            EntryKind::CpuWait => "waiting for a CPU".into(),
            EntryKind::Task | EntryKind::Function | EntryKind::Reported => self.names.join("/"),
        }
    }

    /// Returns the short name for a tree, in which the parent is shown too.
    pub fn label(&self, has_steps: bool) -> String {
        match self.names.last() {
            Some(name) if self.kind == EntryKind::Reported => format!("{name} (reported)"),
            Some(name) => name.clone(),
            None => self.name(has_steps),
        }
    }
}

impl Figure {
    /// Formats a value of this figure with its unit.
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Time => duration(value),
            Self::Bytes => bytes(value),
            _ => quantity(value, ""),
        }
    }
}

impl Judgement<'_> {
    /// Says how the figure changed, and whether that is within the gate's limit.
    pub fn reason(&self) -> String {
        let (figure, before, after) = (self.gate.figure, self.before, self.after);
        let mut reason = format!(
            "{}: {figure}{} went from {} to {} ({}), {} the limit of {}%",
            self.run.name,
            if self.run.steps.is_some() { " per step" } else { "" },
            figure.show(before),
            figure.show(after),
            relative(before, after),
            if self.outcome == Outcome::Within { "within" } else { "above" },
            self.gate.percent
        );
        if let (Outcome::Noise, Some(noise)) = (self.outcome, self.noise) {
            reason += &format!(" but within the noise of ±{}%, so it passes", number(noise / before * 100.0));
        }
        if self.outcome == Outcome::Above && self.is_usual_noise {
            reason += "; a gate does not allow for the usual noise from run to run";
        }
        reason
    }
}

/// Returns a clause such as `task “flux” went from 10.0 ms to 13.0 ms (+30%)`. The sampled `function` takes the place
/// of a cause that is only compute time.
fn cause_clause(cause: &Cause, function: Option<&FunctionChange>) -> String {
    if let (EntryKind::Compute | EntryKind::OtherCompute, Some(FunctionChange { name, base, other })) =
        (cause.part.kind, function)
    {
        return format!(
            "{name} went from about {} to {} ({})",
            duration(*base),
            duration(*other),
            relative(*base, *other)
        );
    }
    if let (EntryKind::CpuWait, Some(rank)) = (cause.part.kind, cause.rank) {
        let (base, other) = (duration(cause.base), duration(cause.other));
        return format!(
            "the time that rank {rank} lost to other threads or processes on its CPU went from {base} to {other}"
        );
    }
    let name = cause.part.name(true);
    let mut subject = match cause.part.kind {
        EntryKind::Task | EntryKind::Reported => format!("task “{name}”"),
        _ => name,
    };
    subject.extend(cause.task.as_ref().map(|task| format!(" in task “{task}”")));
    subject.extend(cause.rank.map(|rank| format!(" on the busiest rank (r{rank})")));
    let (base, other) = (duration(cause.base), duration(cause.other));
    match cause.base {
        0.0 => format!("{subject} is new, and takes {other}"),
        _ => format!("{subject} went from {base} to {other} ({})", relative(cause.base, cause.other)),
    }
}
