"""A scripted model on loopback. `python model.py SCRIPT REQUESTS COMMAND...` serves it while an agent runs.

SCRIPT is a JSON list of replies, each a list of server-sent events. REQUESTS gets what the agent sent for each.
"""

import json
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8111  # Always free, because each agent has a network namespace of its own.


def main(script, log, *command):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("an agent may only be started in a network namespace that has nothing but loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    replies, requests = json.loads(Path(script).read_text()), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if len(requests) > len(replies):
                self.send_error(400, "the script has ended")
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in replies[len(requests) - 1]:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    status = subprocess.run(command, stdin=subprocess.DEVNULL).returncode
    Path(log).write_text(json.dumps(requests))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
