//! Tests of reading a cluster's switches from topology files and from Slurm's variables. All samples are made up.

mod conf;
mod damage;
mod hosts;
mod other_files;

use rankscope_model::network::Network;
use rankscope_store::run::Run;
use tempfile::TempDir;

/// Writes these files to a folder and reads the first. Errors name the files without the folder.
fn read_files(files: &[(&str, &[u8])]) -> Result<Network, String> {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let prefix = format!("{}/", folder.path().display());
    rankscope_topology::read(&folder.path().join(files[0].0))
        .map_err(|error| error.to_string().replace(&prefix, ""))
}

/// Reads `text` as a topology file called `t`.
fn read(text: &str) -> Result<Network, String> {
    read_files(&[("t", text.as_bytes())])
}

/// Returns a line such as `root/leaf: a b` for each switch that has hosts.
fn leaves(network: Network) -> Vec<String> {
    let mut run = Run::default();
    run.network = network;
    let idle = rankscope_analysis::fabric::Fabric::new(&run).idle;
    idle.iter().map(|(path, hosts)| format!("{}: {}", path.join("/"), hosts.join(" "))).collect()
}

#[track_caller]
fn assert_reads(text: &str, expected: &[&str]) {
    assert_eq!(leaves(read(text).unwrap()), expected, "{text}");
}

#[track_caller]
fn assert_refused(text: &str, start: &str, cause: &str) {
    let error = read(text).unwrap_err();
    assert!(error.starts_with(start) && error.contains(cause), "{error}");
}
