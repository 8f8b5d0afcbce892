"""A signal stops a command, wherever it finds it."""

import signal
import time

import polars as pl
import pytest

from tracekit.cli.signals import exiting_on_signals
from tracekit.execute.threads import Threads


def test_a_signal_in_a_call_back_from_polars_is_no_panic(monkeypatch):
    frame, usual = pl.DataFrame({"a": ["x"]}, {"a": pl.Enum(["x"])}), pl.Enum.__init__

    def signalled(*given):
        signal.raise_signal(signal.SIGTERM)
        usual(*given)

    monkeypatch.setattr(pl.Enum, "__init__", signalled)
    with pytest.raises(SystemExit, match="143"), exiting_on_signals():
        frame.dtypes  # noqa: B018


def test_threads_drop_their_work_if_a_signal_comes_as_it_is_handed_out():
    class Interrupted(list):
        def __iter__(self):
            yield from super().__iter__()
            raise KeyboardInterrupt

    done = []
    with pytest.raises(KeyboardInterrupt):
        list(Threads().map(lambda item: done.append(time.sleep(0.05)), Interrupted(range(200))))
    assert len(done) < 200
