"""ClickHouse: its Kafka engine into a MergeTree table.

chdb runs no materialized views on a Kafka table, so this loops INSERT ... SELECT, as such a view
would.
"""

import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import checksum
from chdb.session import Session
from confluent_kafka import ConsumerGroupState
from confluent_kafka.admin import AdminClient
from task import Column, Stopwatch, Task, answer

TYPES = {
    "string": "String",
    "bigint": "Int64",
    "int": "Int32",
    "boolean": "Bool",
    "double": "Float64",
    "decimal(18,2)": "Decimal(18, 2)",
}
FORMATS = {"json": "JSONAsString", "avro": "AvroConfluent", "protobuf": "ProtobufSingle"}
AVRO_ITEMS = "Array(Tuple(sku Nullable(String), qty Nullable(Int32), price Decimal(18, 2)))"
GIVE_UP_SECONDS = 60


def nullable(type_name: str) -> str:
    return f"Nullable({TYPES[type_name]})"


def declare(fields: dict[str, str]) -> str:
    return ", ".join(f"`{name}` {type_name}" for name, type_name in fields.items())


def follow(column: Column) -> str:
    expression = "record"
    for step in column.steps():
        if isinstance(step, int):
            expression = f"{expression}[{step + 1}]"
        else:
            expression = f"tupleElement({expression}, '{step}')"
    return expression


def flattened(task: Task) -> tuple[str, str]:
    """For formats with a schema, where a column such as `items.sku` reads only that field."""
    fields, cells = {}, []
    for column in task.columns:
        if task.format == "avro" and column.path.startswith("items[0]."):
            # Avro's reader takes an array of records only as a whole.
            fields["items"] = AVRO_ITEMS
            cells.append(f"tupleElement(items[1], '{column.steps()[-1]}')")
            continue
        name = ".".join(step for step in column.steps() if isinstance(step, str))
        indexes = [f"[{step + 1}]" for step in column.steps() if isinstance(step, int)]
        fields[name] = f"Array({nullable(column.type)})" if indexes else nullable(column.type)
        cells.append(f"`{name}`{''.join(indexes)}")
    return declare(fields), f"SELECT {', '.join(cells)} FROM source"


def source_and_query(task: Task) -> tuple[str, str]:
    """The Kafka table's columns, and the query that makes rows of it."""
    if task.is_raw:
        return "raw String", "SELECT raw FROM source"
    if task.format != "json":
        return flattened(task)
    fields = task.schema(nullable, "Array({})".format, lambda inner: f"Tuple({declare(inner)})")
    # One JSONExtract into a tuple is nearly twice as fast as the JSONEachRow format.
    cells = ", ".join(f"{follow(column)} AS `{column.name}`" for column in task.columns)
    parsed = f"SELECT JSONExtract(raw, 'Tuple({declare(fields)})') AS record FROM source"
    clean = f"WHERE `{task.required}` IS NOT NULL" if task.required else ""
    return "raw String", f"SELECT {cells} FROM ({parsed}) {clean}"


def open_session(task: Task) -> Session:
    client = {key.replace(".", "_"): value for key, value in task.client_settings().items()}
    settings = "".join(f"<{key}>{value}</{key}>" for key, value in client.items())
    config = Path(task.folder, "config.xml")
    config.write_text(f"<clickhouse><kafka>{settings}</kafka></clickhouse>")
    return Session(f"{task.folder}/data?config-file={config}")


def start_once_joined(task: Task, group: str) -> Stopwatch:
    """Forming the consumer group is start-up, which is not counted."""
    admin = AdminClient(task.client_settings() | {"bootstrap.servers": task.brokers})
    give_up = time.monotonic() + GIVE_UP_SECONDS
    while time.monotonic() < give_up:
        listing = admin.list_consumer_groups(states={ConsumerGroupState.STABLE}).result(
            GIVE_UP_SECONDS
        )
        if any(stable.group_id == group for stable in listing.valid):
            return Stopwatch()
        time.sleep(0.01)
    raise TimeoutError("the consumer group never formed")


def main() -> None:
    task = Task.from_argument()
    group = str(uuid.uuid4())
    source, query = source_and_query(task)
    settings = {
        "kafka_broker_list": task.brokers,
        "kafka_topic_list": task.topic,
        "kafka_group_name": group,
        "kafka_format": "RawBLOB" if task.is_raw else FORMATS[task.format],
        "kafka_num_consumers": task.workers,
        "kafka_commit_on_select": 1,
        "kafka_poll_timeout_ms": 10,
        "kafka_max_block_size": min(task.records, 2 * task.batch),
    }
    if task.format == "avro":
        settings["format_avro_schema_registry_url"] = task.registry
    if task.format == "protobuf":
        settings["kafka_schema"] = f"{task.proto_file}:Event"
    engine = ", ".join(f"{key} = {value!r}" for key, value in settings.items())
    columns = declare({column.name: nullable(column.type) for column in task.columns})

    session = open_session(task)
    session.query("SET stream_like_engine_allow_direct_select = 1")
    session.query(f"SET max_insert_threads = {task.workers}")
    session.query(f"CREATE TABLE source ({source}) ENGINE = Kafka SETTINGS {engine}")
    session.query(f"CREATE TABLE target ({columns}) ENGINE = MergeTree ORDER BY tuple()")
    session.query("SYSTEM STOP MERGES target")

    stopwatch = ThreadPoolExecutor().submit(start_once_joined, task, group)
    rows, last_progress = 0, time.monotonic()
    while rows < task.rows and time.monotonic() - last_progress < GIVE_UP_SECONDS:
        session.query(f"INSERT INTO target {query}")
        before, rows = rows, int(str(session.query("SELECT count() FROM target")))
        if rows > before:
            last_progress = time.monotonic()
    answer(
        stopwatch.result(GIVE_UP_SECONDS).read(), checksum.of_table(task, "target", session.query)
    )


if __name__ == "__main__":
    main()
