"""Revisions, and the history that is kept, for every kind."""

import pytest

import reconcile
from reconcile import InvalidInput, rollout
from reconcile.simulation import simulate
from reconcile.testing import (
    NOON,
    deployment,
    deployment_config,
    machine_deployment,
    replica_set,
    replication_controller,
)
from tests.exhaustive.world import version_of
from tests.helpers import plan
from tests.stories import BROKEN, release, with_image


@pytest.mark.parametrize("build", [deployment, deployment_config])
def test_undo_of_a_template_that_has_no_set_returns_to_what_ran_last(build):
    cluster = with_image(simulate(simulate(build()).final, [release("web:2")]).final, "bad")

    undone = reconcile.apply(cluster, rollout.undo(cluster.workloads[0], cluster), now=NOON)

    assert version_of(undone.workloads[0]) == "web:2"


@pytest.mark.parametrize(
    "workload",
    [
        deployment(patch={"spec": {"revisionHistoryLimit": 2}}),
        deployment(strategy="Recreate", patch={"spec": {"revisionHistoryLimit": 2}}),
        deployment_config(patch={"spec": {"revisionHistoryLimit": 2}}),
        machine_deployment(instance="web:1"),
    ],
)
def test_history_stays_short_while_stuck_and_keeps_the_good_version(workload):
    container = "machine" if workload["kind"] == "MachineDeployment" else "app"

    final = simulate(
        simulate(workload).final,
        [release(f"bad{n}", 30 * n, container) for n in range(20)],
        environment=BROKEN,
    ).final

    assert len(final.sets) <= 5
    assert "web:1" in map(version_of, final.sets)


def test_no_revision_passes_64_bits():
    with pytest.raises(InvalidInput, match=r"deployment.kubernetes.io/revision.*64 bits"):
        plan(deployment(image="web:2"), [replica_set("old", revision=2**63 - 1)])
    last = deployment_config(version=2**63 - 1)
    with pytest.raises(InvalidInput, match=r"status.latestVersion.*64 bits"):
        plan(deployment_config(image="web:2", version=2**63 - 1), [replication_controller(last, 2**63 - 1)])
