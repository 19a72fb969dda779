"""Prints a Delta Lake table as JSON, as the deltalake package reads it."""

import datetime
import decimal
import json
import math
import os
import sys

from deltalake import DeltaTable


def plain(value: object) -> object:
    """The value in a form that JSON holds without loss."""
    match value:
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case bytes():
            return value.hex()
        case decimal.Decimal():
            return format(value, "f")
        case datetime.date():
            return value.isoformat()
        case float() if not math.isfinite(value):
            return str(value)
    return value


def main() -> None:
    table = DeltaTable(sys.argv[1])
    fields = json.loads(table.schema().to_json())["fields"]
    description = {
        "version": table.version(),
        "columns": [(field["name"], field["type"]) for field in fields],
        "partition_columns": table.metadata().partition_columns,
        "files": len(table.file_uris()),
        "rows": plain(table.to_pyarrow_table().to_pylist()),
    }
    print(json.dumps(description), flush=True)
    # Arrow's threads can abort the interpreter while it shuts down.
    os._exit(0)


if __name__ == "__main__":
    main()
