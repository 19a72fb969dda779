"""ClickHouse, querying a Delta Lake table's files: query_clickhouse.py DELTA_TABLE QUERY"""

import sys

from chdb.session import Session
from checksum import current_files
from task import Stopwatch, answer


def main() -> None:
    files = current_files(sys.argv[1], f"{sys.argv[1]}/..")
    session = Session()
    session.query("SET output_format_json_quote_64bit_integers = 0")
    session.query(f"CREATE VIEW events AS SELECT * FROM file('{files}', Parquet)")
    stopwatch = Stopwatch()
    result = session.query(sys.argv[2], "JSONEachRow")
    answer(stopwatch.read(), {"result": str(result)})


if __name__ == "__main__":
    main()
