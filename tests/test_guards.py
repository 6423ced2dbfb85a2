"""Guards that an ordinary rollout never meets. Each test fails when its guard is taken out."""

import pytest

import reconcile
from reconcile import UPSTREAM, Annotate, Delete, Plan, Policy, Scale
from reconcile.testing import (
    assert_scales,
    deployment,
    deployment_config,
    machine_deployment,
    machine_set,
    replica_set,
    replication_controller,
)
from tests.deployment.test_sizing import fleet as replica_sets
from tests.helpers import actions_of, annotated, plan
from tests.machines.test_sizing import fleet as machine_sets


def test_a_machine_plan_checks_its_deployment_before_it_scales():
    def first_written(policy):
        sets = machine_sets("3/3/3 0/0/0")
        return reconcile.to_requests(plan(machine_deployment(), sets, policy=policy))[0].kind

    assert (first_written(Policy()), first_written(UPSTREAM)) == ("MachineDeployment", "MachineSet")


@pytest.mark.parametrize(("machines", "deleted"), [(1, []), (0, [Delete("old")])])
def test_a_machine_set_is_deleted_only_once_it_has_no_machines(machines, deleted):
    def reporting(count):
        return {"pods": count, "patch": {"status": {"upToDateReplicas": count}}}

    sets = [
        machine_set("old", instance="old", replicas=0, **reporting(machines)),
        machine_set("new", age=1, **reporting(3 - machines)),
    ]

    result = plan(machine_deployment(patch={"status": {"observedGeneration": 1}}), sets)

    assert actions_of(result, Delete) == deleted


def test_a_refill_leaves_room_for_draining_machines():
    result = plan(machine_deployment(replicas=4), machine_sets("1/3/1 1/1/1"), policy=Policy(hold_at=1))

    assert_scales(result, {"a": 2})


def test_old_machines_are_not_traded_for_new_ones_that_have_yet_to_come_up():
    assert_scales(plan(machine_deployment(), machine_sets("3/3/0 1/1/0")), {})


def test_resizing_shrinks_before_it_grows():
    # The sets were sized for different caps, so the older one's share grows while the other's falls.
    sets = [*replica_sets("2/2 0/0", 2, 2)[:1], *replica_sets("0/0 6/0", 20, 24)[1:]]

    result = plan(deployment(image="web:2", replicas=8, surge=2, unavailable=4), sets, policy=UPSTREAM)

    assert actions_of(result, Scale) == [Scale("b", 3), Scale("a", 7)]


@pytest.mark.parametrize(
    ("shape", "sized_for", "policy"),
    [
        pytest.param("3/3 1/2", 4, Policy(), id="in a rolling step"),
        pytest.param("1/1 1/2", 2, Policy(), id="in a change of scale"),
        pytest.param("1/2 1/1", 4, Policy(hold_at=1), id="in the refill of a held rollout"),
    ],
)
def test_a_set_that_reports_lost_pods_does_not_grow(shape, sized_for, policy):
    workload = deployment(image="web:2", replicas=4, surge=1, unavailable=0)

    assert_scales(plan(workload, replica_sets(shape, sized_for, sized_for + 1), policy=policy), {})


def test_folding_two_writes_keeps_what_each_removes():
    snapshot = reconcile.load([deployment(), replica_set("a", patch=annotated({"x": "1", "y": "2"}))])
    removals = tuple(Annotate("a", {key: None}, target=snapshot.sets[0].ref) for key in "xy")

    (request,) = reconcile.to_requests(Plan(snapshot.workloads[0].ref, removals))

    assert request.body["metadata"]["annotations"] == {"x": None, "y": None}


def test_a_delete_takes_its_dependents_with_it():
    workload = deployment(patch={"spec": {"paused": True, "revisionHistoryLimit": 0}})
    sets = [replica_set("old", image="old", replicas=0, revision=1), replica_set("new", revision=2)]

    (delete,) = [each for each in reconcile.to_requests(plan(workload, sets)) if each.method == "DELETE"]

    assert delete.body["propagationPolicy"] == "Background"


@pytest.mark.parametrize(("name", "stored"), [("web", "IfNotPresent"), ("web:latest", "Always")])
def test_the_pull_policy_of_a_digest_is_the_servers(name, stored):
    image = f"{name}@sha256:{'3f' * 32}"
    containers = [{"name": "app", "image": image, "imagePullPolicy": stored}]
    made = replica_set("a", patch={"spec": {"template": {"spec": {"containers": containers}}}})

    assert_scales(plan(deployment(image=image), [made]), {})


@pytest.mark.parametrize("revision", ["x5", "+", "5.0"])
def test_a_revision_that_is_no_number_counts_as_none(revision):
    old = replica_set("old", image="old", patch=annotated({"deployment.kubernetes.io/revision": revision}))

    assert (
        plan(deployment(), [old])
        .actions[0]
        .manifest["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
        == "1"
    )


def test_a_rollout_goes_on_by_the_configs_strategy_when_its_own_cannot_be_read():
    config = deployment_config(version=2, surge=1, unavailable=0)
    unreadable = annotated({"openshift.io/encoded-deployment-config": "{"})
    sets = [
        replication_controller(config, 1),
        replication_controller(config, 2, phase="New", replicas=0, patch=unreadable),
    ]

    assert_scales(plan(config, sets), {"web-2": 1})


def test_only_a_cancellation_that_says_true_cancels():
    config = deployment_config(version=1)
    first = replication_controller(
        config, 1, phase="New", replicas=0, patch=annotated({"openshift.io/deployment.cancelled": "yes"})
    )

    assert_scales(plan(config, [first]), {"web-1": 3})


def test_pruning_spares_the_stable_set_of_a_hold_even_when_it_is_empty():
    record = annotated({"reconcile-rollouts/progress": '{"revision":2,"stable":"a","holdAt":1}'})
    sets = [
        replica_set("a", image="old", replicas=0, revision=1),
        replica_set("b", replicas=0, revision=2, patch=record),
    ]
    workload = deployment(replicas=0, patch={"spec": {"paused": True, "revisionHistoryLimit": 0}})

    assert actions_of(plan(workload, sets, policy=Policy(hold_at=1)), Delete) == []


def test_a_hold_that_rounds_up_to_every_replica_leaves_one_on_the_stable_set():
    workload = deployment(image="web:2", replicas=2, surge=1, unavailable=0)

    assert_scales(plan(workload, replica_sets("1/1 1/1"), policy=Policy(hold_at="90%")), {})


@pytest.mark.parametrize(("replicas", "is_marked"), [(0, False), (1, True)])
def test_a_rollout_with_no_pods_proves_nothing_to_roll_back_to(replicas, is_marked):
    sets = [replica_set("a", replicas=replicas, revision=1)]

    result = plan(deployment(replicas=replicas), sets, policy=Policy(auto_rollback=True))

    assert ("RolloutCompleted" in [action.code for action in result.actions]) == is_marked


def test_a_new_controller_that_reports_lost_pods_does_not_grow():
    config = deployment_config(replicas=4, version=2, surge=1, unavailable=0)
    rescaled = annotated({"kubectl.kubernetes.io/desired-replicas": "1"})
    sets = [
        replication_controller(config, 1, replicas=1),
        replication_controller(config, 2, phase="Running", replicas=1, available=3, patch=rescaled),
    ]

    assert_scales(plan(config, sets), {})
