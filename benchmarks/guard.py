"""The cost of a guarded move, beside a move in the `transitions` library, as a run grows to 100,000 steps."""

import itertools
import statistics
import time

from transitions import Machine

import tracekit

TABLE = {"plan": ["act"], "act": ["check"], "check": ["plan", "done"]}
BUSY = {
    "transitions": TABLE,
    "states": {"act": {"requires": "plan", "max_retries": 2}, "plan": {"never_after": "done", "followed_by": "check"}},
    "limits": {"steps": 10**6},
}
STEPS, WINDOW, ROUNDS = 100_000, 10_000, 5


def library():
    moves = [[f"go_{target}", source, target] for source, targets in TABLE.items() for target in targets]
    machine = Machine(states=[*TABLE, "done"], transitions=moves, initial="check", auto_transitions=False)
    triggers = {state: getattr(machine, f"go_{state}") for state in TABLE}
    return lambda state: triggers[state]()


def with_step():
    guard = tracekit.Guard(TABLE)

    def take(state):
        with guard.step(state):
            pass

    return take


CONTENDERS = {
    "transitions": library,
    "guard.move": lambda: tracekit.Guard(TABLE).move,
    "with guard.step": with_step,
    "guard.move, five more rules": lambda: tracekit.Guard(BUSY).move,
}


def windows(move):
    """Microseconds for a move, in each stretch of the run."""
    states = itertools.cycle(TABLE)
    for _ in range(STEPS // WINDOW):
        began = time.perf_counter()
        for state in itertools.islice(states, WINDOW):
            move(state)
        yield (time.perf_counter() - began) / WINDOW * 1e6


if __name__ == "__main__":
    rounds = [{name: list(windows(make())) for name, make in CONTENDERS.items()} for _ in range(ROUNDS)]
    print(f"{'microseconds a move':30} first {WINDOW:,}  last {WINDOW:,}")
    for name in CONTENDERS:
        first, last = (statistics.median(each[name][at] for each in rounds) for at in (0, -1))
        print(f"{name:30} {first:12.1f} {last:12.1f}")
