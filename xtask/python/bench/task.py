"""What every peer is asked to do, and how it answers."""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0))


@dataclass
class Column:
    name: str
    path: str
    type: str

    def steps(self) -> list[str | int]:
        """`items[0].sku` is "items", 0, "sku"."""
        return [int(step) if step.isdigit() else step for step in re.findall(r"\w+", self.path)]


@dataclass
class Task:
    """As xtask/src/bench/load.rs writes it."""

    brokers: str
    topic: str
    partitions: int
    records: int
    rows: int
    bytes: int
    format: str
    columns: list[Column]
    # A row whose value in this column is NULL was a dirty record, and is dropped.
    required: str | None
    ca_file: str | None
    registry: str
    proto_file: str
    folder: str

    @staticmethod
    def from_argument() -> "Task":
        fields = json.loads(sys.argv[1])
        return Task(**fields | {"columns": [Column(**column) for column in fields["columns"]]})

    @property
    def is_raw(self) -> bool:
        return self.columns[0].path == "__value__"

    @property
    def batch(self) -> int:
        """As many records as make 25 MB: 50,000 of the standard workload."""
        return 25_000_000 * self.records // self.bytes

    @property
    def workers(self) -> int:
        return min(CORES, self.partitions)

    def client_settings(self) -> dict[str, Any]:
        """For librdkafka, whose default pauses between fetches leave a fast loader idle."""
        settings = {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 10}
        tls = {"security.protocol": "ssl", "ssl.ca.location": self.ca_file} if self.ca_file else {}
        return {**settings, **tls}

    def schema(
        self,
        scalar: Callable[[str], T],
        array: Callable[[T], T],
        struct: Callable[[dict[str, T]], T],
    ) -> dict[str, T]:
        """The record's top-level fields in a peer's own types, with only what the columns need."""
        tree: dict[Any, Any] = {}
        for column in self.columns:
            *parents, last = [0 if isinstance(step, int) else step for step in column.steps()]
            node = tree
            for step in parents:
                node = node.setdefault(step, {})
            node[last] = column.type

        def convert(node: Any) -> T:
            if isinstance(node, str):
                return scalar(node)
            if 0 in node:
                return array(convert(node[0]))
            return struct({name: convert(child) for name, child in node.items()})

        return {name: convert(child) for name, child in tree.items()}


class Stopwatch:
    """Wall time, CPU time and peak memory of one process, from now on."""

    def __init__(self, pid: int | None = None) -> None:
        self.process = Path(f"/proc/{pid or os.getpid()}")
        self.cpu_before = self.cpu_seconds()
        self.start = time.monotonic()

    def cpu_seconds(self) -> float:
        fields = (self.process / "stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def read(self) -> dict[str, float]:
        peak_kib = (self.process / "status").read_text().partition("VmHWM:")[2].split()[0]
        return {
            "seconds": time.monotonic() - self.start,
            "ended": time.time(),
            "cpu_seconds": self.cpu_seconds() - self.cpu_before,
            "peak_mb": int(peak_kib) * 1024 / 1e6,
        }


def answer(*parts: dict[str, Any]) -> None:
    """Prints one JSON object, and ends without waiting for the peer to tidy up."""
    print(json.dumps({key: value for part in parts for key, value in part.items()}), flush=True)
    os._exit(0)
