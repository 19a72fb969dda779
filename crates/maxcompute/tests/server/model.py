"""What one service holds, and the limits that Alibaba documents."""

import collections
import dataclasses
import re
import threading
import time
import uuid

from odps import types

PROJECT = "p"
ACCESS_KEY_ID = "dummy-ak"
ACCESS_KEY_SECRET = "dummy-secret"

BLOCK_IDS = 20_000
BLOCK_BYTES_PER_SECOND = 10_000_000
CELL_BYTES = 8 << 20
SESSION_SECONDS = 24 * 3600
IDLE_SECONDS = 120
SKEW_SECONDS = 900
CONCURRENT_CALLS = 32
# For each table: so many calls in so many seconds.
RATES = {"create": (500, 300), "block": (500, 300), "commit": (75, 15)}


@dataclasses.dataclass
class Settings:
    # Gives the other answer to every question that no source settles; see `Service.does`.
    contrary: bool = False
    signatures: tuple = ("v2", "v4")
    security_token: str | None = None
    schema: str | None = None
    quota: str | None = None
    clock_ahead: int = 0
    page_size: int = 3
    # Opens every session as an append, as a service from before the overwrite flag would.
    ignores_overwrite: bool = False
    # The user lacks the Download permission, so gets only limited query results.
    protected: bool = False
    # Neither decodes nor keeps blocks, and reads them at full speed: for benchmarks.
    discard: bool = False
    tls: bool = False


UNVERIFIED = {
    "accepts a second commit",
    "lets a block id be used again",
    "clears on an empty overwrite",
    "creates partitions through Tunnel",
    "counts the rows of blocks",
    "remembers expired sessions",
    "commits at once",
    "opens downloads at once",
    "takes a block of fixed length",
    "throttles with 429",
    "leaves dates alone",
    "sends no metrics",
    "compresses downloads",
    "names the type of a table",
    "lists a missing partition as nothing",
}


class Refusal(Exception):
    def __init__(self, status, code, message):
        super().__init__(message)
        self.status, self.code, self.message = status, code, message


@dataclasses.dataclass
class Column:
    name: str
    type: types.DataType
    nullable: bool = True

    def describe(self, nullable_key):
        return {
            "name": self.name,
            "type": self.type.name.lower(),
            nullable_key: self.nullable,
        }


class Table:
    def __init__(self, name, columns, keys=(), kind="MANAGED_TABLE"):
        if len(columns) > 1200 or len(keys) > 6:
            raise Refusal(400, "InvalidArgument", "at most 1200 columns and 6 partition levels")
        self.name, self.columns, self.keys, self.kind = (
            name,
            list(columns),
            list(keys),
            kind,
        )
        self.id = uuid.uuid4().hex
        # The values of a partition to its rows, as `records.split` gives them.
        self.partitions = {} if keys else {(): []}

    def describe(self, nullable_key):
        return {
            "columns": [column.describe(nullable_key) for column in self.columns],
            "partitionKeys": [key.describe(nullable_key) for key in self.keys],
        }

    def values(self, levels, whole=True):
        """The values of a partition, from its pairs of name and value."""
        names = [key.name for key in self.keys]
        if [name for name, _ in levels] != (names if whole else names[: len(levels)]):
            raise Refusal(
                400,
                "InvalidPartitionSpec",
                f"The partition spec must give every level, in order: {', '.join(names)}",
            )
        for _, value in levels:
            if not re.fullmatch(r"[A-Za-z0-9 :_$#.!@-]{1,128}", value):
                raise Refusal(400, "InvalidPartitionSpec", f"invalid partition value {value!r}")
        return tuple(value for _, value in levels)

    def add_partition(self, values):
        if values not in self.partitions and len(self.partitions) >= 60_000:
            raise Refusal(400, "InvalidArgument", "a table has at most 60000 partitions")
        self.partitions.setdefault(values, [])

    def rows(self, values):
        if values not in self.partitions:
            raise Refusal(404, "NoSuchPartition", "The specified partition does not exist.")
        return self.partitions[values]


class Service:
    def __init__(self, settings):
        self.settings = settings
        self.lock = threading.RLock()
        self.tables, self.uploads, self.downloads, self.instances = {}, {}, {}, {}
        self.faults = []
        # A call that is to take effect late, and how many calls are to come before it does.
        self.delayed = None
        self.statements = []
        self.calls = collections.Counter()
        self.under_way = collections.Counter()
        self.most_at_once = collections.Counter()
        self.recent = collections.defaultdict(collections.deque)
        self.skipped = 0
        self.host = None

    def does(self, behaviour):
        assert behaviour in UNVERIFIED
        return not self.settings.contrary

    def now(self):
        return time.monotonic() + self.skipped

    def table(self, name):
        if name.lower() not in self.tables:
            raise Refusal(404, "NoSuchTable", f"ODPS-0130131:Table not found - {PROJECT}.{name}")
        return self.tables[name.lower()]

    def admit(self, kind, table):
        """Counts a Tunnel call against the table's limits."""
        if kind not in RATES or self.settings.discard:
            return
        most, seconds = RATES[kind]
        recent = self.recent[kind, table]
        while recent and recent[0] <= self.now() - seconds:
            recent.popleft()
        crowded = kind != "block" and self.under_way[kind, table] > CONCURRENT_CALLS
        if len(recent) >= most or crowded:
            self.calls["throttled"] += 1
            raise self.busy()
        recent.append(self.now())

    def busy(self):
        status = 429 if self.does("throttles with 429") else 400
        return Refusal(status, "FlowExceeded", "Your flow quota is exceeded.")
