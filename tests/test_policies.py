"""A policy for each workload: by function and by annotation, and whether it fits."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

import reconcile
from reconcile import UPSTREAM, Create, InvalidInput, Policy, rollout
from reconcile.fleet import Fleet, plan_shards, shard
from reconcile.rules.context import Fault
from reconcile.simulation import simulate
from reconcile.testing import NOON, assert_scales, deployment, replica_set
from tests.helpers import DOCS, actions_of, annotated, plan

POLICY = "reconcile-rollouts/policy"


def releasing(name="web", override=None, **options):
    patch = annotated({POLICY: override if isinstance(override, str | None) else json.dumps(override)})
    return [
        deployment(name, image="web:2", replicas=10, patch=patch, **options),
        replica_set(f"{name}-1", owner=name, replicas=10, revision=1),
    ]


def first_size(plan):
    return actions_of(plan, Create)[0].replicas


def hold_api(workload):
    return Policy(hold_at=1 if workload.name == "api" else None)


def by_plan(objects):
    return [plan(each, objects, policy=hold_api) for each in objects if each["kind"] == "Deployment"]


def by_plan_all(objects):
    return reconcile.plan_all(reconcile.load(objects), now=NOON, policy=hold_api)


def by_fleet(objects):
    fleet = Fleet(policy=hold_api)
    fleet.observe(("ADDED", objects))
    return [fleet.plan(each, now=NOON) for each in fleet.due(now=NOON)]


def by_shards(objects):
    with ThreadPoolExecutor(1) as pool:
        return plan_shards(shard(objects, 2), pool, now=NOON, policy=hold_api)


@pytest.mark.parametrize("route", [by_plan, by_plan_all, by_fleet, by_shards])
def test_a_function_gives_each_workload_its_policy(route):
    assert [first_size(each) for each in route([*releasing("api"), *releasing("web")])] == [1, 3]


def test_a_simulation_takes_a_function_too():
    assert [simulate(releasing(name), policy=hold_api).frames[-1].new for name in ("api", "web")] == [1, 10]


@pytest.mark.parametrize(
    ("override", "policy", "size"),
    [
        pytest.param({"holdAt": "20%"}, Policy(hold_at=1), 2, id="it overrides"),
        pytest.param({"holdAt": None}, Policy(hold_at=1), 3, id="null is off"),
        pytest.param({"countTerminating": True}, Policy(hold_at=1), 1, id="what it leaves out stays"),
        pytest.param("not even JSON", UPSTREAM, 3, id="UPSTREAM ignores it"),
    ],
)
def test_the_annotation(override, policy, size):
    assert first_size(plan(*releasing(override=override), policy=policy)) == size


@pytest.mark.parametrize("override", ["{", "[]", {"holdat": 1}, {"holdAt": -1}, {"autoRollback": "yes"}])
def test_a_bad_annotation_is_named(override):
    with pytest.raises(InvalidInput, match=rf"Deployment default/web: metadata.annotations\[{POLICY}\]"):
        plan(*releasing(override=override))


def test_sets_get_a_copy_of_the_annotation_and_undo_keeps_the_present_one():
    cluster = simulate(releasing(override={"countTerminating": True})).final

    undone = reconcile.apply(cluster, rollout.undo(cluster.workloads[0], cluster), now=NOON)

    assert POLICY in next(each for each in cluster.sets if each.size).metadata.annotations
    assert POLICY in undone.workloads[0].metadata.annotations


@pytest.mark.parametrize("policy", ["default", lambda workload: None])
def test_what_is_no_policy_is_refused(policy):
    with pytest.raises(InvalidInput, match="policy: expected"):
        plan(deployment(), policy=policy)


@pytest.mark.parametrize("deadline", [600, 2**31 - 1])
def test_a_hold_is_refused_under_recreate_but_only_for_a_rollout(deadline):
    def planned(image):
        workload = deployment(
            image=image, strategy="Recreate", patch={"spec": {"progressDeadlineSeconds": deadline}}
        )
        return plan(workload, [replica_set("old")], policy=Policy(hold_at=1))

    assert_scales(planned("web:1"), {})
    with pytest.raises(InvalidInput, match=r"policy\.hold_at"):
        planned("web:2")


def test_each_fault_is_a_row_of_the_manual():
    section = (DOCS / "differences.md").read_text().split("## Faults that only")[1].split("\n## ")[0]

    assert re.findall(r"^\| ([^|]+) \|", section, re.M)[1:] == [fault.value for fault in Fault]
