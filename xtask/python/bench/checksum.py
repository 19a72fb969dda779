"""Counts and sums a loaded table, spelling each row as xtask/java/workload/Checksum.java does.

As a program: checksum.py TASK DELTA_TABLE
"""

import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from task import Task, answer

SPELLINGS = {
    "double": "toInt64(round({} * 100000))",
    "decimal(18,2)": "toInt64({} * 100)",
}


def of_table(task: Task, table: str, query: Callable[[str, str], Any]) -> dict[str, int]:
    cells = (SPELLINGS.get(column.type, "{}").format(f"`{column.name}`") for column in task.columns)
    row = ", ".join(f"ifNull(toString({cell}), 'null')" for cell in cells)
    sums = f"count(), sum(CRC32(concatWithSeparator('|', {row})))"
    rows, checksum = json.loads(f"[{query(f'SELECT {sums} FROM {table}', 'CSV')}]")
    return {"rows": rows, "checksum": checksum}


def of_parquet(task: Task, pattern: str) -> dict[str, int]:
    # Imported late, so that it is no part of a peer's memory.
    import chdb

    return of_table(task, f"file('{pattern}', Parquet)", chdb.query)


def current_files(location: str, folder: str) -> str:
    """Gathers a Delta Lake table's current files under `folder`, and returns a pattern for them."""
    import pyarrow.dataset
    from deltalake import DeltaTable

    table = DeltaTable(location)
    current = Path(tempfile.mkdtemp(dir=folder))
    if location.startswith("s3://"):
        pyarrow.dataset.write_dataset(table.to_pyarrow_dataset(), current, format="parquet")
    else:
        for number, file in enumerate(table.file_uris()):
            (current / f"{number}.parquet").hardlink_to(file)
    return f"{current}/*.parquet"


if __name__ == "__main__":
    task = Task.from_argument()
    answer(of_parquet(task, current_files(sys.argv[2], task.folder)))
