"""Runs one kakehi sync on a Spark cluster: plan and commit on the driver, work on the executors.

    spark-submit --files kakehi.toml kakehi_spark.py --shards 64 orders.toml --at '2027-01-02 10:15'

Arguments that it does not know go to `kakehi plan`. It prints the sync's summary as JSON.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from pyspark import SparkFiles
from pyspark.sql import SparkSession


def work(kakehi: str, plan: bytes, shard: int) -> bytes:
    """Loads one shard and returns its receipt. Spark may repeat this, or run it twice at once."""
    home = SparkFiles.getRootDirectory()
    with TemporaryDirectory() as folder:
        Path(folder, "plan").write_bytes(plan)
        arguments = ["work", f"{folder}/plan", f"--shard={shard}", f"--receipts={folder}"]
        command = [kakehi, f"--home={home}", *arguments]
        done = subprocess.run(command, cwd=home, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"shard {shard}: {done.stderr}")
        return Path(folder, f"{shard}.json").read_bytes()


def on_driver(*command: str) -> str:
    """Returns standard output, or ends the driver with the command's own exit code."""
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--shards", type=int, required=True, help="a few for each executor core")
    parser.add_argument("--kakehi", default="kakehi", help="the binary, on every machine")
    options, job = parser.parse_known_args()
    kakehi, shards = options.kakehi, options.shards
    # The one option that the commit needs as well as the plan.
    accept_data_loss = [argument for argument in job if argument == "--accept-data-loss"]

    spark = SparkSession.builder.appName("kakehi").getOrCreate().sparkContext
    with TemporaryDirectory() as folder:
        on_driver(kakehi, "plan", *job, f"--shards={shards}", f"--out={folder}/plan")
        plan = spark.broadcast(Path(folder, "plan").read_bytes())
        tasks = spark.parallelize(range(shards), shards)
        receipts = tasks.map(lambda shard: work(kakehi, plan.value, shard)).collect()
        for shard, receipt in enumerate(receipts):
            Path(folder, f"{shard}.json").write_bytes(receipt)
        commit = ["commit", f"{folder}/plan", f"--receipts={folder}", "--json", *accept_data_loss]
        print(on_driver(kakehi, *commit), end="")


if __name__ == "__main__":
    main()
