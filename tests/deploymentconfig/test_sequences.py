"""Whole rollouts, against the moves that OpenShift's own deployer was seen to make."""

import pytest

import reconcile
from reconcile import Create, Scale
from reconcile.testing import NOON
from reconcile.testing import deployment_config as config
from reconcile.testing import replication_controller as controller
from tests.deploymentconfig.builders import PHASE, hooks, recreate, rolling
from tests.helpers import actions_of, applied, merged


def sequence(workload, source, pace, failing=None, scale_to=None):
    """The moves of one rollout, as in "n1 o0". What follows its end comes after a semicolon."""
    objects = {"web": workload, "web-2": controller(workload, 2, phase="New", replicas=0)}
    if source is not None:
        objects["web-1"] = controller(config(image="web:0"), 1, replicas=source)
    moves, now, available = [], NOON, None
    while True:
        (result,) = reconcile.plan_all(reconcile.load(objects.values()), now=now)
        was_over = objects["web-2"]["metadata"]["annotations"][PHASE] in ("Complete", "Failed")
        objects = applied(objects.values(), result, now)
        for action in actions_of(result, Scale | Create):
            if isinstance(action, Scale):
                divider = "; " if was_over and ";" not in "".join(moves) else ""
                moves.append(f"{divider}{'n' if action.name == 'web-2' else 'o'}{action.replicas}")
            else:
                moves.append(stage := action.name.rpartition("-")[2])
                objects[action.name]["status"] = {"phase": "Failed" if stage == failing else "Succeeded"}
        new = objects["web-2"]
        ready = new["status"]["availableReplicas"]
        if was_over and available is None:
            available = ready
        can_start = pace != "broken" and ready < new["spec"]["replicas"]
        for found in (each for each in objects.values() if each["kind"] == "ReplicationController"):
            size = found["spec"]["replicas"]
            count = (
                size
                if found is not new or pace == "fast"
                else min(size, ready + (can_start and not result.actions))
            )
            found["status"] |= {
                "replicas": size,
                "availableReplicas": count,
                "observedGeneration": found["metadata"]["generation"],
            }
        if not (result.actions or can_start):
            if not result.wake_at:
                return " ".join(moves).replace(" ;", ";"), new["metadata"]["annotations"][PHASE], available
            now = result.wake_at


THREE_HOOKS = merged(hooks("recreateParams", stages="pre mid"), hooks("recreateParams", "Ignore", "post"))


@pytest.mark.parametrize(
    ("workload", "source", "pace", "moves", "end", "available"),
    [
        (rolling(1), 1, "fast", "n1 o0", "Complete", 1),
        (rolling(4), 4, "fast", "n1 o2 n3 o0 n4", "Complete", 4),
        (rolling(4), 4, "slow", "n1 o3 n2 o2 n3 o1 n4 o0", "Complete", 3),
        (rolling(10), 10, "fast", "n3 o5 n8 o0 n10", "Complete", 10),
        (rolling(10), 10, "slow", "n3 o8 n5 o7 n6 o6 n7 o5 n8 o4 n9 o3 n10 o2 o1 o0", "Complete", 8),
        (rolling(6), 2, "fast", "n6 o0", "Complete", 6),
        (rolling(2), 6, "fast", "o2 n1 o1 n2 o0", "Complete", 2),
        (rolling(0), 3, "fast", "o0", "Complete", 0),
        (rolling(3, 1, 0), 3, "fast", "n1 o2 n2 o1 n3 o0", "Complete", 3),
        (rolling(3, 0, 1), 3, "fast", "o2 n1 o1 n2 o0 n3", "Complete", 3),
        (rolling(3, 0, "10%"), 3, "fast", "o2 n1 o1 n2 o0 n3", "Complete", 3),
        (rolling(5, "100%", 0), 5, "fast", "n5 o0", "Complete", 5),
        (rolling(2, 0, "100%"), 2, "broken", "o0 n2", "Complete", 0),
        (rolling(4), 4, "broken", "n1 o3 n2; n0 o4", "Failed", 0),
        (
            rolling(2, patch=hooks("rollingParams", stages="post")),
            2,
            "fast",
            "n1 o1 n2 o0 post; o1 n1 o2 n0",
            "Failed",
            2,
        ),
        (rolling(3), None, "broken", "n3; n0", "Failed", 0),
        (recreate(), 3, "slow", "o0 n1 n3", "Complete", 1),
        (recreate(), 3, "broken", "o0 n1; n0 o3", "Failed", 0),
        (recreate(THREE_HOOKS), 3, "fast", "pre o0 mid n1 n3 post", "Complete", 3),
        (recreate(THREE_HOOKS), None, "fast", "pre mid n3 post", "Complete", 3),
    ],
)
def test_the_moves_are_those_of_openshifts_deployer(workload, source, pace, moves, end, available):
    assert sequence(workload, source, pace, failing="post") == (moves, end, available)
