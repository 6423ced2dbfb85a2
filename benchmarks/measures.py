"""The library's own timings, in microseconds for one workload unless a name says otherwise."""

import gc
import io
import json
import os
import random
import time
import tracemalloc
import warnings
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import reconcile
from benchmarks.fleets import fleet, objects_of
from reconcile import Policy, cli, testing
from reconcile.fleet import Fleet, plan_shards, shard
from reconcile.model.policy import POLICY
from reconcile.releases import Stage, plan_release
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON
from tests.helpers import merged
from tests.simulation.builders import live, manifest


def best_seconds(work, passes=5):
    times = []
    for _ in range(passes):
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def by_turns(tasks, rounds):
    """Mean seconds for each task. Taking turns spreads a shared machine's slow spells evenly over them."""
    totals = [0.0] * len(tasks)
    for _ in range(rounds):
        for position, task in enumerate(tasks):
            start = time.perf_counter()
            task()
            totals[position] += time.perf_counter() - start
    return [total / rounds for total in totals]


def snapshot_of(count, **options):
    gc.disable()  # This is only setting up. Planning is timed with the collector on.
    snapshot = reconcile.load(objects_of(count, **options))
    gc.enable()
    gc.collect()
    sample = [bool(plan.actions) for plan in islice(reconcile.plan_all(snapshot, now=NOON), 200)]
    if (any(sample), all(sample)) != (options.get("rolling", 0) > 0, options.get("rolling") == 1):
        raise RuntimeError("the plans are not those of the fleet that was asked for")
    return snapshot


def best_pass(count, **options):
    """Each pass does all the work: nothing is remembered from one to the next."""
    snapshot = snapshot_of(count, **options)
    return best_seconds(lambda: deque(reconcile.plan_all(snapshot, now=NOON), maxlen=0)) / count * 1e6


