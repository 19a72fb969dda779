"""The HTTP side of a service: signatures, limits and injected faults."""

import contextlib
import dataclasses
import json
import re
import socket
import time
import traceback
import types
import uuid
from email.message import Message
from email.utils import formatdate, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit
from xml.sax.saxutils import escape

import model
import rest
import tunnel
from model import Refusal
from odps.accounts import CloudAccount


@dataclasses.dataclass
class Call:
    method: str
    is_rest: bool
    # What follows /projects/p.
    path: list
    query: dict
    headers: Message
    body: bytes = b""


class Hangup(Exception):
    """The connection is to be closed with no reply."""


class Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), Handler)
        self.service = service

    def handle_error(self, *_):
        """Tests kill clients in the middle of requests."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = model.IDLE_SECONDS
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def date_time_string(self, _=None):
        return formatdate(self.clock(), usegmt=True)

    def clock(self):
        return time.time() + self.server.service.settings.clock_ahead

    def serve(self):
        self.request_id, self.unread = f"req-{uuid.uuid4().hex[:12]}", True
        try:
            status, (body, headers) = 200, self.answer(self.server.service)
        except (Hangup, ConnectionError):
            self.close_connection = True
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        except Refusal as refusal:
            status, body, headers = refusal.status, self.error_body(refusal), {}
        except Exception:  # noqa: BLE001 - the test shows it
            refusal = Refusal(400, "TestServerFault", traceback.format_exc())
            status, body, headers = 400, self.error_body(refusal), {}
        self.read_body()
        body = body.encode() if isinstance(body, str) else body
        self.send_response(201 if "Location" in headers else status)
        headers |= {"x-odps-request-id": self.request_id, "Content-Length": len(body)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = serve

    def error_body(self, refusal):
        if not refusal.code:
            return f"<html><body>{refusal.message}</body></html>"
        fields = {
            "Code": refusal.code,
            "Message": refusal.message,
            "RequestId": self.request_id,
        }
        if not self.path.startswith("/api/"):
            return json.dumps(fields)
        elements = "".join(f"<{key}>{escape(text)}</{key}>" for key, text in fields.items())
        return f"<Error>{elements}<HostId>loopback</HostId></Error>"

    def chunks(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while True:
            if not (line := self.rfile.readline()):
                raise Hangup
            chunk = self.rfile.read(int(line, 16))
            self.rfile.readline()
            if not chunk:
                return
            yield chunk

    def read_body(self, is_block=False):
        if not self.unread:
            return b""
        self.unread, started = False, time.monotonic()
        if is_block and self.server.service.settings.discard:
            for _ in self.chunks():
                pass
            return b""
        body = b"".join(self.chunks())
        if is_block:
            time.sleep(
                max(
                    0,
                    started + len(body) / model.BLOCK_BYTES_PER_SECOND - time.monotonic(),
                )
            )
        return body

    def answer(self, service):
        url = urlsplit(self.path)
        path, query = url.path.removeprefix("/api"), dict(parse_qsl(url.query, True))
        # The tests read tables back through pyodps, which their faults are not meant for.
        is_reader = self.headers.get("User-Agent", "").startswith("pyodps")
        self.authenticate(service.settings, path, query, is_reader)
        if not path.startswith("/projects/"):
            raise Refusal(404, "", "Not Found")
        _, _, project, *below = path.split("/")
        if project != model.PROJECT:
            raise Refusal(404, "NoSuchObject", f"ODPS-0420111: Project not found - '{project}'.")
        call = Call(self.command, path != url.path, below, query, self.headers)
        kind, run = (rest if call.is_rest else tunnel).route(call)
        needs_quota = kind == "discover" or not call.is_rest
        if needs_quota and query.get("quotaName") != service.settings.quota:
            raise Refusal(400, "QuotaNotExist", "The specified quota does not exist.")
        table = below[-1].lower() if below else ""
        fault = {} if is_reader else next_fault(service, kind, table)
        with under_way(service, kind, table, counted=not is_reader):
            if fault.get("does") == "cut":
                raise Hangup
            call.body = self.read_body(kind == "block")
            if fault.get("does") == "meet":
                meet(service, kind, fault["others"])
            with service.lock:
                service.admit(kind, table)
                return suffer(service, fault, lambda: run(service, call))

    def authenticate(self, settings, path, query, is_reader):
        given = self.headers.get("Authorization", "")
        parts = re.fullmatch(r"ODPS ([^/:]+)(?:/\d{8}/([^/]+)/odps/aliyun_v4_request)?:.+", given)
        if not parts or parts[1] != model.ACCESS_KEY_ID:
            raise Refusal(401, "Unauthorized", "ODPS-0410013:The access id does not exist.")
        if ("v4" if parts[2] else "v2") not in settings.signatures and not is_reader:
            raise Refusal(400, "InvalidParameter", "ODPS-0410051:Invalid credentials")
        sent = parsedate_to_datetime(self.headers["Date"]).timestamp()
        if abs(sent - self.clock()) > model.SKEW_SECONDS:
            code = "RequestTimeTooSkewd" if settings.contrary else "RequestTimeTooSkewed"
            raise Refusal(403, code, "The request's time is too far from the server's.")
        token = self.headers.get("authorization-sts-token")
        if token != settings.security_token and not is_reader:
            raise Refusal(401, "Unauthorized", "The security token is invalid.")
        # pyodps decodes a query twice, so a value with + or & has to be encoded twice for it.
        twice = "&".join(f"{key}={quote(quote(v, ''), '')}" for key, v in query.items())
        request = types.SimpleNamespace(
            method=self.command, url=f"{path}?{twice}", headers=dict(self.headers)
        )
        request.headers["Date"] = self.headers["Date"]
        account = CloudAccount(model.ACCESS_KEY_ID, model.ACCESS_KEY_SECRET)
        day = parsedate_to_datetime(self.headers["Date"]).strftime("%Y%m%d")
        account.sign_request(request, "", parts[2])
        # pyodps takes a V4 signature's day from the clock, which may just have passed midnight.
        if request.headers["Authorization"] != given and not (
            parts[2] and f"/{day}/" in given and f"/{day}/" not in request.headers["Authorization"]
        ):
            raise Refusal(403, "SignatureNotMatch", "ODPS-0410042:Invalid signature value")


@contextlib.contextmanager
def under_way(service, kind, table, counted):
    with service.lock:
        service.calls[kind] += counted
        service.under_way[kind, table] += 1
        service.most_at_once[kind] = max(service.most_at_once[kind], service.under_way[kind, table])
    try:
        yield
    finally:
        with service.lock:
            service.under_way[kind, table] -= 1


def meet(service, kind, others):
    """Holds a call until so many others are under way beside it, for at most a minute."""
    until = time.monotonic() + 60
    while service.most_at_once[kind] <= others and time.monotonic() < until:
        time.sleep(0.01)


def next_fault(service, kind, table):
    with service.lock:
        for fault in service.faults:
            if fault["call"] == kind and fault["table"] in (None, table) and fault["times"]:
                if fault["skip"]:
                    fault["skip"] -= 1
                    continue
                fault["times"] -= 1
                return fault
    return {}


def suffer(service, fault, run):
    """Runs a call under the fault that is due, if any; see `Fault` in the Rust half."""
    gateway_timeout = Refusal(504, "", "504 Gateway Time-out")
    match fault.get("does"):
        case "throttle":
            raise service.busy()
        case "refuse":
            raise Refusal(fault["status"], fault["code"], "An injected fault.")
        case "lose_reply":
            run()
            raise Hangup
        case "time_out":
            run()
            raise gateway_timeout
        case "time_out_and_run_later":
            service.delayed = [2, run]
            raise gateway_timeout
        case "swallow":
            return "", {}
        case "expire":
            service.skipped += model.SESSION_SECONDS + 1
    if service.delayed:
        service.delayed[0] -= 1
        if not service.delayed[0]:
            late, service.delayed = service.delayed[1], None
            late()
    return run()
