"""The design's rules, on seeded namespaces of every kind."""

import ast
import contextlib
import copy
import json
import os
import pickle
import subprocess
import sys
from collections import Counter
from datetime import timedelta

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import reconcile
from reconcile import InvalidInput, openshift, rollout
from reconcile.simulation import simulate
from reconcile.testing import NOON
from tests.helpers import DEFAULT, ROOT, replanned
from tests.worlds import policies, world, worlds


def plans_of(source, policy=DEFAULT, now=NOON):
    return list(reconcile.plan_all(reconcile.load(source), now=now, policy=policy))


@given(worlds, policies)
def test_arguments_are_unchanged(objects, policy):
    before, snapshot = copy.deepcopy(objects), reconcile.load(objects)

    for plan in plans_of(snapshot, policy):
        reconcile.apply(snapshot, plan, now=NOON)
        for request in reconcile.to_requests(plan):
            request.body.clear()

    assert objects == before
    assert plans_of(snapshot, policy) == plans_of(before, policy)


@given(worlds, policies, st.randoms(use_true_random=True))
def test_the_order_of_objects_is_irrelevant_and_plan_agrees_with_plan_all(objects, policy, chance):
    expected = plans_of(objects, policy)

    shuffled = chance.sample(objects, len(objects))

    one_by_one = [
        reconcile.plan(each, shuffled, now=NOON, policy=policy) for each in reconcile.load(shuffled).workloads
    ]
    assert list(map(reconcile.dump, one_by_one)) == list(map(reconcile.dump, expected))


def test_plans_are_the_same_under_any_hash_seed():
    script = (
        "import json, reconcile; from tests.worlds import world; from reconcile.testing import NOON\n"
        "for seed in range(40):\n"
        "    for plan in reconcile.plan_all(reconcile.load(world(seed)), now=NOON):\n"
        "        bodies = [each.body for each in reconcile.to_requests(plan)]\n"
        "        print(json.dumps([reconcile.dump(plan), bodies]))"
    )

    outputs = {
        subprocess.run(
            [sys.executable, "-c", script],
            env={**os.environ, "PYTHONHASHSEED": seed},
            cwd=ROOT,
            capture_output=True,
            check=True,
        ).stdout
        for seed in ("1", "2", "3")
    }

    assert len(outputs) == 1
    assert outputs.pop().count(b"\n") == 160


@given(worlds, policies)
def test_planning_comes_to_rest_until_wake_at(objects, policy):
    for plan in plans_of(settled := replanned(objects, policy=policy), policy):
        assert plan.actions == ()
        until = plan.wake_at - timedelta(seconds=1) if plan.wake_at else NOON + timedelta(days=365)
        (workload,) = [each for each in settled.workloads if each.key == plan.workload.key]
        assert reconcile.plan(workload, settled, now=until, policy=policy) == plan


@given(worlds, policies)
@settings(max_examples=60)
def test_every_action_changes_something_and_has_a_reason(objects, policy):
    snapshot = reconcile.load(objects)

    for plan in plans_of(snapshot, policy):
        cuts = [attrs.evolve(plan, actions=plan.actions[:count]) for count in range(len(plan.actions) + 1)]
        assert len({reconcile.apply(snapshot, cut, now=NOON) for cut in cuts}) == len(cuts)
        assert all(action.reason for action in plan.actions)


@given(worlds, policies)
def test_requests_are_folded_guarded_and_plain_and_a_repeated_plan_is_refused(objects, policy):
    snapshot = reconcile.load(objects)

    for plan in filter(lambda plan: plan.actions, plans_of(snapshot, policy)):
        requests = reconcile.to_requests(plan)
        assert (
            max(
                Counter(
                    (each.path, each.name)
                    for each in requests
                    if len(each.body.get("metadata", ())) != 2 or len(each.body) > 1
                ).values()
            )
            == 1
        )
        firsts = {
            (each.kind, each.name): each
            for each in reversed(requests)
            if each.method != "POST" and each.kind != "ImageStreamTag"
        }
        assert all(
            {"uid", "resourceVersion"} <= each.body.get("preconditions", each.body.get("metadata")).keys()
            for each in firsts.values()
        )
        assert all(json.loads(json.dumps(each.body)) == each.body for each in requests)
        with pytest.raises(InvalidInput, match="stale"):
            reconcile.apply(reconcile.apply(snapshot, plan, now=NOON), plan, now=NOON)


@given(worlds, policies)
@settings(max_examples=60)
def test_values_survive_json_and_pickle_and_have_short_reprs(objects, policy):
    snapshot = reconcile.load(objects)
    plans = plans_of(snapshot, policy)

    assert reconcile.load(json.dumps(reconcile.dump(snapshot))) == snapshot
    assert [reconcile.dump(reconcile.load_plan(json.dumps(reconcile.dump(each)))) for each in plans] == list(
        map(reconcile.dump, plans)
    )
    assert [reconcile.load_plan(reconcile.dump(each)) for each in plans] == plans
    assert pickle.loads(pickle.dumps((snapshot, plans, policy))) == (snapshot, plans, policy)
    assert len({snapshot, *plans, policy}) == len(plans) + 2
    assert max(len(repr(each)) for each in (snapshot, *snapshot, policy)) < 100
    assert max(len(repr(each)) for each in plans) < 1000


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
    NOON,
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


def exercise(objects):
    """Everything that takes objects, each of which may refuse them but must not crash."""
    try:
        snapshot = reconcile.load(objects)
    except InvalidInput as error:
        return str(error)
    for workload in snapshot.workloads:
        with contextlib.suppress(InvalidInput):
            plan = reconcile.plan(workload, snapshot, now=NOON)
            json.dumps([str(plan), reconcile.dump(plan), [each.body for each in reconcile.to_requests(plan)]])
            reconcile.apply(snapshot, plan, now=NOON)
        for function in (
            rollout.history,
            rollout.undo,
            openshift.instantiate,
            lambda found, _: openshift.to_deployment(found),
        ):
            with contextlib.suppress(InvalidInput):
                json.dumps(repr(function(workload, snapshot)))
    return None


@given(worlds, st.randoms(use_true_random=True))
@settings(max_examples=600)
def test_mutated_objects_give_a_plan_or_invalid_input(objects, chance):
    objects = copy.deepcopy(objects)
    mutate(objects, chance)

    assert exercise(objects) != ""


@pytest.mark.parametrize("seed", range(25))
def test_a_simulation_of_any_state_ends(seed):
    snapshot = reconcile.load(world(seed))

    for workload in snapshot.workloads:
        if not workload.metadata.deletion_timestamp:
            timeline = simulate(attrs.evolve(snapshot, workloads=(workload,)), now=NOON)
            assert (timeline.outcome == "stuck") == bool(timeline.waiting), timeline.reason


def test_only_the_command_reads_the_clock_or_opens_files():
    def called(path):
        calls = [node.func for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]
        return {getattr(each, "attr", getattr(each, "id", None)) for each in calls}

    impure = {"now", "utcnow", "today", "open", "print", "input"}
    callers = {path.parent.name for path in (ROOT / "reconcile").rglob("*.py") if called(path) & impure}

    assert callers == {"cli"}
