"""Prints a recorded run's findings, its slowest ranks and its costliest functions: slowest.py DIR."""

import sys

import rankscope

run = rankscope.read(sys.argv[1])
for finding in run.report["findings"]:
    print(finding["message"])
print(run.ranks.nlargest(3, "compute_s")[["rank", "host", "compute_s", "mpi_s"]])
print(run.functions.head(3)[["name", "self_s"]])
