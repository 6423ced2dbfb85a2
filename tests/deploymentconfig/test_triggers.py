"""Versions: what raises them, and what happens between rollouts."""

import json

import pytest

import reconcile
from reconcile import UPSTREAM, InvalidInput, SetStatus, openshift, waits
from reconcile.simulation import simulate
from reconcile.testing import assert_scales, assert_waiting
from reconcile.testing import deployment_config as config
from reconcile.testing import replication_controller as controller
from reconcile.wire.merge_patch import merged
from tests.helpers import actions_of, annotated, applied, by_name, condition_of, plan, replanned, status_of

ENCODED = "openshift.io/encoded-deployment-config"
PAUSED = {"spec": {"paused": True}}


def triggered(last=None, automatic=True, name="web:stable"):
    params = {
        "automatic": automatic,
        "containerNames": ["app"],
        "from": {"name": name},
        "lastTriggeredImage": last,
    }
    return {"spec": {"triggers": [{"type": "ImageChange", "imageChangeParams": params}]}}


def stream(reference="registry/web@sha256:new", policy="Source", tag="stable"):
    return {
        "kind": "ImageStream",
        "metadata": {"name": "web", "uid": "stream", "resourceVersion": "1"},
        "spec": {"tags": [{"name": tag, "referencePolicy": {"type": policy}}]},
        "status": {
            "dockerImageRepository": "local:5000/shop/web",
            "tags": [
                {
                    "tag": tag,
                    "items": [
                        {"dockerImageReference": reference, "image": "sha256:new"},
                        {"dockerImageReference": "older"},
                    ],
                }
            ],
        },
    }


def image_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]["image"]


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


def seen(workload, resource_version="2"):
    return merged(
        workload, {"metadata": {"resourceVersion": resource_version}, "status": {"observedGeneration": 1}}
    )


@pytest.mark.parametrize(
    ("old", "new", "cached", "expected", "reason"),
    [
        (None, seen(config(patch={"spec": {"triggers": []}})), None, False, "no triggers"),
        (None, seen(config(patch=PAUSED)), None, False, "paused"),
        (None, config(), None, False, "has not seen"),
        (None, seen(config()), None, True, "newly seen"),
        (config(), seen(config(), "1"), None, False, "relist"),
        (config(), seen(config()), None, True, "never been"),
        (config(), seen(config(version=2)), None, True, "cache"),
        (config(), seen(config(version=2)), controller(config(), 1), True, "cache"),
        (
            config(),
            seen(config(version=2, patch={"metadata": {"uid": "reborn"}})),
            controller(config(), 2),
            True,
            "cache",
        ),
        (
            config(),
            seen(config(version=2)),
            controller(config(), 2, patch=annotated({ENCODED: "?"})),
            False,
            "retry",
        ),
        (config(), seen(config(version=2, replicas=9)), controller(config(), 2), False, "is that of"),
        (config(), seen(config(version=2, image="web:2")), controller(config(), 2), True, "differs"),
    ],
)
def test_should_enqueue(old, new, cached, expected, reason):
    decision = openshift.should_enqueue(old, new, cached)

    assert (bool(decision), reason in decision.reason) == (expected, True)


def test_a_stream_event_queues_the_configs_that_refer_to_it():
    workload, changed = (
        config(patch=merged(triggered(), PAUSED)),
        merged(stream(), {"metadata": {"resourceVersion": "2"}}),
    )

    assert openshift.should_enqueue_for_stream(None, stream(), workload)
    assert openshift.should_enqueue_for_stream(stream(), changed, workload)
    assert not openshift.should_enqueue_for_stream(stream(), stream(), workload)
    assert not openshift.should_enqueue_for_stream(None, stream(), config(patch=triggered(name="api:stable")))


