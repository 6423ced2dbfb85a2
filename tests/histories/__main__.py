"""Run many random histories: python -m tests.histories --count 10000"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.histories.controller import ControllerHistory
from tests.histories.history import History, shrunk
from tests.histories.lockstep import LockstepHistory
from tests.histories.openshift_machinesets import OpenShiftMachineSetHistory
from tests.histories.progressive import ProgressiveHistory
from tests.histories.releases import ReleaseHistory
from tests.histories.routes import RouteHistory

FAMILIES = {
    "plain": History,
    "progressive": ProgressiveHistory,
    "routes": RouteHistory,
    "machinesets": OpenShiftMachineSetHistory,
    "controller": ControllerHistory,
    "releases": ReleaseHistory,
    "lockstep": LockstepHistory,
}


def attempt(family, seed):
    history = FAMILIES[family](seed)
    return history.run(), len(history.script), history.cluster.server.version


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--family", choices=FAMILIES, default="plain")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--traces", type=int, default=3, help="how many failures to shrink and show")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    with ProcessPoolExecutor() as pool:
        violations, steps, writes = zip(
            *pool.map(partial(attempt, arguments.family), seeds, chunksize=10), strict=True
        )
        failed = {seed: violation for seed, violation in zip(seeds, violations, strict=True) if violation}
        shown = list(failed)[: arguments.traces]
        histories = [partial(FAMILIES[arguments.family], seed) for seed in shown]
        for seed, trace in zip(shown, pool.map(shrunk, histories, map(failed.get, shown)), strict=True):
            print(f"seed {seed}: {trace}\n")
    print(f"{len(seeds):,} histories, {sum(steps):,} steps, {sum(writes):,} writes, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    raise SystemExit(main())
