#!/usr/bin/env bash
# stage.sh TARGET: builds the tests, and installs what they run in TARGET/stage, for Open MPI and MPICH.
set -euo pipefail
target=$1
# Where install.sh builds the library.
folder_of() { echo "$target/$1-$("mpicc.$1" -show | cksum | cut -d' ' -f1)"; }
# Built beside its MPI's library, so that little is left to compile. In the main build, the features of
# `tracing` would make `make install` compile the graphics crates anew.
example() {
    MPICC=mpicc.$1 "$CARGO" build --locked --package rankscope-hooks --example "$2" --target-dir "$(folder_of "$1")" "${@:4}"
    cp "$(folder_of "$1")/debug/examples/$2" "$target/debug/$3"
}

rm -rf "$target/stage"
"$CARGO" build --locked --workspace --lib --bins --tests --examples
MPICC=mpicc.openmpi PROFILE=dev scripts/install.sh "$target/stage"

# Crates that know nothing of MPI are compiled once.
if [ ! -d "$(folder_of mpich)" ]; then
    rm -rf "$target/copy"
    cp -a "$(folder_of openmpi)" "$target/copy"
    "$CARGO" clean --quiet --target-dir "$target/copy" --package mpi-sys --package mpi --package rankscope-pmpi
    mv "$target/copy" "$(folder_of mpich)"
fi
MPICC=mpicc.mpich PROFILE=dev scripts/install.sh "$target/stage"

example openmpi steered steered-openmpi
example mpich steered steered-mpich
example openmpi traced traced --features tracing
