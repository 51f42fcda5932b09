"""Reads a recording through the `rankscope` command, and gives its tables as pandas frames."""

from __future__ import annotations

import io
import json
import os
import shutil
import subprocess
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from . import _installation

if TYPE_CHECKING:
    from pandas import DataFrame  # type: ignore[import-untyped, import-not-found, unused-ignore]

# A column's unit, by the end of its name.
_UNITS = {"_s": "s", "_ns": "ns", "bytes": "bytes", "_share": "fraction", "_w": "W", "_mhz": "MHz"}
_UNITS |= {"utilisation": "fraction", "throttling": "fraction"}
# The ends of the names of the other columns that hold numbers.
_COUNTS = ("rank", "calls", "messages", "steps", "line", "waits_for", "src", "dst", "value")
# What joins the parts of an option's value, unless that is a comma.
_SEPARATORS = {"steps": "..", "time": "..", "size": "x"}


class ReadError(Exception):
    """The `rankscope` command is missing, or has refused the recording or an option."""


def read(
    folder: str | os.PathLike[str],
    *,
    segments: int | str | None = None,
    steps: tuple[int | None, int | None] | str | None = None,
    time: tuple[float | None, float | None] | str | None = None,
    step_on: str | None = None,
) -> Run:
    """Opens the recording in `folder`. The options are those of `rankscope report`.

    A range is a pair such as `steps=(100, 200)`, with None for an open end.
    """
    return Run(folder, _flags({"segments": segments, "steps": steps, "time": time, "step_on": step_on}))


def _flags(options: Mapping[str, object]) -> list[str]:
    def text(name: str, value: object) -> str:
        if isinstance(value, (tuple, list)):
            return _SEPARATORS.get(name, ",").join("" if part is None else str(part) for part in value)
        return str(int(value) if isinstance(value, bool) else value)

    return [f"--{name.replace('_', '-')}={text(name, it)}" for name, it in options.items() if it is not None]


def _frame(rows: list[dict[str, Any]], columns: str) -> DataFrame:
    """Makes a frame of these columns. `sent_bytes` stands for a row's `["sent"]["bytes"]` too."""

    def cell(row: dict[str, Any], column: str) -> Any:
        outer, _, inner = column.partition("_")
        return row[column] if column in row else row[outer][inner]

    names = columns.split()
    return _with_units(_pandas().DataFrame([[cell(row, it) for it in names] for row in rows], columns=names))


def _with_units(frame: DataFrame) -> DataFrame:
    units = {name: unit for name in frame.columns for end, unit in _UNITS.items() if name.endswith(end)}
    # A column that is empty, or has only nulls, would not be numeric.
    for name in frame.columns:
        if name in units or name.endswith(_COUNTS):
            frame[name] = _pandas().to_numeric(frame[name])
    frame.attrs["units"] = units
    return frame


def _pandas() -> Any:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("the tables of a run need pandas; `.report` has the same data") from error
    return pandas


