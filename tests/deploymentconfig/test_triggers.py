"""Versions: what raises them, and what happens between rollouts."""

import json

import pytest

import reconcile
from reconcile import UPSTREAM, waits
from reconcile.simulation import simulate
from reconcile.testing import assert_scales, assert_waiting
from reconcile.testing import deployment_config as config
from reconcile.testing import replication_controller as controller
from tests.deploymentconfig.builders import ENCODED, image_of, stream, triggered
from tests.helpers import annotated, condition_of, merged, plan, replanned, status_of

PAUSED = {"spec": {"paused": True}}


@pytest.mark.parametrize(
    ("patch", "related", "image"),
    [
        pytest.param(triggered(), [stream()], "registry/web@sha256:new", id="the newest item"),
        pytest.param(
            triggered(), [stream(policy="Local")], "local:5000/shop/web@sha256:new", id="a local reference"
        ),
        pytest.param(merged(triggered(), PAUSED), [stream()], "registry/web@sha256:new", id="while paused"),
        pytest.param(triggered("last"), [stream(tag="other")], "last", id="an unresolved tag falls back"),
        pytest.param(triggered(), [stream(tag="other")], "web:1", id="or waits"),
        pytest.param(triggered(automatic=False), [stream()], "web:1", id="not automatic"),
        pytest.param(triggered("last"), [], "web:1", id="no stream was passed"),
    ],
)
def test_image_triggers_resolve_through_streams(patch, related, image):
    workload = config(patch=patch)

    assert image_of(reconcile.dump(replanned([workload, related]).workloads[0])) == image


def test_a_resolved_image_starts_one_rollout():
    assert_waiting(plan(config(image=" ", patch=triggered())), waits.ImageUnresolved)

    final = simulate([config(image="", patch=triggered()), stream()]).final

    assert [(each.name, each.spec.template.spec.images) for each in final.sets] == [
        ("web-1", ("registry/web@sha256:new",))
    ]


def test_a_padded_image_raises_the_version_without_end_only_upstream():
    workload = config(image=" web:1 ", version=1, patch=triggered(" web:1 "))
    made = controller(
        workload,
        1,
        patch={"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "web:1"}]}}}},
    )
    rewritten = merged(
        made, {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "mirror/web:1"}]}}}}
    )

    assert status_of(plan(workload, [made], policy=UPSTREAM))["latestVersion"] == 2
    assert [status_of(plan(workload, [each]))["latestVersion"] for each in (made, rewritten)] == [1, 1]


def test_a_version_far_ahead_is_caught_up_with_in_one_step():
    sets = [controller(config(), 2_000_000_000)]

    assert status_of(plan(config(version=1), sets))["latestVersion"] == 2_000_000_000
    assert status_of(plan(config(version=1), sets, policy=UPSTREAM))["latestVersion"] == 2


def test_an_unreadable_encoded_config_stops_upstream_but_not_our_scaling():
    workload, sets = config(replicas=5, version=1), [controller(config(), 1, patch=annotated({ENCODED: "{"}))]

    assert plan(workload, sets, policy=UPSTREAM).actions == ()
    assert_scales(plan(workload, sets), {"web-1": 5})
    assert_waiting(plan(workload, sets), waits.ConfigUnreadable)


def test_a_template_that_no_trigger_picks_up_is_reported():
    workload = config(image="web:2", version=1, patch={"spec": {"triggers": []}})

    assert_waiting(plan(workload, [controller(config(), 1)]), waits.NotTriggered)


@pytest.mark.parametrize("policy", [reconcile.Policy(), UPSTREAM])
def test_between_rollouts_scaling_goes_to_the_active_version(policy):
    workload = config(replicas=7, version=2)

    failed = [controller(config(), 1), controller(config(), 2, phase="Failed", replicas=0)]
    assert_scales(plan(workload, failed, policy=policy), {"web-1": 7})
    just_completed = [controller(config(), 1, replicas=0), controller(config(), 2)]
    assert_scales(plan(workload, just_completed, policy=policy), {"web-2": 7})


@pytest.mark.parametrize("policy", [reconcile.Policy(), UPSTREAM])
def test_the_generation_is_observed_even_when_no_controller_can_be_created(policy):
    workload = config(version=1, patch={"metadata": {"generation": 5}})
    namesake = controller(config("api"), 1, patch={"metadata": {"name": "web-1"}})

    status = status_of(plan(workload, [namesake], policy=policy))
    assert (status["observedGeneration"], condition_of(status, "Progressing")["reason"]) == (
        5,
        "ReplicationControllerCreateError",
    )
    # A server may refuse the controller too, and a caller stops at the first failure.
    report, create = reconcile.to_requests(plan(workload, policy=policy))
    assert (report.body["status"]["observedGeneration"], create.method) == (5, "POST")


def test_the_old_api_version_is_written_to_the_new_path_and_unknown_fields_reach_the_encoded_config():
    workload = config(version=1, patch={"apiVersion": "v1", "spec": {"future": 1}})

    report, create = reconcile.to_requests(plan(workload))

    assert report.path == "/apis/apps.openshift.io/v1/namespaces/default/deploymentconfigs/web/status"
    assert create.body["metadata"]["ownerReferences"][0]["apiVersion"] == "apps.openshift.io/v1"
    assert json.loads(create.body["metadata"]["annotations"][ENCODED])["spec"]["future"] == 1
