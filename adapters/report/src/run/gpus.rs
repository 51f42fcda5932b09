//! The GPUs whose load was read, in text and JSON. Each figure is a mean over the steps that are reported on.

use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::gpus::UsedGpu;
use rankscope_model::text::{bytes, percent, quantity, ranges};
use serde::Serialize;

use crate::table::{Table, table};

/// A figure is null if the device does not support it. `utilisation` and `throttling` are fractions.
#[derive(Serialize)]
pub(super) struct GpuJson<'a> {
    host: &'a str,
    name: &'a str,
    model: &'a str,
    ranks: &'a [u32],
    utilisation: Option<f64>,
    memory_bytes: Option<f64>,
    power_w: Option<f64>,
    clock_mhz: Option<f64>,
    throttling: Option<f64>,
    other_processes: Option<f64>,
}

pub(super) fn entries<'a>(context: &'a AnalysisContext<'_>) -> Vec<GpuJson<'a>> {
    let entry = |gpu: &'a UsedGpu<'_>| GpuJson {
        host: gpu.host,
        name: &gpu.device.name,
        model: &gpu.device.model,
        ranks: &gpu.load.ranks,
        utilisation: gpu.busy_share(),
        memory_bytes: gpu.load.means.memory,
        power_w: gpu.load.means.power,
        clock_mhz: gpu.load.means.clock,
        throttling: gpu.load.means.throttling.map(|lost| lost / 100.0),
        other_processes: gpu.load.means.other_processes,
    };
    context.gpus.iter().map(entry).collect()
}

/// Formats a row for each GPU. If the table will be cut to `max_rows`, the most throttled and then the least busy come first.
pub(super) fn in_words(context: &AnalysisContext<'_>, max_rows: usize) -> Option<Table> {
    let mut gpus = Vec::from_iter(&context.gpus);
    if gpus.len() > max_rows {
        let key =
            |gpu: &UsedGpu<'_>| gpu.throttling().map_or(gpu.busy_share().unwrap_or(1.0), |(lost, _)| -lost);
        gpus.sort_by(|a, b| key(a).total_cmp(&key(b)));
    }
    let row = |gpu: &UsedGpu<'_>| {
        let means = gpu.load.means;
        let figures = [
            gpu.busy_share().map(percent),
            means.memory.map(bytes),
            means.power.map(|power| quantity(power.round(), "W")),
            means.clock.map(|clock| quantity(clock.round(), "MHz")),
            means.throttling.map(|_| {
                gpu.throttling().map_or("no".into(), |(lost, cause)| format!("{}, {cause}", percent(lost)))
            }),
        ];
        let ranks = if gpu.load.ranks.is_empty() { "none".into() } else { ranges(&gpu.load.ranks) };
        let names = [gpu.host.into(), gpu.device.name.clone(), gpu.device.model.clone(), ranks];
        names.into_iter().chain(figures.map(|figure| figure.unwrap_or("?".into()))).collect()
    };
    let header = ["Host", "GPU", "Model", "Ranks", "Busy", "Memory", "Power", "Clock", "Throttled"];
    table("GPUs", &header, gpus.into_iter().map(row).collect(), max_rows)
}
