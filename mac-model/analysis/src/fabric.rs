//! Finds a run's nodes in the cluster's network topology, by matching their names with the hosts under each
//! switch.
//!
//! A node is identified by its *leader*, the lowest rank on it. A *path* lists switch names from the root
//! down.

use std::collections::{BTreeMap, HashMap, HashSet};

use rankscope_model::network::Network;
use rankscope_store::run::Run;

/// The switches above a run's nodes, and above the cluster's other hosts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fabric {
    /// Each node's path, keyed by its leader. A node whose switches are unknown is absent.
    pub paths: BTreeMap<u32, Vec<String>>,
    /// The hosts that are not part of the job, keyed by their path.
    pub idle: BTreeMap<Vec<String>, Vec<String>>,
}

/// A node's host name and its name in Slurm, both in lower case.
struct Names {
    host: String,
    slurm: Option<String>,
}

impl Fabric {
    /// Locates the nodes. A topology file takes precedence over the path that a node recorded for itself.
    pub fn new(run: &Run) -> Self {
        let mut fabric = Self::default();
        let network = run.network_override.as_ref().unwrap_or(&run.network);
        let nodes = names(run);
        for node in run.node_devices.values().filter(|node| !node.switches.is_empty()) {
            // A recorded path comes from Slurm's variables, so it is wrong if the Slurm name was another
            // node's.
            let is_name_rejected = nodes.get(&node.leader).is_some_and(|names| names.slurm.is_none());
            if !(is_name_rejected && run.slurm_names.contains_key(&node.leader)) {
                fabric.paths.insert(node.leader, node.switches.clone());
            }
        }
        let found = find(&nodes, network);
        fabric.paths.extend(found.iter().map(|(&leader, &(switch, _))| (leader, network.path(switch))));
        let taken: HashSet<Listing> = found.into_values().collect();
        for (index, switch) in network.switches.iter().enumerate() {
            let idle = switch.hosts.iter().enumerate().filter(|&(at, _)| !taken.contains(&(index, at)));
            let idle: Vec<String> = idle.map(|(_, host)| host.clone()).collect();
            if !idle.is_empty() {
                fabric.idle.entry(network.path(index)).or_default().extend(idle);
            }
        }
        fabric
    }
}

/// Returns the host names of the run's nodes that `network` does not list, in the order of their ranks.
pub fn unlisted_hosts<'a>(network: &Network, run: &'a Run) -> Vec<&'a str> {
    let nodes = names(run);
    let found = find(&nodes, network);
    nodes.into_keys().filter(|leader| !found.contains_key(leader)).map(|leader| run.host(leader)).collect()
}

/// Returns each node's names, keyed by its leader. A launcher may copy one node's Slurm variables to all
/// nodes. So a Slurm name that differs from the host name is dropped if another host also has it.
fn names(run: &Run) -> BTreeMap<u32, Names> {
    let leaders = run
        .ranks
        .values()
        .map(|history| &history.placement)
        .filter(|placement| placement.rank == placement.node);
    let names = |leader: u32, host: &str| Names {
        host: host.to_lowercase(),
        slurm: run.slurm_names.get(&leader).map(|name| name.to_lowercase()),
    };
    let mut nodes: BTreeMap<u32, Names> =
        leaders.map(|placement| (placement.node, names(placement.node, &placement.host))).collect();
    let is_own = |host: &str, name: &str| {
        host == name
            || shortenings(host).any(|short| short == name)
            || shortenings(name).any(|short| short == host)
    };
    let (mut first_hosts, mut ambiguous) = (HashMap::new(), HashSet::new());
    for Names { host, slurm } in nodes.values().filter(|_| !run.slurm_names.is_empty()) {
        for name in slurm.as_deref().into_iter().chain([&**host]).chain(shortenings(host).last()) {
            if *first_hosts.entry(name).or_insert(host) != host {
                ambiguous.insert(name.to_owned());
            }
        }
    }
    for Names { host, slurm } in nodes.values_mut() {
        slurm.take_if(|name| ambiguous.contains(name) && !is_own(host, name));
    }
    nodes
}

/// Returns a name without its trailing labels: `a.b` and `a` for `a.b.c`. An IP address gives none.
fn shortenings(name: &str) -> impl Iterator<Item = &str> {
    let is_address = name.parse::<std::net::Ipv4Addr>().is_ok();
    name.rmatch_indices('.').filter(move |_| !is_address).map(|(at, _)| &name[..at])
}

/// A host's position in the topology: the index of its switch, and its index under that switch.
type Listing = (usize, usize);

/// Finds each node in the topology. Its Slurm name is tried first, then its host name, then that name with
/// fewer labels, and last a listed name with more labels. A node that matches several of the last kind is
/// left out.
fn find(nodes: &BTreeMap<u32, Names>, network: &Network) -> BTreeMap<u32, Listing> {
    let mut listings: HashMap<String, Listing> = HashMap::new();
    let mut shortened: HashMap<String, Option<Listing>> = HashMap::new();
    for (index, switch) in network.switches.iter().enumerate() {
        for (at, host) in switch.hosts.iter().enumerate() {
            let host = host.to_lowercase();
            for short in shortenings(&host) {
                shortened.entry(short.into()).and_modify(|only| *only = None).or_insert(Some((index, at)));
            }
            listings.entry(host).or_insert((index, at));
        }
    }
    let listing = |Names { host, slurm }: &Names| {
        let mut names = slurm.as_deref().into_iter().chain([&**host]).chain(shortenings(host));
        names.find_map(|name| listings.get(name).copied()).or_else(|| *shortened.get(host)?)
    };
    nodes.iter().filter_map(|(&leader, names)| Some((leader, listing(names)?))).collect()
}
