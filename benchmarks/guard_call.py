"""Guard a retail run of so many calls, and print as JSON the mean CPU time of the exchanges that come next.

An exchange is the call that most rules of `tau-retail` judge. Its time is that of a whole `with guard.step`.
"""

import argparse
import json
import statistics
import time
from collections import Counter

from retail import CALLS_FOR_AN_ORDER, EXCHANGE, Call, Said, conversation

import tracekit

TIMED = 250


def is_allowed(guard: tracekit.Guard, call: Call) -> bool:
    try:
        with guard.step(call.name, call.args) as step:
            step.result = call.result
    except tracekit.Refused:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("verdict", choices=["allowed", "refused"], help="which exchanges to time")
    parser.add_argument("calls", type=int)
    args = parser.parse_args()
    guard, truth, before = tracekit.Guard("tau-retail"), Counter[str](), args.calls // CALLS_FOR_AN_ORDER
    times: dict[str, list[float]] = {"allowed": [], "refused": []}
    for turn in conversation(range(before + TIMED), truth, agrees_until=before):
        if isinstance(turn, Said):
            guard.message(*turn)
            continue
        began = time.process_time()
        verdict = "allowed" if is_allowed(guard, turn) else "refused"
        if turn.name == EXCHANGE:
            times[verdict].append(time.process_time() - began)
    del times["allowed"][:before]
    seconds = statistics.mean(times[args.verdict])
    print(json.dumps({"seconds": seconds, "refused": len(times["refused"]), "planted": truth.total()}))


if __name__ == "__main__":
    main()
