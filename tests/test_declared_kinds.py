"""A kind that the caller declares is read one way everywhere."""

from concurrent.futures import ThreadPoolExecutor

import reconcile
from reconcile import Create, Kind
from reconcile.fleet import plan_shards, shard
from reconcile.testing import NOON, deployment
from tests.helpers import actions_of, plan


def as_deployment(site):
    labels = {"site": site["metadata"]["name"]}
    container = {"name": "site", "image": site["spec"]["image"]}
    return {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
    }


SITE = Kind("example.com/v1", "Site", "sites", derive=as_deployment)


def site(name="blog", uid="1", **spec):
    metadata = {"name": name, "namespace": "default", "uid": uid, "resourceVersion": uid and "1"}
    return {"apiVersion": "example.com/v1", "kind": "Site", "metadata": metadata, "spec": spec}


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
