"""Finds the files of the installation of rankscope that this package works with."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

# The number of folders between this file and its prefix: in PREFIX/lib/pythonX.Y/site-packages, and in
# PREFIX/share/rankscope/python/src.
_DEPTHS = (4, 5)


def find(file: str) -> str | None:
    """Returns the path of `file`, which is relative to a prefix.

    It looks in the installation that this package is a part of, then in that of the `rankscope` on the
    PATH, and then in Python's own prefix.
    """
    parents = Path(__file__).resolve().parents
    own = [parents[depth] for depth in _DEPTHS if depth < len(parents)]
    command = shutil.which("rankscope")
    on_path = [Path(command).resolve().parents[1]] if command else []
    installed = (prefix / file for prefix in [*own, *on_path, Path(sys.prefix)])
    return next((os.fspath(path) for path in installed if path.is_file()), None)
