"""Whether the steps that were seen are the process, or only what surrounds it."""

import shlex

import polars as pl

from tracekit.errors import TracekitError
from tracekit.execute.hints import LOOP_SHARE, likely_steps
from tracekit.read.inputs import Inputs
from tracekit.results.layer import Layer
from tracekit.wording import listing


def require_real_steps(layer: Layer, inputs: Inputs, is_chosen: bool) -> None:
    """Raises TracekitError for a root, a wrapper or a model-and-tools loop. `is_chosen` if the user named the level."""
    visits = layer.steps.group_by("run", "state").len().collect()
    totals = dict(visits.group_by("state").agg(pl.col("len").sum()).sort("len", descending=True).rows())
    survey, level, states = layer.surveys.get("spans"), layer.level, sorted(totals)
    if not states or (level == "loop" and is_chosen) or (survey is None and len(states) > 1):
        return
    hub, is_single = next(iter(totals)), not visits["run"].is_duplicated().any()
    if is_single and len(states) > 1:
        if level == "tools" and survey and not survey.has_unknown:
            return  # Every span is understood, so the runs really are that short.
        seen, fixes = "no run has two different steps", ["if one run is several traces, join them with --run FIELD"]
    elif is_single:
        seen, fixes = f"the only step is {hub}", _other_steps(layer, inputs)
        if level == "tools":
            fixes.insert(0, "if the agent has only this tool, list it under `final` in a rule file of your own")
    elif level == "spans" and len(states) > 3 and totals[hub] * 2 >= layer.step_count:
        seen, fixes = f"{hub} stands between all the other steps", [f"leave it out with --ignore {shlex.quote(hub)}"]
    elif (
        not is_chosen
        and level != "tools"
        and visits.filter(pl.col("len") > 2)["len"].sum() >= LOOP_SHARE * layer.step_count
    ):
        seen = f"the runs only go round {listing(states, 'and', 6)}"
        fixes = [*_other_steps(layer, inputs), f"if that is the process, say so with --level {level}"]
    else:
        return
    cause = f"at level {level}, {seen}, so rules learnt here would pass a run that skips a step"
    raise TracekitError("\n".join([cause, *(f"  help: {fix}" for fix in fixes)]))


def _other_steps(layer: Layer, inputs: Inputs) -> list[str]:
    if "spans" not in layer.surveys:
        return ["if another field holds the state, name it with --fields state=NAME"]
    tools = layer.surveys["spans"].states.get("tools", {})
    if len(tools) > 1 and layer.level != "tools":
        return [f"these look like steps: the tools {listing(tools, most=6)}: use --level tools"]
    found = [f"these look like steps: {line}" for line in likely_steps(inputs)]
    return found or ["give each step a span with its own name, or record the model's messages"]
