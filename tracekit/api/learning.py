"""Learning a rule file: read the runs with every move allowed, draft the rules, and try them on the same runs."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from tracekit.analyses.learning.drafting import draft_of, overlaps
from tracekit.execute.learnable import require_real_steps
from tracekit.read.inputs import Inputs
from tracekit.render.learned import learned_yaml
from tracekit.results.results import Results
from tracekit.rulefiles.load import load_machine
from tracekit.rules.keys import RuleFile, Trace
from tracekit.rules.machine import Machine
from tracekit.wording import count, listing

Check = Callable[[Machine], Results]


def learn_rules(
    check: Check, inputs: Inputs, trace: Trace, policy: bool, min_share: float, folder: Path
) -> tuple[str, list[str]]:
    """The file's text, and notes on it. `folder` is a temporary one."""
    scratch = folder / "the learnt file"
    seen = _read_without_rules(check, trace, policy)
    require_real_steps(seen.main, inputs, trace.level is not None)
    draft, notes = draft_of(seen.main, policy, min_share), seen.reading_notes
    del seen
    scratch.write_text(learned_yaml(draft), encoding="utf-8")
    errors = check(load_machine(scratch)).errors
    found = dict(sorted(errors["check"].value_counts().rows()))
    if not min_share:
        # Some faults, such as a run with no step, can be allowed by no move.
        draft = replace(draft, warnings={**draft.warnings, **found})
    elif found:
        runs = errors["run"].drop_nulls().n_unique()
        kinds = listing(f"{number:,} {check}" for check, number in found.items())
        notes.append(f"these rules find errors in {runs:,} of {count(draft.runs, 'run')}: {kinds}")
        if runs * 2 >= draft.runs and not policy:
            notes.append("if the agent has no fixed order, try --policy; else a lower --min-share")
        else:
            notes.append("if all these runs are sound, learn with --min-share 0")
    if unsure := [state.name for state in draft.flow.states if not all(each.kept for each in state.requires)]:
        notes.append(
            f"too few runs have {listing(unsure, 'or')}, so their prerequisites are comments and a skipped step "
            "will pass; remove the # from those that are right"
        )
    if draft.warnings:
        notes.append(f"written as a warning, not an error: {listing(draft.warnings, 'and')}")
    return learned_yaml(draft), [each.replace(f"{folder}{os.sep}", "") for each in notes]


def _read_without_rules(check: Check, trace: Trace, policy: bool) -> Results:
    seen = check(Machine(RuleFile(trace=trace)))
    if policy or seen.main.level == "nodes" or not overlaps(seen.main):
        return seen
    # What overlaps may be nested, and a table sees only the outer steps. So read as a table that allows everything.
    anything = load_machine({"transitions": {"**": ["**"]}}).keys
    return check(Machine(structs.replace(anything, trace=structs.replace(trace, level=seen.main.level))))
