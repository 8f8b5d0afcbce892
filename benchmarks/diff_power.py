"""How often `tracekit diff --fail-on-regression` fails the same agent, and how often it catches a worse one.

    python benchmarks/diff_power.py [--pairs 200] [--runs 2000] [SCENARIO ...]

Every pair has seeds of its own, and goes through files and the command itself.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from tracekit.cli import main

RULES = """\
transitions:
  verify: [credit]
  credit: [income]
  income: [risk]
  risk: [decide, income]
  "*": [review, failed]
states:
  credit: {max_retries: 2}
  risk: {timeout: 20s}
"""


@dataclass(frozen=True)
class Agent:
    skips: float = 0.015
    """The share of runs that go from credit straight to risk."""
    retries: float = 0.2
    slowness: float = 1.0
    stalls: float = 0.01
    price: float = 1.0


SCENARIOS = {
    "same": Agent(),
    "skips": Agent(skips=0.04),
    "trifle": Agent(slowness=1.05, price=1.05),
    "slower": Agent(slowness=1.5),
    "stalls": Agent(stalls=0.06),
    "dearer": Agent(price=1.5),
    "retries": Agent(retries=0.3),
}


def trail(agent, luck):
    """A run's states; one that failed ends in `!`."""
    skips = luck.random() < agent.skips
    states = [] if luck.random() < 0.005 else ["verify"]
    while luck.random() < agent.retries:
        states.append("credit!")
    states += ["credit", "risk"] if skips else ["credit", "income", "risk"]
    while luck.random() < 0.1:
        states += ["income", "risk"]
    endings = {"decide": 89, "review": 5, "failed": 3, "": 2, "verify review": 0.5, "debug decide": 0.5}
    return states + luck.choices(list(endings), list(endings.values()))[0].split()


def write_runs(path, agent, runs, seed):
    luck, lines = random.Random(seed), []
    for run in range(runs):
        # A hard task makes all its steps slow and dear, so the steps of a run are not independent.
        clock, hardness = 1_800_000_000_000 + run * 60_000, luck.lognormvariate(0, 0.6)
        for word in trail(agent, luck):
            state, took = word.rstrip("!"), 800 * hardness * luck.paretovariate(1.5)
            if state == "income":
                took *= agent.slowness * (50 if luck.random() < agent.stalls else 1)
            cost = round(0.002 * agent.price * hardness * luck.lognormvariate(0, 0.8), 7)
            step = {"run_id": f"r{run}", "state": state, "ts": clock, "duration_ms": round(took), "cost": cost}
            lines.append(json.dumps(step | {"status": "ok" if state == word else "error"}))
            clock += round(took) + 5
    Path(path).write_text("\n".join(lines) + "\n")


def exit_codes(scenario, pairs, runs):
    codes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        old, new, rules = (str(Path(folder, name)) for name in ("old.jsonl", "new.jsonl", "rules.yaml"))
        Path(rules).write_text(RULES)
        for pair in range(pairs):
            write_runs(old, Agent(), runs, f"{scenario} {pair} old")
            write_runs(new, SCENARIOS[scenario], runs, f"{scenario} {pair} new")
            arguments = ["diff", old, new, "--rules", rules, "--fail-on-regression"]
            codes[CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code] += 1
    return codes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--pairs", type=int, default=200)
    parser.add_argument("--runs", type=int, default=2000)
    given = parser.parse_args()
    if unknown := set(given.scenarios) - set(SCENARIOS):
        parser.error(f"no scenario is called {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    for name in given.scenarios or SCENARIOS:
        began = time.monotonic()
        codes = exit_codes(name, given.pairs, given.runs)
        counts = ", ".join(f"exit {code}: {codes[code]}" for code in (0, 1, 2))
        print(f"{name:8} {counts}  ({time.monotonic() - began:.0f} s)", flush=True)
