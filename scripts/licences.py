"""Prints the licences of the crates that rankscope depends on, and those of their fonts.

It reads the output of `cargo metadata` from standard input. Crates with the same text share one copy of it.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path

SHIPPED = ("rankscope", "rankscope-library", "rankscope-preload")
LICENCE_FILE = re.compile(r"(assets/.*/)?(licen[cs]e|copying|notice).*", re.IGNORECASE)


def main() -> None:
    metadata = json.load(sys.stdin)
    packages = {package["id"]: package for package in metadata["packages"]}
    dependencies = {
        node["id"]: [it["pkg"] for it in node["deps"] if any(use["kind"] is None for use in it["dep_kinds"])]
        for node in metadata["resolve"]["nodes"]
    }
    used = [key for key, package in packages.items() if package["name"] in SHIPPED]
    for key in used:
        used.extend(other for other in dependencies[key] if other not in used)

    crates_by_text: dict[str, list[str]] = {}
    for package in (packages[key] for key in sorted(used) if packages[key]["source"]):
        folder = Path(package["manifest_path"]).parent
        files = [
            it for it in sorted(folder.rglob("*")) if LICENCE_FILE.fullmatch(str(it.relative_to(folder)))
        ]
        texts = [file.read_text(errors="replace") for file in files if file.is_file()]
        for text in texts or [f"{package['license']}; see {package['repository']}"]:
            crates_by_text.setdefault(text.strip(), []).append(f"{package['name']} {package['version']}")
    for text, crates in crates_by_text.items():
        print(f"======== {', '.join(crates)}\n\n{text}\n")


if __name__ == "__main__":
    main()
