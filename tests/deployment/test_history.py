import pytest

import reconcile
from reconcile import UPSTREAM, Annotate, Create, Delete, Policy, Update, waits
from reconcile.testing import NOON, assert_waiting, deployment, replica_set
from tests.helpers import actions_of, annotated, applied, by_name, merged, plan, replanned, status_of

REVISION = "deployment.kubernetes.io/revision"
HISTORY = "deployment.kubernetes.io/revision-history"
COMPLETE = {"observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "availableReplicas": 3}


def created(workload, sets=()):
    return actions_of(plan(workload, sets), Create)[0]


def test_the_hash_never_changes():
    assert created(deployment()).name == "web-8zcf897n8f"
    assert created(deployment(patch={"status": {"collisionCount": 1}})).name == "web-rblfm9k4zp"


def test_a_new_set():
    notes = {"team": "a", "kubectl.kubernetes.io/last-applied-configuration": "{}", REVISION: "9"}
    future = {"spec": {"minReadySeconds": 5, "template": {"spec": {"fieldFromTheFuture": {"on": False}}}}}
    workload = deployment(image="web:2", patch={**annotated(notes), **future})

    action = created(workload, [replica_set("old", revision=4)])

    metadata, spec = action.manifest["metadata"], action.manifest["spec"]
    labels = {"app": "web", "pod-template-hash": action.name.removeprefix("web-")}
    assert (
        metadata["labels"]
        == spec["selector"]["matchLabels"]
        == spec["template"]["metadata"]["labels"]
        == labels
    )
    assert metadata["annotations"] == {
        "team": "a",
        REVISION: "5",
        "deployment.kubernetes.io/desired-replicas": "3",
        "deployment.kubernetes.io/max-replicas": "4",
    }
    assert (spec["minReadySeconds"], spec["template"]["spec"]["fieldFromTheFuture"]) == (5, {"on": False})
    assert [str(each) for each in action.changes] == [
        'spec.template.spec.containers[app].image: "web:1" -> "web:2"',
        "spec.template.spec.fieldFromTheFuture.on: absent -> false",
    ]


def test_a_long_name_is_cut():
    patch = {"metadata": {"name": "a" * 241 + "." + "b" * 11}}

    assert created(deployment(patch=patch)).name.rpartition("-")[0] == "a" * 241


def test_the_oldest_equal_set_is_current():
    sets = [replica_set("younger", replicas=0, age=1), replica_set("older", replicas=0, age=2)]

    assert [each.name for each in actions_of(plan(deployment(), sets), reconcile.Scale)] == ["older"]


@pytest.mark.parametrize(
    ("held", "expected"),
    [
        pytest.param({}, {REVISION: "8"}, id="none yet"),
        pytest.param({REVISION: "2"}, {REVISION: "8", HISTORY: "2"}, id="going back"),
        pytest.param({REVISION: "4", HISTORY: "2"}, {REVISION: "8", HISTORY: "2,4"}, id="going back again"),
        pytest.param(
            {REVISION: "4", HISTORY: "22" + ",1" * 999},
            {REVISION: "8", HISTORY: "1," * 999 + "4"},
            id="a full history",
        ),
        pytest.param({REVISION: "9"}, None, id="already the highest"),
        pytest.param({REVISION: "two"}, None, id="unparsable"),
    ],
)
def test_the_current_sets_revision(held, expected):
    sets = [
        replica_set("current", patch=annotated(held)),
        replica_set("old", image="web:0", replicas=0, revision=7),
    ]

    written = [
        each.annotations for each in actions_of(plan(deployment(), sets), Annotate) if each.name == "current"
    ]

    assert written == ([expected] if expected else [])


def test_annotations_and_min_ready_seconds_are_copied_and_then_the_revision_follows():
    objects = [
        deployment(patch={**annotated({"new": "x"}), "spec": {"minReadySeconds": 7}}),
        replica_set("a", revision=3, patch=annotated({"kept": "y"})),
    ]

    first = plan(*objects)

    assert actions_of(first, Annotate | Update) == [
        Annotate("a", {"new": "x"}),
        Update("a", {"spec": {"minReadySeconds": 7}}),
    ]
    after = by_name(replanned(objects))
    assert after["a"]["metadata"]["annotations"].keys() == {REVISION, "kept", "new"}
    assert (after["web"]["metadata"]["annotations"][REVISION], after["web"]["metadata"]["generation"]) == (
        "3",
        1,
    )


@pytest.mark.parametrize(
    ("limit", "status", "oldest", "expected"),
    [
        pytest.param(1, COMPLETE, {}, ["r1", "r2"], id="by revision, not by age"),
        pytest.param(3, COMPLETE, {}, [], id="within the limit"),
        pytest.param(1, {}, {}, [], id="not before the stored status is complete"),
        pytest.param(
            1, COMPLETE, {"status": {"replicas": 1}}, ["r2"], id="not with pods, and none in its place"
        ),
        pytest.param(1, COMPLETE, {"metadata": {"generation": 2}}, ["r2"], id="not while its status lags"),
        pytest.param(
            2,
            COMPLETE,
            {"metadata": {"deletionTimestamp": "2026-01-01T11:00:00Z"}},
            [],
            id="one that is going is not counted",
        ),
    ],
)
def test_pruning(limit, status, oldest, expected):
    old = [
        replica_set(
            f"r{n}", image=f"old:{n}", replicas=0, revision=n, age=n, patch=oldest if n == 1 else None
        )
        for n in (1, 2, 3)
    ]
    workload = deployment(patch={"spec": {"revisionHistoryLimit": limit}, "status": status})

    assert [
        each.name for each in actions_of(plan(workload, [*old, replica_set("current", revision=4)]), Delete)
    ] == expected


def test_a_taken_name_raises_the_collision_count_and_the_next_plan_tries_another():
    objects = [deployment(), replica_set(created(deployment()).name, owner="api")]

    result = plan(*objects)

    assert (actions_of(result, Create), status_of(result)["collisionCount"]) == ([], 1)
    assert created(applied(objects, result)["web"], objects[1:]).name != objects[1]["metadata"]["name"]


@pytest.mark.parametrize("strategy", ["RollingUpdate", "Recreate"])
@pytest.mark.parametrize(
    ("alteration", "field"),
    [
        ({"spec": {"template": {"spec": {"hostname": "injected"}}}}, "spec.template.spec.hostname"),
        ({"metadata": {"labels": {"app": "renamed"}}}, "metadata.labels"),
    ],
)
@pytest.mark.parametrize("replicas", [0, 3])
def test_sets_that_a_webhook_alters_are_made_at_most_three_times(strategy, alteration, field, replicas):
    def run(policy):
        objects, made = (
            {
                "web": deployment(
                    strategy=strategy, replicas=replicas, patch={"spec": {"revisionHistoryLimit": 0}}
                )
            },
            0,
        )
        for _ in range(30):
            (result,) = reconcile.plan_all(reconcile.load(objects.values()), now=NOON, policy=policy)
            objects = applied(objects.values(), result)
            for action in actions_of(result, Create):
                objects[action.name], made = merged(objects[action.name], alteration), made + 1
            for name in objects.keys() - {"web"}:
                objects[name]["status"] = {"observedGeneration": objects[name]["metadata"]["generation"]}
        return result, made

    result, made = run(reconcile.Policy())

    assert (made, result.actions) == (3, ())
    assert_waiting(result, waits.TemplateAltered, fields=(field,))
    assert run(UPSTREAM)[1] > 3


@pytest.mark.parametrize("revision", ["x5", "+", "5.0"])
def test_a_revision_that_is_no_number_counts_as_none(revision):
    old = replica_set("old", image="old", patch=annotated({"deployment.kubernetes.io/revision": revision}))

    assert (
        plan(deployment(), [old])
        .actions[0]
        .manifest["metadata"]["annotations"]["deployment.kubernetes.io/revision"]
        == "1"
    )


def test_pruning_spares_the_stable_set_of_a_hold_even_when_it_is_empty():
    record = annotated({"reconcile-rollouts/progress": '{"revision":2,"stable":"a","holdAt":1}'})
    sets = [
        replica_set("a", image="old", replicas=0, revision=1),
        replica_set("b", replicas=0, revision=2, patch=record),
    ]
    workload = deployment(replicas=0, patch={"spec": {"paused": True, "revisionHistoryLimit": 0}})

    assert actions_of(plan(workload, sets, policy=Policy(hold_at=1)), Delete) == []


@pytest.mark.parametrize(("replicas", "is_marked"), [(0, False), (1, True)])
def test_a_rollout_with_no_pods_proves_nothing_to_roll_back_to(replicas, is_marked):
    sets = [replica_set("a", replicas=replicas, revision=1)]

    result = plan(deployment(replicas=replicas), sets, policy=Policy(auto_rollback=True))

    assert ("RolloutCompleted" in [action.code for action in result.actions]) == is_marked