class Run:
    """A recorded run. `report` is its JSON report, and each table is a pandas frame.

    A frame's `attrs["units"]` maps its columns to their units. In a notebook, the run shows as its picture.
    """

    def __init__(self, folder: str | os.PathLike[str], flags: list[str]) -> None:
        self.folder = Path(folder).absolute()
        self._flags = flags
        self._warned: set[str] = set()
        self.report: dict[str, Any] = json.loads(self._command("report", "--json"))
        # A later launch into the same folder must not change the tables that are read afterwards.
        if not any(flag.startswith("--segments=") for flag in flags):
            self._flags = [*flags, f"--segments={self.report['segment']}"]

    def __repr__(self) -> str:
        return f"<rankscope.Run of {self.report['ranks']} ranks in {str(self.folder)!r}>"

    def _command(self, subcommand: str, *flags: str) -> bytes:
        command = _installation.find("bin/rankscope") or shutil.which("rankscope")
        if not command:
            raise ReadError("the command `rankscope` is not installed with this package, nor on the PATH")
        words = [command, subcommand, *self._flags, *flags, os.fspath(self.folder)]
        ended = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        lines = [it.removeprefix("rankscope: ") for it in ended.stderr.decode(errors="replace").splitlines()]
        if ended.returncode != 0:
            raise ReadError(lines[-1] if lines else f"rankscope ended with status {ended.returncode}")
        for line in lines:
            if line not in self._warned:
                self._warned.add(line)
                warnings.warn(line.removeprefix("warning: "), stacklevel=4)
        return ended.stdout

    def _export(self, csv_format: str, texts: str) -> DataFrame:
        """Reads an export. The columns of `texts` stay text, even if a name is a number or "NA"."""
        pandas = _pandas()
        csv = io.BytesIO(self._command("export", f"--format={csv_format}"))

        # The export puts a quote before a name that a spreadsheet would take for a formula.
        def text(cell: str) -> str:
            return cell[1:] if cell.startswith("'") and cell[1:].lstrip()[:1] in tuple("=+-@") else cell

        return _with_units(pandas.read_csv(csv, converters=dict.fromkeys(texts.split(), text)))

    def _by_rank(self, field: str, key: str) -> list[dict[str, Any]]:
        ranks = self.report["per_rank"]
        return [{"rank": it["rank"], key: name, **row} for it in ranks for name, row in it[field].items()]

    @cached_property
    def ranks(self) -> DataFrame:
        """A row for each rank."""
        columns = "rank host steps compute_s io_s idle_s gpu_wait_s mpi_s waiting_s caused_waiting_s cpu_s "
        columns += "cpu_wait_s max_resident_bytes sent_messages sent_bytes received_messages received_bytes"
        return _frame(self.report["per_rank"], columns)

    @cached_property
    def gpus(self) -> DataFrame:
        """A row for each GPU whose load was read."""
        columns = "host name model ranks utilisation memory_bytes power_w clock_mhz throttling"
        return _frame(self.report["gpus"], columns)

    @cached_property
    def findings(self) -> DataFrame:
        """A row for each finding, worst first."""
        return _frame(self.report["findings"], "kind ranks function task call_site at_stake_s message detail")

    @cached_property
    def functions(self) -> DataFrame:
        """A row for each sampled function, summed over the ranks."""
        return _frame(self.report["functions"], "name module file line self_s total_s vector_share")

    @cached_property
    def tasks(self) -> DataFrame:
        """A row for each task on each rank."""
        return _frame(self._by_rank("tasks", "task"), "rank task calls time_s sent_messages sent_bytes")

    @cached_property
    def mpi(self) -> DataFrame:
        """A row for each MPI function on each rank."""
        return _frame(self._by_rank("mpi", "function"), "rank function calls bytes time_s")

    @cached_property
    def call_sites(self) -> DataFrame:
        """A row for each place that MPI is called from, summed over the ranks."""
        columns = "mpi function file line module calls sent_bytes time_s waiting_s callers"
        return _frame(self.report["call_sites"], columns)

    @cached_property
    def waits(self) -> DataFrame:
        """The longest waits of one rank for another."""
        return _frame(self.report["waits"], "rank waits_for time_s call_site")

    @cached_property
    def files(self) -> DataFrame:
        """A row for each file, summed over the ranks."""
        return _frame(self.report["files"], "path ranks calls read_bytes written_bytes time_s")

    @cached_property
    def matrix(self) -> DataFrame:
        """A row for each kind of traffic between each pair of ranks."""
        return self._export("matrix-csv", "kind")

    @cached_property
    def metrics(self) -> DataFrame:
        """A row for each metric of each rank and range of steps. The column `unit` has its unit."""
        return self._export("metrics-csv", "run host kind patch name measure unit")

    def png(self, **view: object) -> bytes:
        """Returns the dashboard as a PNG file. The options are those of `rankscope snapshot`."""
        with TemporaryDirectory() as folder:
            self._command("snapshot", f"--output={folder}/run.png", *_flags(view))
            return Path(folder, "run.png").read_bytes()

    def picture(self, **view: object) -> Picture:
        """Returns the dashboard for a notebook to show, as in `run.picture(colour_by="mpi")`."""
        return Picture(self.png(**view))

    def save_page(self, path: str | os.PathLike[str], **view: object) -> None:
        """Writes the report as an HTML page."""
        self._command("report", f"--output={os.fspath(path)}", *_flags(view))

    def _repr_png_(self) -> bytes:
        return self.png()


class Picture:
    """A PNG file that a notebook shows."""

    def __init__(self, png: bytes) -> None:
        self.png = png

    def _repr_png_(self) -> bytes:
        return self.png
