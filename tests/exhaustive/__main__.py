"""Search every scenario up to a size: python -m tests.exhaustive --replicas 5"""

import argparse
from concurrent.futures import ProcessPoolExecutor

from tests.exhaustive.scenarios import scenarios
from tests.exhaustive.search import explore


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=3, help="the largest size to start from")
    parser.add_argument("--only", default="", help="search only the scenarios whose names hold this")
    parser.add_argument("--jobs", type=int, help="how many searches to run at once")
    arguments = parser.parse_args()
    chosen = [
        scenario
        for replicas in range(1, arguments.replicas + 1)
        for name, scenario in scenarios(replicas).items()
        if arguments.only in name
    ]
    states = violations = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for scenario, result in zip(chosen, pool.map(explore, chosen), strict=True):
            print(f"{scenario.name}: {result}", flush=True)
            states, violations = states + result.states, violations + bool(result.violation)
    print(f"{len(chosen)} scenarios, {states:,} states, {violations} with a violation")
    return 1 if violations or not chosen else 0


if __name__ == "__main__":
    raise SystemExit(main())
