//! The wording of the findings about GPUs, and of the report's remarks on them.

use std::collections::BTreeSet;

use rankscope_model::function_kind::file_name;
use rankscope_model::gpu_call::collective_library;
use rankscope_model::machine::Cpus;
use rankscope_model::samples::Activity;
use rankscope_model::symbols::Symbol;
use rankscope_model::table::total;
use rankscope_model::text::{count, duration, percent, quantity};

use super::phrases::{Sentences, join, rank_list};
use crate::findings::{AnalysisContext, GpuIdleTime, HostActivity};
use crate::gpus::UsedGpu;

/// A rank is taken to use a GPU if it waits for one for this share of its time.
const NOTABLE_WAIT_SHARE: f64 = 0.01;

fn name(gpu: &UsedGpu<'_>) -> String {
    format!("{} of {}", gpu.device.name, gpu.host)
}

/// Returns a line with the readings that the GPU has.
fn load_line(gpu: &UsedGpu<'_>) -> String {
    let means = gpu.load.means;
    let parts = [
        Some(format!("is used by {}", rank_list(&gpu.load.ranks).to_lowercase())),
        gpu.busy_share().map(|share| format!("is busy {} of the time", percent(share))),
        means.clock.map(|clock| format!("runs at {}", quantity(clock.round(), "MHz"))),
        means.power.map(|power| format!("draws {}", quantity(power.round(), "W"))),
    ];
    format!(
        "On {}, {} {}.",
        gpu.host,
        gpu.device.name,
        join(&Vec::from_iter(parts.into_iter().flatten()), ", ")
    )
}

pub(super) fn shared(gpu: &UsedGpu<'_>, free: usize, nodes: usize, saving: &str) -> Sentences {
    let elsewhere = if nodes > 1 {
        format!(", and likewise on {}", count(nodes - 1, "more node"))
    } else {
        String::new()
    };
    Sentences {
        message: format!(
            "{} share {}, while {} {} unused{elsewhere}.",
            rank_list(&gpu.load.ranks),
            name(gpu),
            count(free, "GPU"),
            if free == 1 { "stands" } else { "stand" }
        ),
        detail: format!(
            "Choose each rank's GPU by its rank on the node, or give each its own CUDA_VISIBLE_DEVICES, to save up to {saving} of the time."
        ),
        evidence: vec![load_line(gpu)],
    }
}

/// `waits_ns` are the first rank's time waiting for its GPU, and the mean of the ranks with a near GPU if that is less.
pub(super) fn distant(
    ranks: &[u32],
    gpu: &UsedGpu<'_>,
    cpus: &Cpus,
    waits_ns: Option<[f64; 2]>,
    saving: &str,
) -> Sentences {
    let (rank, near) = (ranks[0], &gpu.device.cpus);
    let mut evidence =
        vec![format!("Rank {rank} is bound to CPUs {cpus}, but {} is attached to CPUs {near}.", name(gpu))];
    evidence.extend(waits_ns.map(|waits_ns| {
        let [own, others] = waits_ns.map(duration);
        format!("By its samples, it waits about {own} for its GPU, and the ranks with a near GPU {others}.")
    }));
    let gain = if waits_ns.is_some() {
        format!("to save up to {saving} of the time")
    } else {
        "to speed up its copies and launches".into()
    };
    Sentences {
        message: match ranks {
            [_] => format!("Rank {rank} is bound far from its GPU, {}.", name(gpu)),
            _ => format!("{} are bound far from their GPUs.", rank_list(ranks)),
        },
        detail: format!(
            "Bind each rank near its GPU, or give it the nearest one (srun --gpu-bind=closest), {gain}."
        ),
        evidence,
    }
}

