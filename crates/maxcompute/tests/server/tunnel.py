"""Tunnel's calls. Each takes the service and the call, and gives a body and headers."""

import json
import uuid
import zlib

import records
import snappy
from model import BLOCK_IDS, CELL_BYTES, SESSION_SECONDS, Refusal

SNAPPY = "x-snappy-framed"


def route(call):
    for method, key, kind, run in [
        ("POST", "uploads", "create", create),
        ("PUT", "blockid", "block", put),
        ("GET", "uploadid", "status", status),
        ("POST", "uploadid", "commit", commit),
        ("POST", "downloads", "download", open_download),
        ("GET", "data", "data", data),
        ("GET", "downloadid", "download status", download_status),
    ]:
        if call.method == method and key in call.query:
            return kind, run
    raise Refusal(404, "", "Not Found")


def find(service, call):
    """The table and the values of the partition."""
    schema = service.settings.schema
    if call.path[:-1] != (["schemas", schema, "tables"] if schema else ["tables"]):
        raise Refusal(404, "NoSuchTable", "The specified table is not in that schema.")
    table = service.table(call.path[-1])
    if table.kind != "MANAGED_TABLE":
        raise Refusal(400, "InvalidArgument", f"Tunnel does not support a {table.kind}")
    spec = call.query.get("partition")
    levels = [level.partition("=")[::2] for level in spec.split(",")] if spec else []
    return table, table.values(levels)


class Upload:
    def __init__(self, service, table, values, overwrite):
        self.id, self.table, self.values, self.overwrite = (
            uuid.uuid4().hex,
            table,
            values,
            overwrite,
        )
        self.columns, self.schema = list(table.columns), table.describe("nullable")
        self.expires = service.now() + SESSION_SECONDS
        self.status, self.blocks = "normal", {}

    def describe(self, service):
        counted = service.does("counts the rows of blocks") and not service.settings.discard
        blocks = [
            {"BlockID": block} | ({"RecordCount": len(rows)} if counted else {})
            for block, rows in self.blocks.items()
        ]
        reply = {
            "UploadID": self.id,
            "Status": self.status.upper() if service.settings.contrary else self.status,
            "Schema": self.schema,
            "MaxFieldSize": CELL_BYTES,
            "IsOverwrite": self.overwrite,
            "UploadedBlockList": blocks,
        }
        transform = not service.does("leaves dates alone")
        return json.dumps(reply), {"odps-tunnel-date-transform": json.dumps(transform)}

    def apply(self, service):
        rows = [row for block in sorted(self.blocks) for row in self.blocks[block]]
        if self.overwrite and (rows or service.does("clears on an empty overwrite")):
            self.table.rows(self.values).clear()
        self.table.rows(self.values).extend(rows)
        self.status = "closed"

    def require_open(self):
        if self.status != "normal":
            raise Refusal(409, "StatusConflict", f"The upload is {self.status}.")


def session(service, call):
    table, values = find(service, call)
    upload = service.uploads.get(call.query["uploadid"])
    if upload and service.now() > upload.expires:
        upload.status = "expired"
        if not service.does("remembers expired sessions"):
            upload = None
    if not upload or (upload.table, upload.values) != (table, values):
        raise Refusal(404, "NoSuchUpload", "The specified upload does not exist.")
    return upload


def create(service, call):
    table, values = find(service, call)
    if "create_partition" in call.query and service.does("creates partitions through Tunnel"):
        table.add_partition(values)
    table.rows(values)
    overwrite = call.query.get("overwrite") == "true" and not service.settings.ignores_overwrite
    upload = Upload(service, table, values, overwrite)
    service.uploads[upload.id] = upload
    return upload.describe(service)


def put(service, call):
    upload, block = session(service, call), int(call.query["blockid"])
    upload.require_open()
    reused = block in upload.blocks and not service.does("lets a block id be used again")
    if reused or not 0 <= block < BLOCK_IDS:
        raise Refusal(400, "InvalidBlockID", f"The block id {block} cannot be used.")
    if "Content-Length" in call.headers and not service.does("takes a block of fixed length"):
        raise Refusal(400, "InvalidArgument", "A block must be sent in chunks.")
    if service.settings.discard:
        upload.blocks[block] = []
        return "", {}
    inflate = {None: bytes, "deflate": zlib.decompress, SNAPPY: unframe}
    raw = inflate[call.headers.get("Content-Encoding")](call.body)
    decoded, rows = (
        records.decode(raw, upload.columns),
        records.split(raw, upload.columns),
    )
    assert len(decoded) == len(rows)
    upload.blocks[block] = rows
    return "", {}


def unframe(body):
    decompressor = snappy.StreamDecompressor()
    return decompressor.decompress(body) + (decompressor.flush() or b"")


def status(service, call):
    upload = session(service, call)
    reply = upload.describe(service)
    if upload.status == "committing":
        upload.apply(service)
    return reply


def commit(service, call):
    upload = session(service, call)
    if upload.status == "closed" and service.does("accepts a second commit"):
        return upload.describe(service)
    upload.require_open()
    upload.table.rows(upload.values)
    if service.does("commits at once"):
        upload.apply(service)
    else:
        upload.status = "committing"
    return upload.describe(service)


def open_download(service, call):
    if call.path[0] == "instances":
        result = service.instances[call.path[1]]["outcome"].result
        if not result:
            raise Refusal(400, "InstanceTypeNotSupported", "Non select query not supported.")
        columns, rows = result
        if "instance_tunnel_limit_enabled" in call.query:
            rows = rows[:10_000]
        elif service.settings.protected:
            raise Refusal(403, "NoPermission", "You have no privilege 'odps:Download'.")
    else:
        table, values = find(service, call)
        columns, rows = table.columns, table.rows(values)
    name = call.query["downloadid"] = uuid.uuid4().hex
    service.downloads[name] = (list(columns), list(rows))
    if "asyncmode" in call.query and not service.does("opens downloads at once"):
        return json.dumps({"DownloadID": name, "Status": "initiating", "RecordCount": -1}), {}
    return download_status(service, call)


def download_status(service, call):
    columns, rows = service.downloads[call.query["downloadid"]]
    reply = {
        "DownloadID": call.query["downloadid"],
        "Status": "normal",
        "RecordCount": len(rows),
        "Schema": {
            "columns": [c.describe("nullable") for c in columns],
            "partitionKeys": [],
        },
    }
    return json.dumps(reply), {}


def data(service, call):
    columns, rows = service.downloads[call.query["downloadid"]]
    start, count = map(int, call.query["rowrange"].strip("()").split(","))
    names = [column.name for column in columns]
    wanted = call.query["columns"].split(",") if "columns" in call.query else names
    block = records.join(
        rows[start : start + count],
        [names.index(name) for name in wanted],
        metrics=not service.does("sends no metrics"),
    )
    if call.headers.get("Accept-Encoding") == SNAPPY and service.does("compresses downloads"):
        return snappy.StreamCompressor().compress(block), {"Content-Encoding": SNAPPY}
    return block, {}
