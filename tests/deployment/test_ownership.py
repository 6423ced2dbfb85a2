import attrs
import pytest

import reconcile
from reconcile import UPSTREAM, Adopt, Create, Policy, Relabel, Release, waits
from reconcile.testing import NOON, assert_scales, assert_waiting, deployment, pod, pods_of, replica_set
from tests.helpers import DEFAULT, actions_of, applied, by_name, plan

HASH = "pod-template-hash"
GOING = {"metadata": {"deletionTimestamp": "2026-01-01T11:00:00Z"}}
OTHER_OWNER = {"apiVersion": "v1", "kind": "ConfigMap", "name": "c", "uid": "c"}
NARROWING = Policy(mutable_selectors=True)


@pytest.mark.parametrize(
    ("workload_patch", "found", "expected"),
    [
        pytest.param(None, replica_set("a", orphan=True), [Adopt("a")], id="a matching orphan"),
        pytest.param(None, replica_set("a", orphan=True, owner="api"), [], id="an orphan with other labels"),
        pytest.param(None, replica_set("a", orphan=True, patch=GOING), [], id="an orphan that is going"),
        pytest.param(
            None, replica_set("a", orphan=True, patch={"metadata": {"namespace": "x"}}), [], id="elsewhere"
        ),
        pytest.param(
            None,
            replica_set("a", owner="api", patch={"metadata": {"labels": {"app": "web"}}}),
            [],
            id="another's",
        ),
        pytest.param(
            None, replica_set("a", patch={"metadata": {"labels": {"app": "x"}}}), [Release("a")], id="a stray"
        ),
        pytest.param(GOING, replica_set("a", orphan=True), [], id="a workload that is going adopts nothing"),
        pytest.param(
            GOING,
            replica_set("a", patch={"metadata": {"labels": {"app": "x"}}}),
            [],
            id="and releases nothing",
        ),
    ],
)
def test_claiming(workload_patch, found, expected):
    assert actions_of(plan(deployment(patch=workload_patch), [found]), Adopt | Release) == expected


@pytest.mark.parametrize(
    ("operator", "values", "own", "matching", "other"),
    [
        ("In", ["a", "b"], "a", "b", "c"),
        ("NotIn", ["a"], "b", None, "a"),
        ("Exists", [], "a", "z", None),
        ("DoesNotExist", [], None, None, "a"),
    ],
)
def test_match_expressions(operator, values, own, matching, other):
    selector = {
        "matchLabels": None,
        "matchExpressions": [{"key": "tier", "operator": operator, "values": values}],
    }
    workload = deployment(
        patch={"spec": {"selector": selector, "template": {"metadata": {"labels": {"tier": own}}}}}
    )
    sets = [
        replica_set(name, orphan=True, patch={"metadata": {"labels": {"tier": tier}}})
        for name, tier in (("yes", matching), ("no", other))
    ]

    assert actions_of(plan(workload, sets), Adopt) == [Adopt("yes")]


def test_an_adopted_set_counts_at_once_keeps_its_other_owners_and_is_guarded():
    objects = [
        deployment(),
        replica_set("a", orphan=True, patch={"metadata": {"ownerReferences": [OTHER_OWNER]}}),
    ]
    result = plan(*objects, policy=UPSTREAM)

    assert_scales(result, {})
    other, ours = applied(objects, result)["a"]["metadata"]["ownerReferences"]
    assert (other, ours["uid"], ours["controller"], ours["blockOwnerDeletion"]) == (
        OTHER_OWNER,
        "deployment-web",
        True,
        True,
    )
    guard = reconcile.to_requests(result)[0]
    assert (guard.kind, guard.subresource) == ("Deployment", None)
    assert guard.body == {"metadata": {"uid": "deployment-web", "resourceVersion": "1"}}


