//! Reads the switches above a cluster's nodes from Slurm's files and variables, or from the output of
//! `ibnetdiscover`. `docs/machines.md` gives the rules.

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
use self::file::{Place, text_of};

/// The kind is told from the content, as users name their copies freely.
pub fn read(path: &Path) -> Result<Network, Error> {
    let (file, mut room) = (Place { file: path.into(), line: 0 }, TOPOLOGY_BYTES);
    let text = text_of(path, &mut room).map_err(|cause| file.error(cause))?;
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let is_yaml = |first: &str| first.starts_with(['-', '[', '{', '%']) || first.starts_with("topology:");
    let network = if lines.clone().any(ibnetdiscover::starts_a_record) {
        ibnetdiscover::read(&text, &file)?
    } else if lines.next().is_some_and(is_yaml) {
        yaml::read(&text, &file)?
    } else {
        conf::read(&text, &file, room)?
    };
    if network.switches.iter().all(|switch| switch.hosts.is_empty()) {
        return Err(file.error("it puts no host under a switch or in a block"));
    }
    Ok(network)
}
