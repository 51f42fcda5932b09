//! rankscope's renderer and writer take the CPUs that ranks need.

use rankscope_model::machine::{Placement, metrics};
use rankscope_model::metric::Metric;
use rankscope_model::text::{duration, percent};

use super::{AnalysisContext, Finding, MOST_OF_IT, cores};
use crate::overhead::Background;

pub const KIND: &str = "rankscope-overhead";
/// Less CPU time than this is the start of any job.
const LEAST_NS: f64 = 50e6;

/// The CPU time that the renderer and the writer took from the ranks of their node.
pub struct Taken<'a> {
    /// That of the rank which runs the writer.
    pub root: &'a Placement,
    pub ns: f64,
    background: Background,
    /// The node's ranks, each with the time that it waited for a CPU, longest first.
    waits: Vec<(u32, f64)>,
    /// How many CPUs the job has on the node.
    cpus: usize,
}

impl<'a> Taken<'a> {
    /// `None` if the job has a CPU there that no rank may use, since rankscope's threads move to it.
    pub fn measure(case: &AnalysisContext<'a>) -> Option<Self> {
        let AnalysisContext { run, slice, .. } = case;
        let background = Background::measure(&run.symbols, slice)?;
        let root = &run.ranks.get(&background.rank)?.placement;
        let places = run.ranks.values().map(|rank| &rank.placement);
        let places: Vec<_> = places.filter(|place| place.node == root.node).collect();
        let allowed = &run.nodes.get(&root.node)?.allowed.0;
        if allowed.iter().any(|&cpu| places.iter().all(|place| !place.cpus.contains(cpu))) {
            return None;
        }
        let waited_ns = cores::counter(case, metrics::CPU_WAIT);
        let wait = |place: &&Placement| Some((place.rank, waited_ns(slice.ranks.get(&place.rank)?)));
        let mut waits: Vec<_> = places.iter().filter_map(wait).collect();
        waits.sort_by(|a, b| b.1.total_cmp(&a.1));
        let most_ns = match metrics::counter(&run.symbols, metrics::CPU_WAIT) {
            Some(_) => waits.iter().map(|wait| wait.1).sum(),
            // The kernel does not count waiting. With a rank for each CPU, we cannot have run elsewhere.
            None if places.len() >= allowed.len() => f64::INFINITY,
            None => 0.0,
        };
        Some(Self { root, ns: background.total_ns().min(most_ns), background, waits, cpus: allowed.len() })
    }
}

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let Taken { root, ns: taken_ns, background, waits, cpus } = Taken::measure(case)?;
    // A rank without a CPU holds up all others. Where ranks outnumber the CPUs, others run meanwhile.
    let delay_ns = if waits.len() > cpus { taken_ns / cpus.max(1) as f64 } else { taken_ns };
    let work_ns = cores::work_ns(case);
    let busiest_ns = case.slice.ranks.values().map(|own| work_ns(own)).fold(0.0, f64::max);
    let lost_ns = delay_ns.min(case.elapsed_ns - busiest_ns);
    // The threshold is lower than usual, so that no wait that we caused is blamed on the network.
    if lost_ns < LEAST_NS || !case.matters(lost_ns / MOST_OF_IT) {
        return None;
    }
    let (part, remedy) = if background.renderer_ns >= background.writer_ns {
        ("renderer", "Leave a core free there, save fewer snapshots, or use --display none")
    } else {
        ("writer", "Leave a core free there")
    };
    let (share, &(victim, longest_ns)) = (percent(lost_ns / case.elapsed_ns), waits.first()?);
    let mut evidence = vec![format!(
        "rankscope's renderer used {} of CPU time and its writer {}, and the ranks leave no CPU free for them.",
        duration(background.renderer_ns as f64),
        duration(background.writer_ns as f64)
    )];
    evidence.extend(cores::evidence(case, victim));
    Some(Finding {
        kind: KIND,
        message: format!(
            "rankscope itself costs up to {share} of the time: its {part} takes CPUs from the ranks on {}.",
            root.host
        ),
        detail: format!("{remedy}, to save up to {share} of the time."),
        ranks: waits.iter().filter(|wait| wait.1 >= longest_ns / 3.0).map(|wait| wait.0).collect(),
        evidence,
        at_stake_s: lost_ns / 1e9,
        paint: metrics::counter(&case.run.symbols, metrics::CPU_WAIT)
            .map_or(Metric::Compute, Metric::Counter),
        ..Finding::default()
    })
}
