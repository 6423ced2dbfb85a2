"""Replacements that are lost or never serve, templates that are put back, and what a stale view may do."""

import json
from datetime import timedelta

import pytest

import reconcile
from reconcile import Delete, InvalidInput, rollout, waits
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, assert_waiting, node, openshift_machine_set
from tests.helpers import annotated, merged
from tests.histories.openshift_machinesets import OpenShiftMachineSetHistory
from tests.openshift_machineset.builders import (
    LEAVING,
    OURS,
    POOLED,
    SET_ASIDE,
    changed,
    planned,
    provider,
    recorded,
    steps,
    with_replacement,
    zone,
)
from tests.openshift_machineset.openshift import ASIDE, KEEP, LABEL, MARK, serving


def sized(replicas):
    return {"spec": {"replicas": replicas}, "status": {"replicas": replicas, "availableReplicas": replicas}}


def wanting(instance):
    return {"spec": {"template": {"spec": provider({"instanceType": instance})}}}


def lost(**options):
    """`a0` went aside, and no plan saw its replacement before the autoscaler took that away."""
    return changed(recorded(zone(**options)), a0=SET_ASIDE, a=sized(2))


def status(objects):
    return rollout.status(objects["a"], [each for each in objects.values() if each["kind"] == "Machine"])


@pytest.mark.parametrize("instance", ["bad", "sold-out"])
@pytest.mark.parametrize(("surge", "unavailable"), [(1, 0), (0, 1), (2, 1)])
def test_a_template_that_cannot_be_supplied_costs_a_pool_no_more_than_its_slots(instance, surge, unavailable):
    history = OpenShiftMachineSetHistory(0)
    history.sizes, history.surge, history.unavailable, history.least = {"a": 7, "b": 7}, surge, unavailable, 0
    history.finish = lambda: (history.set_template(instance), history.rest(None))

    assert history.run([]) is None

    machines, (first, second) = history.server.items("machines"), history.server.items("machinesets")
    assert len(serving(machines, history.server.items("nodes"))) == 14 - unavailable
    assert (first["spec"]["replicas"], second["spec"]["replicas"]) == (7 - surge - unavailable, 7)
    assert rollout.status(first, machines).state == "failed"


def test_a_replacement_that_is_lost_after_others_came_up_stops_the_set_too():
    objects = recorded(with_replacement(recorded(zone())))
    del objects["a0"]
    objects = changed(recorded(objects), a1=SET_ASIDE, a=sized(2))

    assert not steps(planned(objects))
    assert "replacement of a1 has gone" in status(objects).message


def test_a_record_without_steps_still_protects_a_machine_that_is_aside():
    assert not steps(planned(changed(zone(), a0=SET_ASIDE, a=sized(2))))


def test_a_step_that_was_recorded_and_not_taken_is_no_loss():
    assert [each.name for each in planned(recorded(zone())).actions] == ["a0"]


def test_a_replacement_that_has_served_may_be_scaled_away():
    objects = recorded(with_replacement(recorded(zone())))
    del objects["a0"], objects["new"]

    assert [each.name for each in steps(planned(changed(objects, a=sized(2))))] == ["a1"]


def test_a_lost_rollout_goes_on_after_a_retry_a_new_template_or_a_new_machine():
    objects = lost()
    assert_waiting(planned(objects), waits.RolloutFailed)
    (retry,) = rollout.retry(objects["a"], objects.values()).actions
    ways = [
        changed(objects, a=annotated(dict(retry.annotations))),
        recorded(changed(objects, a=wanting("m7"))),
        changed(with_replacement(objects), a=sized(3)),
    ]

    assert [steps(planned(each)) for each in ways] == [(Delete("a0"),)] * 3
    assert rollout.retry(ways[0]["a"], ways[0].values()).actions == ()
    with pytest.raises(InvalidInput, match="sets: needs the set's Machines"):
        rollout.retry(objects["a"], ())


def test_at_no_replicas_what_is_aside_goes_although_its_replacement_was_lost():
    objects = changed(lost(), a=sized(0))
    del objects["a1"], objects["a2"]

    assert steps(planned(objects)) == (Delete("a0"),)


