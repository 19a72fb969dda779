"""Tunnel's record blocks. pyodps decodes them; `split` checks what pyodps lets through."""

import io
import struct

from model import CELL_BYTES, Refusal
from odps import options, types
from odps.models import Record, TableSchema
from odps.tunnel.checksum import Checksum
from odps.tunnel.io.reader import TunnelRecordReader
from odps.tunnel.io.writer import BaseRecordWriter
from odps.tunnel.wireconstants import ProtoWireConstants as Wire

options.tunnel.require_stream_footer = True
options.local_timezone = False
options.allow_antique_date = True

DATETIME_MS = (-62167305600000, 253402387200000)
RANGES = {
    "tinyint": (-(2**7), 2**7 - 1),
    "smallint": (-(2**15), 2**15 - 1),
    "int": (-(2**31), 2**31 - 1),
    "bigint": (-(2**63) + 1, 2**63 - 1),
    "date": (-719162, 2932896),
    "datetime": DATETIME_MS,
}
FIXED = {"boolean": 1, "float": 4, "double": 8}
WIRE_TYPES = {"boolean": 0, "float": 5, "double": 1} | dict.fromkeys(RANGES, 0)


def odps_schema(columns):
    schema = TableSchema(columns=[types.Column(column.name, column.type) for column in columns])
    schema.build_snapshot()
    return schema


def decode(block, columns):
    """The values of a block's rows, as pyodps reads them."""
    try:
        reader = TunnelRecordReader(odps_schema(columns), lambda *_, **__: io.BytesIO(block))
        return [record.values for record in iter(reader.read, None)]
    except Exception as error:
        raise Refusal(400, "InvalidArgument", f"pyodps cannot read the block: {error!r}") from error


def encode(rows, columns):
    """A block, as pyodps writes it."""
    schema, stream = odps_schema(columns), io.BytesIO()
    stream.close = lambda: None
    writer = BaseRecordWriter(schema, stream)
    for row in rows:
        writer.write(Record(schema=schema, values=list(row)))
    writer.close()
    return stream.getvalue()


def require(holds, otherwise):
    if not holds:
        raise Refusal(400, "InvalidArgument", otherwise)


class Cursor:
    def __init__(self, block):
        self.block, self.at, self.summed = block, 0, []

    def varint(self):
        value = shift = 0
        while True:
            byte = self.block[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def integer(self, layout, least, most):
        value = self.varint()
        value = (value >> 1) ^ -(value & 1)
        require(least <= value <= most, f"{value} is out of its column's range")
        self.summed.append(struct.pack(layout, value))

    def take(self, count):
        self.summed.append(self.block[self.at : self.at + count])
        self.at += count

    def value(self, kind, name):
        if name in RANGES:
            self.integer("<q", *RANGES[name])
        elif name in FIXED:
            self.take(FIXED[name])
        elif name in ("timestamp", "timestamp_ntz"):
            self.integer("<q", DATETIME_MS[0] // 1000, DATETIME_MS[1] // 1000)
            self.integer("<i", 0, 999_999_999)
        elif isinstance(kind, types.Array):
            self.items([kind.value_type] * self.varint())
        elif isinstance(kind, types.Map):
            self.items([kind.key_type] * self.varint())
            self.items([kind.value_type] * self.varint())
        elif isinstance(kind, types.Struct):
            self.items(kind.field_types.values())
        else:
            length = self.varint()
            require(length <= CELL_BYTES, f"a cell of {length} bytes is too long")
            self.take(length)

    def items(self, kinds):
        for kind in kinds:
            if not self.varint():
                self.value(kind, kind.name)


def split(block, columns):
    """Each row as a dictionary from a column's position to its wire type, its bytes and the bytes
    that its checksum covers. Kept so, a value is downloaded exactly as it was uploaded."""
    cursor, rows, row = Cursor(block), [], {}
    kinds = [(column.type, column.type.name) for column in columns]
    required = {index for index, column in enumerate(columns) if not column.nullable}
    while (tag := cursor.varint()) != Wire.TUNNEL_META_COUNT << 3:
        if tag == Wire.TUNNEL_END_RECORD << 3:
            cursor.varint()
            require(required <= row.keys(), "a NOT NULL column has no value")
            rows.append(row)
            row = {}
            continue
        index, start, cursor.summed = (tag >> 3) - 1, cursor.at, []
        kind, name = kinds[index]
        require(tag & 7 == WIRE_TYPES.get(name, 2), f"wire type {tag & 7} for a {name}")
        cursor.value(kind, name)
        row[index] = (tag & 7, block[start : cursor.at], b"".join(cursor.summed))
    for _ in ("count", "tag", "checksum"):
        cursor.varint()
    require(cursor.at == len(block), "bytes follow the end of the block")
    return rows


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out) + bytes([value])


def checksum(data):
    crc = Checksum()
    crc.update(data)
    return crc.getvalue() & 0xFFFFFFFF


def join(rows, positions, metrics=False):
    """A block of those columns of rows that `split` gave."""
    out, checksums = [], []
    for row in rows:
        summed = []
        for field, position in enumerate(positions, 1):
            if position in row:
                wire_type, data, covered = row[position]
                out += [varint(field << 3 | wire_type), data]
                summed += [struct.pack("<i", field), covered]
        crc = checksum(b"".join(summed))
        out += [varint(Wire.TUNNEL_END_RECORD << 3), varint(crc)]
        checksums.append(struct.pack("<I", crc))
    out += [varint(Wire.TUNNEL_META_COUNT << 3), varint(len(rows) << 1)]
    if metrics:
        out += [
            varint(1 << 3 | 2),
            varint(2),
            b"{}",
            varint(Wire.TUNNEL_END_METRICS << 3),
        ]
        out.append(varint(checksum(struct.pack("<i", 1) + b"{}")))
    out += [
        varint(Wire.TUNNEL_META_CHECKSUM << 3),
        varint(checksum(b"".join(checksums))),
    ]
    return b"".join(out)
