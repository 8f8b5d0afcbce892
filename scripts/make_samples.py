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


def refund_events(rng: random.Random, number: int) -> list[dict]:
    """Four trials of each task. A run may miss the policy, give up on an error, or refund the wrong amount."""
    task, trial = divmod(number - 1, 4)
    order, due = {"order": f"W{4100 + 37 * task}"}, 20 + 5 * (task % 9)
    calls, solved = [("find_customer", {"customer": 700 + task}, None), ("get_order", order, None)], False
    if rng.random() < 0.15:
        calls.insert(1, ("get_order", order, f"Timed out after {rng.randrange(3000, 5000)} ms"))
    if read_policy := rng.random() < 0.7:
        calls.append(("read_policy", {}, None))
    if task % 2 and not read_policy:  # These orders were paid by gift card, which only the policy explains.
        refusal = f"Order {order['order']} was paid by gift card"
        calls += [("refund", order | {"amount": due, "to": "card"}, refusal)] * rng.choice([1, 2])
        calls.append(("hand_over", order, None))
    else:
        solved = rng.random() < (0.4 if task % 8 == 0 else 0.97)
        calls.append(("refund", order | {"amount": due + 5 * (not solved), "to": "gift" if task % 2 else "card"}, None))
    clock, events = MONDAY + timedelta(minutes=number), []
    for state, args, error in [*calls, ("reply", {}, None)]:
        event = {"run_id": f"case{task + 1}-trial{trial + 1}", "time": f"{clock:%FT%T}Z", "state": state, "args": args}
        events.append(event | ({"status": "error", "error": error} if error else {}))
        clock += timedelta(seconds=rng.randint(1, 6))
    events[-1] |= {"case": f"case{task + 1}", "solved": solved}
    return events


FOLDER.mkdir(exist_ok=True)
SAMPLES = ("tickets", ticket_events, 150), ("team", team_events, 40), ("refunds", refund_events, 120)
for name, events_of, runs in SAMPLES:
    seeded = random.Random(7)
    lines = (json.dumps(event) + "\n" for run in range(1, runs + 1) for event in events_of(seeded, run))
    (FOLDER / f"{name}.jsonl").write_text("".join(lines))
