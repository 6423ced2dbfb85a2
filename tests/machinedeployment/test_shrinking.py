"""Which machines a shrink takes, and shrinks that Cluster API would not make."""

import pytest

import reconcile
from reconcile import UPSTREAM, Policy, Scale
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import machine_deployment
from tests.helpers import annotated, merged, plan
from tests.machinedeployment.builders import machine_sets

MARK = "cluster.x-k8s.io/delete-machine"
IN_PLACE = "in-place-updates.internal.cluster.x-k8s.io/"


@pytest.mark.parametrize(("policy", "asked"), [(Policy(), 6), (UPSTREAM, 10)])
def test_scaling_up_and_back_during_a_failing_rollout_returns_to_the_cap(policy, asked):
    script = [
        Change(at=60, images={"machine": "bad"}),
        Change(at=300, replicas=10),
        Change(at=900, replicas=5),
    ]
    environment = Environment(broken_images=["bad"])

    timeline = simulate(machine_deployment(replicas=5), script, policy=policy, environment=environment)

    assert (sum(size for _, size in timeline.frames[-1].sizes), timeline.frames[-1].old) == (asked, 5)


def machines(owner, *states):
    """Each is available, ready but not available, or down. A star is a mark of ours."""
    name, built = owner["metadata"]["name"], []
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
        "name": name,
        "uid": owner["metadata"]["uid"],
    }
    for number, state in enumerate(states):
        verdicts = {"Ready": "down" not in state, "Available": "available" in state}
        metadata = {
            "name": f"{name}{number}",
            "uid": f"{name}{number}",
            "labels": owner["spec"]["template"]["metadata"]["labels"],
            "annotations": {MARK: "unavailable"} if "*" in state else {},
            "ownerReferences": [{**reference, "controller": True}],
        }
        conditions = [{"type": key, "status": str(value)} for key, value in verdicts.items()]
        built.append(
            {
                "apiVersion": owner["apiVersion"],
                "kind": "Machine",
                "metadata": metadata,
                "status": {"conditions": conditions},
            }
        )
    return built


def marks_and_sizes(result):
    return [
        (each.name, each.replicas if isinstance(each, Scale) else each.annotations[MARK])
        for each in result.actions
        if isinstance(each, Scale) or each.code == "MachineMarked"
    ]


def test_the_machine_that_a_shrink_is_meant_for_is_marked_first_and_no_other_stays_marked():
    old, new = machine_sets("3/3/2 1/1/1")
    members = machines(old, "available*", "ready", "available")

    result = plan(machine_deployment(), [old, new], members)

    assert marks_and_sizes(result) == [("a0", None), ("a1", "unavailable"), ("a", 2)]
    assert [each.name for each in reconcile.to_requests(result) if each.name[0] == "a"] == ["a0", "a1", "a"]
    assert marks_and_sizes(plan(machine_deployment(), [old, new], members, policy=UPSTREAM)) == [("a", 2)]


def test_a_set_with_available_machines_returns_to_the_cap_only_by_those_that_can_be_marked():
    old, new = machine_sets("2/2/2 3/3/1")
    members = machines(new, "available", "ready", "down")

    assert marks_and_sizes(plan(machine_deployment(), [old, new], members)) == [
        ("b2", "unavailable"),
        ("b", 2),
    ]
    assert marks_and_sizes(plan(machine_deployment(), [old, new])) == []


def test_an_order_to_move_machines_goes_with_the_request_that_shrinks_the_set():
    old, new = machine_sets("3/3/3 1/1/1")
    old = merged(old, annotated({f"{IN_PLACE}move-machines-to-machineset": "b"}))
    new = merged(new, annotated({f"{IN_PLACE}receive-machines-from-machinesets": "a"}))

    bodies = {each.name: each.body for each in reconcile.to_requests(plan(machine_deployment(), [old, new]))}

    assert bodies["a"]["spec"]["replicas"] == 2
    assert bodies["a"]["metadata"]["annotations"][f"{IN_PLACE}move-machines-to-machineset"] is None
    assert bodies["b"]["metadata"]["annotations"][f"{IN_PLACE}receive-machines-from-machinesets"] is None
