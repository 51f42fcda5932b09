#!/usr/bin/env bash
# Usage: install.sh COMMAND PREFIX
#
# Builds the preloaded library and the back end for one MPI, and installs them in PREFIX with the built COMMAND. The
# back end is the shared library with the recorder and the MPI wrappers.
# The MPI is that of $MPICC, or the one that $MPI_CFLAGS and $MPI_LIBS name.
set -euo pipefail
command=$1
prefix=$2
mkdir -p "${CARGO_TARGET_DIR:=target}"
target=$(cd "$CARGO_TARGET_DIR" && pwd)
folder=${PROFILE/#dev/debug}
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)

if [ -n "${MPI_LIBS:-}" ]; then
    flags="${MPI_CFLAGS:-} $MPI_LIBS"
    read -ra compiler <<<"${CC:-cc} ${MPI_CFLAGS:-}"
else
    flags=$("$MPICC" -show)
    compiler=("$MPICC")
fi
macros=$(echo '#include <mpi.h>' | "${compiler[@]}" -E -dM -x c -)
case $macros in
*'#define OPEN_MPI '*) mpi=openmpi ;;
*'#define MPICH'*) mpi=mpich ;;
*'#define MPI_ABI_VERSION '*) mpi=abi ;;
*) echo "This MPI is neither Open MPI, nor of the MPICH family, nor of the MPI-5 ABI." >&2 && exit 1 ;;
esac
library=librankscope-$mpi.so
if [ $mpi = abi ]; then
    # rsmpi can be given a header of ours only through MPI_CFLAGS.
    MPI_CFLAGS="-I$PWD/adapters/packaging/standard-abi $(grep -oE '(^| )-I[^ ]+' <<<"$flags" | tr -d '\n')"
    MPI_LIBS=-lmpi_abi
fi

# rsmpi does not notice a change of MPI, so each MPI gets its own build folder. A new folder starts as a copy of
# another MPI's, without the crates that read mpi.h, so that all others are compiled only once.
build=$target/$mpi-$(cksum <<<"$flags" | cut -d' ' -f1)
for other in "$target"/{openmpi,mpich,abi}-*; do
    if [ ! -d "$build" ] && [ -d "$other/$folder" ]; then
        rm -rf "$target/copy" && mkdir "$target/copy"
        cp -a "$other/$folder" "$target/copy"
        # Cargo cleans only a folder that is tagged as a cache.
        echo 'Signature: 8a477f597d28d172789f06886806bc55' >"$target/copy/CACHEDIR.TAG"
        "$CARGO" clean --quiet --profile "$PROFILE" --target-dir "$target/copy" --package mpi-sys --package mpi \
            --package rankscope-pmpi
        mv "$target/copy" "$build"
    fi
done
mkdir -p "$build"
unset CRAY_MPICH_DIR MPI_PKG_CONFIG
if [ -n "${MPI_LIBS:-}" ]; then
    export MPI_PKG_CONFIG=$build/mpi.pc
    printf 'Name: mpi\nDescription: mpi\nVersion: 0\nCflags: %s\nLibs: %s\n' "${MPI_CFLAGS:-}" "$MPI_LIBS" >"$MPI_PKG_CONFIG"
fi
# The back end must not bring an MPI or an hwloc into the program, so it is linked to empty libraries of their names.
# It binds those imports itself at run time. It gets a private copy of hwloc, unless there is only a static one.
hwloc=$(pkg-config --variable libdir hwloc)/libhwloc.so
mkdir -p "$build/stand-ins"
for flag in $flags ${MPI_LIBS:-} $([ ! -e "$hwloc" ] || echo -lhwloc); do
    case $flag in
    -lhwloc | -l*mpi*) printf '!<arch>\n' >"$build/stand-ins/lib${flag#-l}.a" ;;
    esac
