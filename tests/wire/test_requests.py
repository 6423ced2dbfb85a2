"""What a plan sends."""

import json

import pytest
import yaml

import reconcile
from reconcile import Annotate, Plan
from reconcile.testing import deployment, replica_set
from tests.helpers import annotated, plan


def test_folding_two_writes_keeps_what_each_removes():
    snapshot = reconcile.load([deployment(), replica_set("a", patch=annotated({"x": "1", "y": "2"}))])
    removals = tuple(Annotate("a", {key: None}, target=snapshot.sets[0].ref) for key in "xy")

    (request,) = reconcile.to_requests(Plan(snapshot.workloads[0].ref, removals))

    assert request.body["metadata"]["annotations"] == {"x": None, "y": None}


def test_a_delete_takes_its_dependents_with_it():
    workload = deployment(patch={"spec": {"paused": True, "revisionHistoryLimit": 0}})
    sets = [replica_set("old", image="old", replicas=0, revision=1), replica_set("new", revision=2)]

    (delete,) = [each for each in reconcile.to_requests(plan(workload, sets)) if each.method == "DELETE"]

    assert delete.body["propagationPolicy"] == "Background"


@pytest.mark.parametrize(
    "text", ["\U0001f680", "caf\xe9 \x7f \x85 \u2028 \ufeff \uffff \n", "\\ud83d\\ude80 \\\U0001f680"]
)
def test_its_content_means_the_same_as_json_and_as_yaml(text):
    request = reconcile.Request("PATCH", "/", {text: [text]}, "", "v1", "ConfigMap", "default", "motd")

    assert json.loads(request.content) == yaml.safe_load(request.content) == request.body