def with_reports(snapshot):
    """What the ReplicaSet controller would say of each set's pods."""
    objects = by_name(snapshot)
    for found in snapshot.sets:
        own = [each for each in snapshot.pods if each.metadata.controller.uid == found.metadata.uid]
        assert all(found.spec.selector.matches(each.metadata.labels) for each in own), "a pod was orphaned"
        labelled = sum(
            found.spec.template.metadata.labels.items() <= each.metadata.labels.items() for each in own
        )
        objects[found.name]["status"] |= {
            "observedGeneration": found.metadata.generation,
            "fullyLabeledReplicas": labelled,
        }
    return reconcile.load(objects.values())


@pytest.mark.parametrize("policy", [DEFAULT, NARROWING])
@pytest.mark.parametrize("cut_at", range(1, 8))
def test_relabelling_cut_off_after_any_action_finishes_and_labels_no_pod_twice(policy, cut_at):
    sets = [replica_set(name, replicas=2, orphan=True, age=age) for name, age in (("a", 9), ("twin", 8))]
    snapshot = reconcile.load(
        [
            deployment(replicas=4, surge=0, unavailable=1, patch={"spec": {"paused": True}}),
            sets,
            pods_of(sets),
        ]
    )
    labelled = []
    while (result := plan(snapshot.workloads[0], snapshot, policy=policy)).actions:
        result = attrs.evolve(result, actions=result.actions[:cut_at])
        labelled += [each.name for each in actions_of(result, Relabel) if each.target.kind.name == "Pod"]
        snapshot = with_reports(reconcile.apply(snapshot, result, now=NOON))

    assert sorted(labelled) == ["a-0", "a-1", "twin-0", "twin-1"]
    values = {each.name: each.metadata.labels[HASH] for each in snapshot.sets}
    assert len(set(values.values())) == 2
    assert all(each.metadata.labels[HASH] == values[each.metadata.controller.name] for each in snapshot.pods)
    assert [HASH in each.spec.selector.match_labels for each in snapshot.sets] == [
        policy.mutable_selectors
    ] * 2
    assert [each.size for each in snapshot.sets] == [2, 2]


def half_done(**status):
    patch = {
        "metadata": {"generation": 2},
        "spec": {"template": {"metadata": {"labels": {HASH: "kept"}}}},
        "status": status,
    }
    return replica_set("a", replicas=1, orphan=True, patch=patch)


def test_pods_are_labelled_only_once_the_set_has_seen_its_template():
    unlabelled = {"metadata": {"labels": {HASH: None}}}
    pods = [pod("own", half_done(), patch=unlabelled), pod("foreign", replica_set("b", orphan=True))]

    assert actions_of(plan(deployment(), [half_done()], pods), Relabel) == []
    seen = plan(deployment(), [half_done(observedGeneration=2, fullyLabeledReplicas=0)], pods)
    assert actions_of(seen, Relabel) == [Relabel("own", {HASH: "kept"})]
    assert_waiting(seen, waits.Relabelling, labelled=0, members=1)


def test_where_selectors_can_change_no_set_is_made_until_all_are_narrowed():
    workload, sets = deployment(image="web:2"), [replica_set("a", orphan=True)]

    assert actions_of(plan(workload, sets), Create)
    assert not actions_of(plan(workload, sets, policy=NARROWING), Create)


def test_nothing_is_relabelled_under_upstream_while_deleting_or_against_a_selector():
    owned = replica_set("a", patch={"metadata": {"labels": {HASH: None}}})
    forbidding = {"spec": {"selector": {"matchExpressions": [{"key": HASH, "operator": "DoesNotExist"}]}}}

    assert actions_of(plan(deployment(), [owned]), Relabel)
    assert not actions_of(plan(deployment(), [owned], policy=UPSTREAM), Relabel)
    assert not actions_of(plan(deployment(patch=GOING), [owned]), Relabel)
    assert not actions_of(plan(deployment(), [replica_set("a", orphan=True, patch=forbidding)]), Relabel)
