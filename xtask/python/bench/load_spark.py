"""Spark's batch source for Kafka, into Parquet. The timed run follows one that warms the JVM.

load_spark.py TASK JARS
"""

import sys

import checksum
from pyspark.sql import SparkSession
from task import CORES, Stopwatch, Task, answer

WARM_UP_RECORDS = 500_000


def struct(fields: dict[str, str]) -> str:
    return f"struct<{', '.join(f'`{name}`: {inner}' for name, inner in fields.items())}>"


def load(spark: SparkSession, task: Task, folder: str, options: dict[str, str]) -> None:
    options |= {"kafka.bootstrap.servers": task.brokers, "subscribe": task.topic}
    options |= {"kafka.max.poll.records": "10000"}
    if task.ca_file:
        options |= {"kafka.security.protocol": "SSL", "kafka.ssl.truststore.type": "PEM"}
        options |= {"kafka.ssl.truststore.location": task.ca_file}
    frame = spark.read.format("kafka").options(**options).load()
    if task.is_raw:
        frame = frame.selectExpr(f"string(value) AS {task.columns[0].name}")
    else:
        schema = struct(task.schema(str, "array<{}>".format, struct))
        frame = frame.selectExpr(f"from_json(string(value), '{schema}') AS record")
        frame = frame.selectExpr(*(f"record.{cell.path} AS {cell.name}" for cell in task.columns))
    if task.required:
        frame = frame.dropna(subset=task.required)
    frame.write.parquet(folder, compression="zstd")


def main() -> None:
    task = Task.from_argument()
    spark = (
        SparkSession.builder.master(f"local[{CORES}]")
        .config("spark.driver.extraClassPath", f"{sys.argv[2]}/*")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.memory", "2g")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.sql.ansi.enabled", "false")
        .config("spark.hadoop.parquet.compression.codec.zstd.level", "1")
        .getOrCreate()
    )
    each = min(task.records, WARM_UP_RECORDS) // task.partitions
    ends = ", ".join(f'"{partition}": {each}' for partition in range(task.partitions))
    load(
        spark, task, f"{task.folder}/warm-up", {"endingOffsets": f'{{"{task.topic}": {{{ends}}}}}'}
    )

    jvm = spark.sparkContext._jvm
    assert jvm is not None
    stopwatch = Stopwatch(jvm.ProcessHandle.current().pid())
    load(spark, task, f"{task.folder}/table", {})
    cost = stopwatch.read()
    spark.stop()
    answer(cost, checksum.of_parquet(task, f"{task.folder}/table/*.parquet"))


if __name__ == "__main__":
    main()
