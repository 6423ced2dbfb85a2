"""Seeded namespaces of every kind, in any state, for property tests."""

import contextlib
import copy
import json
import random
from datetime import timedelta
from functools import cache

from hypothesis import strategies as st

import reconcile
from reconcile import UPSTREAM, InvalidInput, Kind, Policy, openshift, rollout, testing
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing.builders import service
from tests.helpers import annotated, merged
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed

HOOK = {
    "failurePolicy": "Abort",
    "execNewPod": {"command": ["run"], "env": [{"name": "A", "value": "b"}], "volumes": ["v"]},
}
TAG = {"failurePolicy": "Ignore", "tagImages": [{"to": {"kind": "ImageStreamTag", "name": "app:live"}}]}
IMAGE_TRIGGER = {
    "type": "ImageChange",
    "imageChangeParams": {"automatic": True, "containerNames": ["app"], "from": {"name": "app:stable"}},
}
GOING = {"metadata": {"deletionTimestamp": "2026-01-01T11:00:00Z", "finalizers": ["example.com/hold"]}}
OURS = "reconcile-rollouts/"
COUNTERS = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
STRATEGIES = {
    "basic": canary(20, "pause", 60, "analysis", canaryService="side"),
    "routed": routed(20, "pause", 60, "analysis"),
    "blue-green": blue_green(previewReplicaCount=1, postPromotionAnalysis=ANALYSIS),
}


def _as_deployment(site):
    return testing.deployment("site", image=site["spec"]["image"], replicas=site["spec"]["size"])["spec"]


KINDS = [Kind("example.com/v1", "Site", "sites", derive=_as_deployment)]

policies = st.sampled_from(
    [Policy(), Policy(), UPSTREAM, Policy(count_terminating=True, mutable_selectors=True)]
)


def load(objects):
    return reconcile.load(objects, kinds=KINDS)


def world(seed):
    chance = random.Random(seed)
    objects = [*_deployment(chance, "web"), *_deployment(chance, "api"), *_config(chance), *_machines(chance)]
    objects += [*_custom_resource(chance), *_progressive(chance)]
    sets = [each for each in objects if each["kind"] in ("ReplicaSet", "ReplicationController", "MachineSet")]
    pods = testing.pods_of(sets)
    pods += [
        testing.pod(
            f"odd-{n}",
            each,
            waiting=chance.choice(["Unschedulable", "CrashLoopBackOff", None]),
            terminating=chance.random() < 0.5,
        )
        for n, each in enumerate(sets)
        if chance.random() < 0.2
    ]
    return [*objects, *pods, *_openshift_machines(chance)]


worlds = st.integers(0, 10**9).map(world)


def _mood(chance):
    return chance.choice(
        [{}, {}, {}, {}, {"spec": {"paused": True}}, GOING, annotated({"team": "a", "cost": "b"})]
    )


def _choices(chance, strategy, **more):
    """A policy annotation. Only a rolling strategy can be held."""
    hold = chance.choice([None, None, 1, "50%"]) if strategy.startswith("Rolling") else None
    choices = {name: value for name, value in {"holdAt": hold, **more}.items() if value}
    return annotated({f"{OURS}policy": json.dumps(choices)}) if choices else {}


def _limits(chance):
    surge, unavailable = chance.choice([("25%", "25%"), (1, 0), (0, 1), (3, 2)])
    return {"replicas": chance.randint(0, 5), "surge": surge, "unavailable": unavailable}


def _counts(chance):
    size = chance.randint(0, 3)
    pods = chance.choice([size, size, chance.randint(0, 3)])
    return {"replicas": size, "pods": pods, "available": chance.randint(0, pods), "age": chance.randint(1, 3)}