@pytest.mark.parametrize("phase", ["Provisioning", "Provisioned", "Running"])
@pytest.mark.parametrize(("setting", "seconds"), [(None, 1800), ("120", 120)])
def test_a_replacement_that_never_serves_fails_the_rollout_at_its_deadline(phase, setting, seconds):
    objects = recorded(zone(patch=annotated({f"{OURS}progress-deadline-seconds": setting})))
    objects = with_replacement(objects, phase=phase, age=0) | {"node new": node("new", ready=False, age=0)}
    due = NOON + timedelta(seconds=seconds)

    assert planned(objects, now=due - timedelta(seconds=1)).wake_at == due
    assert status(recorded(objects, now=due - timedelta(seconds=1))).state == "progressing"
    assert_waiting(planned(objects, now=due), waits.MachineFailed, name="new")
    assert (status(recorded(objects, now=due)).state, steps(planned(objects, now=due))) == ("failed", ())


def test_a_new_template_clears_a_replacement_whose_node_is_not_ready_at_once():
    objects = with_replacement(recorded(zone())) | {"node new": node("new", ready=False, age=1)}

    assert steps(planned(recorded(changed(objects, a=wanting("m7"))))) == (Delete("new"),)


FAILED = {"phase": "Failed", "patch": {"status": {"errorMessage": "no such type"}}}


@pytest.mark.parametrize(
    ("policy", "replacement", "written"),
    [
        ("Oldest", FAILED, ["MachineTakenBack"]),
        (None, {"phase": "Provisioning"}, ["MachineTakenBack"]),
        ("Newest", {"phase": "Provisioning"}, ["MachineTakenBack"]),
        (None, {}, ["MachineRetired", "MachineTakenBack"]),
        ("Oldest", {"phase": "Provisioning"}, ["MachineRetired"]),
    ],
)
def test_a_machine_rejoins_only_where_the_controller_then_deletes_no_healthy_one(
    policy, replacement, written
):
    objects = with_replacement(recorded(zone(patch={"spec": {"deletePolicy": policy}})), **replacement)

    assert [each.code for each in steps(planned(recorded(changed(objects, a=wanting("m5")))))] == written


def test_a_machine_that_rejoins_is_the_autoscalers_again_unless_a_healthy_one_is_marked():
    objects = changed(with_replacement(recorded(zone()), **FAILED), a0={"spec": annotated({KEEP: "true"})})
    objects = recorded(changed(objects, a=wanting("m5")))
    plan = planned(objects)

    (rejoined,) = [
        each
        for each in reconcile.apply(reconcile.load(objects.values()), plan, now=NOON)
        if each.name == "a0" and each.kind.name == "Machine"
    ]
    wire = reconcile.dump(rejoined)
    assert (wire["metadata"]["labels"], ASIDE in wire["metadata"]["annotations"]) == ({LABEL: "a"}, False)
    assert list(wire["spec"]["metadata"]["annotations"].values()) == ["false"]
    assert "new" in [each.name for each in plan.guards]
    assert steps(planned(changed(objects, a1=annotated({MARK: "true"})))) == (Delete("new"),)


def test_a_typo_that_is_taken_back_costs_no_machine():
    start = simulate(openshift_machine_set(instance="m5")).final
    script = [Change(images={"machine": "typo"}), Change(at=600, images={"machine": "m5"})]

    timeline = simulate(start, script, environment=Environment(broken_images=["typo"]))

    assert (timeline.outcome, [each.name for each in timeline.final.pods]) == (
        "complete",
        [each.name for each in start.pods],
    )


@pytest.mark.parametrize(
    ("template", "field"),
    [
        ({"metadata": {"labels": {"team": "a"}}}, "metadata.labels"),
        ({"metadata": {"annotations": {"team": "a"}}}, "metadata.annotations"),
        ({"spec": {"metadata": {"labels": {"gpu": ""}}}}, "spec.metadata"),
        ({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}, "spec.taints"),
        (
            {"spec": {"lifecycleHooks": {"preDrain": [{"name": "backup", "owner": "a"}]}}},
            "spec.lifecycleHooks",
        ),
        ({"spec": provider({"ami": {"id": "new"}})}, "spec.providerSpec.value.ami"),
    ],
)
def test_a_change_that_reaches_no_machine_says_so_and_a_restart_brings_it(template, field):
    objects = zone(old=0, patch={"spec": {"template": template}})

    assert_waiting(planned(objects), waits.OnlyNewMachines, fields=(field,), machines=("a0", "a1", "a2"))
    assert "rollout.restart" in status(objects).message
    assert "rollout.restart" in simulate(objects.values(), now=NOON).reason
    cluster = reconcile.load(objects.values())
    timeline = simulate(reconcile.apply(cluster, rollout.restart(cluster, now=NOON), now=NOON), now=NOON)
    assert (timeline.outcome, timeline.waiting) == ("complete", ())


