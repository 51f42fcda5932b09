//! Decides which steps of each launch are kept when the launches of a restarted job are joined into one timeline.
//!
//! A launch is one start of the job. A launch that starts from a checkpoint runs some steps again. Those steps are
//! taken from the later launch.

use super::launch_header::{FirstStep, LaunchHeader};

/// How one launch goes into the timeline.
#[derive(Clone, Copy, Default)]
pub(super) struct LaunchPlan {
    /// The number of the launch, counted from 1.
    pub number: u32,
    pub ranks: u32,
    pub first_step: Option<FirstStep>,
    /// The step number from which a later launch ran again. This launch's steps are dropped from there on.
    pub redone_from: Option<i64>,
    /// When its step numbers last went backwards. No later launch has run the steps before that again.
    pub reset_ns: Option<u64>,
    /// The reason why none of the launch is kept, as the end of a message for the user.
    pub left_out: Option<&'static str>,
}

/// Returns a plan for each launch, oldest first. It works backwards from the newest.
pub(super) fn plan_launches(headers: &[LaunchHeader]) -> Vec<LaunchPlan> {
    let has_steps = headers.iter().any(|header| header.first_step.is_some());
    let mut redone_from: Option<i64> = None;
    let plan = |&LaunchHeader { number, ref launch, first_step, reset_ns, .. }: &LaunchHeader| {
        let mut plan =
            LaunchPlan { number, ranks: launch.ranks, first_step, redone_from, reset_ns, left_out: None };
        match first_step {
            None if has_steps => plan.left_out = Some("it has no steps"),
            None => {}
            // A mere count of step hooks says nothing about where a launch started, or which steps it repeats.
            Some(first) if !first.is_explicit => redone_from = None,
            Some(first)
                if reset_ns.is_none()
                    && redone_from.is_some_and(|redone_from| redone_from <= first.number) =>
            {
                plan.left_out = Some("a later one repeats it");
            }
            Some(first) => redone_from = Some(first.number),
        }
        plan
    };
    let mut plans: Vec<LaunchPlan> = headers.iter().rev().map(plan).collect();
    plans.reverse();
    // A launch whose step numbers are a count from 1 can be cut by a later launch only if it is the first that is
    // kept. After another launch its count is shifted, and no longer matches the application's numbers.
    let has_counted_steps = |plan: &LaunchPlan| plan.first_step.is_some_and(|first| !first.is_explicit);
    for (index, plan) in plans.iter_mut().filter(|plan| plan.left_out.is_none()).enumerate() {
        plan.redone_from = plan
            .redone_from
            .filter(|&redone_from| !has_counted_steps(plan) || (index == 0 && redone_from > 1));
    }
    plans
}
