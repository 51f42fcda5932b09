"""Adds an installation of rankscope to the wheel, so that pip unpacks it into the environment's prefix.

`make wheel` names the portable installation in WHEEL_PREFIX. Without that, as under `pip install git+URL`,
this runs `make install` for the MPI of this machine.
"""

from __future__ import annotations

import os
import platform
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class InstallationHook(BuildHookInterface):  # type: ignore[type-arg]
    """The hook that pyproject.toml names."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Lists the installation's files, and tags the wheel with the systems that they run on."""
        prefix, system = os.environ.get("WHEEL_PREFIX"), "manylinux_2_28"
        if not prefix:
            self._folder = TemporaryDirectory()
            prefix, system = self._folder.name, "linux"
            subprocess.run(["make", "install", f"PREFIX={prefix}"], cwd=self.root, check=True)
        build_data["shared_data"] = {str(folder): folder.name for folder in Path(prefix).iterdir()}
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{system}_{platform.machine()}"
