"""confluent-kafka and Polars, into Parquet: one process a core, each with its own partitions."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from typing import Any

# Before Polars is imported: the processes already fill the cores.
os.environ["POLARS_MAX_THREADS"] = "1"

import checksum
import polars as pl
from confluent_kafka import Consumer, TopicPartition
from task import Column, Stopwatch, Task, answer

TYPES = {
    "string": pl.String,
    "bigint": pl.Int64,
    "int": pl.Int32,
    "boolean": pl.Boolean,
    "double": pl.Float64,
    # The JSON reader has no decimals.
    "decimal(18,2)": pl.Float64,
}


def follow(column: Column) -> Any:
    first, *steps = column.steps()
    expression = pl.col(first)
    for step in steps:
        if isinstance(step, int):
            expression = expression.list.get(step, null_on_oob=True)
        else:
            expression = expression.struct.field(step)
    if column.type == "decimal(18,2)":
        expression = expression.cast(pl.Decimal(18, 2))
    return expression.alias(column.name)


def to_rows(task: Task, values: list[Any]) -> Any:
    if task.is_raw:
        return pl.Series(task.columns[0].name, values, pl.Binary).cast(pl.String).to_frame()
    schema = task.schema(TYPES.__getitem__, pl.List, pl.Struct)
    frame = pl.read_ndjson(b"\n".join(values), schema=schema, ignore_errors=bool(task.required))
    frame = frame.select(follow(column) for column in task.columns)
    return frame.drop_nulls(task.required) if task.required else frame


def load(task: Task, worker: int) -> dict[str, float]:
    own = {"bootstrap.servers": task.brokers, "group.id": "polars", "enable.auto.commit": False}
    partitions = range(worker, task.partitions, task.workers)
    # The workload deals its records to the partitions in turn.
    remaining = sum(len(range(first, task.records, task.partitions)) for first in partitions)

    stopwatch = Stopwatch()
    consumer = Consumer(task.client_settings() | own)
    consumer.assign([TopicPartition(task.topic, partition, 0) for partition in partitions])
    while remaining:
        messages = consumer.consume(min(remaining, task.batch), timeout=60)
        if not messages:
            raise TimeoutError(f"{remaining} records never came")
        remaining -= len(messages)
        frame = to_rows(task, [message.value() for message in messages])
        frame.write_parquet(f"{task.folder}/{worker}-{remaining}.parquet", compression_level=1)
    return stopwatch.read()


def main() -> None:
    task = Task.from_argument()
    with ProcessPoolExecutor(task.workers, multiprocessing.get_context("spawn")) as pool:
        costs = list(pool.map(load, [task] * task.workers, range(task.workers)))
    cost = {
        "seconds": max(cost["seconds"] for cost in costs),
        "ended": max(cost["ended"] for cost in costs),
        "cpu_seconds": sum(cost["cpu_seconds"] for cost in costs),
        "peak_mb": sum(cost["peak_mb"] for cost in costs),
    }
    answer(cost, checksum.of_parquet(task, f"{task.folder}/*.parquet"))


if __name__ == "__main__":
    main()
