"""Findings, worded for the model. A finding's own help is for the agent's developer."""

from tracekit.live.finding import Finding, Refused
from tracekit.rules.machine import Machine
from tracekit.wording import listing

_FOR_DEVELOPER = "make the agent "
_ADVICE = {
    "duplicate-effect": "Use the earlier result, and do not try it again",
    "not-recorded": "Make the call in a plainer form, with all its values; if that is refused too, tell the user",
}
_OTHERWISE = "Do not try to get around this rule. Choose another way, or tell the user"


def refusal(refused: Refused, rules: Machine, instead: str | None = None) -> str:
    finding = refused.finding
    allowed = "" if rules.is_policy or not refused.allowed else f" Allowed now: {listing(refused.allowed, most=40)}."
    return f"tracekit refused this call, and it did not run. {_explained(finding, rules, instead)}{allowed}"


def question(findings: list[Finding]) -> str:
    reasons = " ".join(_sentence(finding.message) for finding in findings)
    return f"tracekit: {reasons} Allow this call?"


def unfinished(findings: list[Finding], rules: Machine) -> str:
    reasons = dict.fromkeys(_explained(finding, rules) for finding in findings)
    return f"tracekit: do not stop yet. {' '.join(list(reasons)[:10])}"


def _explained(finding: Finding, rules: Machine, instead: str | None = None) -> str:
    named = (each.keys.rules.get(finding.rule_name) for each in rules.family)  # type: ignore[call-overload]
    own = next(filter(None, named), None)
    has_own_help = own and own.help and finding.check != "not-recorded"
    if instead is None and has_own_help:
        instead = finding.help.removeprefix(_FOR_DEVELOPER)
    elif instead is None and finding.check in ("missing-prerequisite", "missing-follow-up"):
        instead = finding.help.removeprefix(_FOR_DEVELOPER) + ". A step that failed or is still running does not count"
    rule = f" ({finding.rule})" if finding.rule and not own and not finding.check.startswith(_PLAIN) else ""
    return f"{_sentence(finding.message + rule)} {_sentence(instead or _ADVICE.get(finding.check, _OTHERWISE))}"


_PLAIN = ("illegal", "unknown", "missing")


def _sentence(text: str) -> str:
    text = text.strip()
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "!", "?")) else ".")
