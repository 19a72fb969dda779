"""Runs the Spark example on two executors, once for each job, and reads the Delta table back.

run_spark.py EXAMPLE KAKEHI TABLE_URL JOB...

One Spark application serves all of it, because starting one costs more than the rest.
"""

import json
import os
import runpy
import sys
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

example, kakehi, table, *jobs = sys.argv[1:]
jars = Path(os.environ["KAKEHI_TEST_SPARK_DELTA_JARS"]).glob("*.jar")
quick_jvm = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

# A local cluster leaves its executors' files under SPARK_HOME, so it gets one of its own.
spark_home = Path("spark").absolute()
spark_home.mkdir()
for part in ["bin", "jars", "python"]:
    (spark_home / part).symlink_to(Path(pyspark.__file__).with_name(part))
os.environ |= {
    "SPARK_HOME": str(spark_home),
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_SCALA_VERSION": "2.13",
    "PYSPARK_PYTHON": sys.executable,
}

settings = {
    "master": "local-cluster[2,1,1024]",
    "files": "kakehi.toml",
    "jars": ",".join(map(str, jars)),
    "driver.extraJavaOptions": quick_jvm,
    "executor.extraJavaOptions": quick_jvm,
    "ui.enabled": "false",
    "ui.showConsoleProgress": "false",
    "sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "sql.shuffle.partitions": "1",
    "databricks.delta.snapshotPartitions": "1",
    "hadoop.fs.s3a.endpoint": os.environ["AWS_ENDPOINT_URL"],
    "hadoop.fs.s3a.endpoint.region": os.environ["AWS_REGION"],
    "hadoop.fs.s3a.access.key": os.environ["AWS_ACCESS_KEY_ID"],
    "hadoop.fs.s3a.secret.key": os.environ["AWS_SECRET_ACCESS_KEY"],
    "hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    "hadoop.fs.s3a.path.style.access": "true",
    "hadoop.fs.s3a.input.stream.type": "classic",
}
spark = SparkSession.builder.config(
    map={f"spark.{key}": value for key, value in settings.items()}
).getOrCreate()

for job in jobs:
    sys.argv = [example, "--shards=4", f"--kakehi={kakehi}", job]
    runpy.run_path(example, run_name="__main__")

rows = spark.read.format("delta").load(table.replace("s3://", "s3a://")).collect()
print(json.dumps([row.asDict() for row in rows]))
