//! The one-sentence summary that heads the report and the dashboard when no performance problem was found.

use rankscope_model::frame::FrameData;
use rankscope_model::function_kind::FunctionKind;
use rankscope_model::samples::Activity;
use rankscope_model::table::{Table, total};
use rankscope_model::text::{count, percent};
use rankscope_model::time_category::TimeCategory;

use super::phrases::{rank_list, role_name};
use crate::efficiency::Efficiency;
use crate::findings::AnalysisContext;
use crate::roles::Role;
use crate::sampled::MIN_SAMPLES;

/// The summary of an inefficient run lists this many parts of the time that is not useful.
const MAX_PARTS: usize = 3;
/// From this share of the time on, waiting for GPUs is named in the place of the costliest function.
const NOTABLE_GPU_WAIT: f64 = 0.25;
/// At most this many roles are listed.
const MAX_ROLES: usize = 6;

/// Says in one sentence how much of the time MPI takes, which MPI function takes most, and which of the program's. If much
/// of the time is not useful, it says where that goes instead.
pub fn summary(context: &AnalysisContext<'_>) -> String {
    let AnalysisContext { run, slice, breakdown, efficiency, .. } = context;
    let (Some(efficiency), Some(outside_mpi)) = (efficiency, Efficiency::outside_mpi(slice)) else {
        return "Nothing has arrived yet.".into();
    };
    let computing = gpu_clause(context).or_else(|| {
        let (name, share) = costliest_function(context)?;
        Some(format!("{name} takes about {} of the computation", percent(share)))
    });
    let Some((function, _)) =
        breakdown.means.iter().find(|(category, _)| matches!(category, TimeCategory::Function(_)))
    else {
        return format!(
            "No time was spent in MPI{}.",
            computing.map_or(String::new(), |clause| format!("; {clause}"))
        );
    };
    if efficiency.parallel < Efficiency::ACCEPTABLE && run.ranks.len() <= slice.ranks.len() {
        return lost_time(context, efficiency.parallel);
    }
    let balance = match run.ranks.len().saturating_sub(slice.ranks.len()) {
        0 if efficiency.load_balance >= Efficiency::ACCEPTABLE => "No rank stands out; ".into(),
        0 => String::new(),
        absent => format!("Leaving out {} without data here, ", count(absent, "rank")),
    };
    let mpi = percent(1.0 - outside_mpi.parallel);
    match computing {
        Some(computing) => format!("{balance}{computing}, and MPI {mpi} of the time."),
        None => {
            format!("{balance}MPI takes {mpi} of the time, led by {}.", function.name(&run.symbols, true))
        }
    }
}

/// Says how much of the time goes to waiting for GPUs, if that is much.
fn gpu_clause(context: &AnalysisContext<'_>) -> Option<String> {
    let share =
        context.gpu_wait_ns(&Vec::from_iter(context.slice.ranks.keys().copied())) / context.elapsed_ns;
    (share >= NOTABLE_GPU_WAIT).then(|| format!("waiting for the GPUs takes about {}", percent(share)))
}

/// Says which MPI functions, and how much file I/O and sleep, take the time that is not useful.
fn lost_time(context: &AnalysisContext<'_>, useful: f64) -> String {
    let &AnalysisContext { run, slice, elapsed_ns, .. } = context;
    let mean = |ns: fn(&FrameData) -> u64| {
        slice.ranks.values().map(|data| ns(data) as f64).sum::<f64>() / slice.ranks.len() as f64
    };
    let in_mpi =
        context.breakdown.means.iter().filter(|(category, _)| matches!(category, TimeCategory::Function(_)));
    let mut parts =
        Vec::from_iter(in_mpi.take(MAX_PARTS).map(|(function, ns)| (function.name(&run.symbols, true), *ns)));
    parts.extend([
        ("file I/O".into(), mean(|data| data.blocked.io_ns)),
        ("sleep".into(), mean(|data| data.blocked.idle_ns)),
    ]);
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    let notable =
        parts.iter().take(MAX_PARTS).enumerate().filter(|(at, part)| *at == 0 || part.1 >= 0.01 * elapsed_ns);
    let parts = Vec::from_iter(notable.map(|(_, (name, ns))| format!("{name} {}", percent(ns / elapsed_ns))));
    let serving = context.roles().iter().find(|role| role.is_serving);
    let serving = serving
        .map(|role| format!(", with {} only serving the others", rank_list(&role.ranks).to_lowercase()));
    let (useful, lost) = (percent(useful), percent(1.0 - useful));
    format!(
        "{useful} of the time is useful{}; the other {lost} is led by {}.",
        serving.unwrap_or_default(),
        parts.join(", ")
    )
}

/// Lists the groups of ranks that do different kinds of work, if there are several.
pub fn roles(context: &AnalysisContext<'_>) -> Option<String> {
    let roles = Some(context.roles()).filter(|roles| roles.len() > 1)?;
    let describe = |role: &Role| {
        let members = || role.ranks.iter().filter_map(|rank| context.slice.ranks.get(rank));
        let share = members().map(|data| data.useful_ns() as f64).sum::<f64>()
            / members().map(|data| data.elapsed_ns as f64).sum::<f64>().max(1.0);
        format!("{}, {} useful", role_name(context.run, role), percent(share))
    };
    let more = (roles.len() > MAX_ROLES).then(|| format!("and {} more", roles.len() - MAX_ROLES));
    Some(format!(
        "Roles: {}",
        Vec::from_iter(roles.iter().take(MAX_ROLES).map(describe).chain(more)).join("; ")
    ))
}

/// Returns the name of the function that owns the most sampled compute time, and its share of that time.
fn costliest_function(context: &AnalysisContext<'_>) -> Option<(String, f64)> {
    let functions = context.run.symbols.functions();
    let computing = context
        .stacks()
        .iter()
        .filter(|(key, _)| key.activity == Activity::Compute && !key.waits_for_gpu(functions));
    let owned: Table<_, _> = computing.map(|(key, &sampled)| (key.owner(functions), sampled)).collect();
    let (&id, sampled) = owned.iter().max_by_key(|(_, sampled)| sampled.time_ns)?;
    let function = functions.get(id);
    (sampled.count >= MIN_SAMPLES && function.kind != FunctionKind::Placeholder).then(|| {
        let name = if function.kind == FunctionKind::OpenMp {
            "waiting in the OpenMP runtime".into()
        } else {
            function.short_name()
        };
        (name, sampled.time_ns as f64 / total(owned.values()).time_ns.max(1) as f64)
    })
}
