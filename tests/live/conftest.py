from pathlib import Path

import pytest

from docs.examples import shop_operator
from docs.examples.webapp import SCHEMA, WEBAPP
from reconcile.controller import crd
from tests.live.control_plane import HOW_TO_INSTALL, control_plane, find_programs
from tests.live.namespace import Namespace, install, stand_in_crd


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """A control plane with every controller that rollouts need, except the Deployment controller."""
    if not (programs := find_programs()):
        pytest.skip(HOW_TO_INSTALL)
    with control_plane(programs, tmp_path_factory.mktemp("plane")) as running:
        install(running, crd(WEBAPP, SCHEMA))
        install(
            running,
            stand_in_crd(
                "apps.openshift.io",
                "DeploymentConfig",
                ["v1"],
                short_names=["dc"],
                rising=("latestVersion", "observedGeneration"),
            ),
        )
        install(running, crd(shop_operator.SHOP, shop_operator.SCHEMA))
        install(running, stand_in_crd("example.com", "Widget", ["v1"]))
        for kind in ("MachineDeployment", "MachineSet", "Machine", "Cluster"):
            install(running, stand_in_crd("cluster.x-k8s.io", kind, ["v1beta2", "v1beta1"]))
        with running.controllers("replicaset", "replicationcontroller", "garbagecollector"):
            yield running


@pytest.fixture
def here(plane):
    """A namespace of the test's own."""
    return Namespace(plane)


@pytest.fixture(scope="module")
def _builtin_controller(plane):
    with plane.controllers("deployment"):
        yield


@pytest.fixture
def ordinary(here, _builtin_controller):
    """The same, with Kubernetes' own Deployment controller running until the module's tests end."""
    return here


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.slow)
