"""The library's own timings, in microseconds for one workload unless a name says otherwise."""

import gc
import json
import os
import random
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import reconcile
from benchmarks.fleets import fleet, objects_of
from reconcile.fleet import Fleet, plan_shards, shard
from reconcile.testing import NOON
from reconcile.wire.patches import merged


def best_seconds(work, passes=5):
    times = []
    for _ in range(passes):
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def planning(count, **options):
    """Each pass does all the work: nothing is remembered from one to the next."""
    snapshot = reconcile.load(objects_of(count, **options))
    passes = max(3, min(30, 30_000 // count))
    seconds = best_seconds(lambda: deque(reconcile.plan_all(snapshot, now=NOON), maxlen=0), passes)
    share = sum(bool(plan.actions) for plan in reconcile.plan_all(snapshot, now=NOON)) / count
    if abs(share - options.get("rolling", 0)) > (0.1 if 0 < options.get("rolling", 0) < 1 else 0):
        raise RuntimeError(
            f"{share:.0%} of the plans have actions, which is not the fleet that was asked for"
        )
    return seconds / count * 1e6


def parsing_and_loading(count, kind):
    text = fleet(count, kind=kind)
    parsing = best_seconds(lambda: json.loads(text))
    objects = json.loads(text)
    return (
        len(text) / count,
        parsing / count * 1e6,
        best_seconds(lambda: reconcile.load(objects)) / count * 1e6,
    )


def one_event(count):
    """A set loses an available pod: the event is read, and its workload is found due and planned."""
    snapshot, watching = reconcile.load(objects_of(count)), Fleet()
    for kind, objects in (
        ("Deployment", snapshot.workloads),
        ("ReplicaSet", snapshot.sets),
        ("Pod", snapshot.pods),
    ):
        watching.relist(kind, objects)
    for workload in watching.due(now=NOON):
        watching.plan(workload, now=NOON)
    chosen = random.Random(0).sample([each for each in snapshot.sets if each.size], min(count, 1000))
    rounds = [
        [
            (
                "MODIFIED",
                merged(
                    reconcile.dump(each),
                    {
                        "metadata": {"resourceVersion": str(1000 + n)},
                        "status": {"availableReplicas": 2 - n % 2},
                    },
                ),
            )
            for each in chosen
        ]
        for n in range(7)
    ]

    def replan():
        for event in rounds.pop(0):
            watching.observe(event)
            (workload,) = watching.due(now=NOON)
            watching.plan(workload, now=NOON)

    return best_seconds(replan, len(rounds)) / len(chosen) * 1e6


def megabytes_held(count, *, loaded):
    """How much the process grows to hold the objects, parsed or as a snapshot."""

    def resident():
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    before = resident()
    held = (reconcile.load if loaded else list)(objects_of(count, replicas=10))
    grown = resident() - before
    del held
    return grown


def bytes_to_plans_seconds(count):
    text = fleet(count, replicas=10).encode()
    return len(text) / 1e6, best_seconds(lambda: list(reconcile.plan_all(reconcile.load(text), now=NOON)), 1)


def executors_seconds(count):
    """From objects or text to plans, in one process and on two workers that are already running."""
    from distributed import LocalCluster

    texts = [fleet(count // 8, first=first, rolling=0.1) for first in range(0, count, count // 8)]
    objects = [each for text in texts for each in json.loads(text)]
    times = {
        "one process": [
            best_seconds(lambda source=source: list(reconcile.plan_all(reconcile.load(source), now=NOON)), 3)
            for source in (objects, texts)
        ]
    }
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        ProcessPoolExecutor(2) as pool,
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        cluster.get_client() as client,
    ):
        for name, executor in (
            ("a pool of 2 processes", pool),
            ("Dask, 2 workers", client.get_executor(pure=False)),
        ):
            times[name] = [
                best_seconds(lambda on=executor: plan_shards(shard(objects, 8), on, now=NOON), 3),
                best_seconds(lambda on=executor: plan_shards(texts, on, now=NOON), 3),
            ]
    return times
