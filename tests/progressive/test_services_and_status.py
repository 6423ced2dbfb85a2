"""Whose a Service is, and what a workload reports while only one of its sets has the live traffic."""

import pytest

import reconcile
from reconcile import InvalidInput, Policy, rollout
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, deployment, service
from tests.custom_kinds import WIDGET, widget
from tests.helpers import annotated, merged
from tests.histories.progressive import objects_of
from tests.progressive.builders import ANALYSIS, blue_green, canary, declaring, routed
from tests.progressive.driver import Run

MANUAL = blue_green(autoPromotionEnabled=False)
SELECTED_BY = "reconcile-rollouts/selected-by"
RELEASE = Change(images={"app": "web:2"})


def pins(snapshot):
    return {each.spec.selector.get("pod-template-hash") for each in snapshot.related}


def test_a_workload_that_is_made_again_gets_its_services_back():
    left_behind = simulate(deployment(patch=declaring(MANUAL))).final.related
    again = deployment(image="web:2", patch=merged(declaring(MANUAL), {"metadata": {"uid": "second"}}))

    final = simulate([again, left_behind]).final

    assert (
        pins(final)
        == {final.sets[0].metadata.labels["pod-template-hash"]}
        != pins(reconcile.load(left_behind))
    )


def test_a_service_that_names_the_workload_by_uid_is_still_its_own():
    run = Run(MANUAL)
    run.edit_service("main", annotated({SELECTED_BY: run.cluster.workload.metadata.uid}))

    assert objects_of(run.cluster)["main"].metadata.annotations[SELECTED_BY] == "deployments.apps/web"


def test_a_workload_that_is_being_deleted_releases_its_services():
    running = simulate(deployment(patch=declaring(MANUAL))).final
    going = {"metadata": {"deletionTimestamp": "2026-01-01T13:00:00Z", "finalizers": ["foregroundDeletion"]}}
    cluster = reconcile.load(
        [merged(reconcile.dump(running.workloads[0]), going), running.sets, running.related]
    )

    after = reconcile.apply(cluster, reconcile.plan(cluster, now=NOON), now=NOON)

    assert pins(after) == {None}
    assert not any(each.metadata.annotations for each in after.related)


def at_the_pause(strategy, *changes):
    running = simulate(widget(replicas=6, patch={"spec": {"strategy": strategy}}), kinds=[WIDGET]).final
    return simulate(running, changes, kinds=[WIDGET], environment=Environment(gate_seconds=None)).final


@pytest.mark.parametrize(("strategy", "pods"), [(MANUAL, 6), (routed(50, "pause"), 9)])
def test_an_autoscaler_sees_the_pods_that_serve_users(strategy, pods):
    cluster = at_the_pause(strategy, RELEASE)

    scale = rollout.read_scale(cluster.workloads[0], kinds=[WIDGET])

    wanted = dict(term.split("=") for term in scale.selector.split(","))
    matched = [each for each in cluster.pods if wanted.items() <= each.metadata.labels.items()]
    assert (scale.existing, len(matched), cluster.workloads[0].status.selector) == (
        pods,
        pods,
        scale.selector,
    )


def test_a_custom_kinds_selector_cannot_let_go_of_its_sets():
    tier = {"tier": "front"}
    edit = Change(
        patch={"spec": {"selector": {"matchLabels": tier}, "template": {"metadata": {"labels": tier}}}}
    )

    with pytest.raises(InvalidInput, match=r"spec\.selector: no longer selects"):
        at_the_pause(canary(25, "pause"), edit)


def test_a_healthy_preview_does_not_make_a_workload_available():
    run = Run(MANUAL).push("v1")
    assert run.condition("Available").status == "True"

    assert run.sicken("v0").condition("Available").status == "False"


@pytest.mark.parametrize("strategy", [canary(50), routed(50), MANUAL])
def test_a_stable_workload_is_done_only_while_its_pods_are_available(strategy):
    run = Run(strategy)

    assert [run.status.state, run.sicken("v0").status.state] == ["done", "progressing"]


@pytest.mark.parametrize("step", [0, 2, 9])
def test_only_a_gate_that_exists_and_can_fail_may_be_told_to(step):
    policy = Policy(strategy=canary(25, {"analysis": ANALYSIS}, "pause"))

    with pytest.raises(InvalidInput, match="failing_gates"):
        simulate(deployment(), [RELEASE], policy=policy, environment=Environment(failing_gates=[step]))


@pytest.mark.parametrize("owner", ["deployment-web", "an operator"])
def test_a_service_is_pinned_and_released_whoever_controls_it(owner):
    owned = {"metadata": {"ownerReferences": [{"uid": owner, "controller": True}]}}
    objects = [deployment(), *(service(name, patch=owned) for name in ("main", "side", "unrelated"))]
    pinned = simulate(objects, policy=Policy(strategy=blue_green()))
    released = simulate(pinned.final)

    assert (pinned.outcome, released.outcome) == ("complete", "complete")
    assert [len(each.spec.selector) for each in (*pinned.final.related, *released.final.related)] == [
        2,
        2,
        1,
        1,
        1,
        1,
    ]
