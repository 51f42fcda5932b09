"""rankscope for mpi4py programs.

    from mpi4py import MPI
    import rankscope

    with rankscope.init(MPI.COMM_WORLD):
        for _ in range(100):
            with rankscope.task("flux"):
                ...
            rankscope.step()

Only `init` and `steer` are collective. Outside a recording, every hook does nothing.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterable, Sequence
from contextlib import ContextDecorator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import _library

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = [
    "Patch",
    "Recording",
    "duration",
    "finalize",
    "init",
    "metadata",
    "metric",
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

_NO_PATCH = 2**64 - 1
_hooks = _library.already_loaded()
_initialised = False


def _text(value: object) -> bytes:
    return str(value).encode(errors="replace")


def _on(patch: int | None) -> int:
    return _NO_PATCH if patch is None else int(patch)


class Recording:
    """What `init` returns. As a `with` block, it ends the recording."""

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
    # Not at the top: importing it starts MPI, which the program may want to configure first.
    from mpi4py import MPI

    comm = MPI.COMM_WORLD if comm is None else comm
    running = MPI.Is_initialized() and not MPI.Is_finalized()
    is_first, _initialised = not _initialised, _initialised or running
    _hooks = _hooks or _library.already_loaded()
    if is_first and not _hooks and running and comm != MPI.COMM_NULL:
        _hooks = _library.load_everywhere(comm, MPI.get_vendor()[0])
    if _hooks:
        for name, value in options.items():
            _hooks.rankscope_set_option(_text(name), _text(value))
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
        # The least number stands for "the next one".
        given = -(2**63) if number is None else int(number)
        _hooks.rankscope_step_at(given, math.nan if time is None else float(time))


class task(ContextDecorator):
    """Times a `with` block or a decorated function, on a `patch` if one is given. Tasks nest.

    It is also a handle: one that is kept may be entered any number of times, on any thread.
    """

    def __init__(self, name: str, patch: int | None = None) -> None:
        if callable(name):
            raise TypeError('a task needs a name: write @rankscope.task("name")')
        self._name = _text(name)
        self._patch = _on(patch)

    def __enter__(self) -> None:
        if _hooks:
            _hooks.rankscope_patch_task_begin(self._patch, self._name)

    def __exit__(self, *exception: object) -> None:
        if _hooks:
            _hooks.rankscope_task_end(self._name)


def duration(name: str, seconds: float, patch: int | None = None) -> None:
    """Adds a task that the application timed itself, such as a GPU kernel."""
    if _hooks:
        _hooks.rankscope_patch_duration(_on(patch), _text(name), float(seconds))


@dataclass(frozen=True)
class Patch:
    """A box of the domain, with one to three physical coordinates in each corner."""

    id: int
    lower: Sequence[float]
    upper: Sequence[float]
    cells: int
    level: int = 0


def _c_patch(patch: Patch) -> _library.CPatch:
    # With no dimensions, the library leaves it out and warns.
    dimensions = len(patch.lower) if len(patch.lower) == len(patch.upper) <= 3 else 0
    lower, upper = (tuple(map(float, corner))[:dimensions] for corner in (patch.lower, patch.upper))
    return _library.CPatch(int(patch.id), int(patch.cells), int(patch.level), dimensions, lower, upper)


def set_patches(patches: Iterable[Patch]) -> None:
    """Says that these patches, and no others, are this rank's from now on."""
    if _hooks:
        converted = [_c_patch(patch) for patch in patches]
        _hooks.rankscope_set_patches((_library.CPatch * len(converted))(*converted), len(converted))


def metric(name: str, value: float, unit: str = "", patch: int | None = None) -> None:
    """Samples a quantity of this rank, or of a `patch`."""
    if _hooks:
        _hooks.rankscope_patch_metric(_on(patch), _text(name), float(value), _text(unit))


def metadata(key: str, value: object) -> None:
    """Notes a fact about the run."""
    if _hooks:
        _hooks.rankscope_metadata(_text(key), _text(value))


def snapshot(name: str) -> None:
    """Saves a PNG of the step that has just ended."""
    if _hooks:
        _hooks.rankscope_snapshot(_text(name))


def steer() -> None:
    """Lets the run be steered here, and returns when it is not paused. Collective over the recording."""
    if _hooks:
        _hooks.rankscope_steer()


def steer_integer(name: str, value: int, least: int, most: int) -> int:
    """Offers a variable. Returns what it was set to at a `steer` since the last call, or else `value`.

    Call it after each `steer`, as in `every = rankscope.steer_integer("every", every, 1, 100)`.
    """
    cell = ctypes.c_int64(value)
    before = cell.value
    if _hooks:
        bounds = (max(-(2**63), min(int(bound), 2**63 - 1)) for bound in (least, most))
        _hooks.rankscope_steer_integer(_text(name), cell, *bounds)
    return value if cell.value == before else cell.value


def steer_real(name: str, value: float, least: float, most: float) -> float:
    """As `steer_integer`, for a real number."""
    cell = ctypes.c_double(value)
    if _hooks:
        _hooks.rankscope_steer_real(_text(name), cell, float(least), float(most))
    return cell.value


def steer_flag(name: str, value: bool) -> bool:
    """As `steer_integer`, for a flag."""
    cell = ctypes.c_int(bool(value))
    if _hooks:
        _hooks.rankscope_steer_flag(_text(name), cell)
    return bool(cell.value)


def steer_command(name: str) -> bool:
    """Offers a command, and says whether it was ordered at a `steer` since the last call."""
    return bool(_hooks and _hooks.rankscope_steer_command(_text(name)))
