"""The Spack recipe. It builds the checkout that it lies in."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from spack.package import EnvironmentModifications, depends_on, license, version, which
from spack_repo.builtin.build_systems.generic import Package


class Rankscope(Package):
    """In-situ performance visualizer for MPI simulations."""

    git = Path(__file__).resolve().parents[7].as_uri()

    license("MIT OR Apache-2.0")

    version("main", branch="main")

    depends_on("c", type="build")
    depends_on("fortran", type="build")
    depends_on("gmake", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("rust@1.95:", type="build")
    depends_on("llvm+clang", type="build")
    depends_on("hwloc@2.8:2")
    depends_on("mpi")

    def setup_build_environment(self, env: EnvironmentModifications) -> None:
        """Tells bindgen where libclang is."""
        env.set("LIBCLANG_PATH", self.spec["llvm"].prefix.lib)

    def setup_run_environment(self, env: EnvironmentModifications) -> None:
        """Makes the Python package importable."""
        env.prepend_path("PYTHONPATH", self.prefix.share.rankscope.python.src)

    def install(self, spec: Any, prefix: str) -> None:
        """Builds the command, and the back end for the spec's MPI."""
        mpi = spec["mpi"]
        which("make", required=True)(
            "install", f"PREFIX={prefix}", f"MPICC={mpi.mpicc}", f"MPIFC={mpi.mpifc}"
        )
