"""Findings, worded for the model. A check's own help is for the agent's developer."""

import re
from collections.abc import Sequence

from tracekit.live.finding import Finding, Refused
from tracekit.rules.machine import Machine
from tracekit.wording import listing

NOT_YET = "tracekit: do not stop yet."
NEEDS_A_PERSON = "This needs a person's approval, which cannot be asked for here. Ask the user to do it themselves"
_MOST_REASONS = 10
_SUCCESS = "A try that failed, or runs in the background, does not count. In a shell, put no `|` or `;` after it"
_ADVICE = {
    "missing-prerequisite": "Run {needed}, then {state}. " + _SUCCESS,
    "missing-follow-up": "Run {needed}, then stop. " + _SUCCESS,
    "duplicate-effect": "Use the earlier result, and do not try it again",
    "not-recorded": "Make the call in a plainer form, with all its values. If that is refused too, tell the user",
}
_OTHERWISE = "Choose a step that the rules allow, or tell the user why you cannot go on"
_NEEDED = re.compile(r"make the agent (?:finish|repeat) (.+?) before ")
# Their messages say all that their rules do.
_PLAIN_CHECKS = ("illegal", "unknown", "missing", "not-recorded")


def refusal(refused: Refused, rules: Machine, instead: str | None, running: Sequence[str]) -> str:
    parts = ["tracekit refused this call, and it did not run.", _explained(refused.finding, rules, instead)]
    if not rules.is_policy and refused.allowed:
        parts.append(f"Allowed now: {listing(refused.allowed, most=40)}.")
    if not rules.is_policy and running and not instead:
        parts.append(f"Not ended yet: {listing(running)}. Wait for it; if it was denied, end your turn.")
    return " ".join(parts)


def in_doubt(state: str, settle_command: str) -> str:
    return (
        f"An earlier call of {state} has not ended, and may have taken effect. Do not try again. "
        f"Ask the user to find out, and to run `{settle_command} failed` (or `succeeded`) themselves"
    )


def question(findings: list[Finding]) -> str:
    return f"tracekit: {' '.join(_sentence(finding.message) for finding in findings)} Allow this call?"


def unfinished(findings: list[Finding], rules: Machine) -> str:
    reasons = dict.fromkeys(_explained(finding, rules) for finding in findings)
    return " ".join([NOT_YET, *list(reasons)[:_MOST_REASONS]])


def _explained(finding: Finding, rules: Machine, instead: str | None = None) -> str:
    own = next(
        (rule for each in rules.family for name, rule in each.keys.rules.items() if name == finding.rule_name), None
    )
    if own and own.help and finding.check != "not-recorded":
        instead = instead or _for_the_model(finding.help)
    needed = _NEEDED.search(finding.help)
    usual = _ADVICE.get(finding.check, _OTHERWISE).format(needed=needed[1] if needed else "it", state=finding.state)
    is_clear = (own and own.message) or not finding.rule or finding.check.startswith(_PLAIN_CHECKS)
    return f"{_sentence(finding.message + ('' if is_clear else f' ({finding.rule})'))} {_sentence(instead or usual)}"


def _for_the_model(help: str) -> str:
    """A rule's help serves `lint` too, so it may speak of the agent, and of tracekit's commands."""
    return "; ".join(part.removeprefix("make the agent ") for part in help.split("; ") if "`tracekit " not in part)


def _sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")
