"""A kind that the caller declares is read one way everywhere."""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from attrs import evolve

import reconcile
from reconcile import Create, InvalidInput, Ref, rollout, waits
from reconcile.fleet import Fleet, plan_shards, shard
from reconcile.simulation import Change, simulate
from reconcile.testing import (
    NOON,
    assert_settled,
    assert_waiting,
    deployment,
    machine_set,
    pods_of,
    replica_set,
)
from tests.custom_kinds import SITE, WIDGET, as_deployment, site, widget
from tests.helpers import actions_of, annotated, merged, plan


def created_image(plan):
    return actions_of(plan, Create)[0].manifest["spec"]["template"]["spec"]["containers"][0]["image"]


def test_a_manifest_is_previewed_over_its_live_object():
    result = plan([site(image="blog:1"), site(uid=None, image="blog:2")], kinds=[SITE])

    assert (result.workload.uid, created_image(result)) == ("1", "blog:2")


def test_derive_beats_the_spec_in_a_dump():
    dumped = reconcile.dump(reconcile.load(site(image="blog:1"), kinds=[SITE]))
    dumped["items"][0]["spec"]["image"] = "blog:2"
    loaded = reconcile.load(dumped)

    assert created_image(plan(dumped)) == "blog:1"
    for arguments in ([dumped], [loaded], [loaded.workloads[0], loaded]):
        assert created_image(plan(*arguments, kinds=[SITE])) == "blog:2"


def test_shards_of_a_snapshot_keep_its_kinds():
    snapshot = reconcile.load([deployment(), site(image="blog:1")], kinds=[SITE])

    with ThreadPoolExecutor(1) as pool:
        assert plan_shards(shard(snapshot, 2), pool, now=NOON) == list(reconcile.plan_all(snapshot, now=NOON))


def configured(resource, get):
    spec = as_deployment(resource)
    inputs = get("ConfigMap", "settings")["data"], get("Secret", "keys")
    spec["template"]["metadata"]["annotations"] = {"inputs": json.dumps(inputs, sort_keys=True)}
    return spec


CONFIGURED = evolve(SITE, derive=configured, reads=["ConfigMap", "Secret"])


def held_by(kind, name, version="1", **fields):
    metadata = {
        "name": name,
        "uid": name,
        "resourceVersion": version,
        "annotations": {"applied": json.dumps(fields)},
    }
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


SETTINGS, KEYS = (
    held_by("ConfigMap", "settings", data={"a": "1"}),
    held_by("Secret", "keys", data={"key": "aHVudGVyMg=="}),
)


@pytest.mark.parametrize("derive", [as_deployment, lambda _: 1 / 0, lambda _: reconcile.load(5)])
def test_whatever_derive_raises_is_that_objects_error_with_its_cause(derive):
    kinds = [evolve(SITE, derive=derive)]
    fleet = Fleet(kinds=kinds)
    fleet.relist("Site", [site()])

    for use in (
        lambda: reconcile.load(site(), kinds=kinds),
        lambda: fleet.plan(fleet.due(now=NOON)[0], now=NOON),
    ):
        with pytest.raises(InvalidInput, match="Site default/blog") as raised:
            use()
        assert raised.value.__cause__


def test_derive_must_return_a_spec():
    with pytest.raises(InvalidInput, match="expected derive to return"):
        reconcile.load(site(), kinds=[evolve(SITE, derive=lambda _: None)])


def test_a_missing_input_is_a_wait_also_in_a_dump():
    snapshot = reconcile.load(
        [site(image="a"), SETTINGS, replica_set("other", orphan=True)], kinds=[CONFIGURED]
    )

    for source in (snapshot, reconcile.dump(snapshot)):
        assert plan(source).waiting == (waits.ObjectMissing("Secret", "keys"),)
        assert [each.code for each in plan(source).actions] == ["StatusUpdated"]
    assert simulate(snapshot).outcome == "stuck"
    with pytest.raises(InvalidInput, match="Secret keys: pass that too"):
        rollout.status(snapshot)


def test_a_fleet_wakes_for_an_input_and_rolls_when_it_changes():
    fleet = Fleet(kinds=[CONFIGURED])

    def hash_after(*objects):
        fleet.observe(("ADDED", list(objects)))
        return [fleet.plan(each, now=NOON).current_hash for each in fleet.due(now=NOON)]

    assert hash_after(site(image="a"), KEYS) == [None]
    hashes = hash_after(SETTINGS) + hash_after(held_by("Secret", "keys", "2", stringData={"key": "new"}))
    assert hash_after(held_by("ConfigMap", "another", data={})) == []
    assert len(set(hashes)) == 2
    assert fleet.get(Ref(SITE, "default", "blog")).spec.template.spec.images == ("a",)
    assert fleet.get(Ref(SITE, "default", "gone")) is None


