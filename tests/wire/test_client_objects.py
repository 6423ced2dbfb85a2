"""Clients' objects that were built by hand. Those that a server fills are among the live tests."""

import subprocess
import sys
from datetime import timedelta, timezone

import pytest

from reconcile import InvalidInput
from reconcile.testing import NOON, deployment
from tests.helpers import plan


@pytest.fixture(params=["kubernetes", "kubernetes_asyncio"])
def built(request):
    client = pytest.importorskip(f"{request.param}.client")
    born = (NOON - timedelta(hours=1)).astimezone(timezone(timedelta(hours=2)))
    container = client.V1Container(name="app", image="web:1")
    return client.V1Deployment(
        metadata=client.V1ObjectMeta(
            name="web", uid="deployment-web", resource_version="1", generation=1, creation_timestamp=born
        ),
        spec=client.V1DeploymentSpec(
            replicas=3,
            selector={"matchLabels": {"app": "web"}},
            template=client.V1PodTemplateSpec(
                metadata={"labels": {"app": "web"}}, spec=client.V1PodSpec(containers=[container])
            ),
        ),
    )


def test_it_gives_the_plan_of_the_wire_dict_alone_or_inside_one(built):
    inside = {**deployment(), "spec": built.spec}

    assert plan(built) == plan(inside) == plan(deployment())


def test_its_snake_case_dict_is_refused(built):
    with pytest.raises(InvalidInput, match="pass the object itself"):
        plan(built.to_dict())


def test_the_library_imports_no_client_and_no_yaml():
    script = "import sys, reconcile, reconcile.cli, reconcile.testing, reconcile.pools; print(*sys.modules)"

    imported = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()

    assert "reconcile.wire.sources.clients" in imported
    assert not {"kubernetes", "kubernetes_asyncio", "lightkube", "kr8s", "kopf", "dask", "yaml"} & set(
        imported
    )
