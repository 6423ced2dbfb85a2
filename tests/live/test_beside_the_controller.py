"""On an ordinary control plane: the real controller and the real kubectl as references, and a custom kind."""

from datetime import datetime
from itertools import groupby

import pytest

import reconcile
from reconcile import rollout, testing
from reconcile.simulation import Change, Environment, simulate
from tests.live.control_plane import eventually
from tests.live.namespace import WIDGET, Namespace


def roll_pod_by_pod(here):
    """Start one pod at a time, each once the controllers have done all that they can."""
    here.until_still(0.25)
    while here.kubelet(most=1):
        here.until_still(0.25)


def without_repeats(sizes):
    return [each for each, _ in groupby(sizes)]


@pytest.mark.parametrize(
    ("options", "images"),
    [
        pytest.param({"surge": 1, "unavailable": 1}, ["web:2"], id="rolling"),
        pytest.param({"surge": 2, "unavailable": 0}, ["broken", "web:3"], id="rollover"),
        pytest.param({"strategy": "Recreate"}, ["web:2"], id="recreate"),
    ],
)
def test_the_simulator_goes_through_the_sizes_that_the_real_controllers_do(ordinary, options, images):
    workload, start = testing.deployment(replicas=4, **options), ordinary.bookmark()
    ordinary.create(workload)
    ordinary.until(ordinary.is_settled, "the first rollout", ordinary.kubelet)
    settled = int(ordinary.bookmark())
    source = ordinary.view()
    for image in images:
        ordinary.set_image(image)
        roll_pod_by_pod(ordinary)

    moments = ordinary.moments_since(start, "replicasets")
    real = [
        [each["spec"]["replicas"] for each in moment["replicasets"]] for at, moment in moments if at > settled
    ]
    changes = [Change(at=100 * position, images={"app": image}) for position, image in enumerate(images)]
    environment = Environment(spacing_seconds=1, termination_seconds=0, broken_images=["broken"])
    timeline = simulate(source, changes, environment=environment)
    simulated = [[size for _, size in frame.sizes] for frame in timeline.frames]
    assert without_repeats([[4], *real]) == without_repeats(simulated)
    assert real[-1] == [0] * len(images) + [4]


def test_status_says_what_kubectl_says_at_every_step(ordinary):
    said = set()

    def compare():
        ordinary.until_still(0.25)
        theirs = ordinary.cli("kubectl", "rollout", "status", "deploy/web", "--watch=false", check=False)
        ours = rollout.status(ordinary.get("deployments"))
        assert ours.message == theirs.strip().removeprefix("error: ")
        said.add((ours.state, ours.message.split()[-1]))

    ordinary.create(testing.deployment(replicas=2, surge=1, unavailable=0))
    for image in ("web:1", "web:2"):
        ordinary.set_image(image)
        compare()
        while ordinary.kubelet(most=1):
            compare()
    ordinary.patch("deployments", {"spec": {"progressDeadlineSeconds": 1}})
    ordinary.set_image("broken")
    eventually(lambda: rollout.status(ordinary.get("deployments")).state == "failed", "the deadline")
    compare()

    waits = {("progressing", word) for word in ("available...", "updated...", "termination...")}
    assert said == {*waits, ("done", "out"), ("failed", "deadline")}


@pytest.fixture
def twins(ordinary):
    """The same three revisions in two namespaces: one for kubectl to act on, and one for us."""
    pair = ordinary, Namespace(ordinary.plane)
    added = {
        "metadata": {"annotations": {"note": "x"}},
        "spec": {"nodeSelector": {"disk": "ssd"}, "hostname": "web"},
    }
    for each in pair:
        each.create(testing.deployment(replicas=0))
        for number, template in ((2, {}), (3, added)):
            each.until(each.is_settled, "the controller")
            containers = {"containers": [{"name": "app", "image": f"web:{number}"}]}
            template = {**template, "spec": {**template.get("spec", {}), **containers}}
            metadata = {"annotations": {"kubernetes.io/change-cause": f"release {number}"}}
            each.patch("deployments", {"metadata": metadata, "spec": {"template": template}})
        each.until(each.is_settled, "the controller")
    return pair


