"""An upstream server that does what each request's `_meta` says, also what no sound server would."""

import json
import os
import signal
import sys
import time

for line in sys.stdin:
    request = json.loads(line)
    script = request.get("params", {}).get("_meta", {})
    if "exit" in script:
        sys.exit(script["exit"])
    if "linger" in script:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        children = [os.getpid(), os.fork() or time.sleep(60) or os._exit(0)]
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": {"pids": children}}), flush=True)
        time.sleep(60)
    for text in script.get("print", []):
        print(text.replace("LARGE", "x" * (65 << 20)) if "LARGE" in text else text, flush=True)
    if "id" in request and "method" in request and "print" not in script:
        echo = {"got": request, "tokens": [name for name in os.environ if name.startswith("TRACEKIT_TOKEN")]}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": script.get("result", echo)}), flush=True)