def test_what_others_add_to_a_machine_is_no_difference():
    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    objects = zone(old=0, replicas=1, patch={"spec": {"template": {"spec": {"taints": taints}}}})
    more = {"metadata": {"labels": {"zone": "a"}}, "spec": {"taints": [{"key": "other"}, *taints]}}

    assert planned(changed(objects, a0=more)).waiting == ()


def test_a_stored_record_that_left_a_false_field_out_replaces_no_machine():
    objects = zone(old=0, patch={"spec": {"template": {"spec": provider({"publicIp": False})}}})
    record = json.loads(objects["a"]["metadata"]["annotations"][f"{OURS}record"])
    objects = changed(objects, a=annotated({f"{OURS}record": json.dumps({**record, "outdated": []})}))

    assert (planned(objects).actions, status(objects).state) == ((), "done")
    assert_waiting(planned(objects), waits.OnlyNewMachines, fields=("spec.providerSpec.value.publicIp",))


def test_a_blocked_drain_is_named_before_a_later_hook():
    conditions = [{"type": "Drainable", "status": "True"}, {"type": "Terminable", "status": "False"}]
    objects = changed(with_replacement(zone()), a0=merged(LEAVING, {"status": {"conditions": conditions}}))

    assert "its Node a0 has been draining since 2026-01-01T11:00:00Z; a disruption budget" in str(
        planned(objects)
    )


def test_a_machine_that_is_aside_counts_as_available():
    objects = with_replacement(zone(available=2), phase="Provisioning")

    assert status(objects).available == 3
    assert_waiting(planned(objects), waits.Unavailable, available=3, wanted=4)


def test_a_step_is_as_long_for_300_machines_as_for_3():
    assert [len(reconcile.to_requests(planned(zone(replicas=size, old=size)))) for size in (3, 300)] == [2, 2]


def test_a_view_that_misses_a_step_writes_nothing():
    begun = recorded(zone())
    # Here it would take another machine, since `a0` has been marked.
    requests = reconcile.to_requests(planned(changed(begun, a0=annotated({MARK: "true"}))))
    assert [each.name for each in requests] == ["a0", "a", "a1"]

    ended = recorded(with_replacement(begun))
    assert planned(zone() | {"a": ended["a"]}).actions == ()


def test_a_set_deep_in_a_pool_waits_for_its_neighbours_and_the_first_for_all():
    names = [f"z{number}" for number in range(9)]
    pool = {key: each for name in names for key, each in zone(f"{name}-", replicas=1, patch=POOLED).items()}

    assert [wait.set_name for wait in planned(pool, "z8-").waiting] == ["z5-", "z6-", "z7-"]
    assert not planned(pool | {"node z8-0": node("z8-0", ready=False)}, "z0-").actions


def test_an_earlier_set_waits_for_a_later_one_that_lost_a_replacement():
    later = changed(recorded(zone("b", surge=0, unavailable=1, patch=POOLED), "b"), b=sized(2))
    del later["b0"]

    assert_waiting(planned(zone(patch=POOLED) | later), waits.PoolBusy, why="has lost a replacement")


def test_a_node_that_has_just_failed_is_not_cleared_below_the_floor():
    down = {f"node {name}": node(name, ready=False, age=1) for name in ("a1", "a2")}

    assert not steps(planned(with_replacement(recorded(zone())) | down))


def test_a_view_that_misses_the_deletion_of_a_machine_that_was_aside_writes_nothing():
    objects = with_replacement(zone(surge=2), phase="Provisioning")

    assert [each.name for each in reconcile.to_requests(planned(objects))] == ["a0", "a", "a1"]
