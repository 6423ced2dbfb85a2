"""DeploymentConfigs, served as a CRD, beside the real ReplicationController controller and the real oc."""

import pytest

import reconcile
from reconcile import openshift, rollout, testing
from tests.helpers import EXAMPLES
from tests.live.control_plane import RefusedError, eventually
from tests.live.namespace import repeating

HOOK = {
    "failurePolicy": "Abort",
    "execNewPod": {"command": ["/bin/migrate"], "env": [{"name": "STEP", "value": "1"}]},
}


@pytest.fixture
def here(here):
    here.kinds = ["deploymentconfigs", "replicationcontrollers", "pods"]
    return here


def phases(here):
    return [
        each["metadata"]["annotations"]["openshift.io/deployment.phase"]
        for each in here.items("replicationcontrollers")
    ]


def sizes(here):
    return [each["spec"]["replicas"] for each in here.items("replicationcontrollers")]


def test_oc_scales_watches_cancels_and_retries_a_rollout_with_a_hook(here):
    hook = {"spec": {"strategy": {"rollingParams": {"pre": HOOK}}}}
    with repeating(here.reconcile):
        here.create(testing.deployment_config(replicas=2, surge=1, unavailable=0, patch=hook))
        with repeating(here.kubelet):
            assert '"web-1" successfully rolled out' in here.cli("oc", "rollout", "status", "dc/web")

        here.set_image("web:2", "deploymentconfigs")
        here.until(lambda: here.kubelet(most=1), "the hook")
        eventually(lambda: sizes(here) == [2, 1], "the first new pod")
        here.cli("oc", "scale", "dc/web", "--replicas=4", "--current-replicas=2")
        eventually(lambda: sizes(here) == [2, 3], "the new size to take effect in mid-rollout")
        assert phases(here) == ["Complete", "Running"]

        # oc does not try again after a conflict.
        here.until_still()
        here.cli("oc", "rollout", "cancel", "dc/web")
        eventually(lambda: sizes(here) == [4, 0], "the previous version to take over")
        assert "cancelled" in here.cli("oc", "rollout", "status", "dc/web", check=False)

        here.until_still()
        assert "retried" in here.cli("oc", "rollout", "retry", "dc/web")
        eventually(lambda: phases(here) == ["Complete", "Running"], "the retry")
        with repeating(here.kubelet):
            assert '"web-2" successfully rolled out' in here.cli("oc", "rollout", "status", "dc/web")
            eventually(lambda: rollout.scale_reached(here.get("deploymentconfigs"), 4), "the new size")

    assert sizes(here) == [0, 4]
    history = here.cli("oc", "rollout", "history", "dc/web").splitlines()
    assert [line.split()[:2] for line in history[2:] if line] == [["1", "Complete"], ["2", "Complete"]]
    assert here.get("pods", "web-2-hook-pre")["status"]["phase"] == "Succeeded"


def test_the_commands_and_a_deployer_pod_are_accepted(here):
    def command(function, *kinds, **options):
        plan = function(here.get("deploymentconfigs"), *map(here.items, kinds), **options)
        assert here.send(reconcile.to_requests(plan))
        here.settle()

    custom = {"spec": {"strategy": {"type": "Custom", "customParams": {"image": "deployer:1"}}}}
    here.create(testing.deployment_config(replicas=1, strategy="Custom", patch=custom))
    here.settle()
    here.set_image("web:2", "deploymentconfigs")
    here.settle()
    command(rollout.undo, "replicationcontrollers")
    command(openshift.instantiate, "replicationcontrollers", force=True)

    history = rollout.history(here.get("deploymentconfigs"), here.items("replicationcontrollers"))
    assert [(each.images, each.replicas, each.phase) for each in history] == [
        (("web:1",), 0, "Complete"),
        (("web:2",), 0, "Complete"),
        (("web:1",), 0, "Complete"),
        (("web:1",), 1, "Complete"),
    ]
    assert history[-1].cause == "manual change"
    with pytest.raises(RefusedError, match="422"):
        here.patch("deploymentconfigs", {"status": {"latestVersion": 1}}, "web", "status")


def test_the_server_accepts_a_conversion(here, run_command):
    converted = run_command("convert", EXAMPLES / "deploymentconfig.yaml", "-o", "yaml").out

    assert "created (server dry run)" in here.cli(
        "kubectl", "create", "--dry-run=server", "-f", "-", stdin=converted
    )
