"""Levels: which activities are candidates for steps, what each is called, and which level suits the rules."""

import re
from collections.abc import Iterable, Mapping

import polars as pl
from msgspec import Struct, field

from tracekit.frames import has_any
from tracekit.model import LEVELS, LOOP_STATES
from tracekit.read.batches import Kind
from tracekit.rules.machine import Machine
from tracekit.rules.paths import ATTRIBUTE, own_path
from tracekit.rules.patterns import fits_any, is_pattern
from tracekit.steps.activities import DATA, NAME, per_name, run_code
from tracekit.steps.data import holds

_ROLES = {"events": ["state"], "nodes": ["node"], "tools": ["tool", "handoff", "plumbing"], "agents": ["agent"]}
_MOST_NAMES = 2000
NAME_PARTS = "parts of span names"  # The level `spans`, with `Flow.pull_credit` taken for a declared `pull_credit`.
MATCH_COLUMNS = ("matched_as", "matched")  # The label that each `match` was tried with, and the first state that held.


class Survey(Struct):
    """The states that each level would show. It is made for each part of the input, and added up."""

    states: dict[str, dict[str, int]] = field(default_factory=dict)
    own_graph: bool = False
    has_roles: bool = False
    has_unknown: bool = False
    """Some span is known to no dialect."""

    @property
    def listed(self) -> dict[str, dict[str, int]]:
        """The levels that a user can ask for."""
        return {level: states for level, states in self.states.items() if level != NAME_PARTS}

    def add(self, other: "Survey") -> None:
        self.own_graph |= other.own_graph
        self.has_roles |= other.has_roles
        self.has_unknown |= other.has_unknown
        for level, counts in other.states.items():
            own = self.states.setdefault(level, {})
            own |= {state: own.get(state, 0) + number for state, number in counts.items()}


def may_be_loop(rules: Machine) -> bool:
    """One state called Failed does not make a table the loop."""
    if rules.trace.level is not None:
        return rules.trace.level == "loop"
    shared = len(rules.states.keys() & LOOP_STATES)
    return shared >= 3 or shared * 2 > len(rules.states)


def labels_at(activities: pl.DataFrame, kind: Kind, level: str) -> pl.Series:
    """What each activity is called at the level, or null if it is no candidate there."""
    role, label = pl.col("role"), pl.col("label")
    if kind == "steps":
        label = pl.when(pl.col("converted").is_not_null()).then(label)
    elif level.startswith(ATTRIBUTE):
        label = pl.col(DATA + own_path(level.removeprefix(ATTRIBUTE))).cast(NAME)
    elif level in ("spans", NAME_PARTS):
        label = pl.col("name")
    elif kind == "events" and level != "tools":
        label = pl.when(role.is_in(["state", "node"])).then(label)
    else:
        label = pl.when(role.is_in(_ROLES.get(level, ["state"]))).then(label)
    return activities.select(label).to_series()


def with_matches(activities: pl.DataFrame, labels: pl.Series, rules: Machine) -> pl.DataFrame:
    """With `MATCH_COLUMNS`. A condition is costly, so an activity that had this label before keeps its verdict."""
    if not rules.matches:
        return activities
    if "matched" not in activities.columns:
        activities = activities.with_columns(pl.lit(None, NAME).alias(name) for name in MATCH_COLUMNS)
    tried, matched = (activities[name] for name in MATCH_COLUMNS)
    if not (is_new := labels.is_not_null() & labels.ne_missing(tried)).any():
        return activities
    named_here, unmatched = activities.with_columns(labels.alias("label")), is_new
    matched = matched.clone().scatter(is_new.arg_true(), None)
    for state, condition in rules.matches.items():
        if (held := holds(condition, named_here, unmatched).fill_null(False)).any():
            matched, unmatched = matched.scatter(held.arg_true(), state), unmatched & ~held
    return activities.with_columns(matched_as=labels.zip_with(is_new, tried), matched=matched)


