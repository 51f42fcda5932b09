//! Checks the Cargo workspace in the current folder for import cycles inside a crate, and for dependencies that break
//! the layers. It prints each fault, and fails if there is one. `make check` runs it.

#![forbid(unsafe_code)]

mod cycles;
mod layers;
mod modules;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::layers::Layer;
use crate::modules::ModuleTree;

fn main() -> Result<ExitCode> {
    let faults = check(Path::new("."))?;
    faults.iter().for_each(|fault| eprintln!("{fault}"));
    Ok(if faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Describes each fault in the workspace at `root`.
fn check(root: &Path) -> Result<Vec<String>> {
    let metadata: Value = serde_json::from_str(&cargo(root, "metadata --no-deps --format-version 1")?)?;
    let mut all = Vec::new();
    for package in metadata["packages"].as_array().context("cargo listed no packages")? {
        let name = package["name"].as_str().context("a package has no name")?;
        let layer = Layer::find(name);
        // Examples and tests are marked `publish = false`, which cargo shows as an empty list of registries.
        let is_product = package["publish"].is_null();
        let mut faults = Vec::new();
        match layer {
            Some(layer) => faults.extend(layer.check_dependencies(&dependencies(root, name)?)),
            None if is_product => faults.push("has no layer; add it to tests/layers/src/layers.rs".into()),
            None => {}
        }
        for target in package["targets"].as_array().context("a package has no targets")? {
            let source = target["src_path"].as_str().context("a target has no source file")?;
            let tree = ModuleTree::parse(Path::new(source))?;
            faults.extend(cycles::find(&tree));
            if let Some(layer) = layer.filter(|_| target["kind"][0] == "lib") {
                faults.extend(layer.check_paths(&tree));
            }
        }
        all.extend(faults.iter().map(|fault| format!("{name} {fault}")));
    }
    Ok(all)
}

/// Returns the packages that are linked into `package` with its default features.
fn dependencies(root: &Path, package: &str) -> Result<BTreeSet<String>> {
    let tree = cargo(root, &format!("tree --package {package} --edges normal --prefix none"))?;
    Ok(tree.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned).collect())
}

/// Runs cargo in `root`, and returns its standard output.
fn cargo(root: &Path, arguments: &str) -> Result<String> {
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).current_dir(root).output()?;
    ensure!(output.status.success(), "cargo {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
