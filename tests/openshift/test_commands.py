"""OpenShift's commands, and which events are worth one."""

import pytest

import reconcile
from reconcile import InvalidInput, SetStatus, openshift
from reconcile.testing import deployment_config as config
from reconcile.testing import replication_controller as controller
from tests.deploymentconfig.builders import ENCODED, stream, triggered
from tests.helpers import actions_of, annotated, applied, by_name, merged, replanned
from tests.live.namespace import image_of

PAUSED = {"spec": {"paused": True}}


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