def _deployment(chance, name):
    patch = merged(_mood(chance), {"spec": {"revisionHistoryLimit": chance.randint(0, 2)}})
    strategy = chance.choice(["RollingUpdate", "RollingUpdate", "Recreate"])
    patch = merged(patch, _choices(chance, strategy, autoRollback=chance.random() < 0.3))
    if chance.random() < 0.5:
        stalled = {"type": "Progressing", "status": "True", "lastUpdateTime": "2026-01-01T11:00:00Z"}
        patch["status"] = {**dict.fromkeys(COUNTERS, 9), "conditions": [stalled]}
    yield testing.deployment(
        name, image=f"app:{chance.randint(0, 3)}", strategy=strategy, patch=patch, **_limits(chance)
    )
    for number in range(chance.randint(0, 3)):
        notes = annotated({"deployment.kubernetes.io/desired-replicas": chance.choice([None, None, "3"])})
        notes = merged(notes, annotated({f"{OURS}completed-revision": chance.choice([None, None, "1"])}))
        options = {
            "revision": chance.choice([None, 1, 2, 3]),
            "orphan": chance.random() < 0.3,
            "patch": notes,
        }
        yield testing.replica_set(
            f"{name}-{number}", owner=name, image=f"app:{chance.randint(0, 2)}", **options, **_counts(chance)
        )


def _config(chance):
    strategy, versions = chance.choice(["Rolling", "Recreate"]), chance.randint(0, 3)
    hooks = {stage: chance.choice([None, None, HOOK, TAG]) for stage in ("pre", "post")}
    spec = {"strategy": {f"{strategy.lower()}Params": hooks}, "revisionHistoryLimit": 1}
    if chance.random() < 0.3:
        spec["triggers"] = [{"type": "ConfigChange"}, IMAGE_TRIGGER]
    config = testing.deployment_config(
        "db",
        strategy=strategy,
        version=versions,
        patch=merged(_mood(chance), {"spec": spec, **_choices(chance, strategy)}),
        **_limits(chance),
    )
    yield config
    tags = [{"tag": "stable", "items": [{"dockerImageReference": "web:1"}]}]
    yield {
        "apiVersion": "image.openshift.io/v1",
        "kind": "ImageStream",
        "metadata": {"name": "app", "namespace": "default", "uid": "app", "resourceVersion": "1"},
        "status": {"tags": tags},
    }
    for version in range(1, versions + chance.randint(0, 1)):
        phase = chance.choice(["Complete", "Complete", "Failed", "New", "Running"])
        yield testing.replication_controller(config, version, phase=phase, **_counts(chance))


def _machines(chance):
    strategy = chance.choice(["RollingUpdate", "RollingUpdate", "OnDelete"])
    patch = merged(_mood(chance), _choices(chance, strategy))
    yield testing.machine_deployment(
        "pool", instance=f"m{chance.randint(0, 2)}", strategy=strategy, patch=patch, **_limits(chance)
    )
    for number in range(chance.randint(0, 3)):
        yield testing.machine_set(
            f"pool-{number}",
            owner="pool",
            instance=f"m{chance.randint(0, 2)}",
            orphan=chance.random() < 0.2,
            **_counts(chance),
        )


def _custom_resource(chance):
    site = {
        "apiVersion": "example.com/v1",
        "kind": "Site",
        "metadata": {**testing.deployment("site")["metadata"], "uid": "site"},
        "spec": {"image": f"app:{chance.randint(0, 2)}", "size": chance.randint(0, 4)},
    }
    yield merged(site, _choices(chance, "RollingUpdate"))
    for number in range(chance.randint(0, 2)):
        options = {"image": f"app:{number}", "revision": number + 1, **_counts(chance)}
        yield testing.replica_set(f"site-{number}", owner=site, kinds=KINDS, **options)


@cache
def _stopped_rollout(strategy, seconds, fails):
    """A canary or blue-green rollout that was paused after this many seconds, as JSON."""
    workload = testing.deployment("shop", replicas=4, patch=declaring(STRATEGIES[strategy]))
    first = simulate(
        [workload, service("main", app="shop"), service("side", app="shop")],
        now=testing.NOON - timedelta(minutes=9),
    )
    script = [Change(images={"app": "web:2"}), Change(at=seconds, patch={"spec": {"paused": True}})]
    environment = Environment(failing_gates=[2 if strategy == "blue-green" else 3] if fails else [])
    snapshot = simulate(first.final, script, environment=environment).final
    return json.dumps([reconcile.dump(each) for each in snapshot if each.kind.name != "Pod"])


