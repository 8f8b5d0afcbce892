"""A loan agent in a plain loop, run 1,000 times without the guard's refusals and 1,000 times with them.

The model is scripted, so this needs no key. In a seeded 4% of the runs it skips the income check.
"""

import random
from dataclasses import dataclass
from pathlib import Path

import tracekit

RULES = tracekit.Rules.load("loan")
STEPS = ["verify_identity", "pull_credit", "check_income", "run_risk_rules", "issue_decision"]
RUNS = [f"app-{number}" for number in range(1000)]
SKIPPING = random.Random(17).sample(RUNS, 40)
NO_PAYSLIP = SKIPPING[:10]  # These do not fit the process: there is no income to check.
MOST_REFUSALS = 2


@dataclass
class ScriptedModel:
    """Stands in for a model. It reads the tools' replies so far, and names the next tool."""

    skips: bool
    has_payslip: bool

    def next_tool(self, replies: list[str]) -> str | None:
        corrected = self.has_payslip and any("Allowed now: check_income" in reply for reply in replies)
        plan = [step for step in STEPS if step != "check_income" or corrected or not self.skips]
        return next((step for step in plan if f"{step}: done" not in replies), None)


def call_tool(name: str) -> str:
    return f"{name}: done"


def run_agent(model: ScriptedModel, guard: tracekit.Guard) -> None:
    replies: list[str] = []
    refusals = 0
    while tool := model.next_tool(replies):
        try:
            with guard.step(tool):
                replies.append(call_tool(tool))
        except tracekit.Refused as refused:
            replies.append(str(refused))  # The text names what is allowed instead.
            refusals += 1
            if refusals == MOST_REFUSALS:  # A guard stops a step, but only the loop can stop a model that insists.
                guard.move("human_review")
                break
    guard.finish()


def record_all(record: Path, *, enforce: bool) -> None:
    record.parent.mkdir(parents=True, exist_ok=True)
    record.unlink(missing_ok=True)  # A guard adds to its record.
    for run in RUNS:
        model = ScriptedModel(skips=run in SKIPPING, has_payslip=run not in NO_PAYSLIP)
        run_agent(model, tracekit.Guard(RULES, run=run, record=record, enforce=enforce))


def main() -> None:
    for name, enforce in (("unguarded", False), ("guarded", True)):
        record_all(record := Path("build", "loan", f"{name}.jsonl"), enforce=enforce)
        runs = tracekit.load(record, rules=RULES)
        broken, total = runs.findings["run"].n_unique(), runs.steps["run"].n_unique()
        handed_over = runs.steps.filter(state="human_review").height
        print(f"{record}: {broken} of {total:,} runs break the rules ({broken / total:.0%}), ", end="")
        print(f"{handed_over} go to a person")


if __name__ == "__main__":
    main()
