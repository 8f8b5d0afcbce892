"""Write sample_traces/simulated: seeded, made-up runs that are many enough to analyse."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "sample_traces" / "simulated"
MONDAY = datetime(2026, 3, 2, 8, tzinfo=UTC)
# Usual seconds and input tokens.
TICKET_COSTS = {
    "ReadingTicket": (4, 900),
    "IdentifyingService": (6, 2500),
    "RetrievingCode": (14, 0),
    "Analyzing": (25, 18000),
    "Generating": (50, 12000),
    "AwaitingApproval": (240, 0),
    "CreatingPR": (3, 0),
}
ROLES = {"Clarify": "lead", "Research": "researcher", "Plan": "planner", "Critique": "critic", "Deploy": "lead"}


def ticket_path(rng: random.Random, prompt: str) -> list[str]:
    """The newer prompt sometimes skips the approval. A trailing ! is a failure."""
    path = ["ReadingTicket", "IdentifyingService"]
    for _ in range(12 if rng.random() < 0.015 else rng.choice([1, 1, 1, 2])):
        if rng.random() < 0.12:
            path.append("RetrievingCode!")
            if rng.random() < 0.4:
                return path
        path += ["RetrievingCode", "Analyzing"]
    if rng.random() < 0.03:
        return [*path, "Generating!"]
    if prompt == "v2" and rng.random() < 0.12:
        return [*path, "Generating", "CreatingPR"]
    return [*path, *["Generating", "AwaitingApproval"] * rng.choice([1, 1, 1, 1, 2]), "CreatingPR"]


def ticket_events(rng: random.Random, number: int) -> list[dict]:
    prompt, model = "v1" if number <= 75 else "v2", rng.choice(["gpt-4.1", "gpt-4.1-mini"])
    clock, events = MONDAY + timedelta(minutes=28 * number), []
    for word in ticket_path(rng, prompt):
        state = word.rstrip("!")
        seconds, tokens = (round(usual * rng.lognormvariate(0, 0.35), 1) for usual in TICKET_COSTS[state])
        event = {"run_id": f"T-{number}", "time": f"{clock:%FT%T.%f}"[:-3] + "Z", "state": state, "duration_s": seconds}
        event |= {"ticket": f"T-{number}", "prompt_version": prompt} if not events or state == "CreatingPR" else {}
        event |= {"model": model, "input_tokens": int(tokens), "output_tokens": int(tokens / 9)} if tokens else {}
        events.append(event | ({"status": "error"} if word != state else {}))
        clock += timedelta(seconds=seconds)
    return events


def team_events(rng: random.Random, number: int) -> list[dict]:
    path = ["Clarify", "Research", *["Plan", "Critique"] * rng.choice([1, 1, 2]), "Implement"]
    path += ["Handoff", "Implement"] * (rng.random() < 0.3) + ["Review", "Deploy", "RecordLessons"]
    if number % 13 == 0:
        path = path[: path.index("Implement") + 1]  # The worker dies.
    roles = ROLES | {"Implement": rng.choice(["engineer"] * 3 + ["senior-engineer"]), "RecordLessons": "lead"}
    roles |= {"Review": rng.choice(["reviewer"] * 2 + ["senior-engineer"]), "Handoff": roles["Implement"]}
    handoff = ["why", "progress", "remaining", "blockers", "setup", "first_command"][: rng.choice([6, 6, 6, 5])]
    data = {"Research": {"topic": f"topic {number}"}, "Handoff": dict.fromkeys(handoff, "...")}
    clock, events = MONDAY + timedelta(minutes=15 * number), []
    for state in path:
        events.append(
            {
                "run_id": f"task-{number}",
                "time": f"{clock:%FT%T}Z",
                "state": state,
                "actor": roles[state],
                **data.get(state, {}),
            }
        )
        clock += timedelta(seconds=round((700 if state == "Implement" else 150) * rng.lognormvariate(0, 0.4)))
    return events


FOLDER.mkdir(exist_ok=True)
for name, events_of, runs in (("tickets", ticket_events, 150), ("team", team_events, 40)):
    seeded = random.Random(7)
    lines = (json.dumps(event) + "\n" for run in range(1, runs + 1) for event in events_of(seeded, run))
    (FOLDER / f"{name}.jsonl").write_text("".join(lines))
