"""The conversation that the readers keep, as it reaches the rules."""

import json
from unittest.mock import patch

import tracekit
from tracekit.conditions.names import HEARD, RESULTS, SAID, SAID_NEXT
from tracekit.execute import decode, partition

EVERYTHING = (HEARD, SAID, SAID_NEXT, RESULTS)


def selected(path, paths=EVERYTHING, **trace):
    """The `Steps` of a file, for rules that name these paths."""
    found = []

    def stop_at_steps(steps, *others):
        found.append(steps)
        raise _SelectedError

    with (
        patch.object(decode, "data_paths", lambda _: list(paths)),
        patch.object(partition, "check_steps", stop_at_steps),
    ):
        try:
            tracekit.load(path, {"limits": {"steps": 1000}, "trace": trace}).findings  # noqa: B018
        except _SelectedError:
            return found[0]


class _SelectedError(Exception):
    pass


def written(folder, records):
    path = folder / "trace.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def messages(steps):
    return [f"{role}: {text}" for role, text in steps.messages.select("role", "text").rows()]


def spoken(steps):
    """For each step: its state, how many messages it had heard, what was said with it, and what was said next."""
    rows = steps.steps.select("state", *("$" + path for path in (HEARD, SAID, SAID_NEXT))).rows()
    return [(state, heard and int(heard), *said) for state, heard, *said in rows]
