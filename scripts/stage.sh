#!/usr/bin/env bash
# Usage: stage.sh TARGET
#
# Builds the tests, and installs what they run in TARGET/stage, for all three ABIs. The libraries are the
# release builds that users get. The command is the test build, which shares its crates with the tests.
set -euo pipefail
target=$1

rm -rf "$target/stage"
"$CARGO" build --locked --workspace --lib --bins --tests --examples
for mpi in openmpi mpich; do
    MPICC=mpicc.$mpi PROFILE=release scripts/install.sh "$target/debug/rankscope" "$target/stage"
done
MPICC=$target/mpis/pypi-mpich/bin/mpicc_abi PROFILE=release scripts/install.sh "$target/debug/rankscope" "$target/stage"

# The tests steer a Rust program under both MPIs. For MPICH it is built in the folder where install.sh has compiled
# its dependencies, and with the same settings.
cp "$target/debug/examples/steered" "$target/debug/steered-openmpi"
cp "$target/debug/examples/traced" "$target/debug/traced"
build=$target/mpich-$(mpicc.mpich -show | cksum | cut -d' ' -f1)
MPICC=mpicc.mpich CARGO_PROFILE_RELEASE_LTO=fat \
    "$CARGO" build --locked --release --package rankscope-hooks --example steered --target-dir "$build"
cp "$build/release/examples/steered" "$target/debug/steered-mpich"