pub(super) fn throttled(gpu: &UsedGpu<'_>, gpus: usize, saving: &str) -> Sentences {
    let (lost, cause) = gpu.throttling().unwrap_or_default();
    let (lost, remedy) = (percent(lost), if cause == "heat" { "its cooling" } else { "its power limit" });
    let cause = if cause == "heat" { "heat" } else { "a power limit" };
    Sentences {
        message: match gpus {
            1 => format!("GPU {} is throttled: {cause} holds its clock {lost} below the maximum.", name(gpu)),
            _ => format!(
                "{gpus} GPUs are throttled: {cause} holds the clock of {} {lost} below the maximum.",
                name(gpu)
            ),
        },
        detail: format!(
            "Have {remedy} checked (nvidia-smi -q -d PERFORMANCE), or avoid that node, to save up to {saving} of the time."
        ),
        evidence: vec![load_line(gpu)],
    }
}

/// `inside` is the clause that names the function.
pub(super) fn idle(figures: &GpuIdleTime, inside: &str, saving: &str) -> Sentences {
    let &GpuIdleTime { busy_share, most_busy_share, wait_ns, parts, is_clear } = figures;
    let words = |activity| match activity {
        HostActivity::Mpi => ("MPI", "Overlapping the communication with kernels"),
        HostActivity::Io => ("file I/O", "Doing the I/O less often, or while kernels run,"),
        HostActivity::Code => ("host code", "Moving that code to the GPU, or running it beside the kernels,"),
    };
    let (during, remedy) = match [words(parts[0].0), words(parts[1].0)] {
        [(first, remedy), _] if is_clear => (format!("mostly during {first}{inside}"), remedy),
        [(first, _), (second, _)] => {
            (format!("during {first} or {second}"), "Keeping kernels running meanwhile")
        }
    };
    let times = parts.map(|(activity, ns)| format!("{} in {}", duration(ns.max(0.0)), words(activity).0));
    Sentences {
        message: format!("The GPUs stand idle {} of the time, {during}.", percent(1.0 - busy_share)),
        detail: format!("{remedy} would save up to {saving} of the time."),
        evidence: vec![
            format!("Even the busiest GPU runs kernels for only {} of the time.", percent(most_busy_share)),
            format!(
                "The mean rank waits about {} for its GPU, and spends {}.",
                duration(wait_ns),
                join(&times, ", ")
            ),
        ],
    }
}

/// Returns the report's lines on what is not seen of the GPUs: the traffic of NCCL and RCCL, and any load that was not read.
pub fn gpu_remarks(context: &AnalysisContext<'_>) -> Vec<String> {
    let (symbols, slice) = (&context.run.symbols, context.slice);
    let functions = symbols.functions();
    let loaded = symbols.all().iter().filter_map(|symbol| match symbol {
        Symbol::Module(module) => collective_library("", file_name(&module.path)),
        _ => None,
    });
    let mut libraries = BTreeSet::from_iter(loaded);
    if libraries.is_empty() {
        libraries.extend(functions.all().iter().find_map(|function| collective_library(&function.name, "")));
    }
    let mut lines = Vec::new();
    if !libraries.is_empty() {
        let inside = context
            .stacks()
            .iter()
            .filter(|(key, _)| key.activity != Activity::Mpi && functions.stack(key.stack.0).is_in_nccl);
        let mean_ns = total(inside.map(|row| row.1)).time_ns as f64 / slice.ranks.len().max(1) as f64;
        let time = if mean_ns > 0.0 {
            format!("; the mean rank spends about {} in its calls", duration(mean_ns))
        } else {
            String::new()
        };
        lines.push(format!(
            "The traffic of {} is not in the communication matrix{time}.",
            join(&Vec::from_iter(libraries), " and ")
        ));
    }
    let known = BTreeSet::from_iter(context.gpus.iter().flat_map(|gpu| &gpu.load.ranks));
    let unknown = slice.ranks.iter().filter(|(rank, data)| {
        data.gpu_wait_ns(functions) as f64 > NOTABLE_WAIT_SHARE * data.elapsed_ns as f64
            && !known.contains(rank)
    });
    let unknown = Vec::from_iter(unknown.map(|(&rank, _)| rank));
    lines.extend((!unknown.is_empty()).then(|| {
        format!(
            "The load of the GPUs of {} is not known, as NVML has not given it.",
            rank_list(&unknown).to_lowercase()
        )
    }));
    lines
}
