"""Warnings that are given once."""

import pytest

from reconcile.testing import deployment_config, pod
from tests.controller.builders import (
    conditions,
    events,
    release,
    running,
)


def test_each_set_with_broken_pods_gets_one_warning():
    process = running()
    process.server.run_sets = lambda: None
    for image in ("v2", "v3"):
        release(process, image)
        (new,) = [
            each for each in process.run(2).server.items("replicasets") if f"'{image}'" in str(each["spec"])
        ]
        for reason in ("ErrImagePull", "ImagePullBackOff", "CrashLoopBackOff"):
            process.server.put("pods", pod(image, new, waiting=reason))
            process.run(2)

    assert events(process, "Warning") == ["ImagePullFailing"] * 2
    assert "pull" not in str(conditions(process))


@pytest.mark.parametrize(("namespace", "warnings"), [("openshift", ["ImageUnresolved"]), ("default", [])])
def test_a_config_says_that_it_waits_for_a_stream_which_is_not_watched(namespace, warnings):
    source = {"kind": "ImageStreamTag", "name": "postgresql:15", "namespace": namespace}
    params = {"automatic": True, "containerNames": ["app"], "from": source}
    waiting = deployment_config(
        image=" ", patch={"spec": {"triggers": [{"type": "ImageChange", "imageChangeParams": params}]}}
    )

    assert events(running(waiting, kinds=["DeploymentConfig"]).run(60), "Warning") == warnings
