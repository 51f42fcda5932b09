"""Prints a tidy table's figures as JSON, summed over time with pandas."""

import json
import sys

import pandas

table = pandas.read_csv(sys.argv[1])
assert table["value"].dtype == float and table["rank"].dtype == int
assert not table.duplicated(["run", "rank", "start_ns", "kind", "patch", "name", "measure"]).any()
sums = table.groupby(["run", "rank", "kind", "name", "measure"])["value"].sum()
print(json.dumps({" ".join(map(str, key)): value for key, value in sums.items()}))
