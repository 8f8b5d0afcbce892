"""A real Ray cluster of two nodes and a real S3 server, both on loopback, give what one process gives.

It is one test of many parts, so that the servers start once however the tests are shared among processes.
"""

import contextlib
import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from importlib.util import find_spec
from unittest.mock import patch

import polars as pl
import pytest

import tracekit
from tests.support.cases import RECORDINGS, SAMPLES
from tests.support.layouts import assert_same, random_events, random_spans, told
from tracekit.execute import cluster

pytestmark = [
    pytest.mark.external,
    pytest.mark.skipif(
        not (find_spec("ray") and find_spec("s3fs") and shutil.which("weed")), reason="run `make cluster-tools`"
    ),
]
KEYS = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up-too", "AWS_EC2_METADATA_DISABLED": "true"}
LOOPBACK_RAY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
LOAN = SAMPLES / "loan"


def free_ports(number):
    with contextlib.ExitStack() as held:
        return [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(number)]


def command(*arguments, **settings):
    line = [sys.executable, "-m", "tracekit", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | settings, timeout=120)


@contextlib.contextmanager
def s3_server(folder):
    import s3fs

    user = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
    users = {"identities": [{"name": "test", "credentials": [user], "actions": ["Admin", "Read", "Write", "List"]}]}
    folder.mkdir()
    (folder / "users.json").write_text(json.dumps(users))
    names = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    line = "weed server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -s3 -s3.config=users.json -s3.port.iceberg=0"
    line += " -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0"
    line = [*line.split(), *(f"{name}={port}" for name, port in ports.items())]
    # A name, and not a number, so that the client has to look it up as it does with a real service.
    settings = KEYS | {"AWS_ENDPOINT_URL": f"http://localhost:{ports['-s3.port']}"}
    with (
        patch.dict(os.environ, settings),
        open(folder / "log", "w") as log,
        subprocess.Popen(line, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            deadline = time.monotonic() + 90
            while True:
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", ports["-s3.port"])):
                    break
                assert server.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            storage = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
            storage.mkdir("traces")
            storage.mkdir("spill")
            yield storage
        finally:
            server.kill()


@contextlib.contextmanager
def two_nodes():
    with patch.dict(os.environ, LOOPBACK_RAY):
        import ray
        from ray.cluster_utils import Cluster

        nodes = Cluster()
        try:
            # That server would ask the clouds' metadata addresses.
            with patch("ray._private.node.Node.start_api_server"):
                for _ in range(2):
                    nodes.add_node(num_cpus=1, include_dashboard=False, object_store_memory=100 << 20)
            with patch.dict(os.environ, RAY_ADDRESS=nodes.address):
                yield ray
        finally:
            ray.shutdown()
            nodes.shutdown()


def uploaded(storage, folder, name):
    storage.put(str(folder), f"traces/{name}", recursive=True)
    return f"s3://traces/{name}"


def moved(tables, folder, address):
    """What was found in a folder, as it would read at an address."""
    there = pl.col(pl.String).str.replace_all(str(folder), address, literal=True)
    frames = {name: each.with_columns(there) for name, each in tables.items() if isinstance(each, pl.DataFrame)}
    words = json.dumps({name: each for name, each in tables.items() if name not in frames})
    return frames | json.loads(words.replace(str(folder), address))


def inputs_on_s3(storage, tmp_path):
    folder = tmp_path / "mixed"
    shutil.copytree(LOAN, folder / "deep")
    (folder / "packed.jsonl.gz").write_bytes(gzip.compress((RECORDINGS / "langgraph-fanout.jsonl").read_bytes()))
    pl.DataFrame({"run_id": ["p", "p"], "state": ["a", "b"]}).write_parquet(folder / "table.parquet")
    (folder / "odd [1] name.jsonl").write_text('{"run_id": "q", "state": "a"}\n')
    (folder / ".hidden.jsonl").write_text('{"run_id": "h", "state": "a"}\n')
    (folder / "empty.jsonl").touch()
    address = uploaded(storage, folder, "mixed")
    for part in ("", "/", "/deep/adk-ok.jsonl", "/deep/*-ok.jsonl", "/**/*.gz", "/*.jsonl", "/odd [1] name.jsonl"):
        assert_same(told(address + part), moved(told(f"{folder}{part}"), folder, address))


def spill_on_s3(storage, tmp_path):
    assert_same(told(LOAN, "loan", memory="1KB", spill="s3://spill/here/"), told(LOAN, "loan"))
    assert command("lint", LOAN, "-r", "loan", "--memory", "1KB", "--spill", "s3://spill").returncode == 1
    # By the time that this program ends, the server's name has to be looked up again.
    program = f"""import time, tracekit
runs = tracekit.load({str(LOAN)!r}, memory="1KB", spill="s3://spill")
time.sleep(13)"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr, storage.find("spill")) == (0, "", [])


def mistakes_with_s3(storage, tmp_path):
    for options, said in [
        ({"traces": "s3://absent/day"}, "s3://absent/day: no such bucket or file; check the address"),
        ({"traces": "s3://traces/absent"}, "no such bucket or file"),
        ({"traces": "s3://traces/*.absent"}, "no such bucket or file"),
        ({"traces": "s3://"}, "name a bucket"),
        ({"traces": LOAN, "spill": "s3://", "memory": "1KB"}, "name a bucket"),
        ({"traces": LOAN, "spill": "s3://absent", "memory": "1KB"}, "s3://absent: no such bucket"),
    ]:
        assert said in told(**options).get("error", ""), options
    done = command("inspect", "s3://traces/mixed", AWS_SECRET_ACCESS_KEY="made-up-and-wrong")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "your AWS keys" in done.stderr


def a_local_ray(storage, tmp_path):
    (spill := tmp_path / "spill").mkdir()
    lint = ("lint", os.path.relpath(LOAN), "--rules", "loan", "--format", "json")
    done, expected = command(*lint, "--engine", "ray", "--spill", spill), command(*lint)
    assert (done.returncode, done.stdout, os.listdir(spill)) == (1, expected.stdout, [])
    assert [line for line in done.stderr.splitlines() if "authentication token" not in line] == []


def the_command_is_stopped(storage, tmp_path):
    (spill := tmp_path / "spill").mkdir()
    line = [sys.executable, "-m", "tracekit", "stats", SAMPLES / "simulated", "--engine", "ray", "--memory", "1KB"]
    for number in (signal.SIGINT, signal.SIGTERM):
        heed = partial(signal.signal, number, signal.SIG_DFL)
        with subprocess.Popen([*line, "--spill", spill], stderr=subprocess.PIPE, preexec_fn=heed) as run:
            while not any(spill.glob("*/steps-*")):
                assert run.poll() is None
                time.sleep(0.01)
            run.send_signal(number)
            assert (run.wait(30), run.stderr.read(), os.listdir(spill)) == (128 + number, b"", [])


def the_command_on_a_cluster(storage, tmp_path):
    lint = ("lint", uploaded(storage, LOAN, "loan"), "--rules", "loan", "--format", "json")
    done, expected = command(*lint, "--engine", "ray", "--spill", "s3://spill"), command(*lint)
    assert (done.returncode, done.stdout, done.stderr) == (1, expected.stdout, expected.stderr)
    assert storage.find("spill") == []


def the_same_everywhere(storage, tmp_path):
    for seed in range(2):
        for make in (random_events, random_spans):
            (folder := tmp_path / f"{make.__name__}{seed}").mkdir()
            traces, rules, options = make(seed, folder)
            traces, spill = (traces, tmp_path) if seed else (uploaded(storage, traces, folder.name), "s3://spill")
            expected = told(traces, rules, **options)
            assert_same(told(traces, rules, **options, memory="20KB", spill=spill), expected)
            assert_same(told(traces, rules, **options, memory="100KB", spill=spill, engine="ray"), expected)
    table = tmp_path / "loan.parquet"
    assert command("convert", LOAN, "-o", table).returncode == 0
    for traces, rules, options in [
        (RECORDINGS, None, {}),
        (SAMPLES / "loan", ["loan", "agent-loop"], {"content": True}),
        (SAMPLES / "simulated", None, {"since": "2026-01-01", "edge": "1m"}),
        ([table, SAMPLES / "approval"], None, {}),
        ([LOAN, {"run_id": "r", "state": "a"}], None, {}),
        (SAMPLES / "README.md", None, {}),
        (LOAN, "approval", {}),
    ]:
        assert_same(told(traces, rules, **options, engine="ray"), told(traces, rules, **options))


def a_worker_is_killed(storage, tmp_path):
    """In each stage one worker dies, when its task has written its files and has not yet answered."""
    traces, rules, options = random_spans(7, tmp_path)
    (marks := tmp_path / "killed").mkdir()
    usual, stages = cluster.Cluster.map, []

    def with_a_death(self, work, items):
        stages.extend([mark := marks / str(len(stages))] * bool(items))

        def dying(item):
            result = work(item)
            with contextlib.suppress(FileExistsError):
                mark.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return usual(self, dying, items)

    options |= {"run": "conversation"}
    with patch.object(cluster.Cluster, "map", with_a_death):
        found = told(traces, rules, **options, engine="ray", spill="s3://spill")
    assert len(os.listdir(marks)) == len(stages) >= 5
    assert_same(found, told(traces, rules, **options))


def both_nodes_work(storage, tmp_path):
    def node(_):
        import ray

        time.sleep(0.5)
        return ray.get_runtime_context().get_node_id()

    with cluster.cluster() as engine:
        assert len(set(engine.map(node, range(8)))) == engine.workers == 2


def a_task_fails(storage, tmp_path):
    (traces := tmp_path / "traces").mkdir()
    for name in "abcd":
        (traces / f"{name}.jsonl").write_text('{"run_id": "r", "state": "a"}\n')
    (traces / "a.jsonl").write_text('{"nothing": 1}\n')
    with pytest.raises(tracekit.TracekitError, match=r"a\.jsonl: no trace here"):
        tracekit.load(sorted(traces.iterdir()), engine="ray", spill=tmp_path)
    assert os.listdir(tmp_path) == ["traces"]
    with cluster.cluster() as engine, pytest.raises(tracekit.TracekitError, match="a task on Ray failed: division"):
        list(engine.map(lambda number: 1 / number, [1, 0]))
    with cluster.cluster() as engine:
        for _ in range(50):  # Tasks end just as they are given up on.
            with contextlib.closing(engine.map(abs, range(-9, 0))) as results:
                assert next(results) == 9


def no_cluster_there(storage, tmp_path):
    done = command("inspect", LOAN, "--engine", "ray", RAY_ADDRESS=f"127.0.0.1:{free_ports(1)[0]}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "cannot reach Ray at 127.0.0.1" in done.stderr


def test_s3_and_ray(tmp_path, subtests, monkeypatch):
    def run(*parts):
        for part in parts:
            with subtests.test(part.__name__):
                (own := tmp_path / part.__name__).mkdir()
                part(storage, own)

    for name in [name for name in os.environ if name.startswith(("AWS_", "RAY_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))  # Ray makes itself a token there, and the S3 client looks for settings.
    with s3_server(tmp_path / "weed") as storage:
        run(inputs_on_s3, spill_on_s3, mistakes_with_s3, a_local_ray, no_cluster_there)
        with two_nodes() as ray:
            run(the_command_on_a_cluster, the_command_is_stopped)
            ray.init(log_to_driver=False)
            run(both_nodes_work, the_same_everywhere, a_worker_is_killed, a_task_fails)
