"""Loads rankscope's C library for the MPI that mpi4py uses, and declares its functions to ctypes."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import c_char_p, c_double, c_int, c_int64, c_size_t, c_uint32, c_uint64
from typing import TYPE_CHECKING

from . import _installation

if TYPE_CHECKING:
    from mpi4py import MPI

# The handle of MPI_COMM_WORLD in the MPI-5 standard ABI.
_STANDARD_WORLD = 0x101


class CPatch(ctypes.Structure):
    """The struct `rankscope_patch` of rankscope.h."""

    _fields_ = (
        ("id", c_uint64),
        ("cells", c_uint64),
        ("level", c_uint32),
        ("dimensions", c_uint32),
        ("lower", c_double * 3),
        ("upper", c_double * 3),
    )


# The argument types of each C hook, by its name without the prefix `rankscope_`.
_ARGUMENTS: dict[str, list[type]] = {
    "set_option": [c_char_p, c_char_p],
    "init_f": [c_int],
    "finalize": [],
    "step": [],
    "step_at": [c_int64, c_double],
    "patch_task_begin": [c_uint64, c_char_p],
    "task_end": [c_char_p],
    "patch_duration": [c_uint64, c_char_p, c_double],
    "set_patches": [ctypes.POINTER(CPatch), c_size_t],
    "patch_metric": [c_uint64, c_char_p, c_double, c_char_p],
    "metadata": [c_char_p, c_char_p],
    "snapshot": [c_char_p],
    "steer": [],
    "steer_integer": [c_char_p, ctypes.POINTER(c_int64), c_int64, c_int64],
    "steer_real": [c_char_p, ctypes.POINTER(c_double), c_double, c_double],
    "steer_flag": [c_char_p, ctypes.POINTER(c_int)],
    "steer_command": [c_char_p],
}


def _declare_prototypes(library: ctypes.CDLL) -> ctypes.CDLL:
    for name, arguments in _ARGUMENTS.items():
        function = getattr(library, f"rankscope_{name}")
        function.argtypes = arguments
        function.restype = c_int if name == "steer_command" else None
    return library


def already_loaded() -> ctypes.CDLL | None:
    """Returns the library if `rankscope run`, or a program that embeds Python, has loaded it already."""
    process = ctypes.CDLL(None)
    return _declare_prototypes(process) if hasattr(process, "rankscope_step") else None


def _load() -> ctypes.CDLL:
    """Loads the library for mpi4py's MPI, from rankscope's installation or from the library path."""
    from mpi4py import MPI

    abi = "openmpi" if MPI.get_vendor()[0] == "Open MPI" else "mpich"
    file = f"librankscope-{'abi' if MPI.COMM_WORLD.py2f() == _STANDARD_WORLD else abi}.so"
    path = _installation.find(f"lib/{file}") or file
    return _declare_prototypes(ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL))


def load_everywhere(comm: MPI.Comm) -> ctypes.CDLL | None:
    """Loads the library on every rank of `comm`, or returns None on all of them. Collective over `comm`.

    If one rank lacks the library, no rank may use it, because `rankscope_init` would wait for that rank.
    """
    if "librankscope-preload" in os.environ.get("LD_PRELOAD", ""):
        # `rankscope run` could not load the library, and has warned if this process belongs to the job.
        return None
    library, problem = None, ""
    try:
        library = _load()
    except OSError as error:
        problem = str(error)
    problem = max(comm.allgather(problem))
    if problem and comm.rank == 0:
        sys.stderr.write(
            f"rankscope: warning: nothing is recorded ({problem}); put `rankscope` on the PATH\n"
        )
    return None if problem else library