def stored(here):
    here.until(here.is_settled, "the controller")
    workload = here.get("deployments")
    return workload["metadata"]["annotations"], workload["spec"], len(here.items("replicasets"))


@pytest.mark.parametrize("revision", [None, 1, 3])
def test_undo_and_history_agree_with_kubectl(twins, revision):
    theirs, ours = twins
    theirs.cli("kubectl", "rollout", "undo", "deploy/web", f"--to-revision={revision or 0}")
    plan = rollout.undo(ours.get("deployments"), ours.items("replicasets"), revision=revision)
    assert ours.send(reconcile.to_requests(plan))

    assert stored(ours) == stored(theirs)
    assert ("nodeSelector" in stored(ours)[1]["template"]["spec"]) == (revision == 3)
    lines = ours.cli("kubectl", "rollout", "history", "deploy/web").splitlines()[2:]
    history = rollout.history(ours.get("deployments"), ours.items("replicasets"))
    assert [f"{each.number} {each.cause or '<none>'}" for each in history] == [
        " ".join(line.split()) for line in lines if line
    ]


def test_restart_pause_and_resume_agree_with_kubectl(twins):
    theirs, ours = twins
    theirs.cli("kubectl", "rollout", "restart", "deploy/web")
    stamp = stored(theirs)[1]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]
    assert ours.send(
        reconcile.to_requests(rollout.restart(ours.get("deployments"), now=datetime.fromisoformat(stamp)))
    )
    assert datetime.fromisoformat(
        stored(ours)[1]["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]
    ) == datetime.fromisoformat(stamp)
    assert (stored(ours)[0], stored(ours)[2]) == (stored(theirs)[0], 4)

    for verb, control in (("pause", rollout.pause), ("resume", rollout.resume)):
        theirs.cli("kubectl", "rollout", verb, "deploy/web")
        ours.until(
            lambda control=control: ours.send(reconcile.to_requests(control(ours.get("deployments")))), verb
        )
        assert ours.get("deployments")["spec"].get("paused") == theirs.get("deployments")["spec"].get(
            "paused"
        )


def test_kubectl_get_can_be_piped_into_the_command(ordinary, run_command):
    ordinary.create(testing.deployment())
    ordinary.until(ordinary.is_settled, "the rollout", ordinary.kubelet)

    for form in ("json", "yaml"):
        dump = ordinary.cli("kubectl", "get", "deploy,rs,pods", "-o", form)
        assert "settled: nothing to do" in run_command("plan", "-", stdin=dump).out


def widget(**options):
    return {**testing.deployment(**options), "apiVersion": WIDGET.api_version, "kind": WIDGET.name}


def test_a_custom_kind_keeps_the_status_that_its_caller_owns(ordinary):
    ordinary.kinds = ["widgets", "replicasets", "pods"]
    ordinary.create(widget())
    condition = {
        "type": "CertificateReady",
        "status": "True",
        "reason": "Issued",
        "message": "",
        "issuer": "ca",
    }
    ordinary.patch(
        "widgets", {"status": {"url": "https://example.com", "conditions": [condition]}}, "web", "status"
    )
    (plan,) = ordinary.plans()
    assert ordinary.send(reconcile.to_requests(plan))
    assert ordinary.get("widgets")["metadata"]["annotations"] == {"deployment.kubernetes.io/revision": "1"}
    ordinary.settle()

    status = ordinary.get("widgets")["status"]
    assert (status["url"], status["conditions"][0], status["availableReplicas"]) == (
        "https://example.com",
        condition,
        3,
    )
    assert ordinary.items("replicasets")[0]["metadata"]["ownerReferences"][0]["kind"] == "Widget"