def with_calls_matched(activities: pl.DataFrame, kind: Kind, rules: Machine) -> pl.DataFrame:
    """Most levels call a tool call by its own label, so `survey` and the chosen level can share its verdict."""
    return with_matches(activities, labels_at(activities, kind, "tools"), rules) if rules.matches else activities


def named_states(activities: pl.DataFrame, kind: Kind, level: str, rules: Machine) -> pl.Series:
    labels = labels_at(activities, kind, level)
    states = state_names(labels, rules).alias("state")
    if level in (NAME_PARTS, rules.trace.hinted_level):
        states = per_name(states, lambda name: declared_part(name, rules), pl.String).cast(NAME)
    if level in ("spans", NAME_PARTS) and rules.states:  # Model calls lie between the steps of any agent.
        is_named = per_name(states, rules.states.__contains__, pl.Boolean)
        states = activities.select(
            state=pl.when(pl.col("role").ne_missing("model") | is_named).then(states)
        ).to_series()
    if has_any(tried := with_matches(activities, labels, rules), "matched"):
        kept = per_name(tried["matched"], lambda state: not fits_any(state, rules.trace.ignore), pl.Boolean)
        is_matched = kept.is_not_null() & labels.is_not_null()
        states = pl.select(state=pl.when(~is_matched).then(states).when(kept).then(tried["matched"])).to_series()
    if kind == "steps":  # A name that was mapped once stays mapped.
        mapped = state_names(activities["converted"], rules).is_not_null() & (pl.col("converted") != pl.col("label"))
        return activities.select(state=pl.when(mapped).then("converted").otherwise(states)).to_series()
    if level != "tools":
        return states
    named = per_name(states, rules.states.__contains__, pl.Boolean)
    return activities.select(state=pl.when((pl.col("role") == "tool") | named).then(states)).to_series()


def declared_part(name: str, rules: Machine) -> str:
    """The declared state in `Flow.pay`, `step pay` or `"pay"`. A longer phrase may be only about that state."""
    parts = re.split(r'[./:#" ]' if name.count(" ") < 2 else r'[./:#"]', name)
    return (
        name if rules.profile(name).declared else next((part for part in reversed(parts) if part in rules.states), name)
    )


def levels_of_spans(activities: pl.DataFrame, rules: Machine) -> list[str]:
    """In order of preference."""
    roles, own = set(activities["role"].unique()), rules.trace.level or rules.trace.hinted_level or ""
    levels = [level for level, wanted in _ROLES.items() if roles.intersection(wanted)]
    return [*levels, "spans", *[NAME_PARTS] * bool(rules.states), *[own] * own.startswith(ATTRIBUTE)]


def runs_by_level(activities: pl.DataFrame, level: str, rules: Machine) -> dict[str | None, pl.Series]:
    """The runs of spans that show no declared state at `level`, by the level where they show most, or else None."""

    def shown(rows: pl.DataFrame, at: str) -> pl.DataFrame:
        states = named_states(rows, "spans", at, rules)
        is_declared = per_name(states, lambda state: rules.profile(state).declared, pl.Boolean)
        return rows.select("run", state=states, level=pl.lit(at)).filter(is_declared)

    # Most runs show a declared name as it is, which spares them every `match`.
    labels = state_names(labels_at(activities, "spans", level), rules)
    plain = activities["run"].filter(per_name(labels, rules.states.__contains__, pl.Boolean))
    rest = _without_runs(activities, plain)
    rest = _without_runs(rest, shown(rest, level)["run"]) if len(rest) else rest
    if rest.is_empty():
        return {}
    others = [each for each in levels_of_spans(rest, rules) if each != level]
    counts = pl.concat([shown(rest.clear(), level), *(shown(rest, each) for each in others)])
    counts = counts.group_by("run", "level", maintain_order=True).agg(pl.col("state").n_unique())
    best = counts.sort("state", descending=True, maintain_order=True).unique("run", keep="first")
    found: dict[str | None, pl.Series] = {
        each: best.filter(level=each)["run"] for each in others if each in best["level"]
    }
    return found | {None: _without_runs(rest, best["run"])["run"].unique()}


