//! Exports the advised placement of ranks on nodes, in the files that launchers read.
//!
//! The analysis advises a placement that sends fewer bytes between nodes, and keeps the number of ranks on each.
//! A node is identified by its leader, the lowest rank that ran on it.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::collections::BTreeSet;
use std::io::Write;

use rankscope_analysis::placement::{NodePlan, advise};
use rankscope_model::machine::{Cpus, Node};
use rankscope_model::text::{count, ranges};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::error::{Result, refuse};

/// Writes an Open MPI rankfile. Each rank takes over the cores of one rank that ran on its new node.
pub fn rankfile(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    let plans = advised_nodes(run, slice)?;
    let mut lines = Vec::new();
    for (plan, host) in plans.iter().zip(host_names(&plans, |leader| run.host(leader))?) {
        let Some(node) = run.nodes.get(&plan.leader) else {
            return refuse(format!("the cores of {host} are unknown"));
        };
        let cores = usable_cores(node);
        for (&rank, former) in plan.advised.iter().zip(&plan.present) {
            let cpus = &run.ranks[former].placement.cpus;
            // A rank whose CPUs are unknown gets every core.
            let taken = (0..).zip(&cores).filter(|(_, core)| cpus.0.is_empty() || core.overlaps(cpus));
            let slots: Vec<u32> = taken.map(|(index, _)| index).collect();
            if slots.is_empty() {
                return refuse(format!(
                    "rank {former} ran on CPUs {cpus}, which the job on {host} did not have"
                ));
            }
            lines.push((rank, format!("rank {rank}={host} slot={}", ranges(&slots))));
        }
    }
    write_in_rank_order(lines, out)
}

/// Writes a `SLURM_HOSTFILE` for `srun --distribution=arbitrary`: one line for each rank, with its node's name.
pub fn slurm_hosts(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    let plans = advised_nodes(run, slice)?;
    let names =
        host_names(&plans, |leader| run.slurm_names.get(&leader).map_or(run.host(leader), String::as_str))?;
    let lines =
        plans.iter().zip(names).flat_map(|(plan, name)| plan.advised.iter().map(|&rank| (rank, name.into())));
    write_in_rank_order(lines.collect(), out)
}

/// Writes an `MPICH_RANK_ORDER` file with one line for each node. Cray MPICH fills node after node from it.
pub fn cray_order(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    for plan in advised_nodes(run, slice)? {
        writeln!(out, "{}", plan.advised.iter().map(u32::to_string).collect::<Vec<_>>().join(","))?;
    }
    Ok(())
}

/// Returns the advised ranks of each node. Refuses a recording that lacks a rank, as a launcher must place them all.
fn advised_nodes(run: &Run, slice: &Slice) -> Result<Vec<NodePlan>> {
    let has_every_rank = !run.ranks.is_empty() && run.ranks.keys().copied().eq(0..run.launch.ranks);
    if !has_every_rank {
        return refuse(format!(
            "a placement needs every rank of the job, from 0 up, and the recording has {} of {}",
            count(run.ranks.len(), "rank"),
            run.launch.ranks
        ));
    }
    Ok(advise(run, slice).nodes)
}

/// Returns the name of each node, which `name_by_leader` looks up.
///
/// Refuses unusual characters and duplicates, because host files can neither quote a name nor tell two nodes of
/// one name apart.
fn host_names<'a>(plans: &[NodePlan], name_by_leader: impl Fn(u32) -> &'a str) -> Result<Vec<&'a str>> {
    let names: Vec<_> = plans.iter().map(|plan| name_by_leader(plan.leader)).collect();
    let mut seen = BTreeSet::new();
    for name in &names {
        let is_plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_plain {
            return refuse(format!("'{name}' is not a host name that a launcher accepts"));
        }
        if !seen.insert(name) {
            return refuse(format!("several nodes are called '{name}'"));
        }
    }
    Ok(names)
}

/// Returns the cores that the job may use, in hwloc's order. Open MPI's slot numbers are indices into this list.
fn usable_cores(node: &Node) -> Vec<Cpus> {
    node.cores().into_iter().filter(|core| core.overlaps(&node.allowed)).collect()
}

fn write_in_rank_order(mut lines_by_rank: Vec<(u32, String)>, out: &mut impl Write) -> Result<()> {
    lines_by_rank.sort();
    Ok(lines_by_rank.iter().try_for_each(|(_, line)| writeln!(out, "{line}"))?)
}
