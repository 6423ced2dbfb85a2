import json

import pytest

from reconcile.controller.trimming import parse, trimmed
from reconcile.model.kinds import DEPLOYMENT, POD, REPLICA_SET
from tests.helpers import annotated, merged


def compact(value):
    return json.dumps(value, separators=(",", ":")).encode()


def stored(key="f:spec", note="", *, with_own=True):
    entries = {"managedFields": [{"manager": "a", "fieldsV1": {key: {}}}]}
    template = {"metadata": {"labels": {}, **entries}, "spec": {"containers": []}}
    metadata = {"name": "web", "annotations": {"note": note}, **(entries if with_own else {})}
    return {"metadata": metadata, "spec": {"replicas": 1, "template": template}}


@pytest.mark.parametrize("note", ["", compact(stored()).decode()])
def test_only_an_objects_own_managed_fields_are_cut(note):
    page, cut = compact([stored(note=note)] * 2), compact([stored(note=note, with_own=False)] * 2)

    assert trimmed(REPLICA_SET, page) == trimmed(DEPLOYMENT, page) == cut


@pytest.mark.parametrize("kind", [POD, REPLICA_SET])
@pytest.mark.parametrize("key", ["f:a]", 'f:a]},"spec":{"replicas":', "f:a]},", "f:a\\]},"])
def test_those_with_a_bracket_in_a_key_are_left_in(kind, key):
    text = compact(stored(key) | {"spec": {"replicas": 1}})

    assert trimmed(kind, text) == text


def test_a_releases_child_keeps_them():
    child = compact(merged(stored(), annotated({"reconcile-rollouts/manifest": "abc"})))

    assert trimmed(DEPLOYMENT, child) == child


def test_a_pod_loses_its_spec_too():
    note, status = '},"status":{', {"status": {"phase": "Running"}}
    pod = stored(note=note) | {"spec": {"containers": [{"args": [note], "resources": {}}]}} | status
    cut = {"metadata": stored(note=note, with_own=False)["metadata"], **status}

    assert trimmed(POD, compact([pod, pod])) == compact([cut, cut])


def test_only_what_is_too_deep_is_cut_and_no_string_is_taken_for_a_bracket():
    text = b'{"deep": ' + b"[" * 9000 + b"]" * 9000 + b', "text": "' + b'[\\"' * 200 + b'"}'

    parsed = parse(text)

    assert (json.dumps(parsed["deep"]), parsed["text"]) == ("[" * 149 + "]" * 149, '["' * 200)
