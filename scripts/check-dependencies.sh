#!/usr/bin/env bash
# Keeps graphics out of the ranks, and MPI out of the command and the preloaded library.
set -euo pipefail

forbid() {
    local tree
    tree=$("${CARGO:-cargo}" tree --locked --package "$1" --edges normal --prefix none)
    if grep -E "^($2) " <<<"$tree"; then
        echo "$1 must not depend on the crates above" >&2
        exit 1
    fi
}
forbid rankscope-library 'wgpu|winit|egui'
forbid rankscope-hooks 'wgpu|winit|egui'
forbid rankscope-model 'wgpu|winit|egui|mpi|hwlocality'
forbid rankscope 'mpi|hwlocality'
forbid rankscope-preload 'wgpu|winit|egui|mpi|hwlocality'
