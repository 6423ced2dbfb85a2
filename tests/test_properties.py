"""The design's rules, on seeded namespaces of every kind."""

import ast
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
from reconcile import InvalidInput
from reconcile.simulation import simulate
from reconcile.testing import NOON
from tests.helpers import DEFAULT, ROOT, replanned
from tests.worlds import KINDS, load, mutate, policies, refusals_of, world, worlds

pytestmark = pytest.mark.slow


def plans_of(source, policy=DEFAULT, now=NOON):
    return list(reconcile.plan_all(load(source), now=now, policy=policy))


@given(worlds, policies)
def test_arguments_are_unchanged(objects, policy):
    before, snapshot = copy.deepcopy(objects), load(objects)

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
        reconcile.plan(each, shuffled, now=NOON, policy=policy, kinds=KINDS)
        for each in load(shuffled).workloads
    ]
    assert list(map(reconcile.dump, one_by_one)) == list(map(reconcile.dump, expected))


def test_plans_are_the_same_under_any_hash_seed():
    script = (
        "import json, reconcile; from tests.worlds import load, world; from reconcile.testing import NOON\n"
        "for seed in range(40):\n"
        "    for plan in reconcile.plan_all(load(world(seed)), now=NOON):\n"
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
    assert outputs.pop().count(b"\n") == 40 * 7


@given(worlds, policies)
def test_planning_comes_to_rest_until_wake_at(objects, policy):
    for plan in plans_of(settled := replanned(load(objects), policy=policy), policy):
        assert plan.actions == ()
        until = plan.wake_at - timedelta(seconds=1) if plan.wake_at else NOON + timedelta(days=365)
        (workload,) = [each for each in settled.workloads if each.key == plan.workload.key]
        assert reconcile.plan(workload, settled, now=until, policy=policy) == plan


@given(worlds, policies)
@settings(max_examples=60)
def test_every_action_changes_something_and_has_a_reason(objects, policy):
    snapshot = load(objects)

    for plan in plans_of(snapshot, policy):
        cuts = [attrs.evolve(plan, actions=plan.actions[:count]) for count in range(len(plan.actions) + 1)]
        assert len({reconcile.apply(snapshot, cut, now=NOON) for cut in cuts}) == len(cuts)
        assert all(action.reason for action in plan.actions)


@given(worlds, policies)
def test_requests_are_folded_guarded_and_plain_and_a_repeated_plan_is_refused(objects, policy):
    snapshot = load(objects)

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
    snapshot = load(objects)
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


@given(worlds, st.randoms(use_true_random=True))
@settings(max_examples=600)
def test_mutated_objects_give_a_plan_or_invalid_input(objects, chance):
    objects = copy.deepcopy(objects)
    mutate(objects, chance)

    for error in refusals_of(objects):
        assert error.subject or error.path, f"it says nothing of where the fault is: {error}"
        assert len(str(error)) < 1000


@pytest.mark.parametrize("field", ["name", "namespace", "uid"])
def test_a_kind_that_is_skipped_may_hold_a_number_too_long_to_print(field):
    skipped = {"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {field: 10**5000}}

    assert list(load([skipped])) == []


@pytest.mark.parametrize("seed", range(25))
def test_a_simulation_of_any_state_ends(seed):
    snapshot = load(world(seed))

    for workload in snapshot.workloads:
        if not workload.metadata.deletion_timestamp:
            timeline = simulate(attrs.evolve(snapshot, workloads=(workload,)), now=NOON)
            if timeline.outcome != "rolled back":  # An aborted canary waits for a retry.
                assert (timeline.outcome == "stuck") == bool(timeline.waiting), timeline.reason


def test_only_the_command_reads_the_clock_or_opens_files():
    def called(path):
        calls = [node.func for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]
        return {getattr(each, "attr", getattr(each, "id", None)) for each in calls}

    impure = {"now", "utcnow", "today", "open", "print", "input"}
    callers = {path.parent.name for path in (ROOT / "reconcile").rglob("*.py") if called(path) & impure}

    assert callers == {"cli"}
