"""Builders and assertions for unit tests of code that uses plans. They need no test framework."""

from reconcile.testing.assertions import (
    assert_completes,
    assert_scales,
    assert_settled,
    assert_stuck,
    assert_waiting,
    assert_within,
)
from reconcile.testing.builders import (
    NOON,
    custom_resource,
    deployment,
    deployment_config,
    http_route,
    machine_deployment,
    machine_set,
    pod,
    pods_of,
    replica_set,
    replication_controller,
    service,
)
from reconcile.testing.openshift_machineset import node, openshift_machine, openshift_machine_set

__all__ = [
    "NOON",
    "assert_completes",
    "assert_scales",
    "assert_settled",
    "assert_stuck",
    "assert_waiting",
    "assert_within",
    "custom_resource",
    "deployment",
    "deployment_config",
    "http_route",
    "machine_deployment",
    "machine_set",
    "node",
    "openshift_machine",
    "openshift_machine_set",
    "pod",
    "pods_of",
    "replica_set",
    "replication_controller",
    "service",
]
