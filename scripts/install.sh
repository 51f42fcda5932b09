#!/usr/bin/env bash
# install.sh PREFIX: builds librankscope for the MPI of $MPICC, and installs it with the built command.
set -euo pipefail
prefix=$1
target=${CARGO_TARGET_DIR:-target}
folder=${PROFILE/#dev/debug}

mpi=mpich
if printf '#include <mpi.h>\n' | "$MPICC" -E -dM -x c - | grep '^#define OPEN_MPI ' >/dev/null; then
    mpi=openmpi
fi
library=librankscope-$mpi.so

# rsmpi does not notice a change of MPI, so each gets its own target folder.
build=$target/$mpi-$("$MPICC" -show | cksum | cut -d' ' -f1)
"$CARGO" rustc --locked --profile "$PROFILE" --package rankscope-library --target-dir "$build" \
    -- -C "link-arg=-Wl,-soname,$library"

install -D -m 755 "$target/$folder/rankscope" "$prefix/bin/rankscope"
install -D -m 755 "$build/$folder/librankscope_library.so" "$prefix/lib/$library"
echo "Installed rankscope for $mpi in $prefix"
