"""What a plan offers for Events and metrics."""

import re

import pytest
from hypothesis import given

import reconcile
from reconcile import Scale
from reconcile.model import codes
from reconcile.simulation import simulate
from reconcile.testing import NOON, deployment, deployment_config, machine_deployment
from tests.helpers import DOCS, plan
from tests.worlds import load, policies, world, worlds

pytestmark = pytest.mark.slow


def documented_codes():
    return set(
        re.findall(
            r"`(\w+)`", (DOCS / "reference.md").read_text().split("### Reason codes")[1].split("\n## ")[0]
        )
    )


@given(worlds, policies)
def test_every_action_has_a_documented_code_and_every_scale_its_former_size(objects, policy):
    snapshot, documented = load(objects), documented_codes()
    sizes = {each.key: each.size for each in snapshot.sets}

    for action in (
        action for each in reconcile.plan_all(snapshot, now=NOON, policy=policy) for action in each.actions
    ):
        assert action.code in documented
        if isinstance(action, Scale):
            assert action.previous == sizes.get(action.target.key, action.previous) != action.replicas


def test_the_generated_clusters_reach_the_codes_of_every_kind():
    plans = [each for seed in range(300) for each in reconcile.plan_all(load(world(seed)), now=NOON)]
    seen = {action.code for each in plans for action in each.actions}

    assert {each.workload.kind.name for each in plans if each.actions} >= {"Site", "MachineSet"}
    assert seen >= {"StepPassed", "GateOpened", "WeightSet", "ServiceSwitched", "SetIdle", "SetInUse"}
    assert seen >= {"MachineSetAside", "MachineRetired", "RolledBack", "RolloutCompleted"}
    assert any(isinstance(wait, reconcile.waits.Held) for each in plans for wait in each.waiting)


@pytest.mark.parametrize("build", [deployment, deployment_config, machine_deployment])
def test_a_plan_names_the_current_set_and_its_hash(build):
    cluster = simulate(build()).final
    labels = cluster.sets[0].metadata.labels

    stored = reconcile.load_plan(reconcile.dump(plan(cluster)))

    assert stored.current_set == cluster.sets[0].name
    assert stored.current_hash == labels.get("pod-template-hash", labels.get("machine-template-hash"))


def test_each_documented_code_is_known_to_get_an_event_or_not():
    assert sorted([*codes.MILESTONES, *codes.FAILURES, *codes.ROUTINE]) == sorted(documented_codes())