def planning(*fleets):
    """For each fleet, over as many plans as the largest has workloads, and at least 20 turns."""

    def endless(snapshot):
        while True:
            yield from reconcile.plan_all(snapshot, now=NOON)

    streams = [endless(snapshot_of(**options)) for options in fleets]
    counts = [options["count"] for options in fleets]
    turn = min(*counts, 1000)
    tasks = [lambda plans=plans: deque(islice(plans, turn), maxlen=0) for plans in streams]
    return [seconds / turn * 1e6 for seconds in by_turns(tasks, max(20, max(counts) // turn))]


def parsing_and_loading(count, kind):
    text = fleet(count, kind=kind)
    objects = json.loads(text)
    # Left in, the input would be walked by every full collection, on whichever side that happens to fall.
    gc.freeze()
    times = by_turns([lambda: json.loads(text), lambda: reconcile.load(objects)], 10)
    return len(text) / count, *(seconds / count * 1e6 for seconds in times)


def one_event(*counts):
    """A set's available pods change: the event is read, and its workload is found due and planned."""
    turn, rounds = min(*counts, 500), 20
    return [
        seconds / turn * 1e6
        for seconds in by_turns([_replanner(count, turn, rounds) for count in counts], rounds)
    ]


def _replanner(count, turn, rounds):
    snapshot, watching, chance = snapshot_of(count), Fleet(), random.Random(0)
    for kind, objects in (
        ("Deployment", snapshot.workloads),
        ("ReplicaSet", snapshot.sets),
        ("Pod", snapshot.pods),
    ):
        watching.relist(kind, objects)
    for workload in watching.due(now=NOON):
        watching.plan(workload, now=NOON)
    active = [each for each in snapshot.sets if each.size]

    availabilities = {each.key: cycle((2, 1)) for each in active}

    def event(found, number):
        status = {"availableReplicas": next(availabilities[found.key])}
        changes = {"metadata": {"resourceVersion": str(1000 + number)}, "status": status}
        return "MODIFIED", merged(reconcile.dump(found), changes)

    batches = [[event(each, number) for each in chance.sample(active, turn)] for number in range(rounds)]
    gc.collect()

    def replan():
        for each in batches.pop(0):
            watching.observe(each)
            (workload,) = watching.due(now=NOON)
            watching.plan(workload, now=NOON)

    return replan


def one_relist(*counts):
    """Relisting the Deployments of one namespace, in fleets of so many namespaces."""

    def relister(count):
        workloads, watching = snapshot_of(count * 10).workloads, Fleet()
        watching.relist("Deployment", workloads)
        listed = [each for each in workloads if each.metadata.namespace == "team-0"]
        return lambda: watching.relist("Deployment", listed, namespace="team-0")

    return [seconds * 1e6 for seconds in by_turns([relister(count) for count in counts], 1000)]


def simulate_seconds(*counts):
    return _command_seconds("simulate", [fleet(count) for count in counts], 5)


def check_seconds(*counts):
    """For a new image in every workload of one namespace."""

    def dump_and_change(count):
        names = [f"web-{number}" for number in range(count)]
        change = [manifest(name, image="web:2", replicas=4) for name in names]
        return json.dumps([*(each for name in names for each in live(name, replicas=4)), *change])

    return _command_seconds("check", [dump_and_change(count) for count in counts], 2)


def _command_seconds(command, texts, rounds):
    """The whole of the command, but for starting Python."""

    def run(path):
        with redirect_stdout(io.StringIO()):
            if cli.main([command, str(path)]):
                raise RuntimeError(f"{command} failed")

    with TemporaryDirectory() as directory:
        paths = [Path(directory, f"{number}.json") for number in range(len(texts))]
        for text, path in zip(texts, paths, strict=True):
            path.write_text(text)
        return by_turns([partial(run, path) for path in paths], rounds)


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


def bytes_to_plans_seconds(count, *, collecting):
    text = fleet(count, replicas=10).encode()
    if not collecting:
        gc.disable()
    return len(text) / 1e6, best_seconds(lambda: list(reconcile.plan_all(reconcile.load(text), now=NOON)), 1)


def against_parsing(count, *, managed=False):
    """Bytes to plans, against `json.loads` with the collector off: the ratios of time and of peak memory."""
    text = fleet(count, replicas=10, managed=managed).encode()

    def parse():
        gc.disable()
        parsed = json.loads(text)
        gc.enable()
        return parsed

    def plan():
        return list(reconcile.plan_all(reconcile.load(text), now=NOON))

    def peak(work):
        tracemalloc.start()
        work()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    # Pair by pair, since a slow spell is less likely to spare the longer of the two altogether.
    ratios = [best_seconds(plan, 1) / best_seconds(parse, 1) for _ in range(21)]
    return median(ratios), peak(plan) / peak(parse)


def in_mid_rollout(count):
    """A Deployment at a canary's gate, and an OpenShift MachineSet of three that is due to set one aside."""
    policy = {"strategy": {"canary": {"steps": [{"setWeight": 30}, {"pause": {}}]}}}
    canary = testing.deployment(patch={"metadata": {"annotations": {POLICY: json.dumps(policy)}}})
    script, waiting = [Change(at=60, images={"app": "web:2"})], Environment(gate_seconds=None)
    members = [(testing.openshift_machine(name), testing.node(name)) for name in "abc"]
    workers = reconcile.load([testing.openshift_machine_set(instance="m6"), members])
    workers = reconcile.apply(workers, next(reconcile.plan_all(workers, now=NOON)), now=NOON)
    snapshots = simulate(canary, script, environment=waiting, now=NOON).final, workers
    plans = [next(reconcile.plan_all(each, now=NOON)) for each in snapshots]
    if not (plans[0].gates and plans[1].guards):
        raise RuntimeError("the plans are not those of a rollout")
    return [
        best_seconds(lambda each=each: [next(reconcile.plan_all(each, now=NOON)) for _ in range(count)])
        / count
        * 1e6
        for each in snapshots
    ]


def executors_seconds(count):
    """From objects or text to plans, in one process and on two workers that are already running."""
    from distributed import LocalCluster

    warnings.filterwarnings("ignore", "Sending large graph")  # Its cost is what is being measured.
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


def among_old_sets(*counts):
    """One plan of a blue-green preview beside this many old sets that still have a pod."""
    policy = Policy(strategy={"blueGreen": {"activeService": "live", "autoPromotionEnabled": False}})
    script, waiting = [Change(at=60, images={"app": "web:2"})], Environment(gate_seconds=None)
    preview = simulate(testing.deployment(), script, policy=policy, environment=waiting).final
    old = [
        testing.replica_set(f"old-{n}", image=f"old:{n}", replicas=1, revision=0) for n in range(max(counts))
    ]
    snapshots = [reconcile.load([list(preview), old[:count]]) for count in counts]
    plans = [partial(reconcile.plan, each, now=NOON, policy=policy) for each in snapshots]
    return [seconds * 1e3 for seconds in by_turns(plans, 20)]


def one_pool(*counts):
    """All plans of a pool of this many OpenShift MachineSets, in which the first half has been rolled."""

    def pool(count):
        pooled = {"metadata": {"annotations": {"reconcile-rollouts/pool": "workers"}}}
        objects = []
        for number in range(count):
            name, instance = f"zone-{number:05}", "m6" if number < count // 2 else "m5"
            objects.append(testing.openshift_machine_set(name, instance="m6", patch=pooled))
            for machine in (f"{name}-{each}" for each in "abc"):
                objects += [
                    testing.openshift_machine(machine, name, instance=instance),
                    testing.node(machine),
                ]
        for plan in reconcile.plan_all(reconcile.load(objects), now=NOON):
            position = 7 * int(plan.workload.name[-5:])
            objects[position] = merged(objects[position], reconcile.to_requests(plan)[-1].body)
        return reconcile.load(objects)

    tasks = [lambda each=each: list(reconcile.plan_all(each, now=NOON)) for each in map(pool, counts)]
    return [seconds * 1e3 for seconds in by_turns(tasks, 5)]


def settled_release(*counts):
    """One plan of a settled release of this many Deployments, from a snapshot and its stages."""

    def planner(count):
        zones = [testing.deployment(f"zone-{number}", replicas=0) for number in range(count)]
        stages = [Stage("zones", zones)]
        kind = reconcile.Kind("example.com/v1", "Shop", "shops", stages=lambda _: stages, owns=["Deployment"])
        final = simulate(testing.custom_resource(kind, spec={}), kinds=[kind]).final
        plan = partial(plan_release, final.related[0], stages, final.workloads, now=NOON, kinds=[kind])
        if plan().actions or plan().waiting:
            raise RuntimeError("the release is not settled")
        return plan

    return [seconds * 1e3 for seconds in by_turns([planner(count) for count in counts], 20)]
