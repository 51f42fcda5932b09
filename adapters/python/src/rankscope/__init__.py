"""Hooks for mpi4py programs, and a reader of recordings.

    from mpi4py import MPI
    import rankscope

    with rankscope.init(MPI.COMM_WORLD):
        for _ in range(100):
            with rankscope.task("flux"):
                ...
            rankscope.step()

A step is one iteration of the main loop, a task is a named piece of work that is timed, and a patch is a box
of the simulation's domain. Each function here calls the C hook of the same name through ctypes.

Only `init` and `steer` are collective. Outside a recording, every hook does nothing.

`read` opens a recording, and needs no MPI.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterable, Sequence
from contextlib import ContextDecorator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _library
from ._reader import ReadError, Run, read

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = [
    "Patch",
    "ReadError",
    "Recording",
    "Run",
    "duration",
    "finalize",
    "init",
    "metadata",
    "metric",
    "read",
    "set_patches",
    "snapshot",
    "steer",
    "steer_command",
    "steer_flag",
    "steer_integer",
    "steer_real",
    "step",
    "task",
]

# In place of a patch's id, this says that a task or metric belongs to no patch.
_NO_PATCH = 2**64 - 1
# The C library, or None until it has been loaded.
_hooks = _library.already_loaded()
# Whether `init` has been called while MPI was running.
_initialised = False


def _c_string(value: object) -> bytes:
    return str(value).encode(errors="replace")


def _patch_id(patch: int | None) -> int:
    return _NO_PATCH if patch is None else int(patch)


class Recording:
    """The result of `init`. Used in a `with` statement, it ends the recording at the end of the block.

    Only the result of the first `init` does so, because a later call starts no recording.
    """

    def __init__(self, *, is_first: bool) -> None:
        self._is_first = is_first

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        if self._is_first:
            finalize()


def init(comm: MPI.Comm | None = None, **options: object) -> Recording:
    """Starts recording the ranks of `comm`, by default the world. Collective over `comm`.

    The options are those of `rankscope run`, such as `output="out"` or `snapshot_steps=100`.
    """
    global _hooks, _initialised
    # Importing mpi4py.MPI starts MPI, which the program may want to configure first, so it is imported late.
    from mpi4py import MPI

    comm = MPI.COMM_WORLD if comm is None else comm
    running = MPI.Is_initialized() and not MPI.Is_finalized()
    is_first, _initialised = not _initialised, _initialised or running
    _hooks = _hooks or _library.already_loaded()
    if is_first and not _hooks and running and comm != MPI.COMM_NULL:
        _hooks = _library.load_everywhere(comm)
    if _hooks:
        for name, value in options.items():
            _hooks.rankscope_set_option(_c_string(name), _c_string(value))
        _hooks.rankscope_init_f(comm.py2f() if running else 0)
    return Recording(is_first=is_first)


def finalize() -> None:
    """Ends this rank's recording, as the end of the program does."""
    if _hooks:
        _hooks.rankscope_finalize()


def step(number: int | None = None, time: float | None = None) -> None:
    """Ends one step, with the application's own `number` and physical `time` if it has them."""
    if not _hooks:
        return
    if number is None and time is None:
        _hooks.rankscope_step()
    else:
        # To the library, INT64_MIN means the next step number, and NaN means no time.
        given = -(2**63) if number is None else int(number)
        _hooks.rankscope_step_at(given, math.nan if time is None else float(time))


class task(ContextDecorator):
    """Times a `with` block or a decorated function, on a `patch` if one is given. Tasks nest.

    A `task` object may be kept, and entered any number of times on any thread.
    """

    def __init__(self, name: str, patch: int | None = None) -> None:
        if callable(name):
            raise TypeError('a task needs a name: write @rankscope.task("name")')
        self._name = _c_string(name)
        self._patch = _patch_id(patch)

    def __enter__(self) -> None:
        if _hooks:
            _hooks.rankscope_patch_task_begin(self._patch, self._name)

    def __exit__(self, *exception: object) -> None:
        if _hooks:
            _hooks.rankscope_task_end(self._name)


def duration(name: str, seconds: float, patch: int | None = None) -> None:
    """Adds a task that the application timed itself, such as a GPU kernel."""
    if _hooks:
        _hooks.rankscope_patch_duration(_patch_id(patch), _c_string(name), float(seconds))


@dataclass(frozen=True)
class Patch:
    """A box of the domain, with one to three physical coordinates in each corner."""

    id: int
    lower: Sequence[float]
    upper: Sequence[float]
    cells: int
    level: int = 0


def _c_patch(patch: Patch) -> _library.CPatch:
    # Corners that do not fit give the patch no dimensions. The library then warns and ignores it.
    dimensions = len(patch.lower) if len(patch.lower) == len(patch.upper) <= 3 else 0
    lower, upper = (tuple(map(float, corner))[:dimensions] for corner in (patch.lower, patch.upper))
    return _library.CPatch(int(patch.id), int(patch.cells), int(patch.level), dimensions, lower, upper)


def set_patches(patches: Iterable[Patch]) -> None:
    """Declares the patches that this rank owns from now on, replacing any earlier list."""
    if _hooks:
        converted = [_c_patch(patch) for patch in patches]
        _hooks.rankscope_set_patches((_library.CPatch * len(converted))(*converted), len(converted))


def metric(name: str, value: float, unit: str = "", patch: int | None = None) -> None:
    """Samples a quantity of this rank, or of a `patch`."""
    if _hooks:
        _hooks.rankscope_patch_metric(_patch_id(patch), _c_string(name), float(value), _c_string(unit))


def metadata(key: str, value: object) -> None:
    """Records a fact about the run, such as the name of its input file."""
    if _hooks:
        _hooks.rankscope_metadata(_c_string(key), _c_string(value))


def snapshot(name: str) -> None:
    """Saves a PNG of the step that has just ended."""
    if _hooks:
        _hooks.rankscope_snapshot(_c_string(name))


def steer() -> None:
    """Applies steering changes, and blocks while the run is paused. Collective over the recorded ranks."""
    if _hooks:
        _hooks.rankscope_steer()


def steer_integer(name: str, value: int, least: int, most: int) -> int:
    """Declares a steerable integer. Returns its new value if a `steer` has changed it, or else `value`.

    Call it after each `steer`, as in `every = rankscope.steer_integer("every", every, 1, 100)`.
    """
    variable = ctypes.c_int64(value)
    before = variable.value
    if _hooks:
        bounds = (max(-(2**63), min(int(bound), 2**63 - 1)) for bound in (least, most))
        _hooks.rankscope_steer_integer(_c_string(name), variable, *bounds)
    return value if variable.value == before else variable.value


def steer_real(name: str, value: float, least: float, most: float) -> float:
    """Works as `steer_integer` does, for a real number."""
    variable = ctypes.c_double(value)
    if _hooks:
        _hooks.rankscope_steer_real(_c_string(name), variable, float(least), float(most))
    return variable.value


def steer_flag(name: str, value: bool) -> bool:
    """Works as `steer_integer` does, for a flag."""
    variable = ctypes.c_int(bool(value))
    if _hooks:
        _hooks.rankscope_steer_flag(_c_string(name), variable)
    return bool(variable.value)


def steer_command(name: str) -> bool:
    """Declares a command, and returns whether the user has issued it at a `steer` since the last call."""
    return bool(_hooks and _hooks.rankscope_steer_command(_c_string(name)))
