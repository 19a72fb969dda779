"""Reads each version of a Delta Lake table as soon as it appears, until standard input closes.

Each line is one version: for each table partition and Kafka partition, the count, the sum and the
greatest of its offsets.
"""

import json
import os
import select
import sys
from pathlib import Path

from deltalake import DeltaTable


def describe(path, version):
    columns = ["pt", "kafka_partition", "kafka_offset"]
    rows = DeltaTable(path, version=version).to_pyarrow_table(columns=columns)
    measures = ["count", "sum", "max"]
    groups = rows.group_by(columns[:2]).aggregate([("kafka_offset", name) for name in measures])
    names = columns[:2] + [f"kafka_offset_{name}" for name in measures]
    return [[group[name] for name in names] for group in groups.to_pylist()]


def main():
    path, version, closed = Path(sys.argv[1]), 0, False
    while not closed:
        closed = bool(select.select([sys.stdin], [], [], 0.02)[0])
        while (path / "_delta_log" / f"{version:020}.json").exists():
            print(json.dumps(describe(path, version)), flush=True)
            version += 1
    # Arrow's threads can abort the interpreter while it shuts down.
    os._exit(0)


main()
