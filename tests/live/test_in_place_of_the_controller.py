"""The library as the Deployment controller, beside the real ReplicaSet controller and garbage collector."""

import random

import pytest

import reconcile
from reconcile import testing
from tests.live.control_plane import RefusedError, eventually
from tests.live.namespace import image_of, is_ready, repeating


def faithful(here):
    return [here.reconcile]


def cut_off(here):
    chance = random.Random(1)

    def step():
        for plan in here.plans():
            requests = reconcile.to_requests(plan)
            here.send(requests[: chance.randint(0, len(requests))])

    return [step]


def sent_twice(here):
    def step():
        for plan in here.plans():
            here.send(reconcile.to_requests(plan))
            here.send(reconcile.to_requests(plan))

    return [step]


def from_old_views(here):
    chance, views = random.Random(2), []

    def step():
        views.append(here.view())
        for plan in here.plans(chance.choice([views[-1], chance.choice(views[-10:]), chance.choice(views)])):
            here.send(reconcile.to_requests(plan))

    return [step]


def two_copies(here):
    return [here.reconcile, here.reconcile]


@pytest.fixture(params=[faithful, cut_off, sent_twice, from_old_views, two_copies])
def controller(request, here):
    with repeating(*request.param(here), here.kubelet):
        yield


def wait_for(here, sizes):
    eventually(lambda: here.is_settled() and {k: v for k, v in here.sizes().items() if v} == sizes, sizes)


@pytest.mark.usefixtures("controller")
def test_a_deployment_lives_its_life_between_the_cap_and_the_floor(here):
    start = here.bookmark()
    here.create(testing.deployment(replicas=2, surge=1, unavailable=1))
    wait_for(here, {"web:1": 2})
    here.patch("deployments", {"spec": {"replicas": 4}})
    wait_for(here, {"web:1": 4})
    full_size = int(here.bookmark())

    here.set_image("web:2")
    wait_for(here, {"web:2": 4})
    here.set_image("broken")
    eventually(lambda: here.sizes() == {"web:1": 0, "web:2": 3, "broken": 2}, "the rollout to stall")
    here.set_image("web:3")
    wait_for(here, {"web:3": 4})
    here.set_image("web:1")
    wait_for(here, {"web:1": 4})

    assert len(here.items("replicasets")) == 4
    assert here.get("deployments")["metadata"]["annotations"]["deployment.kubernetes.io/revision"] == "5"
    moments = [
        moment for version, moment in here.moments_since(start, "replicasets", "pods") if version > full_size
    ]
    assert max(sum(each["spec"]["replicas"] for each in moment["replicasets"]) for moment in moments) == 5
    assert min(sum(map(is_ready, moment["pods"])) for moment in moments) == 3


@pytest.mark.usefixtures("controller")
def test_recreate_never_runs_two_versions(here):
    start = here.bookmark()
    here.create(testing.deployment(strategy="Recreate"))
    for image in ("web:1", "web:2", "web:1"):
        here.set_image(image)
        wait_for(here, {image: 3})

    assert (
        max(len(set(map(image_of, moment["pods"]))) for _, moment in here.moments_since(start, "pods")) == 1
    )


@pytest.mark.usefixtures("controller")
def test_a_hand_made_set_is_adopted_and_relabelled_without_replacing_a_pod(here):
    start = here.bookmark()
    here.create(testing.replica_set("by-hand", orphan=True))
    eventually(lambda: sum(map(is_ready, here.items("pods"))) == 3, "the hand-made pods")
    workload = here.create(testing.deployment())
    wait_for(here, {"web:1": 3})

    (adopted,) = here.items("replicasets")
    value = adopted["metadata"]["labels"]["pod-template-hash"]
    assert adopted["metadata"]["ownerReferences"][0]["uid"] == workload["metadata"]["uid"]
    assert [pod["metadata"]["labels"]["pod-template-hash"] for pod in here.items("pods")] == [value] * 3
    assert len({event["object"]["metadata"]["uid"] for event in here.events_since(start, "pods")}) == 3


@pytest.mark.parametrize("replaced", [False, True])
def test_an_adoption_for_a_deleted_deployment_does_not_go_through(here, replaced):
    here.create(testing.replica_set("by-hand", orphan=True))
    here.create(testing.deployment())
    here.until_still()
    (plan,) = here.plans()
    assert reconcile.Adopt("by-hand") in plan.actions
    here.plane.call("DELETE", here.path("deployments", "web"))
    if replaced:
        here.create(testing.deployment())

    assert not here.send(reconcile.to_requests(plan))
    assert "ownerReferences" not in here.get("replicasets", "by-hand")["metadata"]


def test_the_garbage_collector_takes_our_sets_with_their_deployment(here):
    here.create(testing.deployment())
    here.settle()
    here.plane.call("DELETE", here.path("deployments", "web"))

    eventually(lambda: not here.items("replicasets") and not here.items("pods"), "the garbage collector")
    with pytest.raises(RefusedError, match="404"):
        here.get("deployments")


def test_a_field_that_falls_to_zero_or_goes_is_written_so(here):
    here.create(testing.deployment())
    here.settle()
    here.patch("deployments", {"spec": {"replicas": 0, "progressDeadlineSeconds": 2**31 - 1}})
    here.settle()

    status = here.get("deployments")["status"]
    assert status.keys() == {"observedGeneration", "conditions"}
    assert [each["type"] for each in status["conditions"]] == ["Available"]


def test_handing_over_to_the_real_controller_and_back_makes_no_extra_set(here):
    def advance(*steps):
        here.until(lambda: here.kubelet(most=1), "a pod to start", *steps)
        for step in steps * 3:
            here.until_still(0.1)
            step()

    here.create(testing.deployment(replicas=4, surge=1, unavailable=0))
    here.settle()
    here.set_image("web:2")
    advance(here.reconcile)
    with here.plane.controllers("deployment"):
        here.until(lambda: here.sizes()["web:1"] == 0, "the real controller to go on", here.kubelet)
        here.set_image("web:3")
        eventually(lambda: here.sizes().get("web:3"), "the real controller's own set")
    assert here.sizes()["web:2"] > 0
    here.settle()
    assert sorted(map(image_of, here.items("replicasets"))) == ["web:1", "web:2", "web:3"]

    ours = here.versions()
    with here.plane.controllers("deployment"):
        witness = type(here)(here.plane)
        witness.create(testing.deployment())
        witness.until(
            lambda: witness.get("deployments")["status"].get("availableReplicas") == 3,
            "it to run",
            witness.kubelet,
        )
        witness.until_still()
        here.until_still()
    assert here.versions() == ours
    testing.assert_settled(*witness.plans())
