"""Which results are worth decoding. They are most of a log, and `error_when` often asks about only a few calls."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from tracekit.checks.registry import optional_checks
from tracekit.conditions.evaluate import UNSEEN
from tracekit.conditions.names import ARGS_GAP, is_of
from tracekit.execute.options import OutputNeeds
from tracekit.read.documents import text_of_json
from tracekit.rules.machine import Machine
from tracekit.rules.paths import paths_beyond_errors, paths_of


def result_filter(machines: Sequence[Machine], needs: OutputNeeds) -> Callable[[str, bytes | None], bool] | None:
    """The `needs_result` of a projection. There is none if anything but `error_when` may look at a result."""
    family = [each for rules in machines for each in rules.family]
    shows_results = needs.content or needs.details or needs.story or needs.errors or needs.scores or needs.by
    if shows_results or any(map(_reads_results, family)):
        return None
    conditions = [rules.trace.error_when for rules in family if rules.trace.error_when]

    @cache
    def for_tool(name: str) -> bool:
        return any(each.holds_given(name=name) is UNSEEN for each in conditions)

    @lru_cache(1024)
    def for_call(name: str, args: bytes) -> bool:
        text = text_of_json(args)
        return any(each.holds_given(name=name, args=text) is UNSEEN for each in conditions)

    return lambda name, args: for_tool(name) and (args is None or for_call(name, args))


def _reads_results(rules: Machine) -> bool:
    """A path that is not of the arguments may be found in a result, and so may a value that is carried along."""
    own = paths_of(rules.trace.error_when, rules) if rules.trace.error_when else ()
    paths = [*paths_beyond_errors(rules), *(path for path in own if path != "result")]
    are_of_the_call = all(path in ("name", ARGS_GAP) or is_of("args", [path]) for path in paths)
    return not are_of_the_call or bool(optional_checks(rules))