done
# Nor may it bring the system's libgcc_s, where a library that the program loads later needs a newer one.
echo 'INPUT(-lgcc_eh -lgcc)' >"$build/stand-ins/libgcc_s.so"
# It must stay loaded, as threads run its code when they end. Without __cxa_thread_atexit_impl, a new thread of ours
# does not wait for the loader's lock, which a program holds while it calls MPI from a library's constructor.
link=(-L "native=$build/stand-ins" -C "link-arg=-Wl,-soname,$library,-z,nodelete,--wrap=__cxa_thread_atexit_impl")
# Cargo links again only if an argument changes, so the object's name has the source's checksum.
unwinder=$build/unwinder-$(cksum <adapters/c/unwinder.c | cut -d' ' -f1).o
${CC:-cc} -O2 -Wall -Wextra -fPIC -fexceptions -c adapters/c/unwinder.c -o "$unwinder"
link+=(-C "link-arg=$unwinder" -C "link-arg=-Wl$(sed -n 's/^FORWARD(\(.*\))/,--wrap=\1/p' adapters/c/unwinder.c | tr -d '\n')")
# Linkers that read archives in order need the static copy again after that object.
link+=(-C link-arg=-lgcc_eh -C link-arg=-lc)
# The wrappers are as quick as they are only if the recorder is inlined into them, and its statics are local.
export CARGO_PROFILE_RELEASE_LTO=fat
# With the wrappers named too, the crates that both libraries use get the same features, and are compiled once.
"$CARGO" build --locked --profile "$PROFILE" --package rankscope-preload --package rankscope-pmpi --target-dir "$build"
"$CARGO" rustc --locked --profile "$PROFILE" --package rankscope-library --target-dir "$build" -- "${link[@]}"
${CC:-cc} -O2 -Wall -Wextra -shared -fPIC adapters/c/perfstubs.c -ldl -o "$build/librankscope-perfstubs.so"
${CC:-cc} -O2 -Wall -Wextra adapters/packaging/edit-elf.c -o "$build/edit-elf"

# install_edited EDIT FILE DESTINATION. The edit is made first, as running jobs may load the installed file.
install_edited() {
    install -m 755 "$2" "$build/edited.so"
    "$build/edit-elf" "$1" "$build/edited.so"
    install -D -m 755 "$build/edited.so" "$3"
}
install -D -m 755 "$command" "$prefix/bin/rankscope"
install_edited weak-imports "$build/$folder/librankscope_library.so" "$prefix/lib/$library"
[ ! -e "$hwloc" ] || install_edited private "$hwloc" "$prefix/lib/rankscope/libhwloc.so"
install -D -m 755 "$build/$folder/librankscope_preload.so" "$prefix/lib/rankscope/librankscope-preload.so"
install -D -m 755 -t "$prefix/lib" "$build/librankscope-perfstubs.so"
ln -sf ../librankscope-perfstubs.so "$prefix/lib/rankscope"
install -D -m 644 adapters/packaging/modulefile "$prefix/share/modulefiles/rankscope/$version"
install -D -m 644 -t "$prefix/include" adapters/c/rankscope.h adapters/fortran/rankscope.F90
install -D -m 644 -t "$prefix/lib/cmake/rankscope" adapters/packaging/rankscopeConfig.cmake
install -D -m 644 -t "$prefix/share/doc/rankscope" README.md CHANGELOG.md LICENSE-*
install -D -m 644 -t "$prefix/share/doc/rankscope/docs" docs/*
install -D -m 644 -t "$prefix/share/rankscope/python" adapters/python/pyproject.toml
install -D -m 644 -t "$prefix/share/rankscope/python/src/rankscope" adapters/python/src/rankscope/{*.py,py.typed}
for pair in bash:bash-completion/completions/rankscope zsh:zsh/site-functions/_rankscope \
    fish:fish/vendor_completions.d/rankscope.fish; do
    "$prefix/bin/rankscope" completions "${pair%%:*}" | install -D -m 644 /dev/stdin "$prefix/share/${pair#*:}"
done

# A convenience for this MPI's own Fortran compiler; every other compiles the source.
fortran=
mpifc=${MPIFC:-${MPICC/mpicc/mpif90}}
source=$PWD/adapters/fortran/rankscope.F90
if [ -n "${MPIFC:-}" ] || { [ -z "${MPI_LIBS:-}" ] && [ "$mpifc" != "$MPICC" ]; }; then
    if (cd "$build" && "$mpifc" -O2 -fPIC -c "$source" -o module.o 2>fortran.log); then
        rm -f "$prefix/lib/librankscope-fortran-$mpi.a"
        ar crs "$prefix/lib/librankscope-fortran-$mpi.a" "$build/module.o"
        install -D -m 644 -t "$prefix/include/rankscope-$mpi" "$build/rankscope.mod"
        fortran=-lrankscope-fortran-$mpi
    fi
fi
[ -n "$fortran" ] || echo "No working Fortran compiler (MPIFC): only the Fortran module's source is installed."

fill() {
    sed -e "s/@MPI@/$mpi/g" -e "s/@VERSION@/$version/g" -e "s/@FORTRAN@/$fortran/g" "adapters/packaging/$1" |
        install -D -m 644 /dev/stdin "$prefix/$2"
}
fill rankscopeConfigVersion.cmake.in lib/cmake/rankscope/rankscopeConfigVersion.cmake
fill rankscope.pc.in "lib/pkgconfig/rankscope-$mpi.pc"
[ -e "$prefix/lib/pkgconfig/rankscope.pc" ] || ln -sf "rankscope-$mpi.pc" "$prefix/lib/pkgconfig/rankscope.pc"
echo "Installed rankscope for $mpi in $prefix"
