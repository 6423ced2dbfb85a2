"""A pool of OpenShift MachineSets, rolled by the example controller beside a stand-in for OpenShift's."""

import os
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from reconcile import waits
from reconcile.testing import openshift_machine_set
from tests.helpers import annotated, merged
from tests.live.namespace import install, stand_in_crd
from tests.live.programs import controller
from tests.openshift_machineset.autoscaler import Autoscaler, autoscaled
from tests.openshift_machineset.openshift import (
    ASIDE,
    OpenShift,
    annotations_of,
    is_leaving,
    name_of,
    serving,
    value_of,
)


@pytest.fixture(scope="module", autouse=True)
def _crds(plane):
    """OPENSHIFT_CRDS can name a folder with OpenShift's own."""
    if folder := os.environ.get("OPENSHIFT_CRDS"):
        crds = [yaml.safe_load(path.read_text()) for path in Path(folder).glob("*.yaml")]
    else:
        crds = [stand_in_crd("machine.openshift.io", kind, ["v1beta1"]) for kind in ("MachineSet", "Machine")]
    for crd in crds:
        install(plane, crd)


class Api:
    def __init__(self, here):
        self.here, self.call = here, here.plane.call

    def patch(self, plural, body, name, subresource=None):
        path = "/".join(filter(None, [self.path(plural), name, subresource]))
        self.call("PATCH", path, body)

    def path(self, plural):
        return "/api/v1/nodes" if plural == "nodes" else self.here.path(plural)

    def items(self, plural):
        return self.call("GET", self.path(plural))["items"]

    def create(self, plural, body):
        self.call("POST", self.path(plural), body)

    def delete(self, plural, name):
        self.call("DELETE", f"{self.path(plural)}/{name}")


def test_a_pool_loses_no_machine_to_a_bad_template_and_then_rolls_one_at_a_time(here, tmp_path):
    here.api |= dict.fromkeys(("machinesets", "machines"), "apis/machine.openshift.io/v1beta1")
    here.kinds = ["machinesets", "machines"]
    start, openshift = here.bookmark(), OpenShift(Api(here))

    def until(check, what):
        here.until(check, what, lambda: openshift.sync(datetime.now(UTC)))

    def release(instance):
        for zone in "abc":
            spec = {"providerSpec": {"value": {"instanceType": instance}}}
            here.patch("machinesets", {"spec": {"template": {"spec": spec}}}, zone)

    def instances():
        return sorted(value_of(each)["instanceType"] for each in here.items("machines"))

    def has_failed(how=waits.MachineFailed):
        return any(isinstance(wait, how) for plan in here.plans() for wait in plan.waiting)

    for zone in "abc":
        patch = merged(autoscaled(), annotated({"reconcile-rollouts/pool": "w"}))
        here.create(openshift_machine_set(zone, replicas=2, patch=patch))
    until(
        lambda: len(serving(here.items("machines"), openshift.api.items("nodes"))) == 6, "the first machines"
    )
    with controller(here, tmp_path, "--machine-sets", "--namespace", here.name):
        release("bad")
        until(has_failed, "the failure")
        here.until_still()
        assert instances() == ["bad", *["m5.large"] * 6]
        healthy = {
            name_of(each) for each in here.items("machines") if value_of(each)["instanceType"] != "bad"
        }
        release("m5.large")
        until(lambda: {name_of(each) for each in here.items("machines")} == healthy, "the machine to rejoin")

        release("bad")
        until(has_failed, "the second failure")
        autoscaler = Autoscaler(openshift.api)
        autoscaler.remove_failed(here.get("machinesets", "a"))
        autoscaler.go_on(here.get("machinesets", "a"))
        until(lambda: has_failed(waits.RolloutFailed), "the autoscaler to remove the replacement")
        here.until_still()
        assert {name_of(each) for each in here.items("machines") if not is_leaving(each)} == healthy

        release("m6")
        until(lambda: instances() == ["m6"] * 6, "the rollout")
        until(lambda: not any(map(annotations_of, here.items("machines"))), "the end of all protection")

    events = here.plane.call("GET", f"/api/v1/namespaces/{here.name}/events")["items"]
    warnings = [each for each in events if each["type"] == "Warning"]
    assert [(each["involvedObject"]["name"], each["reason"]) for each in warnings] == [
        ("a", "RolloutFailed")
    ] * 2

    order, was_up = [], False
    for _, moment in here.moments_since(start, "machines"):
        live = [each for each in moment["machines"] if not is_leaving(each)]
        running = [name_of(each)[0] for each in live if each.get("status", {}).get("phase") == "Running"]
        aside = [name_of(each) for each in live if ASIDE in each["metadata"].get("annotations", {})]
        was_up |= len(running) == 6
        assert len(aside) <= 1
        assert not was_up or all(running.count(zone) >= 2 for zone in "abc")
        order += [name for name in aside if name not in order]
    assert [name[0] for name in order] == list("aabbcc")
    assert [each["spec"]["replicas"] for each in here.items("machinesets")] == [2, 2, 2]