@pytest.mark.parametrize(
    ("workload", "made_from", "options", "cause"),
    [
        (config(version=1), config(), {}, None),
        (config(version=1), config(), {"force": True}, "manual change"),
        (config(version=1, image="web:2"), config(), {}, "config change"),
        (config(version=1, patch=triggered("b")), config(patch=triggered("a")), {}, "image change"),
        (
            config(version=1, patch=triggered("a", name="api:1")),
            config(patch=triggered("a")),
            {},
            "image change",
        ),
        (
            config(version=1, patch=triggered("a")),
            config(patch=triggered("a")),
            {"latest": True},
            "image change",
        ),
        (
            config(version=1, patch=triggered("a")),
            config(patch=triggered("a")),
            {"latest": True, "exclude_triggers": ["ImageChange"]},
            None,
        ),
        (
            config(version=1, patch=triggered("a", automatic=False)),
            config(patch=triggered("a")),
            {"latest": True},
            None,
        ),
    ],
)
def test_instantiate(workload, made_from, options, cause):
    result = openshift.instantiate(workload, [controller(made_from, 1)], related=[stream()], **options)

    written = [
        (each.status.latest_version, each.status.details.message) for each in actions_of(result, SetStatus)
    ]
    assert written == ([(2, cause)] if cause else [])


def test_rollback_raises_the_version_in_the_same_write_as_the_template_and_turns_triggers_off():
    workload = config(image="web:2", replicas=9, version=2, patch=triggered("web:2"))
    sets = [controller(config(strategy="Recreate"), 1), controller(workload, 2)]

    result = openshift.rollback(workload, sets, annotations={"why": "bad"})

    (update,) = reconcile.to_requests(result)
    assert (update.body["status"], update.subresource) == ({"latestVersion": 3}, None)
    after = applied([workload, sets], result)["web"]
    assert (image_of(after), after["spec"]["replicas"], after["status"]["latestVersion"]) == ("web:1", 9, 3)
    assert not after["spec"]["triggers"][0]["imageChangeParams"].get("automatic")
    assert after["metadata"]["annotations"] == {"why": "bad"}
    parts = dict.fromkeys(("include_replication_meta", "include_triggers", "include_strategy"), True)
    spec = applied([workload, sets], openshift.rollback(workload, sets, include_template=False, **parts))[
        "web"
    ]["spec"]
    assert (spec["replicas"], spec["triggers"], spec["strategy"]["type"]) == (
        3,
        [{"type": "ConfigChange"}],
        "Recreate",
    )
    assert "rollingParams" not in spec["strategy"]


def test_cancel_and_then_retry():
    workload = config(version=2)
    objects = by_name(
        reconcile.load([workload, controller(config(), 1), controller(workload, 2, phase="Running")])
    )
    hook = {
        "kind": "Pod",
        "metadata": {"name": "hook", "uid": "h", "labels": {"openshift.io/deployer-pod-for.name": "web-2"}},
    }

    cancelling = openshift.cancel(workload, objects.values())
    assert [each.name for each in cancelling.actions] == ["web-2"]
    failed = replanned(applied(objects.values(), cancelling).values())
    assert openshift.cancel(failed.workloads[0], failed).actions == ()

    delete, reset = reconcile.to_requests(openshift.retry(failed.workloads[0], failed, [hook]))
    assert (delete.name, delete.body["gracePeriodSeconds"]) == ("hook", 0)
    assert reset.body["metadata"]["annotations"] == {
        "openshift.io/deployment.phase": "New",
        "openshift.io/deployment.cancelled": None,
        "openshift.io/deployment.status-reason": None,
    }


@pytest.mark.parametrize(
    ("command", "workload", "options", "message"),
    [
        (openshift.instantiate, config(patch=PAUSED), {}, "is paused - unpause"),
        (openshift.instantiate, config(patch=triggered()), {"force": True}, "contains unresolved images"),
        (openshift.instantiate, config(version=3), {}, "web-3 is not among them"),
        (openshift.rollback, config(version=2), {"revision": -1}, "expected a version number"),
        (openshift.rollback, config(), {}, "cannot rollback an undeployed config"),
        (openshift.rollback, config(version=1), {}, 'no previous deployment exists for "default/web"'),
        (openshift.rollback, config(version=2), {"revision": 2}, "version 2 is already the latest"),
        (
            openshift.retry,
            config(version=1),
            {},
            "rollout #1 is complete; only failed deployments can be retried.",
        ),
        (openshift.retry, config(version=1, patch=PAUSED), {}, "paused"),
        (openshift.cancel, reconcile.testing.deployment(), {}, "expected a DeploymentConfig"),
    ],
)
def test_commands_refuse(command, workload, options, message):
    with pytest.raises(InvalidInput, match=message):
        command(workload, [controller(config(), 1)], **options)
