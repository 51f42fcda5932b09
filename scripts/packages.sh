#!/usr/bin/env bash
# packages.sh check|install GROUP...: makes sure of the system packages for these groups.
# Only `install` changes the machine, and only where there is apt; otherwise what is missing is named.
set -euo pipefail

# Each row: group, Debian packages, and a test of whether the need is met, however that came about.
has() { command -v "$1" >/dev/null; }
lib() { PATH="$PATH:/sbin:/usr/sbin" ldconfig -p | grep -F "$1" >/dev/null; }
any() { compgen -G "$1" >/dev/null; }
needs() {
    cat <<'ROWS'
build|build-essential|has cc
build|pkg-config|has pkg-config
build|libopenmpi-dev openmpi-bin|has "${MPICC:-mpicc}" || [ -n "${MPI_LIBS:-}" ]
build|libhwloc-dev|pkg-config --atleast-version 2.8 hwloc
build|libudev-dev|pkg-config --exists libudev || { pkg-config --exists hwloc && ! pkg-config --static --libs hwloc | grep -e -ludev; }
build|libclang-dev|[ -n "${LIBCLANG_PATH:-}" ] || any '/usr/lib/llvm-*/lib/libclang.so' || any '/usr/lib*/libclang.so*'
test|libvulkan1|lib libvulkan.so.1
test|mesa-vulkan-drivers|any '/usr/share/vulkan/icd.d/lvp_icd*'
demo|libxkbcommon-x11-0|lib libxkbcommon-x11.so.0
demo|libxcursor1|lib libXcursor.so.1
demo|libxi6|lib libXi.so.6
demo|libx11-xcb1|lib libX11-xcb.so.1
test|valgrind|has valgrind
test|xvfb|has Xvfb
test|xdotool|has xdotool
test|libopenmpi-dev openmpi-bin|has mpicc.openmpi && has mpirun.openmpi && any '/usr/lib/*/openmpi/include/mpi.h'
test|libmpich-dev mpich|has mpirun.mpich && any '/usr/include/*/mpich/mpi.h'
test|g++|has g++
test|gfortran|has gfortran
test|cmake|has cmake
test|git|has git
test|python3-venv|/usr/bin/python3 -c 'import ensurepip'
test|openssh-client|has ssh && has ssh-keygen
test|openssh-server|any /usr/sbin/sshd
test|hwloc-nox|has lstopo-no-graphics
test|libhwloc-plugins|any '/usr/lib/*/hwloc/hwloc_gl.so'
test|libtrilinos-kokkos-dev|any /usr/include/trilinos/Kokkos_Core.hpp
test|libunwind-14|lib libunwind.so.1
test|libomp5|lib libomp.so.5
test|libamdhip64-dev|any /usr/include/hip/hip_runtime_api.h
test|libze-dev|any /usr/include/level_zero/ze_api.h
test|hpcc|has hpcc
test|lammps|has lmp
test|lammps-examples|any /usr/share/lammps/examples/melt
portable|libopenmpi-dev openmpi-bin|has mpicc.openmpi
portable|libmpich-dev mpich|has mpicc.mpich
portable|gfortran|has gfortran
portable|python3-venv|/usr/bin/python3 -c 'import ensurepip'
readers|chromium|has chromium
readers|otf2-tools|has otf2-print
system|slurmctld slurmd slurm-client munge iproute2|any /usr/sbin/slurmctld && any /usr/sbin/slurmd && has sbatch && any /usr/sbin/munged && has ip
system|environment-modules|any /usr/share/modules/init/bash
system|linux-perf|has perf
system|gdb|has gdb
system|procps|has pgrep
system|gromacs gromacs-data|has gmx_mpi && any /usr/share/gromacs/top/spc216.gro
system|openfoam openfoam-examples|has simpleFoam && any /usr/share/doc/openfoam-examples/examples/incompressible
system|libpetsc-real-dev|pkg-config --exists petsc
bench|libopenmpi-dev openmpi-bin|has mpicc.openmpi && has mpirun.openmpi
bench|lammps lammps-examples|has lmp && any /usr/share/lammps/examples/melt
bench|xvfb|has Xvfb
bench|eztrace|has eztrace.preload
bench|valgrind|has valgrind
bench|time|any /usr/bin/time
ROWS
}

mode=$1
shift
missing=()
while IFS='|' read -r group packages test; do
    if [[ " $* " == *" $group "* ]] && ! eval "$test" >/dev/null 2>&1; then
        read -ra names <<<"$packages"
        missing+=("${names[@]}")
    fi
done < <(needs)
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
if [ "$mode" != install ] || ! has apt-get || ! has "${as_root[0]:-env}"; then
    echo "rankscope needs these packages (by their Debian names): ${missing[*]}" >&2
    exit 1
fi
echo "Installing missing system packages${as_root[*]:+ with sudo}: ${missing[*]}" >&2
if [[ " ${missing[*]} " == *" openssh-server "* ]]; then
    echo "The tests start their own sshd; /etc/ssh/sshd_not_to_be_run keeps the system's from starting." >&2
    "${as_root[@]}" install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
fi
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}"
