import json

import pytest

import reconcile
from reconcile.openshift import to_deployment
from reconcile.testing import deployment_config
from tests.helpers import EXAMPLES, merged

PLAIN = {"spec": {"template": {"metadata": {"labels": {"deploymentconfig": "web"}}}}}
HOOK = {"failurePolicy": "Abort", "execNewPod": {"command": ["x"]}}


def convert(spec=None, **metadata):
    return to_deployment(merged(deployment_config(patch=PLAIN), {"metadata": metadata, "spec": spec or {}}))


def test_defaults_that_differ_are_spelled_out():
    conversion = convert(
        {
            "replicas": None,
            "strategy": {"rollingParams": {"maxSurge": 2, "maxUnavailable": None, "timeoutSeconds": 90}},
        }
    )

    spec = conversion.manifest["spec"]
    assert (spec["replicas"], spec["progressDeadlineSeconds"], spec["revisionHistoryLimit"]) == (
        0,
        90,
        2**31 - 1,
    )
    assert spec["strategy"] == {
        "type": "RollingUpdate",
        "rollingUpdate": {"maxSurge": 2, "maxUnavailable": 0},
    }
    assert (conversion.manifest["metadata"], conversion.losses) == (
        {"name": "web", "namespace": "default"},
        (),
    )


def test_a_manifest_keeps_its_namespace_open_and_its_image_triggers():
    conversion = to_deployment((EXAMPLES / "deploymentconfig.yaml").read_bytes())

    metadata, spec = conversion.manifest["metadata"], conversion.manifest["spec"]
    assert ("namespace" in metadata, spec["revisionHistoryLimit"]) == (False, 10)
    assert json.loads(metadata["annotations"]["image.openshift.io/triggers"]) == [
        {
            "from": {"kind": "ImageStreamTag", "name": "orders:stable"},
            "fieldPath": 'spec.template.spec.containers[?(@.name=="orders")].image',
        }
    ]
    assert spec["template"]["spec"]["containers"][0]["image"] == " "
    assert reconcile.load(conversion.manifest).workloads[0].kind.name == "Deployment"


def test_a_trigger_that_is_not_automatic_is_paused():
    params = {"containerNames": ["app"], "from": {"name": "web:1", "namespace": "images"}}
    manifest = convert({"triggers": [{"type": "ImageChange", "imageChangeParams": params}]}).manifest

    (trigger,) = json.loads(manifest["metadata"]["annotations"]["image.openshift.io/triggers"])
    assert (trigger["paused"], trigger["from"]["namespace"]) == (True, "images")


@pytest.mark.parametrize(
    ("spec", "paths"),
    [
        ({"test": True}, ["spec.test"]),
        ({"triggers": []}, ["spec.triggers"]),
        ({"triggers": [{"type": "ConfigChange"}, {"type": "Moon"}]}, ["spec.triggers[1]"]),
        ({"fromTheFuture": 1}, ["spec.fromTheFuture"]),
        (
            {"template": {"metadata": {"labels": {"deploymentconfig": None}}}},
            ["spec.template.metadata.labels"],
        ),
        (
            {"strategy": {"type": "Custom", "customParams": {"image": "x"}}},
            ["spec.strategy.type", "spec.strategy.customParams"],
        ),
        (
            {"strategy": {"type": "Recreate", "recreateParams": {"mid": HOOK}}},
            ["spec.strategy.recreateParams.mid"],
        ),
        (
            {"strategy": {"rollingParams": {"updatePeriodSeconds": 9}}},
            ["spec.strategy.rollingParams.updatePeriodSeconds"],
        ),
        (
            {"strategy": {"labels": {"a": "b"}, "activeDeadlineSeconds": 999}},
            ["spec.strategy.labels", "spec.strategy.activeDeadlineSeconds"],
        ),
    ],
)
def test_nothing_is_dropped_silently(spec, paths):
    assert [loss.path for loss in convert(spec).losses] == paths


def test_a_field_that_no_server_has_is_left_out_of_a_manifest_and_listed():
    ancient = {"template": {"spec": {"containers": [{"name": "app", "image": "web:1", "capabilities": {}}]}}}

    conversion = convert(ancient, uid=None)

    assert conversion.manifest["spec"]["template"]["spec"]["containers"] == [
        {"name": "app", "image": "web:1"}
    ]
    assert [loss.path for loss in conversion.losses] == ["spec.template.spec.containers[0].capabilities"]
    assert convert(ancient).losses == ()
