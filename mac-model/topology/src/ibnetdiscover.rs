//! Parses the output of `ibnetdiscover`, which lists each InfiniBand switch with a line for each of its cabled
//! ports.
//!
//! The output has no hierarchy, so each switch's level is worked out from its distance to the hosts.

use std::collections::{BTreeSet, HashMap, VecDeque};

use rankscope_model::limits::{HOST_BYTES, SWITCH_LEVELS};
use rankscope_model::network::Network;

use crate::file::{Error, Location};
use crate::forest::{SwitchVertex, forest};
use crate::hostlist::{HostlistExpander, quoted};

/// A port whose description contains one of these leads to an unnamed adapter, or to an aggregation node inside a
/// switch.
const NON_HOST_DESCRIPTIONS: [&str; 3] = ["mellanox technologies", "aggregation node", "localhost"];

/// One switch in the output.
struct SwitchRecord<'a> {
    id: &'a str,
    description: &'a str,
    hosts: Vec<String>,
    /// The IDs of the switches that it is cabled to, each with the number of the line that says so.
    peers: Vec<(&'a str, usize)>,
}

/// Returns whether `line` starts the record of a switch, adapter or router, as `Switch 36 "S-0002c90200400e30"`
/// does.
pub(crate) fn starts_a_record(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words
        .next()
        .is_some_and(|kind| ["Switch", "Ca", "Rt"].iter().any(|known| known.eq_ignore_ascii_case(kind)))
        && words.next().is_some_and(|ports| ports.parse::<u32>().is_ok())
}

/// Parses `text`, the content of `file`.
pub(crate) fn read(text: &str, file: &Location) -> Result<Network, Error> {
    let records = records(text, file)?;
    let indices: HashMap<&str, usize> =
        records.iter().enumerate().map(|(at, record)| (record.id, at)).collect();
    let mut peers = vec![BTreeSet::new(); records.len()];
    for (at, record) in records.iter().enumerate() {
        for &(id, line) in &record.peers {
            let unknown = || {
                file.at(line)
                    .error(format_args!("switch {} has no record; is the file cut short?", quoted(id)))
            };
            let peer = *indices.get(id).ok_or_else(unknown)?;
            peers[at].insert(peer);
            peers[peer].insert(at);
        }
    }
    let levels = levels(&records, &peers);
    if levels.iter().any(|&level| level >= SWITCH_LEVELS) {
        return Err(
            file.error(format_args!("the switches have more than the limit of {SWITCH_LEVELS} levels"))
        );
    }

    // A switch is named after its description if that is unique, and otherwise after its ID.
    let mut uses: HashMap<&str, usize> = HashMap::new();
    records.iter().for_each(|record| *uses.entry(switch_name(record.description)).or_default() += 1);
    let vertex = |(at, record): (usize, SwitchRecord)| {
        let name = Some(switch_name(record.description))
            .filter(|name| (1..=HOST_BYTES).contains(&name.len()) && uses[name] == 1);
        let parents = peers[at].iter().copied().filter(|&peer| levels[peer] > levels[at]).collect();
        SwitchVertex {
            name: name.unwrap_or(record.id).into(),
            hosts: record.hosts,
            level: levels[at],
            parents,
        }
    };
    Ok(without_empty_leaves(forest(records.into_iter().enumerate().map(vertex).collect())))
}

/// Returns the records of the switches. The ID of a switch starts with `S`, and that of a host adapter with `H`.
fn records<'a>(text: &'a str, file: &Location) -> Result<Vec<SwitchRecord<'a>>, Error> {
    let (mut records, mut in_switch, mut names) = (Vec::new(), false, HostlistExpander::default());
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        let is_start = starts_a_record(line);
        if is_start {
            in_switch = line.starts_with(['S', 's']);
        }
        if !in_switch || !(is_start || line.starts_with('[')) {
            continue;
        }
        let error = |cause: String| file.at(number).error(cause);
        let (id, description) = match line.splitn(5, '"').collect::<Vec<_>>()[..] {
            [_, id, _, description, _] => (id, description),
            [_, id, _] => (id, ""),
            _ => return Err(error("expected an id and a description, each in quotes".into())),
        };
        if !id.starts_with(['H', 'h']) {
            names.count_name(id).map_err(error)?;
        }
        match records.last_mut().filter(|_| !is_start) {
            None => records.push(SwitchRecord { id, description, hosts: Vec::new(), peers: Vec::new() }),
            Some(record) if id.starts_with(['S', 's']) => record.peers.push((id, number)),
            Some(record) if id.starts_with(['H', 'h']) => {
                let is_host =
                    !NON_HOST_DESCRIPTIONS.iter().any(|words| description.to_lowercase().contains(words));
                if let Some(host) = description.split_whitespace().next().filter(|_| is_host) {
                    names.count_name(host).map_err(error)?;
                    record.hosts.push(host.into());
                }
            }
            Some(_) => {}
        }
    }
    Ok(records)
}

/// Extracts the name from a description. A managed switch has `MF0;NAME:MODEL/U1`. The chips of a chassis share
/// that name and differ in what follows it, so for a chip all the text after `;` is kept.
fn switch_name(description: &str) -> &str {
    match description.split_once(';') {
        Some((_, rest)) if rest.matches('/').count() == 1 => rest.split(':').next().unwrap_or(rest),
        Some((_, rest)) => rest,
        None => description.trim(),
    }
}

/// Returns each switch's number of hops to the nearest leaf. A switch with hosts is a leaf, unless it has fewer
/// hosts than cables to switches with more hosts, as a spine with a storage server does.
fn levels(records: &[SwitchRecord], peers: &[BTreeSet<usize>]) -> Vec<usize> {
    let hosts = |at: usize| records[at].hosts.len();
    let is_leaf = |at: usize| {
        hosts(at) > 0 && peers[at].iter().filter(|&&peer| hosts(peer) > hosts(at)).count() <= hosts(at)
    };
    let mut levels: Vec<Option<usize>> = (0..records.len()).map(|at| is_leaf(at).then_some(0)).collect();
    let mut queue: VecDeque<usize> = (0..records.len()).filter(|&at| levels[at].is_some()).collect();
    while let Some(at) = queue.pop_front() {
        for &peer in &peers[at] {
            if levels[peer].is_none() {
                levels[peer] = levels[at].map(|level| level + 1);
                queue.push_back(peer);
            }
        }
    }
    levels.into_iter().map(|level| level.unwrap_or(0)).collect()
}

/// Detaches the leaves that have no hosts. Such a leaf is further from the hosts than the spines are, and would
/// otherwise appear as a root above them.
fn without_empty_leaves(mut network: Network) -> Network {
    let mut children = vec![0; network.switches.len()];
    network
        .switches
        .iter()
        .filter_map(|switch| switch.parent)
        .for_each(|parent| children[parent as usize] += 1);
    let mut is_dropped = vec![false; children.len()];
    for at in 0..children.len() {
        let switch = &mut network.switches[at];
        switch.parent = switch.parent.filter(|&parent| !is_dropped[parent as usize]);
        is_dropped[at] = switch.parent.is_none() && switch.hosts.is_empty() && children[at] == 1;
    }
    network
}
