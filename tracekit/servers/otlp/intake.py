"""What a receiver stores and refuses, by either protocol. Any thread may call it."""

import threading
from collections import Counter

from tracekit.read.io.limits import MAX_RECORD_BYTES, megabytes
from tracekit.servers.access import RequestError
from tracekit.servers.otlp.messages import SIGNALS, ExportRequest
from tracekit.servers.otlp.store import Note, RequestStore
from tracekit.wording import count, listing

MAX_BODY_BYTES = 64 << 20
TOO_LARGE = f"the body is larger than {megabytes(MAX_BODY_BYTES)}; send smaller batches"
_MAX_CAUSES = 50


class Intake:
    def __init__(self, store: RequestStore, note: Note) -> None:
        self._store, self._note, self._lock = store, note, threading.Lock()
        self._received = Counter[str]()
        self._refused = Counter[str]()

    def save(self, message: ExportRequest, signal: str) -> None:
        """Returns once the message is on disk."""
        if len(message.data) > MAX_RECORD_BYTES:
            raise RequestError(413, TOO_LARGE)
        try:
            if message.records and signal != "metrics":
                self._store.append(message.data)
        except OSError as error:
            fix = "free some space, or start again with another --out"
            raise RequestError(503, f"cannot write the spans: {error.strerror}; {fix}") from None
        with self._lock:
            self._received[signal] += message.records

    def refuse(self, refusal: RequestError, signal: str | None) -> None:
        """Count a request that may have held spans or logs."""
        if signal == "metrics":
            return
        with self._lock:
            cause = str(refusal)
            if cause not in self._refused and len(self._refused) >= _MAX_CAUSES:
                cause = "other causes"
            if cause not in self._refused:
                self._note([f"refused a request: {cause}"])
            self._refused[cause] += 1

    def summary_lines(self) -> list[str]:
        stored = [count(self._received[signal], SIGNALS[signal]) for signal in ("traces", "logs")]
        lines = [f"received {listing(stored, 'and')}"]
        if metrics := self._received["metrics"]:
            lines.append(f"skipped {count(metrics, 'metric')}, which no rule reads")
        return lines + [f"refused {count(number, 'request')}: {cause}" for cause, number in self._refused.items()]

    def losses(self) -> list[str]:
        """Why what was stored cannot pass."""
        return [
            f"the runs may be incomplete, since the receiver refused {count(number, 'request')}: {cause}"
            for cause, number in self._refused.items()
        ]
