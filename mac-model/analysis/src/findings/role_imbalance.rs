//! Detects that the ranks are divided badly between roles, as when one of two coupled codes waits for the other.
//!
//! A role is a group of ranks that do the same kind of work. A role that only serves the others, as a master or an I/O
//! server does, is meant to wait, and is left out.

use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;

use super::context::AnalysisContext;
use super::finding::{Finding, Problem};
use crate::roles::Role;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    // The roles are looked for only if they can matter.
    let efficiency = context.efficiency?;
    if !context.is_significant((efficiency.communication - efficiency.parallel) * context.elapsed_ns) {
        return None;
    }
    // A rank that reads or writes has no time to spare either.
    let work_ns = context.work_ns();
    let busy_ns = |data: &FrameData| work_ns(data) + data.blocked.io_ns as f64;
    let sum_ns = |role: &Role| {
        role.ranks.iter().filter_map(|rank| context.slice.ranks.get(rank)).map(|it| busy_ns(it)).sum::<f64>()
    };
    let working = context.roles().iter().filter(|role| !role.is_serving);
    let mut loads = Vec::from_iter(working.map(|role| (role, sum_ns(role) / role.ranks.len() as f64)));
    loads.sort_by(|a, b| a.1.total_cmp(&b.1));
    let [(lightest, lightest_ns), .., (busiest, busiest_ns)] = loads[..] else { return None };
    let ranks: f64 = loads.iter().map(|(role, _)| role.ranks.len() as f64).sum();
    let mean_ns = loads.iter().map(|(role, ns)| ns * role.ranks.len() as f64).sum::<f64>() / ranks;
    let fair_ranks = busiest.ranks.len() as f64 * busiest_ns / mean_ns;
    let problem =
        Problem::RoleImbalance { busiest_ns, lightest: (lightest.clone(), lightest_ns), fair_ranks };
    context.is_significant(busiest_ns - mean_ns).then(|| Finding {
        function: busiest.function,
        paint: Metric::Compute,
        traffic: context.waiting_measure(),
        ..Finding::new(problem, busiest.ranks.clone(), busiest_ns - mean_ns)
    })
}
