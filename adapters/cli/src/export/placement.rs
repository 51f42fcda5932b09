//! The advised placement, in the files that launchers take.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use rankscope_analysis::placement::{NodePlan, advise};
use rankscope_model::machine::{Cpus, Node};
use rankscope_model::text::{count, ranges};
use rankscope_store::run::Run;

use crate::recording::Recording;

/// For Open MPI. Each rank takes over the cores of one that the node has now.
pub fn rankfile(recording: &Recording, out: &mut impl Write) -> Result<()> {
    let (run, nodes) = (&recording.run, advised(recording)?);
    let mut lines = Vec::new();
    for (plan, host) in nodes.iter().zip(names(&nodes, |leader| run.host(leader))?) {
        let node = run.nodes.get(&plan.leader).with_context(|| format!("the cores of {host} are unknown"))?;
        let cores = usable_cores(node);
        for (&rank, former) in plan.advised.iter().zip(&plan.present) {
            let cpus = &run.ranks[former].placement.cpus;
            let own = (0..).zip(&cores).filter(|(_, core)| cpus.0.is_empty() || core.overlaps(cpus));
            let slots: Vec<u32> = own.map(|(index, _)| index).collect();
            ensure!(
                !slots.is_empty(),
                "rank {former} ran on CPUs {cpus}, which the job on {host} did not have"
            );
            lines.push((rank, format!("rank {rank}={host} slot={}", ranges(&slots))));
        }
    }
    write_by_rank(lines, out)
}

/// For `srun --distribution=arbitrary`: each rank's node.
pub fn slurm_hosts(recording: &Recording, out: &mut impl Write) -> Result<()> {
    let (run, nodes) = (&recording.run, advised(recording)?);
    let names =
        names(&nodes, |leader| run.slurm_names.get(&leader).map_or(run.host(leader), String::as_str))?;
    let lines =
        nodes.iter().zip(names).flat_map(|(plan, name)| plan.advised.iter().map(|&rank| (rank, name.into())));
    write_by_rank(lines.collect(), out)
}

/// For Cray MPICH, which fills node after node from this list.
pub fn cray_order(recording: &Recording, out: &mut impl Write) -> Result<()> {
    for plan in advised(recording)? {
        writeln!(out, "{}", plan.advised.iter().map(u32::to_string).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}

/// A launcher needs a place for every rank.
fn advised(Recording { run, slice, .. }: &Recording) -> Result<Vec<NodePlan>> {
    ensure!(
        has_every_rank(run),
        "a placement needs every rank of the job, from 0 up, and the recording has {} of {}",
        count(run.ranks.len(), "rank"),
        run.launch.ranks
    );
    Ok(advise(run, slice).nodes)
}

fn has_every_rank(run: &Run) -> bool {
    !run.ranks.is_empty() && run.ranks.keys().copied().eq(0..run.launch.ranks)
}

/// Neither format can quote a name, nor tell two nodes of one name apart.
fn names<'a>(nodes: &[NodePlan], name: impl Fn(u32) -> &'a str) -> Result<Vec<&'a str>> {
    let (names, mut seen): (Vec<_>, _) =
        (nodes.iter().map(|plan| name(plan.leader)).collect(), BTreeSet::new());
    for name in &names {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        ensure!(is_plain, "'{name}' is no host name that a launcher takes");
        ensure!(seen.insert(name), "several nodes are called '{name}'");
    }
    Ok(names)
}

/// Open MPI numbers only the cores that the job may use, in hwloc's order.
fn usable_cores(node: &Node) -> Vec<Cpus> {
    node.cores().into_iter().filter(|core| core.overlaps(&node.allowed)).collect()
}

fn write_by_rank(mut lines: Vec<(u32, String)>, out: &mut impl Write) -> Result<()> {
    lines.sort();
    Ok(lines.iter().try_for_each(|(_, line)| writeln!(out, "{line}"))?)
}
