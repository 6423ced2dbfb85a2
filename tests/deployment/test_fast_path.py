"""The quick test for a Deployment at rest never changes a plan."""

import itertools

import reconcile
from reconcile import Policy
from reconcile.planners.deployment import planner
from reconcile.simulation import Change, simulate
from reconcile.testing import NOON, deployment, pod
from tests.helpers import annotated, merged

COUNTERS = (
    "replicas",
    "updatedReplicas",
    "readyReplicas",
    "availableReplicas",
    "unavailableReplicas",
    "terminatingReplicas",
    "observedGeneration",
)
NOTES = {
    "deployment.kubernetes.io/revision": "7",
    "deployment.kubernetes.io/desired-replicas": "7",
    "reconcile-rollouts/best": '{"revision":2}',
    "reconcile-rollouts/progress": '{"revision":2}',
}
CHANGES = [
    {},
    *({"status": {name: count}} for name in COUNTERS for count in (0, 1)),
    *(annotated({key: value}) for key, value in NOTES.items()),
    *(
        {"spec": {name: value}}
        for name, value in (("replicas", 1), ("paused", True), ("revisionHistoryLimit", 0))
    ),
    {"spec": {"progressDeadlineSeconds": 2**31 - 1}},
    {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}},
    {"status": {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}},
    {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}},
    {"metadata": {"ownerReferences": None}},
]


def test_the_whole_pass_agrees_after_any_one_change(monkeypatch):
    settled = reconcile.dump(
        simulate(deployment(), [Change(at=60, images={"app": "web:2"})], now=NOON).final
    )["items"][:3]
    old = next(each for each in settled[1:] if not each["spec"]["replicas"])
    quick, verdicts = planner.is_settled, set()

    def watched(*arguments):
        verdicts.add(verdict := quick(*arguments))
        return verdict

    policies = (Policy(), Policy(auto_rollback=True), Policy(hold_at=1), reconcile.UPSTREAM)
    for position, change, policy in itertools.product(range(3), CHANGES, policies):
        objects = [merged(each, change) if at == position else each for at, each in enumerate(settled)]
        snapshot, plans = reconcile.load([*objects, pod("late", old, terminating=True)]), []
        for test in (watched, lambda *_: False):
            monkeypatch.setattr(planner, "is_settled", test)
            plans.append(
                [
                    reconcile.dump(each)
                    for each in reconcile.plan_all(snapshot, now=NOON, policy=policy, on_error=repr)
                ]
            )
        assert plans[0] == plans[1], (position, change, policy)
    assert verdicts == {True, False}
