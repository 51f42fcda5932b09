//! Finds a run's nodes among a network's hosts.

use std::collections::{BTreeMap, HashMap, HashSet};

use rankscope_model::network::Network;
use rankscope_store::run::Run;

/// Where a run's nodes, and the cluster's others, hang. A path names switches from the root down.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fabric {
    /// By leader. A node whose switches are unknown is absent.
    pub paths: BTreeMap<u32, Vec<String>>,
    /// The hosts that the job does not have, by path.
    pub idle: BTreeMap<Vec<String>, Vec<String>>,
}

/// In lower case.
struct Names {
    host: String,
    slurm: Option<String>,
}

impl Fabric {
    /// A topology file wins over what the nodes said of themselves.
    pub fn new(run: &Run) -> Self {
        let mut fabric = Self::default();
        let network = run.network_override.as_ref().unwrap_or(&run.network);
        let nodes = names(run);
        for node in run.node_devices.values().filter(|node| !node.switches.is_empty()) {
            let is_disowned = nodes.get(&node.leader).is_some_and(|names| names.slurm.is_none());
            if !(is_disowned && run.slurm_names.contains_key(&node.leader)) {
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

/// The host names of the run's nodes that `network` does not list, in the order of their ranks.
pub fn unlisted_hosts<'a>(network: &Network, run: &'a Run) -> Vec<&'a str> {
    let nodes = names(run);
    let found = find(&nodes, network);
    nodes.into_keys().filter(|leader| !found.contains_key(leader)).map(|leader| run.host(leader)).collect()
}

/// By leader. A launcher may copy one node's Slurm variables to all, so a Slurm name that is not the
/// host's own counts only if no other host has it or claims it.
fn names(run: &Run) -> BTreeMap<u32, Names> {
    let leaders =
        run.ranks.values().map(|history| &history.placement).filter(|place| place.rank == place.node);
    let names = |leader: u32, host: &str| Names {
        host: host.to_lowercase(),
        slurm: run.slurm_names.get(&leader).map(|name| name.to_lowercase()),
    };
    let mut nodes: BTreeMap<u32, Names> =
        leaders.map(|place| (place.node, names(place.node, &place.host))).collect();
    let is_own = |host: &str, name: &str| {
        host == name
            || shortenings(host).any(|short| short == name)
            || shortenings(name).any(|short| short == host)
    };
    let (mut claimants, mut contested) = (HashMap::new(), HashSet::new());
    for Names { host, slurm } in nodes.values().filter(|_| !run.slurm_names.is_empty()) {
        for name in slurm.as_deref().into_iter().chain([&**host]).chain(shortenings(host).last()) {
            if *claimants.entry(name).or_insert(host) != host {
                contested.insert(name.to_owned());
            }
        }
    }
    for Names { host, slurm } in nodes.values_mut() {
        slurm.take_if(|name| contested.contains(name) && !is_own(host, name));
    }
    nodes
}

/// `a.b` and `a` for `a.b.c`. An IP address has none.
fn shortenings(name: &str) -> impl Iterator<Item = &str> {
    let is_address = name.parse::<std::net::Ipv4Addr>().is_ok();
    name.rmatch_indices('.').filter(move |_| !is_address).map(|(at, _)| &name[..at])
}

/// The index of a switch, and that of a host under it.
type Listing = (usize, usize);

/// Slurm's name for a node is tried first, then its host name, then that with fewer or more labels. A node
/// whose best match is not the only one is left out.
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
