"""One bad object stops no workload but those that need it."""

import json
import pickle

import pytest

import reconcile
from reconcile import InvalidInput, Policy
from reconcile.testing import NOON, deployment, machine_deployment, pod, replica_set
from tests.helpers import plan

BAD_SIZE = {"spec": {"replicas": "three"}}
WEB_1 = replica_set("web-1")


def planned_beside(bad, good=(WEB_1,)):
    """The workloads that get a plan, the errors of loading, and the subjects of those of planning."""
    loading, planning = [], []
    snapshot = reconcile.load([deployment("api"), deployment("web"), good, bad], on_error=loading.append)
    plans = list(reconcile.plan_all(snapshot, now=NOON, on_error=planning.append))
    return [each.workload.name for each in plans], len(loading), [each.subject for each in planning]


@pytest.mark.parametrize(
    "bad",
    [
        pytest.param(replica_set("x", patch=BAD_SIZE), id="a set"),
        pytest.param(replica_set("x", orphan=True, patch=BAD_SIZE), id="an orphan"),
        pytest.param(replica_set("x", patch={"metadata": {"name": None}}), id="a set with no name"),
        pytest.param(replica_set("x", patch={"metadata": {"namespace": 5}}), id="a set with a bad namespace"),
        pytest.param(
            replica_set("x", patch={"metadata": {"ownerReferences": 5}}), id="a set with bad owners"
        ),
        pytest.param(
            replica_set("x", orphan=True, patch={"metadata": {"labels": {"v": 2}}}),
            id="an orphan with a bad label",
        ),
        pytest.param(replica_set("x", patch={"apiVersion": "apps/v1beta2"}), id="a set of a retired version"),
        pytest.param(replica_set("x", patch={"kind": 5}), id="a set with a bad kind"),
        pytest.param(pod("x", WEB_1, patch={"status": {"phase": 5}}), id="a pod"),
        pytest.param(pod("x", WEB_1, patch={"metadata": {"ownerReferences": 5}}), id="a pod with bad owners"),
    ],
)
def test_what_cannot_be_read_is_not_taken_for_absent(bad):
    assert planned_beside(bad) == (["api"], 1, ["Deployment default/web"])
    with pytest.raises(InvalidInput):
        reconcile.load(bad)


def test_an_orphan_whose_labels_cannot_be_read_could_be_anybodys():
    assert planned_beside(replica_set("x", orphan=True, patch={"metadata": {"labels": 5}}))[0] == []


@pytest.mark.parametrize(
    "bad", [deployment("bad", patch=BAD_SIZE), 5, "words", {"spec": {}}, {"kind": "ReplicaSet"}]
)
def test_what_no_workload_needs_stops_none(bad):
    assert planned_beside(bad) == (["api", "web"], 1, [])


def test_a_manifest_that_cannot_be_applied_stops_its_workload():
    manifest = {**deployment("other"), "metadata": {"name": "web"}}

    assert planned_beside(manifest) == (["api"], 1, [])


def test_a_text_that_cannot_be_parsed_could_hold_anything():
    with pytest.raises(InvalidInput, match="not valid JSON"):
        planned_beside(json.dumps([WEB_1])[:-9])


def test_a_snapshot_remembers_what_it_could_not_read():
    snapshot = reconcile.load([deployment(), replica_set("x", patch=BAD_SIZE)], on_error=print)

    for use in (
        reconcile.dump,
        lambda each: plan(pickle.loads(pickle.dumps(each))),
        lambda each: plan(deployment(), each),
    ):
        with pytest.raises(InvalidInput, match="ReplicaSet default/x"):
            use(snapshot)


def test_plan_all_goes_on_after_it_has_raised():
    snapshot = reconcile.load([machine_deployment("nodes"), deployment("web")])
    plans = reconcile.plan_all(snapshot, now=NOON, policy=Policy(auto_rollback=True))

    with pytest.raises(InvalidInput, match="MachineDeployment default/nodes"):
        next(plans)
    assert [each.workload.name for each in plans] == ["web"]
