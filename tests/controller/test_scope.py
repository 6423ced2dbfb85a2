"""What is watched for a kind."""

import pytest

from reconcile import Kind
from reconcile.controller.scope import Scope
from tests.controller.builders import (
    parent_of,
)
from tests.custom_kinds import SITE

MACHINE_SET = Kind("machine.openshift.io/v1beta1", "MachineSet", "machinesets")


@pytest.mark.parametrize(
    ("kind", "watched"),
    [
        ("Deployment", "deployments replicasets pods services"),
        (SITE, "sites replicasets pods services"),
        ("DeploymentConfig", "deploymentconfigs replicationcontrollers pods imagestreams"),
        ("MachineDeployment", "machinedeployments machinesets machines clusters"),
        (MACHINE_SET, "machinesets machines nodes"),
        (parent_of(list, "Secret"), "shops secrets"),
        (parent_of(list, "Deployment"), "shops replicasets deployments pods"),
    ],
)
def test_what_it_watches(kind, watched):
    assert [each.plural for each in Scope([kind]).watched] == watched.split()


def test_a_kind_that_anything_else_needs_is_not_only_owned():
    scope = Scope([parent_of(list, "Secret", "Service", "Deployment"), "Deployment"])

    assert [each.name for each in scope.only_owned] == ["Secret"]
