"""The little SQL that the tests need: MaxCompute's DDL, and queries that SQLite can answer."""

import re
import sqlite3

import records
from model import PROJECT, Column, Refusal, Table
from odps import types

NAME = r"(?:`(?:[^`]|``)+`|\w+)"
TABLE = rf"((?:{NAME}\.){{0,2}}{NAME})"
PARTITION = r"(?: PARTITION ?\((.*)\))?"
# A name that is not quoted is taken for SQL's own word.
RESERVED = {"select", "from", "where", "order", "group", "table", "partition", "desc"}
LEGACY_TYPES = r"bigint|double|string|boolean|datetime|decimal"


def failure(message):
    return Refusal(400, "ParseError", message)


def unquote(name):
    if name.lower() in RESERVED:
        raise failure(f"ODPS-0130161:Parse exception - invalid token '{name}'")
    return (name[1:-1].replace("``", "`") if name.startswith("`") else name).lower()


def whole(pattern, text):
    if not (match := re.fullmatch(pattern, text.strip(), re.IGNORECASE | re.DOTALL)):
        raise failure(f"ODPS-0130161:Parse exception - invalid token near {text.strip()[:60]!r}")
    return match


def commas(text):
    """Splits at the commas outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(r"`[^`]*`|'(?:[^'\\]|\\.)*'|.", text, re.DOTALL):
        depth += (token in "<(") - (token in ">)")
        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return parts


def levels(text):
    pairs = [whole(rf"({NAME}) ?= ?'((?:[^'\\]|\\.)*)'", part) for part in commas(text)]
    return [(unquote(pair[1]), re.sub(r"\\(.)", r"\1", pair[2])) for pair in pairs]


class Statement:
    """Runs when it is made. `result` is the columns and rows of a query."""

    def __init__(self, service, text, hints):
        self.service, self.hints, self.result, self.text = service, hints, None, ""
        text = whole(r"(.*?)\s*;", text)[1]
        for pattern, run in [
            (
                rf"CREATE TABLE (IF NOT EXISTS )?{TABLE} \((.*?)\)(?: PARTITIONED BY \((.*)\))?",
                self.create,
            ),
            (rf"CREATE (VIEW|EXTERNAL TABLE) {TABLE} \((.*)\)", self.create_other),
            (rf"DROP TABLE IF EXISTS {TABLE}", self.drop),
            (
                rf"ALTER TABLE {TABLE} ADD COLUMNS IF NOT EXISTS \((.*)\)",
                self.add_columns,
            ),
            (rf"ALTER TABLE {TABLE} ADD IF NOT EXISTS{PARTITION}", self.add_partition),
            (rf"ALTER TABLE {TABLE} DROP{PARTITION}", self.drop_partition),
            (rf"TRUNCATE TABLE {TABLE}{PARTITION}", self.truncate),
            (rf"INSERT INTO {TABLE}{PARTITION} (VALUES .*)", self.insert),
            (r"SHOW TABLES", self.show),
            (rf"SELECT \* FROM {TABLE}", self.select_all),
        ]:
            if match := re.fullmatch(pattern, text, re.IGNORECASE | re.DOTALL):
                run(*match.groups())
                return
        self.select(whole(r"SELECT\b.*", text)[0])

    def name(self, text):
        *above, name = map(unquote, re.findall(NAME, text))
        schema = self.service.settings.schema
        three_tiers = self.hints.get("odps.namespace.schema") == "true"
        if above:
            found = above == ([PROJECT, schema] if three_tiers else [PROJECT])
        else:
            found = self.hints.get("odps.default.schema") == schema
        if not found or three_tiers != bool(schema):
            raise failure(f"ODPS-0130131:Table not found - {text}")
        return name

    def table(self, text):
        return self.service.table(self.name(text))

    def columns(self, text):
        columns = []
        for part in commas(text) if text else []:
            name, kind, required = whole(rf"({NAME}) (.*?)( NOT NULL)?", part).groups()
            new_types = self.hints.get("odps.sql.type.system.odps2") == "true"
            if not new_types and not re.fullmatch(LEGACY_TYPES, kind, re.IGNORECASE):
                raise failure(f"ODPS-0130071:Semantic analysis exception - {kind} is not enabled")
            for member in re.findall(rf"({NAME}):", kind):
                unquote(member)
            columns.append(Column(unquote(name), types.validate_data_type(kind), not required))
        return columns

    def create(self, if_missing, name, columns, keys):
        name = self.name(name)
        if name in self.service.tables and not if_missing:
            raise failure(f"ODPS-0130211:Table or view already exists - {name}")
        self.service.tables.setdefault(name, Table(name, self.columns(columns), self.columns(keys)))

    def create_other(self, kind, name, columns):
        kind = "VIRTUAL_VIEW" if kind.upper() == "VIEW" else "EXTERNAL_TABLE"
        name = self.name(name)
        self.service.tables[name] = Table(name, self.columns(columns), kind=kind)

    def drop(self, name):
        self.service.tables.pop(self.name(name), None)

    def add_columns(self, name, columns):
        table = self.table(name)
        known = {column.name for column in table.columns}
        table.columns += [column for column in self.columns(columns) if column.name not in known]

    def partition(self, name, spec):
        table = self.table(name)
        return table, table.values(levels(spec) if spec else [])

    def add_partition(self, name, spec):
        table, values = self.partition(name, spec)
        table.add_partition(values)

    def drop_partition(self, name, spec):
        table, values = self.partition(name, spec)
        table.rows(values)
        del table.partitions[values]

    def truncate(self, name, spec):
        table, values = self.partition(name, spec)
        table.rows(values).clear()

    def insert(self, name, spec, rows):
        table, values = self.partition(name, spec)
        block = records.encode(sqlite3.connect(":memory:").execute(rows), table.columns)
        table.add_partition(values)
        table.rows(values).extend(records.split(block, table.columns))

    def show(self):
        self.text = "".join(f"ALIYUN$test:{name}\n" for name in sorted(self.service.tables))

    def select_all(self, name):
        table = self.table(name)
        if table.keys:
            return self.select(f"SELECT * FROM {name}")
        self.result = (list(table.columns), list(table.rows(())))

    def select(self, query):
        database = sqlite3.connect(":memory:")
        for name in set(re.findall(rf"\bFROM {TABLE}", query, re.IGNORECASE)):
            table = self.table(name)
            names = [f'"{column.name}"' for column in table.columns + table.keys]
            database.execute(f'CREATE TABLE "{table.name}" ({",".join(names)})')
            for values, rows in table.partitions.items():
                block = records.join(rows, range(len(table.columns)))
                for row in records.decode(block, table.columns):
                    row = [v if isinstance(v, int | float | None) else str(v) for v in row]
                    marks = ",".join("?" * len(names))
                    database.execute(
                        f'INSERT INTO "{table.name}" VALUES ({marks})', [*row, *values]
                    )
        try:
            cursor = database.execute(query)
        except sqlite3.Error as error:
            raise failure(f"ODPS-0130071:Semantic analysis exception - {error}") from error
        rows, columns = cursor.fetchall(), []
        for index, (name, *_) in enumerate(cursor.description):
            first = next((row[index] for row in rows if row[index] is not None), "")
            kind = {int: types.bigint, float: types.double}.get(type(first), types.string)
            columns.append(Column(name if name.isidentifier() else f"_c{index}", kind))
        self.result = (columns, records.split(records.encode(rows, columns), columns))
