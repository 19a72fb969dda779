"""What a test can do to a service besides using it."""

import dataclasses
import datetime
import decimal
import math
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

import front
import model
import sql
from odps import ODPS, types
from odps.tunnel import TableTunnel

listeners = {}


def handle(path, body):
    if path == "/services":
        return start(model.Settings(**body))
    _, _, port, action = path.split("/")
    listener = listeners[int(port)]
    service = listener.service
    if action == "stop":
        threading.Thread(target=stop, args=[listeners.pop(int(port))]).start()
        return None
    if action == "read":
        return read(service, body)
    with service.lock:
        match action:
            case "settings":
                service.settings = dataclasses.replace(service.settings, **body)
            case "fault":
                service.faults.append(body)
            case "heal":
                service.faults.clear()
            case "advance":
                service.skipped += body
            case "sql":
                sql.Statement(service, f"{body};", hints(service))
            case "partitions":
                table = service.table(body)
                return [spec(table, values) for values in sorted(table.partitions)]
            case "report":
                return {
                    "calls": service.calls,
                    "most_at_once": service.most_at_once,
                    "statements": service.statements,
                    "tables": sorted(service.tables),
                    "faults_due": sum(fault["times"] for fault in service.faults),
                }
            case _:
                raise ValueError(action)
    return None


def start(settings):
    service = model.Service(settings)
    listener, certificate = front.Listener(service), None
    if settings.tls:
        context, certificate = self_signed()
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
    listeners[listener.server_port] = listener
    service.host = f"127.0.0.1:{listener.server_port}"
    threading.Thread(target=listener.serve_forever, daemon=True).start()
    endpoint = f"{'https' if settings.tls else 'http'}://{service.host}/api"
    return {
        "port": listener.server_port,
        "endpoint": endpoint,
        "certificate": certificate,
    }


def stop(listener):
    listener.shutdown()
    listener.socket.close()


def self_signed():
    with tempfile.TemporaryDirectory() as folder:
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key "
            "-out certificate -subj /CN=test -addext subjectAltName=IP:127.0.0.1 "
            "-addext basicConstraints=critical,CA:FALSE"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(Path(folder, "certificate"), Path(folder, "key"))
        return context, Path(folder, "certificate").read_text()


def hints(service):
    found = {"odps.sql.type.system.odps2": "true"}
    if schema := service.settings.schema:
        found |= {"odps.namespace.schema": "true", "odps.default.schema": schema}
    return found


def spec(table, values):
    return ",".join(f"{key.name}={value}" for key, value in zip(table.keys, values, strict=True))


def read(service, name):
    """Every row of a table, downloaded by pyodps as a client."""
    odps = ODPS(
        model.ACCESS_KEY_ID,
        model.ACCESS_KEY_SECRET,
        project=model.PROJECT,
        endpoint=f"http://{service.host}/api",
        tunnel_endpoint=f"http://{service.host}",
    )
    tunnel = TableTunnel(odps, endpoint=f"http://{service.host}", quota_name=service.settings.quota)
    table, rows = service.table(name), []
    for values in sorted(table.partitions):
        session = tunnel.create_download_session(
            name,
            partition_spec=spec(table, values) or None,
            schema=service.settings.schema,
            async_mode=False,
        )
        levels = {key.name: value for key, value in zip(table.keys, values, strict=True)}
        with session.open_record_reader(0, session.count) as reader:
            for record in reader:
                cells = zip(table.columns, record.values, strict=True)
                rows.append({c.name: plain(value, c.type) for c, value in cells} | levels)
    return rows


def plain(value, kind):
    """A value as JSON: bytes in hex, decimals and times as text, and a map as its pairs."""
    if value is None or kind == types.json:
        return value
    if isinstance(kind, types.Array):
        return [plain(item, kind.value_type) for item in value]
    if isinstance(kind, types.Map):
        return [[plain(k, kind.key_type), plain(v, kind.value_type)] for k, v in value.items()]
    if isinstance(kind, types.Struct):
        members = zip(kind.field_types.items(), value, strict=True)
        return {name: plain(item, member) for (name, member), item in members}
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
