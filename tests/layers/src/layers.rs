//! The layers: which crates each of rankscope's crates may depend on, and which parts of `std` it must not use.
//!
//! `docs/architecture.md` gives the reasons.

use std::collections::BTreeSet;

use crate::cycles::name;
use crate::modules::{ModuleTree, Target};

/// The rules for one crate. Each list is of names between spaces.
pub(crate) struct Layer {
    /// The crate's package, without the prefix `rankscope-`.
    name: &'static str,
    /// Our own crates that it may depend on, directly or through others, without that prefix.
    may_use: &'static str,
    /// The groups of other people's crates that it must not depend on, directly or through others.
    never_crates: &'static [&'static str],
    /// The groups of paths that its own code must not name.
    never_paths: &'static [&'static str],
}

const MPI: &str = "mpi mpi-sys hwlocality";
const GPU: &str = "wgpu winit";
const EGUI: &str = "egui";
/// A pool of threads inside a rank would compete with the application for its cores.
const POOL: &str = "rayon";
const IO: &str = "std::fs std::net::TcpListener std::net::TcpStream std::net::UdpSocket std::process \
                  std::env std::io::stdin std::io::stdout std::io::stderr print println eprint eprintln dbg";
const THREADS: &str = "std::thread";

/// For the crates that every process may load, rank or not.
const BASE: &[&str] = &[MPI, GPU, EGUI, POOL];
const IN_RANK: &[&str] = &[GPU, EGUI, POOL];

const fn layer(name: &'static str, may_use: &'static str, never_crates: &'static [&'static str]) -> Layer {
    Layer { name, may_use, never_crates, never_paths: &[] }
}

const LAYERS: &[Layer] = &[
    Layer { never_paths: &[IO, THREADS], ..layer("model", "", BASE) },
    layer("log", "model", BASE),
    layer("config", "model log", BASE),
    layer("format", "model log", BASE),
    layer("history", "model log format", BASE),
    layer("topology", "model log", BASE),
    Layer { never_paths: &[IO, THREADS], ..layer("deadlock", "model", BASE) },
    Layer { never_paths: &[IO, THREADS], ..layer("trace", "model log format", BASE) },
    Layer { never_paths: &[IO, THREADS], ..layer("scaling", "", BASE) },
    // In the rank.
    layer("os", "model log config", BASE),
    layer("preload", "model log config os", BASE),
    layer("lock-free", "", BASE),
    layer("recorder", "model log config os lock-free", BASE),
    layer("runtime", "model log config os format history topology deadlock lock-free recorder", IN_RANK),
    layer("pmpi", "model log config os format history topology deadlock lock-free recorder runtime", IN_RANK),
    layer(
        "library",
        "model log config os format history topology deadlock lock-free recorder runtime pmpi",
        IN_RANK,
    ),
    layer(
        "hooks",
        "model log config os format history topology deadlock lock-free recorder runtime pmpi",
        IN_RANK,
    ),
    // Outside the rank.
    layer("store", "model log format history trace", &[MPI, GPU, EGUI]),
    Layer {
        never_paths: &[IO],
        ..layer("analysis", "model log config format history trace scaling store", &[MPI, GPU, EGUI])
    },
    Layer {
        never_paths: &[IO],
        ..layer("dashboard", "model log config format history trace scaling store analysis", &[MPI, GPU])
    },
    layer("viewer", "model log config format history trace scaling store analysis dashboard report", &[MPI]),
    layer("report", "model log config format history trace scaling store analysis dashboard", &[MPI, GPU]),
    layer(
        "rankscope",
        "model log config os format history topology trace scaling store analysis dashboard viewer report",
        &[MPI],
    ),
];

impl Layer {
    /// Returns the rules for a package, if it has any.
    pub(crate) fn find(package: &str) -> Option<&'static Self> {
        LAYERS.iter().find(|layer| layer.name == package.trim_start_matches("rankscope-"))
    }

    /// Describes each of these packages that the crate must not depend on.
    pub(crate) fn check_dependencies(&self, dependencies: &BTreeSet<String>) -> Vec<String> {
        let is_forbidden = |package: &&String| match package.strip_prefix("rankscope-") {
            Some(ours) => ours != self.name && !self.may_use.split(' ').any(|allowed| allowed == ours),
            None => names_in(self.never_crates).any(|forbidden| forbidden == *package),
        };
        dependencies
            .iter()
            .filter(is_forbidden)
            .map(|package| format!("must not depend on {package}"))
            .collect()
    }

    /// Describes each use of a forbidden path in the crate's own code.
    pub(crate) fn check_paths(&self, tree: &ModuleTree) -> BTreeSet<String> {
        let describe = |(module, _, target)| {
            let Target::External(path) = target else { return None };
            let is_prefix =
                |prefix: &&str| format!("{}::", path.join("::")).starts_with(&format!("{prefix}::"));
            let forbidden = names_in(self.never_paths).find(is_prefix)?;
            Some(format!("must not use {forbidden}, but {} does", name(module)))
        };
        tree.references().filter_map(describe).collect()
    }
}

fn names_in(groups: &'static [&'static str]) -> impl Iterator<Item = &'static str> {
    groups.iter().flat_map(|group| group.split(' '))
}
