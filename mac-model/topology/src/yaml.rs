//! Extracts the switches from Slurm's `topology.yaml`.
//!
//! The file may list several topologies. Of those that group hosts, the cluster's default is used, or else the
//! first.

use rankscope_model::network::Network;

use crate::declared::DeclaredSwitches;
use crate::document::{Value, parse};
use crate::file::{Error, Location};

/// For each kind of topology that groups hosts: its key, the key of its list, and the key of an entry's name.
const KINDS: [[&str; 3]; 4] = [
    ["tree", "switches", "switch"],
    ["block", "blocks", "block"],
    ["ring", "rings", "ring"],
    ["torus3d", "toruses", "name"],
];

/// Parses `text`, the content of `file`.
pub(crate) fn read(text: &str, file: &Location) -> Result<Network, Error> {
    let documents = parse(text, file)?;
    let topologies = documents.items().into_iter().flat_map(Value::items);
    let grouping = topologies.filter_map(|topology| {
        let flag = topology.get("cluster_default").and_then(|flag| flag.text.as_deref()).unwrap_or("");
        let is_default = ["true", "yes", "on", "1"].iter().any(|word| word.eq_ignore_ascii_case(flag));
        KINDS.iter().find_map(|&[kind, list, name]| Some((is_default, topology.get(kind)?.get(list)?, name)))
    });
    let Some((_, entries, name_key)) = grouping.min_by_key(|&(is_default, ..)| !is_default) else {
        return Err(file.error("none of its topologies has a tree of switches, blocks, rings or toruses"));
    };

    let mut declared = DeclaredSwitches::default();
    for entry in entries.items() {
        let Some(Value { text: Some(name), line, .. }) = entry.get(name_key) else {
            return Err(file.at(entry.line).error(format_args!("this entry lacks '{name_key}: NAME'")));
        };
        let mut names = |owner: &Value, key: &str| {
            let mut names = Vec::new();
            for list in owner.get(key).map(Value::items).unwrap_or_default() {
                let text =
                    list.text.as_deref().ok_or_else(|| format!("'{key}' takes names, such as node[01-16]"));
                names.extend(
                    text.and_then(|text| declared.names.expand(text))
                        .map_err(|cause| file.at(list.line).error(cause))?,
                );
            }
            Ok(names)
        };
        let mut hosts = names(entry, "nodes")?;
        for region in entry.get("regions").map(Value::items).unwrap_or_default() {
            hosts.extend(names(region, "nodes")?);
        }
        // Slurm ignores the children of a switch that has nodes.
        let children = if hosts.is_empty() { names(entry, "children")? } else { Vec::new() };
        let location = file.at(*line);
        declared.add(name, hosts, children, location.clone()).map_err(|cause| location.error(cause))?;
    }
    declared.into_network()
}
