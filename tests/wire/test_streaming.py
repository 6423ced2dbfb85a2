"""JSON is read one item at a time, and gives what it would have given if parsed whole."""

import json
import tracemalloc

import pytest

import reconcile
from reconcile import InvalidInput, testing
from reconcile.fleet import shard
from reconcile.testing import deployment
from reconcile.wire.sources import json_stream

WIDGET = reconcile.Kind("example.com/v1", "Widget", "widgets")


def peak(read, source):
    tracemalloc.start()
    read(source)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


@pytest.mark.parametrize("order", [("apiVersion", "items", "kind"), ("kind", "apiVersion", "items")])
def test_a_list_is_read_one_item_at_a_time(order):
    others = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "c"},
            "data": dict.fromkeys(map(str, range(500)), "ab"),
        }
    ]
    whole = {"apiVersion": "v1", "kind": "List", "items": [deployment(), *others * 100]}
    text = json.dumps({name: whole[name] for name in order})

    assert reconcile.load(text) == reconcile.load(whole)
    assert peak(reconcile.load, text) < peak(json.loads, text) / 5


def test_what_follows_the_items_can_still_name_their_kind():
    bare = {"metadata": deployment()["metadata"], "spec": deployment()["spec"]}
    typed = {"items": [bare], "kind": "DeploymentList", "apiVersion": "apps/v1"}
    dumped = reconcile.dump(
        reconcile.load({**bare, "apiVersion": "example.com/v1", "kind": "Widget"}, kinds=[WIDGET])
    )
    for each in (typed, dumped):
        assert len(reconcile.load(json.dumps(each, sort_keys=True)).workloads) == 1


def test_a_late_declaration_overrides_a_kind_that_plans_may_read():
    service = {**deployment(), "apiVersion": "v1", "kind": "Service"}
    snapshot = reconcile.load(service, kinds=[reconcile.Kind("v1", "Service", "services")])

    assert snapshot.workloads
    assert reconcile.load(json.dumps(reconcile.dump(snapshot), sort_keys=True)) == snapshot


def test_json_that_turns_out_to_be_yaml_gives_each_item_once():
    text = json.dumps([deployment("a"), deployment("b")]).removesuffix("]") + ",]"
    assert [len(each["items"]) for each in shard(text, 1)] == [2]


def test_bytes_are_never_held_as_one_string():
    other = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"a": "x" * 50_000}}
    listed = {"apiVersion": "v1", "items": [deployment(), *[other] * 200], "kind": "List", "note": "😀"}
    source = json.dumps(listed, ensure_ascii=False).encode()

    assert peak(reconcile.load, source) < len(source) / 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32-be"])
def test_it_makes_no_difference_where_a_piece_ends(monkeypatch, encoding):
    widget = {**deployment(patch={"metadata": {"annotations": {"note": "é😀"}}}), "kind": "Widget"}
    snapshot = reconcile.load([{**widget, "apiVersion": "example.com/v1"}, deployment("b")], kinds=[WIDGET])
    text = json.dumps(
        {**reconcile.dump(snapshot), "count": 12345}, sort_keys=True, ensure_ascii=False, indent=9
    )
    monkeypatch.delattr(
        "reconcile.wire.sources.text.parse_text"
    )  # Parsing the whole text would hide a fault.

    for size in range(8, 60):
        monkeypatch.setattr(json_stream, "PIECE", size)
        monkeypatch.setattr("reconcile.wire.sources.text.PIECE", size)
        assert reconcile.load(text.encode(encoding)) == snapshot


@pytest.mark.parametrize(
    ("ending", "message"),
    [(b"\n  oops}", "line 2, column 3: not valid JSON"), (b"\xff]", "is not UTF-8 at byte {}")],
)
def test_a_fault_far_into_the_text_keeps_its_place(ending, message):
    start = json.dumps([deployment(f"web-{n}") for n in range(600)]).encode().removesuffix(b"]")
    assert len(start) > json_stream.PIECE

    with pytest.raises(InvalidInput, match=message.format(len(start))):
        reconcile.load(start + ending)


def test_objects_inside_a_custom_resource_are_not_taken_for_a_list():
    bundle = {
        "apiVersion": "example.com/v1",
        "items": [deployment()],
        "kind": "Bundle",
        "metadata": {"name": "b"},
    }
    assert not reconcile.load(bundle).workloads
    assert not reconcile.load(json.dumps(bundle)).workloads

    with pytest.raises(InvalidInput, match=r"Bundle: items: .*put `kind` and `metadata` first"):
        reconcile.load(json.dumps({"items": None, **bundle}))


def test_a_pod_is_read_the_same_whichever_pod_came_before_it():
    owner = testing.replica_set("web-1")
    first, second, third = (testing.pod(name, owner) for name in "abc")
    third["metadata"]["labels"] = {**third["metadata"]["labels"], "zone": "c"}

    pods = reconcile.load([first, second, third]).pods

    assert pods == tuple(reconcile.load(each).pods[0] for each in (first, second, third))
    assert pods[0].metadata.owner_references[0] is pods[1].metadata.owner_references[0]
    second["metadata"]["ownerReferences"] = [{**first["metadata"]["ownerReferences"][0], "controller": 1}]
    with pytest.raises(reconcile.InvalidInput, match="controller"):
        reconcile.load([first, second])
