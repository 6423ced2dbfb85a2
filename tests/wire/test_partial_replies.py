"""A page or a refusal is never taken for the whole list."""

import json

import pytest

import reconcile
from reconcile import InvalidInput, rollout
from reconcile.fleet import Fleet, shard
from reconcile.testing import assert_scales, deployment, replica_set
from tests.fleet.builders import page
from tests.helpers import plan

RUNNING = replica_set("web-1", revision=1)


FIRST_PAGE = page(replica_set("api-1", owner="api"), resourceVersion="5", **{"continue": "token"})


METADATA = {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": RUNNING["metadata"]}


ROUTES = {
    "plan": lambda reply: plan(deployment(), reply),
    "load": lambda reply: reconcile.load(json.dumps(reply), on_error=print),
    "relist": lambda reply: Fleet().relist("ReplicaSet", reply),
    "shard": lambda reply: shard(reply, 2),
    "history": lambda reply: rollout.history(deployment(), reply),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(FIRST_PAGE, id="a first page"),
        pytest.param([FIRST_PAGE, page(resourceVersion="6")], id="a first page and another list"),
        pytest.param(
            {"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": 429},
            id="a refusal",
        ),
        pytest.param(
            {"apiVersion": "meta.k8s.io/v1", "kind": "Table", "metadata": {}, "rows": []}, id="a table"
        ),
        pytest.param(
            {"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "items": []},
            id="a list of metadata",
        ),
        pytest.param([METADATA], id="its items"),
    ],
)
def test_what_is_not_a_whole_list_is_refused(route, reply):
    with pytest.raises(InvalidInput, match=r"not the whole list|refusal|only a part"):
        ROUTES[route](reply)


def test_all_the_pages_together_load_also_from_files(run_command, tmp_path):
    pages = [deployment(), FIRST_PAGE, FIRST_PAGE, page(RUNNING, resourceVersion="5")]
    for number, each in enumerate(pages):
        (tmp_path / f"{number}.json").write_text(json.dumps(each))

    assert_scales(plan(deployment(), pages), {})
    assert "create" not in run_command("plan", *sorted(tmp_path.iterdir())).out
    assert "whole list" in run_command("plan", *sorted(tmp_path.iterdir())[:2], status=2).err
