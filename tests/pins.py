"""Hash every plan over fixed inputs, to show that a change alters none: python -m tests.pins

Run it before and after the change, and compare the lines. The hashes cover the wording of reasons, waits and
errors too.
"""

import argparse
import copy
import hashlib
import json
import lzma
import random
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from pathlib import Path
from unittest import mock

import attrs

import reconcile
from reconcile.simulation import draw, simulate
from reconcile.testing import NOON
from tests.helpers import DEFAULT, ROOT, replanned
from tests.histories.__main__ import FAMILIES
from tests.worlds import load, mutate, refusals_of, world


def recording(name):
    with lzma.open(ROOT / "tests" / "data" / f"{name}.jsonl.xz", "rt") as lines:
        for step in map(json.loads, lines):
            for policy in (reconcile.UPSTREAM, DEFAULT):
                replanned(step["before"], now=datetime.fromisoformat(step["now"]), policy=policy)
            yield step["id"]


def histories(family):
    for seed in range(120):
        yield seed, FAMILIES[family](seed).run()


def generated(use):
    for seed in range(150 if use == "simulated" else 600):
        objects = copy.deepcopy(world(seed))
        if use == "mutated":
            mutate(objects, random.Random(seed))
            yield seed, [str(error) for error in refusals_of(objects)]
        elif use == "simulated":
            yield seed, list(_drawings(load(objects)))
        else:
            yield seed, reconcile.dump(replanned(load(objects)))


def _drawings(snapshot):
    for workload in snapshot.workloads:
        if not workload.metadata.deletion_timestamp:
            timeline = simulate(attrs.evolve(snapshot, workloads=(workload,)), now=NOON)
            yield draw(timeline), timeline.reason, list(map(attrs.astuple, timeline.frames))


INPUTS = [
    *((recording, name) for name in ("deployment", "deploymentconfig")),
    *((histories, family) for family in FAMILIES),
    *((generated, use) for use in ("planned", "simulated", "mutated")),
]


def transcript(position):
    """A line for every plan that is made anywhere in the library, and one for the end of each input."""
    lines, make_plan = [], reconcile.Plan.__init__

    def watched(plan, *arguments, **options):
        make_plan(plan, *arguments, **options)
        lines.append(json.dumps(reconcile.dump(plan), sort_keys=True))

    run, name = INPUTS[position]
    with mock.patch.object(reconcile.Plan, "__init__", watched):
        for ending in run(name):
            lines.append(json.dumps(ending, sort_keys=True))
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the plans themselves, to see what differs")
    folder = parser.parse_args().keep
    # A process for each input, since what one has cached would spare the next some plans.
    with ProcessPoolExecutor(max_tasks_per_child=1) as pool:
        for (run, name), lines in zip(INPUTS, pool.map(transcript, range(len(INPUTS))), strict=True):
            text = "\n".join(lines)
            print(f"{hashlib.sha256(text.encode()).hexdigest()[:16]} {len(lines):7,} {run.__name__}: {name}")
            if folder:
                folder.mkdir(exist_ok=True)
                (folder / f"{name}.jsonl").write_text(text)


if __name__ == "__main__":
    main()
