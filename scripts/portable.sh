#!/usr/bin/env bash
# Usage: portable.sh TARGET
#
# Builds the installation that `make wheel` and `make dist` pack, in TARGET/portable/prefix. It has the back ends for all
# three ABIs, and needs nothing but glibc 2.28 or later.
#
# The compiler, the C library to link to and hwloc come from conda-forge. The headers of Open MPI and MPICH are Debian's,
# which are the oldest that the back ends support. That of the standard ABI is from PyPI's MPICH.
set -euo pipefail
target=$1
tools=$target/portable/tools
prefix=$target/portable/prefix
machine=$(uname -m)
platform=${machine/x86_64/64}

packages="gcc_impl_linux-$platform=14 sysroot_linux-$platform=2.28 libhwloc=2.15.0 patchelf"
if [ "$(cat "$tools/packages.txt" 2>/dev/null)" != "$packages" ]; then
    rm -rf "$target/portable"
    read -ra names <<<"$packages"
    export CONDA_PKGS_DIRS=$target/portable/packages
    micromamba create --quiet --yes --prefix "$tools" --channel conda-forge "${names[@]}"
    # This file makes the compiler write its own folder into every program, as a place to look for libraries.
    rm -f "$tools"/lib/gcc/*/*/specs

    # hwloc uses its own reader of XML in a back end, so it can do without libxml2.
    mkdir -p "$tools/hwloc/lib"
    hwloc=$tools/hwloc/lib/libhwloc.so
    # The package's own copy does not have this machine's prefix written into it.
    package=$(find "$CONDA_PKGS_DIRS" -type d -name 'libhwloc-*' -print -quit)
    cp "$package/lib/libhwloc.so" "$hwloc"
    cp "$package/info/licenses/COPYING" "$tools/hwloc"
    "$tools/bin/patchelf" --remove-rpath --remove-needed libxml2.so.16 "$hwloc"
    cc adapters/packaging/edit-elf.c -o "$tools/edit-elf"
    "$tools/edit-elf" weak-imports "$hwloc"
    printf 'libdir=%s\nName: hwloc\nDescription: hwloc\nVersion: 2.15.0\nLibs: -lhwloc\n' "$tools/hwloc/lib" >"$tools/hwloc/hwloc.pc"
    echo "$packages" >"$tools/packages.txt"
fi

export CC=$tools/bin/$machine-conda-linux-gnu-gcc
export "CARGO_TARGET_${machine^^}_UNKNOWN_LINUX_GNU_LINKER=$CC"
export CARGO_TARGET_DIR=$target/portable/build PKG_CONFIG_PATH=$tools/hwloc PROFILE=release
# The messages of a panic would otherwise name the folders of this machine.
export RUSTFLAGS="--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo --remap-path-prefix=$CARGO_TARGET_DIR=target"

rm -rf "$prefix"
"$CARGO" build --locked --release --package rankscope
# install_for WRAPPER [FORTRAN]: the wrapper only names the headers, as it would call the system's compiler.
install_for() {
    MPI_CFLAGS=$("$1" -show | grep -oE ' -(I[^ ]+|DMPI_ABI)' | tr -d '\n') MPI_LIBS=-lmpi MPICC=$1 MPIFC=${2:-} \
        scripts/install.sh "$CARGO_TARGET_DIR/release/rankscope" "$prefix"
}
install_for mpicc.openmpi mpif90.openmpi
install_for mpicc.mpich mpif90.mpich
install_for "$target/mpis/pypi-mpich/bin/mpicc_abi"
install -m 644 "$tools/hwloc/COPYING" "$prefix/share/doc/rankscope/LICENSE-hwloc"
"$CARGO" metadata --locked --format-version 1 --filter-platform "$machine-unknown-linux-gnu" |
    python3 scripts/licences.py >"$prefix/share/doc/rankscope/LICENSE-crates"
