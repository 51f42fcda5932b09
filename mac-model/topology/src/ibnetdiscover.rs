//! The output of `ibnetdiscover`. It gives cables, so the levels are worked out from where the hosts are.

use std::collections::{BTreeSet, HashMap, VecDeque};

use rankscope_model::limits::{HOST_BYTES, SWITCH_LEVELS};
use rankscope_model::network::Network;

use crate::file::{Error, Place};
use crate::forest::{Vertex, forest};
use crate::hostlist::{Expander, quoted};

/// Adapters that no host has named, and the aggregation nodes inside switches.
const NO_HOSTS: [&str; 3] = ["mellanox technologies", "aggregation node", "localhost"];

struct Record<'a> {
    id: &'a str,
    description: &'a str,
    hosts: Vec<String>,
    /// The switches that it is cabled to, each with the line that says so.
    peers: Vec<(&'a str, usize)>,
}

/// As in `Switch 36 "S-0002c90200400e30"`.
pub fn starts_a_record(line: &str) -> bool {
    let mut words = line.split_whitespace();
    words
        .next()
        .is_some_and(|kind| ["Switch", "Ca", "Rt"].iter().any(|known| known.eq_ignore_ascii_case(kind)))
        && words.next().is_some_and(|ports| ports.parse::<u32>().is_ok())
}

pub fn read(text: &str, file: &Place) -> Result<Network, Error> {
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

    let mut uses: HashMap<&str, usize> = HashMap::new();
    records.iter().for_each(|record| *uses.entry(switch_name(record.description)).or_default() += 1);
    let vertex = |(at, record): (usize, Record)| {
        let name = Some(switch_name(record.description))
            .filter(|name| (1..=HOST_BYTES).contains(&name.len()) && uses[name] == 1);
        let parents = peers[at].iter().copied().filter(|&peer| levels[peer] > levels[at]).collect();
        Vertex { name: name.unwrap_or(record.id).into(), hosts: record.hosts, level: levels[at], parents }
    };
    Ok(without_empty_leaves(forest(records.into_iter().enumerate().map(vertex).collect())))
}

fn records<'a>(text: &'a str, file: &Place) -> Result<Vec<Record<'a>>, Error> {
    let (mut records, mut in_switch, mut names) = (Vec::new(), false, Expander::default());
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
            None => records.push(Record { id, description, hosts: Vec::new(), peers: Vec::new() }),
            Some(record) if id.starts_with(['S', 's']) => record.peers.push((id, number)),
            Some(record) if id.starts_with(['H', 'h']) => {
                let is_host = !NO_HOSTS.iter().any(|words| description.to_lowercase().contains(words));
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

/// A managed switch describes itself as `MF0;NAME:MODEL/U1`. The chips of a chassis differ in what follows.
fn switch_name(description: &str) -> &str {
    match description.split_once(';') {
        Some((_, rest)) if rest.matches('/').count() == 1 => rest.split(':').next().unwrap_or(rest),
        Some((_, rest)) => rest,
        None => description.trim(),
    }
}

/// The hops to the nearest leaf. A switch with a few hosts and cables to many fuller ones is no leaf.
fn levels(records: &[Record], peers: &[BTreeSet<usize>]) -> Vec<usize> {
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

/// A leaf without hosts is further from them than the spines are, and would pass for a root above those.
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
