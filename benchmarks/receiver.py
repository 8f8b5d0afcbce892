#!/usr/bin/env python3
"""Compare `tracekit serve` with what one Python process can send through the OpenTelemetry SDK. Linux only.

First the SDK makes, encodes and posts the spans of make_corpus.py as fast as it can. Then prepared requests, each
time with new trace ids, are sent at a multiple of that rate. Linting keeps up if the last planted fault is printed
soon after the time that the receiver waits for late spans.
"""

import argparse
import http.client
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from make_corpus import SPANS_PER_BATCH, interleaved, otlp_run
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import set_span_in_context

from tracekit.servers.otlp.linter import SETTLE_SECONDS

RUNS = 2000
MARK = b"\xfe\xed\xfa\xce\xca\xfe\xbe\xef"  # Half of each trace id, replaced whenever the requests are sent again.


class MarkedIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return int.from_bytes(MARK + random.randbytes(8), "big")


class Agent:
    """Plays the corpus's runs through the SDK."""

    def __init__(self, sessions: bool) -> None:
        rng, self.truth = random.Random(1), Counter[str]()
        self.runs = [[self._plain(span) for span in otlp_run(rng, number, self.truth)] for number in range(RUNS)]
        for number, run in enumerate(self.runs if sessions else ()):
            run[-1][3]["session.id"] = f"session-{number}"
        self.finished = InMemorySpanExporter()
        provider = TracerProvider(id_generator=MarkedIds())
        provider.add_span_processor(SimpleSpanProcessor(self.finished))
        self.tracer = provider.get_tracer("loan")

    @staticmethod
    def _plain(span: dict) -> tuple:
        values = {
            each["key"]: each["value"].get("stringValue") or int(each["value"]["intValue"])
            for each in span["attributes"]
        }
        return span["name"], int(span["startTimeUnixNano"]), int(span["endTimeUnixNano"]), values

    def play(self, number: int) -> tuple:
        *calls, (name, start, root_end, values) = self.runs[number % RUNS]
        root = self.tracer.start_span(name, start_time=start, attributes=values)
        inside = set_span_in_context(root)
        for name, start, end, values in calls:
            self.tracer.start_span(name, inside, start_time=start, attributes=values).end(end)
        root.end(root_end)
        spans = self.finished.get_finished_spans()
        self.finished.clear()
        return spans


@contextmanager
def receiver() -> Iterator[tuple[subprocess.Popen, int]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "tracekit", "serve", "--rules", "loan", "--port", "0", "--out", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            try:
                yield process, int(re.search(r":(\d+);", process.stderr.readline())[1])
            finally:
                process.kill()


def sdk_rate(agent: Agent, seconds: float = 5) -> float:
    """Spans per second of the sender's own CPU time, so that neither the receiver nor other work slows the figure."""
    with receiver() as (_, port):
        exporter, batch, sent = OTLPSpanExporter(f"http://127.0.0.1:{port}/v1/traces"), [], 0
        start = time.process_time()
        for number in count():
            batch += agent.play(number)
            if len(batch) >= SPANS_PER_BATCH:
                exporter.export(batch)
                sent, batch = sent + len(batch), []
                if (spent := time.process_time() - start) > seconds:
                    return sent / spent
    raise AssertionError


def usage(process: subprocess.Popen) -> tuple[int, float]:
    """Its memory in MB, and its CPU seconds."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") >> 20, ticks / os.sysconf("SC_CLK_TCK")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--times", type=float, default=3.1, help="the multiple of the SDK's rate to send")
    parser.add_argument("--sessions", action="store_true", help="give each run a session id, which costs more")
    args = parser.parse_args()
    agent = Agent(args.sessions)
    spans = list(interleaved(agent.play, RUNS, random.Random(1)))
    batches = [spans[at : at + SPANS_PER_BATCH] for at in range(0, len(spans), SPANS_PER_BATCH)]
    requests = [encode_spans(batch).SerializeToString() for batch in batches]
    per_round = len(spans)
    del spans, batches
    one = sdk_rate(agent)
    print(f"one SDK process: {one:,.0f} spans/s; load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    rounds = int(one * args.times * args.seconds / per_round) + 1
    total, planted = rounds * len(requests), rounds * agent.truth["illegal_transitions"]

    with receiver() as (process, port):
        all_told, memory = threading.Event(), {}

        def listen() -> None:
            for number, _ in enumerate((line for line in process.stdout if line.startswith("error[")), 1):
                memory[number * 4 // planted] = usage(process)[0]
                if number == planted:
                    all_told.set()
                    break

        def send(number: int) -> None:
            time.sleep(max(0, start + args.seconds * number / total - time.monotonic()))
            turn, index = divmod(number, len(requests))
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
                data = requests[index].replace(MARK, (turn + 1).to_bytes(8, "big"))
                connection.request("POST", "/v1/traces", data, {"Content-Type": "application/x-protobuf"})
                assert connection.getresponse().status == 200

        threading.Thread(target=listen, daemon=True).start()
        start, cpu = time.monotonic(), usage(process)[1]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(send, range(total)))
        took = time.monotonic() - start
        if not all_told.wait(300):
            sys.exit("the receiver did not print every planted fault")
        behind, cpu = time.monotonic() - start - took - SETTLE_SECONDS, usage(process)[1] - cpu
        process.terminate()
        verdict = process.stdout.read().splitlines()[-1]
    rate = rounds * per_round / took
    print(f"receiver: {rate:,.0f} spans/s for {took:.0f} s, {rate / one:.1f} times as many, in {cpu:.0f} s of CPU")
    print(f"the last finding came {behind:.1f} s after it was due; load average {os.getloadavg()[0]:.1f}")
    print(f"memory by quarter: {', '.join(str(memory[quarter]) for quarter in range(4))} MB")
    print(f"{verdict}; sent {rounds * RUNS:,} runs, {planted:,} with a fault")


if __name__ == "__main__":
    main()
