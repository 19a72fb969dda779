"""A loopback MaxCompute for tests, which judges signatures and blocks with Alibaba's pyodps.

Run this folder with Python. It prints the address of its control listener, and ends when standard
input closes. `POST /services` with a JSON object of settings (see `model.Settings`) starts an empty
service with the project `p` and the keys `dummy-ak` and `dummy-secret`, and gives its endpoint. One
process holds many, because importing pyodps takes seconds. Settings given as an argument start one
at once, and its endpoint is printed instead.
"""

import json
import os
import sys
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import control


class Control(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, reply = 200, json.dumps(control.handle(self.path, body))
        except Exception:  # noqa: BLE001 - the test shows it
            status, reply = 500, traceback.format_exc()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 128
listener = ThreadingHTTPServer(("127.0.0.1", 0), Control)
threading.Thread(target=listener.serve_forever, daemon=True).start()
if sys.argv[1:]:
    print(control.handle("/services", json.loads(sys.argv[1]))["endpoint"], flush=True)
else:
    print(f"control http://127.0.0.1:{listener.server_port}", flush=True)
sys.stdin.read()
os._exit(0)