@pytest.mark.parametrize("secret", [KEYS, held_by("Secret", "keys", stringData={"key": "hunter2"})])
def test_a_secrets_data_reaches_nothing_even_if_derive_copies_all_that_it_gets(secret):
    snapshot = reconcile.load([site(image="a"), SETTINGS, secret], kinds=[CONFIGURED])
    with pytest.raises(InvalidInput) as raised:
        reconcile.load(secret | {"data": "hunter2"}, kinds=[CONFIGURED])

    seen = repr(
        [reconcile.dump(plan(snapshot)), reconcile.dump(snapshot), pickle.dumps(snapshot), raised.value]
    )

    assert "digests" in seen
    assert not re.search("hunter2|aHVudGVyMg", seen)
    assert (
        plan(reconcile.dump(snapshot), kinds=[CONFIGURED])
        == plan(snapshot)
        == plan(site(image="a"), related=[SETTINGS, secret], kinds=[CONFIGURED])
    )


def test_a_simulation_takes_a_patch_in_the_kinds_own_terms():
    start = [site(image="a"), SETTINGS, KEYS]

    timeline = simulate(start, [Change(at=60, patch={"spec": {"image": "b"}})], kinds=[CONFIGURED])

    assert [each.images for each in rollout.history(timeline.final, timeline.final)] == [("a",), ("b",)]
    with pytest.raises(InvalidInput, match="caller's own"):
        simulate(start, [Change(replicas=2)], kinds=[CONFIGURED])


def test_builders_make_the_sets_and_pods_of_any_owner():
    owner = site(image="a")
    made = replica_set("blog-1", owner=owner, replicas=1, kinds=[SITE])

    assert plan(owner, [made], pods_of([made]), kinds=[SITE]).current_set == "blog-1"
    for build in (replica_set, machine_set):
        with pytest.raises(InvalidInput):
            build("blog-1", owner=owner)


def pruning(snapshot):
    """As a CRD with standard conditions and no field for the selector stores it."""
    dumped = reconcile.dump(snapshot)
    status = dumped["items"][0]["status"]
    status.pop("selector", None)
    for condition in status["conditions"]:
        condition.pop("lastUpdateTime", None)
    return reconcile.load(dumped)


def test_a_schema_that_prunes_neither_times_out_early_nor_is_written_to_for_ever():
    settled = simulate(widget(), kinds=[WIDGET]).final
    assert settled.workloads[0].status.selector == "app=web"
    assert_settled(plan(pruning(settled)))

    later = NOON + timedelta(days=1)
    cluster = reconcile.apply(pruning(settled), rollout.restart(pruning(settled), now=later), now=later)
    for _ in range(3):
        cluster = pruning(reconcile.apply(cluster, plan(cluster, now=later), now=later))

    assert plan(cluster, now=later + timedelta(seconds=599)).actions == ()
    assert_waiting(plan(cluster, now=later + timedelta(seconds=601)), waits.RolloutFailed)


def test_tools_state_stays_off_the_sets_and_on_the_resource():
    state = {
        "kopf.zalando.org/progress": "{}",
        "my.op/kopf-managed": "yes",
        "my.op/create": "{}",
        "metacontroller.k8s.io/last-applied-configuration": "{}",
    }
    start = widget(patch=annotated({**state, "team": "a"}))
    cluster = simulate(start, [Change(at=60, images={"app": "web:2"})], kinds=[WIDGET]).final

    undone = reconcile.apply(cluster, rollout.undo(cluster.workloads[0], cluster), now=NOON)

    assert [each.metadata.annotations.keys() & {*state, "team"} for each in cluster.sets] == [{"team"}] * 2
    assert state.items() <= undone.workloads[0].metadata.annotations.items()


@pytest.mark.parametrize(
    ("written", "stored", "hashed"),
    [
        ({"image": "ghcr.io/MyOrg/app:latest"}, {"imagePullPolicy": "IfNotPresent"}, False),
        ({"image": "app:"}, {"imagePullPolicy": "IfNotPresent"}, False),
        ({"image": "Reg.io:5000/app"}, {"imagePullPolicy": "Always"}, False),
        (
            {"resources": {"limits": {"memory": "9Ei"}}},
            {"resources": {"limits": {"memory": str(2**63 - 1)}}},
            False,
        ),
        ({}, {"image": "mirror/web:1", "aNewerDefault": "x"}, True),
    ],
)
def test_a_set_is_recognised_however_it_was_stored(written, stored, hashed):
    resource = widget()
    resource["spec"]["template"]["spec"]["containers"][0] |= written
    first = plan(resource, kinds=[WIDGET])
    made = merged(
        first.actions[0].manifest.thaw(),
        {"metadata": {"uid": "made", "labels": {} if hashed else {"pod-template-hash": "theirs"}}},
    )
    made["spec"]["template"]["spec"]["containers"][0] |= stored

    assert plan(resource, [made], kinds=[WIDGET]).current_set == first.current_set
