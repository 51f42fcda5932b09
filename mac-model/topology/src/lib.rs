//! Reads which network switches a cluster's nodes are attached to, from Slurm's files and variables or from the
//! output of `ibnetdiscover`.
//!
//! The result is a forest of switches, by which the dashboard groups nodes. `docs/machines.md` gives the rules.
//! [`read`] parses a file, and [`SlurmAddress`] parses the variables that Slurm sets on each node.

#![forbid(unsafe_code)]

mod address;
mod conf;
mod declared;
mod document;
mod file;
mod forest;
mod hostlist;
mod ibnetdiscover;
mod yaml;

use std::path::Path;

use rankscope_model::limits::TOPOLOGY_BYTES;
use rankscope_model::network::Network;

pub use self::address::SlurmAddress;
pub use self::file::Error;
use self::file::{Location, read_text};

/// Reads Slurm's `topology.conf` or `topology.yaml`, or the output of `ibnetdiscover`. The format is detected from
/// the content, because users name their copies freely.
pub fn read(path: &Path) -> Result<Network, Error> {
    let (file, mut bytes_left) = (Location { file: path.into(), line: 0 }, TOPOLOGY_BYTES);
    let text = read_text(path, &mut bytes_left).map_err(|cause| file.error(cause))?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let is_yaml = |first: &str| first.starts_with(['-', '[', '{', '%']) || first.starts_with("topology:");
    let network = if lines.clone().any(ibnetdiscover::starts_a_record) {
        ibnetdiscover::read(&text, &file)?
    } else if lines.next().is_some_and(is_yaml) {
        yaml::read(&text, &file)?
    } else {
        conf::read(&text, &file, bytes_left)?
    };
    if network.switches.iter().all(|switch| switch.hosts.is_empty()) {
        return Err(file.error("it puts no host under a switch or in a block"));
    }
    Ok(network)
}
