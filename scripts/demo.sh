#!/usr/bin/env bash
# demo.sh FOLDER: runs the built example on 4 ranks, and reports on it.
set -euo pipefail
built=$1
output=${RANKSCOPE_OUTPUT:-rankscope-out}

# Open MPI refuses root, and more ranks than cores, unless told otherwise. Other MPIs ignore these.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
flags=()
if mpirun --version 2>&1 | grep 'Open MPI' >/dev/null; then
    flags=(--oversubscribe --bind-to core:overload-allowed)
fi
seconds=10
[ -z "${DISPLAY:-}${WAYLAND_DISPLAY:-}" ] || seconds=60

# The report follows at once, so the job need not say how to get it.
RANKSCOPE_QUIET=1 RANKSCOPE_SNAPSHOT_STEPS=${RANKSCOPE_SNAPSHOT_STEPS:-1000} \
    mpirun -n 4 "${flags[@]}" "$built/front" --steps 8000 --seconds "$seconds"
"$built/rankscope" report "$output"
printf '\nPictures are in %q/snapshots. To look again: %q view %q\n' "$output" "$built/rankscope" "$output"