def _without_runs(rows: pl.DataFrame, runs: pl.Series) -> pl.DataFrame:
    return rows.filter(~run_code.is_in(runs.unique().to_physical().implode()))


def state_names(labels: pl.Series, rules: Machine) -> pl.Series:
    if not rules.trace.rename and not rules.trace.ignore:
        return labels
    return per_name(labels, rules.state_named, pl.String).cast(NAME)


def survey(activities: pl.DataFrame, kind: Kind, rules: Machine) -> Survey:
    roles = set(activities["role"].unique())
    if kind == "steps":
        levels = ["events"]
    elif kind == "events" and activities["guarded"].all(ignore_nulls=False):
        levels = ["nodes"]
    elif kind == "events":
        levels = ["events" if "state" in roles else "nodes", *(["tools"] if "tool" in roles else [])]
    else:
        levels = levels_of_spans(activities, rules)
    found = {}
    for level in levels:
        if level == "spans":  # `NAME_PARTS` has the same labels.
            activities = with_matches(activities, activities["name"], rules)
        states = named_states(activities, kind, level, rules)
        if kind == "events" and level == "tools":  # A guard's calls have no say, here as in a part that has no others.
            states = states.filter(~activities["guarded"].fill_null(False))
        found[level] = _counts(states, rules)
        if kind == "spans" and rules.states and declared_among(found[level], rules) == rules.states.keys():
            break  # No later level can show more.
    if kind == "spans" and roles & {"model", "tool"}:
        found["loop"] = dict.fromkeys(LOOP_STATES, 1)
    own_graph = "node" in roles and activities.select(((pl.col("role") == "node") & ~pl.col("stock")).any()).item()
    has_unknown = (
        kind == "spans" and activities.select((pl.col("role").is_null() & pl.col("name").is_not_null()).any()).item()
    )
    shown = {level: counts for level, counts in found.items() if counts}
    return Survey(shown, own_graph, bool(roles - {None}), has_unknown)


def _counts(states: pl.Series, rules: Machine) -> dict[str, int]:
    """The commonest names, and all declared ones. Span names can be as many as spans."""
    counted = states.drop_nulls().value_counts().cast({"state": pl.String})
    counted = counted.sort("count", "state", descending=[True, False])
    patterns = [name for name in rules.states if is_pattern(name)]
    rare = (row for row in counted[_MOST_NAMES:].rows() if row[0] in rules.states or fits_any(row[0], patterns))
    return dict([*counted.head(_MOST_NAMES).rows(), *rare])


def declared_among(states: Iterable[str], rules: Machine) -> set[str]:
    """The names and patterns of the rules that any of these states fit."""
    return {name for state in states for name in rules.profile(state).names if name in rules.states}


def scores(seen: Survey, rules: Machine) -> Mapping[str, int]:
    """How many declared states each level shows."""
    return {
        level: len(declared_among(states, rules))
        for level, states in seen.states.items()
        if level != "loop" or may_be_loop(rules) or rules.states.keys() & LOOP_STATES >= {"Reasoning", "Action"}
    }


def choose_level(seen: Survey, kind: Kind, rules: Machine) -> str:
    given = rules.trace.level
    if given is not None and (kind == "spans" or given in seen.states):
        return given
    shown = scores(seen, rules)
    best = max([*LEVELS, NAME_PARTS, rules.trace.hinted_level or ""], key=lambda level: shown.get(level, 0))
    if shown.get(best):
        return best
    usual = ["events", "nodes", "tools"] if kind != "spans" or seen.own_graph else ["events", "tools", "nodes"]
    return next((level for level in usual if level in seen.states), "spans" if kind == "spans" else "events")