def _progressive(chance):
    moment = chance.choice(list(STRATEGIES)), chance.randrange(0, 100, 10), chance.random() < 0.3
    workload, *others = json.loads(_stopped_rollout(*moment))
    edits = [{}, {}, {}, {"spec": {"replicas": 7}}, declaring(chance.choice([None, *STRATEGIES.values()]))]
    yield merged(merged(workload, {"spec": {"paused": None}}), chance.choice([*edits, _mood(chance)]))
    for each in others:
        yield merged(each, _mishap(chance, each)) if each["kind"] == "ReplicaSet" else each


def _mishap(chance, replica_set):
    record = json.loads(replica_set["metadata"]["annotations"].get(f"{OURS}progress", "null"))
    unopened = annotated({f"{OURS}progress": record and json.dumps({**record, "since": None})})
    idle = annotated({f"{OURS}idle-since": chance.choice([None, "2026-01-01T11:00:00Z"])})
    sick = {"status": {"readyReplicas": 0, "availableReplicas": 0}}
    return chance.choice([{}, {}, unopened, idle, sick, {"spec": {"replicas": 2}}])


def _openshift_machines(chance):
    surge, unavailable = chance.choice([(1, 0), (0, 1), (2, "50%")])
    replicas, mood = chance.randint(0, 3), chance.choice([{}, {}, {}, annotated({f"{OURS}paused": "true"})])
    owner = testing.openshift_machine_set(
        instance="m6", replicas=replicas, surge=surge, unavailable=unavailable, patch=mood
    )
    members = []
    for name in (f"worker-{number}" for number in range(replicas)):
        phase = chance.choice(["Running"] * 4 + ["Provisioning", "Failed"])
        members.append(testing.openshift_machine(name, instance=chance.choice(["m5", "m6"]), phase=phase))
        members.append(testing.node(name, ready=chance.random() < 0.9))
    if chance.random() < 0.7:  # Its first plan only records which machines are outdated.
        for action in reconcile.plan(owner, members, now=testing.NOON).actions:
            owner = merged(owner, annotated(dict(action.annotations)))
    return [owner, *members]


JUNK = [
    None,
    True,
    -1,
    0,
    2**31,
    10**5000,
    1.5,
    float("nan"),
    "",
    " ",
    "x",
    "5%",
    "\x1b[2J",
    "\ud800",
    "9999-12-31T23:59:59Z",
    "0001-01-01T00:00:00+01:00",
    [],
    [None],
    [[]],
    ["x"],
    [{}],
    [{"name": 1}],
    {},
    {1: 2},
    {"x": {}},
    {"name": []},
    b"x",
    {1},
    testing.NOON,
]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutate(objects, chance):
    targets = [each for each in objects if each["kind"] not in ("Pod", "Machine") or chance.random() < 0.2]
    for _ in range(chance.randint(1, 2)):
        parent, key = chance.choice(list(places(chance.choice(targets))))
        if chance.random() < 0.15:
            del parent[key]
        else:
            parent[key] = copy.deepcopy(chance.choice(JUNK))


def refusals_of(objects):
    """Run everything that takes objects. Each may refuse them, but none may crash."""
    refusals = []

    @contextlib.contextmanager
    def may_refuse():
        try:
            yield
        except InvalidInput as error:
            refusals.append(error)

    snapshot = reconcile.Snapshot()
    with may_refuse():
        snapshot = load(objects)
    for workload in snapshot.workloads:
        with may_refuse():
            plan = reconcile.plan(workload, snapshot, now=testing.NOON)
            json.dumps([str(plan), reconcile.dump(plan), [each.body for each in reconcile.to_requests(plan)]])
            reconcile.apply(snapshot, plan, now=testing.NOON)
        for function in (
            rollout.history,
            rollout.undo,
            openshift.instantiate,
            lambda found, _: openshift.to_deployment(found),
        ):
            with may_refuse():
                json.dumps(repr(function(workload, snapshot)))
    return refusals
