"""Releases in the simulator, with real planners for their children: order, and lockstep."""

import json
from itertools import count

import pytest
from attrs import evolve

import reconcile
from docs.examples.shop_operator import SHOP
from reconcile import InvalidInput, Kind, rollout, waits
from reconcile.releases import Stage, plan_release
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, assert_completes, assert_stuck, custom_resource, service
from tests.helpers import annotated, merged
from tests.progressive.builders import blue_green, canary, declaring
from tests.simulation.builders import manifest, thing

TOGETHER = {"plugin": {"name": "reconcile-rollouts/lockstep"}}
PROGRESS = "reconcile-rollouts/progress"
NOBODY = Environment(gate_seconds=None, broken_images=["bad"])


def a_shop():
    return custom_resource(
        SHOP, "shop", spec={"image": "v1", "zones": ["a", "b", "c"], "workers": 2, "soak": "0s"}
    )


def asking_for(at=0, **spec):
    return Change(at=at, patch={"spec": spec})


def span(timeline, name):
    """When its first new pod was made, and when its last one was through."""
    frames = timeline.of(name).frames
    start = next(position for position, each in enumerate(frames) if each.unready)
    return frames[start].at, next(each.at for each in frames[start:] if not (each.old or each.unready))


def images(timeline):
    return {each.name: each.spec.template.spec.images[0] for each in timeline.final.workloads}


def test_its_order_can_be_tested_without_a_cluster():
    timeline = simulate(a_shop(), [asking_for(image="v2")], kinds=[SHOP])

    assert_completes(timeline)
    spans = [span(timeline, f"shop-{name}") for name in ("migrate", "api", "a", "b", "c")]
    assert spans == [(0, 20), (20, 40), (40, 60), (60, 80), (80, 100)]
    assert timeline.lowest_available == 8


def test_a_failed_job_stops_it_and_a_zone_that_is_dropped_goes_with_its_pods():
    failed = simulate(a_shop(), [asking_for(image="bad")], kinds=[SHOP], environment=NOBODY)
    assert_stuck(failed, waits.ChildFailed, stage="migrate")
    assert set(images(failed).values()) == {"v1"}

    mended = simulate(failed.final, [asking_for(image="v2", zones=["a"])], kinds=[SHOP], environment=NOBODY)
    assert_completes(mended)
    assert (images(mended), len(mended.final.pods), mended.frames[-1].pods) == (
        {"shop-api": "v2", "shop-a": "v2"},
        4,
        4,
    )


def test_an_edit_by_hand_is_undone():
    timeline = simulate(a_shop(), [Change(name="shop-b", images={"app": "by-hand"})], kinds=[SHOP])

    assert (timeline.outcome, images(timeline)["shop-b"]) == ("complete", "v1")


def parent_of(stages, owns=("Deployment",)):
    return Kind("example.com/v1", "Pair", "pairs", stages=lambda parent: stages(**parent["spec"]), owns=owns)


@pytest.mark.parametrize("kind", ["StatefulSet", "DaemonSet"])
def test_a_child_whose_pods_are_not_modelled_still_takes_its_time_or_fails(kind):
    pair = parent_of(
        lambda image: [
            Stage("db", [{**manifest("db", image=image), "kind": kind}]),
            Stage("web", [manifest(image=image)]),
        ],
        [kind, "Deployment"],
    )

    def release(image):
        return simulate(
            custom_resource(pair, "pair", spec={"image": "v1"}),
            [asking_for(image=image)],
            kinds=[pair],
            environment=NOBODY,
        )

    assert span(release("v2"), "web")[0] == 10
    assert (release("bad").outcome, images(release("bad"))) == ("stuck", {"web": "v1"})


def test_a_blue_green_child_keeps_its_service_to_itself_through_a_release():
    def stages(image):
        services = [
            service(name, patch={"metadata": {"labels": {"version": image}}}) for name in ("main", "side")
        ]
        return [Stage("all", [*services, merged(manifest(image=image), declaring(blue_green()))])]

    pair = parent_of(stages, ["Service", "Deployment"])
    timeline = simulate(
        custom_resource(pair, "pair", spec={"image": "v1"}), [asking_for(image="v2")], kinds=[pair]
    )

    assert_completes(timeline)
    assert {each.new_traffic for each in timeline.of("web").frames[1:]} == {0, 100}


def in_lockstep(front, back, at_once=None):
    """`back` is the slower, and only it has a pause before the second gate."""
    slow = {"spec": {"minReadySeconds": 60}}
    return [
        Stage(
            "both",
            [
                merged(
                    manifest("front", image=front, replicas=4), declaring(canary(25, TOGETHER, 50, TOGETHER))
                ),
                merged(
                    manifest("back", image=back, replicas=4, patch=slow),
                    declaring(canary(25, TOGETHER, 50, "pause", TOGETHER)),
                ),
            ],
            at_once,
        )
    ]


PAIR = parent_of(in_lockstep)


def lockstep(*changes):
    pair = custom_resource(PAIR, "pair", spec={"front": "v1", "back": "v1"})
    return simulate(pair, changes, kinds=[PAIR], environment=NOBODY)


def new_pods(timeline):
    return [timeline.of(name).frames[-1].new for name in ("front", "back")]


BOTH = asking_for(front="v2", back="v2")


def test_each_gate_is_passed_together():
    waiting = lockstep(BOTH)
    assert (waiting.outcome, new_pods(waiting)) == ("paused", [2, 2])
    assert max(each.new for each in waiting.of("front").frames if 0 < each.at < 70) == 1

    assert_completes(lockstep(BOTH, Change(at=500, name="back", command="promote")))


def test_one_with_nothing_to_roll_out_holds_nobody_back():
    assert_completes(lockstep(asking_for(front="v2")))


def test_one_that_never_comes_up_holds_the_other_at_its_first_gate():
    assert new_pods(lockstep(asking_for(front="v2", back="bad"))) == [1, 0]


@pytest.mark.parametrize(
    "cure", [asking_for(at=900, back="v3"), Change(at=900, name="back", command="retry")]
)
def test_they_are_aborted_together_and_start_again_together(cure):
    abort = Change(at=500, name="back", command="abort")
    aborted = lockstep(BOTH, abort, Change(at=700, name="front", command="retry"))
    assert (aborted.outcome, new_pods(aborted)) == ("rolled back", [0, 0])
    assert "in lockstep with back" in aborted.of("front").reason

    assert new_pods(lockstep(BOTH, abort, cure)) == [2, 2]


def test_one_without_pods_holds_nobody_back():
    def stages(image):
        children = [manifest(name, image=image, replicas=size) for name, size in (("front", 4), ("back", 0))]
        return [Stage("both", [merged(each, declaring(canary(25, TOGETHER))) for each in children])]

    pair = parent_of(stages)
    timeline = simulate(
        custom_resource(pair, "pair", spec={"image": "v1"}), [asking_for(image="v2")], kinds=[pair]
    )

    assert timeline.of("front").outcome == "complete"


def test_a_release_whose_manifests_never_stop_changing_is_refused():
    versions = count()
    restless = parent_of(lambda: [Stage("only", [manifest(image=f"v{next(versions)}", replicas=0)])])

    with pytest.raises(InvalidInput, match=r"containers\[0\].image: differs .* once"):
        simulate(custom_resource(restless, "pair", spec={}), kinds=[restless])


@pytest.fixture(scope="module")
def at_their_gates():
    """Both wait at their second gate, which only their release answers, and has yet to see."""
    promotion = Change(name="back", command="promote")
    return reconcile.dump(simulate(lockstep(BOTH).final, [promotion]).final)["items"]


def plan_of(objects, stages=None):
    parent = custom_resource(PAIR, "pair", spec={})
    return plan_release(parent, stages or in_lockstep("v2", "v2"), objects, now=NOON, kinds=[PAIR])


def answered(objects, stages=None):
    return [
        each.name.partition("-")[0] for each in plan_of(objects, stages).actions if each.code == "GatePassed"
    ]


def test_an_answer_first_checks_that_every_canary_is_as_it_was_seen(at_their_gates):
    plan = plan_of(at_their_gates)
    checks = [each.name for each in reconcile.to_requests(plan) if "annotations" not in each.body["metadata"]]

    assert answered(at_their_gates) == ["front", "back"]
    assert plan.actions[-1].name in checks


def test_no_gate_is_answered_while_a_partner_is_outdated_or_an_earlier_stage_is_not_done(at_their_gates):
    assert answered(at_their_gates, in_lockstep("v2", "v3")) == []
    assert answered(at_their_gates, [Stage("first", [manifest("db")]), *in_lockstep("v2", "v2")]) == []


def test_a_partner_is_not_at_a_gate_that_has_yet_to_open_or_is_of_its_last_template(at_their_gates):
    def without_since(found):
        record = json.loads(found["metadata"].get("annotations", {}).get(PROGRESS, "{}"))
        is_backs = record and found["metadata"]["name"].startswith("back")
        return (
            merged(found, annotated({PROGRESS: json.dumps(merged(record, {"since": None}))}))
            if is_backs
            else found
        )

    unopened = list(map(without_since, at_their_gates))
    rewritten = reconcile.apply(
        reconcile.load(at_their_gates), plan_of(at_their_gates, in_lockstep("v2", "v3")), now=NOON
    )

    assert answered(unopened) == []
    assert answered(rewritten, in_lockstep("v2", "v3")) == []


def test_lockstep_says_when_it_lacks_the_sets_or_the_room(at_their_gates):
    workloads = [each for each in at_their_gates if each["kind"] == "Deployment"]

    assert plan_of(workloads).waiting[0] == waits.SetsUnseen("ReplicaSet")
    with pytest.raises(InvalidInput, match="at_once: is 1, so its 2 children in lockstep"):
        plan_of([], in_lockstep("v3", "v3", at_once=1))


def test_an_autoscaler_that_disagrees_with_a_release_does_not_hang_it():
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "shop-a"}, "minReplicas": 5, "maxReplicas": 9}
    autoscaler = thing("HorizontalPodAutoscaler", version="autoscaling/v2", spec=spec)

    assert simulate([a_shop(), autoscaler], kinds=[SHOP]).of("shop-a").peak_pods == 2


def test_those_that_followed_an_abort_stay_aborted_until_the_fix_is_written():
    aborted = lockstep(BOTH, Change(at=500, name="back", command="abort")).final

    assert [
        each.code for each in plan_of(aborted, in_lockstep("v2", "v3")).actions if each.name != "pair"
    ] == ["ChildUpdated"]


def test_nobody_passes_while_a_partners_canary_is_down():
    down = Change(at=400, name="front", crash=1)

    timeline = lockstep(BOTH, down, Change(at=500, name="back", command="promote"))

    assert timeline.of("back").outcome != "complete"


def test_a_partner_that_takes_no_steps_holds_the_others_until_it_is_done():
    def stages(**images):
        steps = declaring(canary(25, TOGETHER))
        return [
            Stage("both", [merged(manifest(name, image=images[name], replicas=4), steps) for name in images])
        ]

    pair = parent_of(stages)
    alone = custom_resource(pair, "pair", spec={"front": "v1"})

    def front_after(back):
        timeline = simulate(alone, [asking_for(front="v2", back=back)], kinds=[pair], environment=NOBODY)
        return timeline.of("front").frames[-1].new

    assert (front_after("bad"), front_after("v2")) == (1, 4)


def test_the_parent_names_the_partner_that_holds_the_others_up():
    def stages(front, back):
        (stage,) = in_lockstep(front, back)
        patient = {"spec": {"progressDeadlineSeconds": 2**31 - 1}}
        return [Stage("both", [merged(dict(each), patient) for each in stage.objects])]

    pair = parent_of(stages)
    first = custom_resource(pair, "pair", spec={"front": "v1", "back": "v1"})
    timeline = simulate(first, [asking_for(front="v2", back="bad")], kinds=[pair], environment=NOBODY)

    assert [each.name for each in timeline.of("pair").waiting] == ["back", "front"]


def test_an_abort_of_a_childs_own_spreads_whatever_its_reason_says():
    paused = lockstep(BOTH).final
    abort = rollout.abort(paused.workloads[0], paused, reason="in lockstep with front, which was aborted")

    timeline = simulate(reconcile.apply(paused, abort, now=NOON), kinds=[PAIR], environment=NOBODY)

    assert [timeline.of(name).outcome for name in ("front", "back")] == ["rolled back"] * 2


def test_a_superseded_job_is_left_to_end():
    timeline = simulate(a_shop(), [asking_for(image="v2"), asking_for(at=5, image="v3")], kinds=[SHOP])

    assert span(timeline, "shop-api")[0] == 40


def test_a_partner_without_steps_holds_the_others_before_its_set_has_a_size(at_their_gates):
    def as_a_first_version(found):
        record = json.loads(found["metadata"].get("annotations", {}).get(PROGRESS, "{}"))
        if not (record and found["metadata"]["name"].startswith("back")):
            return found
        return merged(
            found, annotated({PROGRESS: json.dumps({"revision": record["revision"], "done": True})})
        )

    assert answered(list(map(as_a_first_version, at_their_gates))) == []


def test_a_later_abort_of_one_that_once_followed_is_its_own():
    followed = lockstep(BOTH, Change(at=500, name="back", command="abort")).final
    parent = next(each for each in followed if each.name == "pair")
    retried = simulate(
        followed, [Change(name="back", command="retry")], kinds=[PAIR], environment=NOBODY
    ).final
    aborted = simulate(retried, [Change(name="front", command="abort")], environment=NOBODY).final

    plan = plan_release(
        parent, in_lockstep("v2", "v2"), [*aborted.workloads, *aborted.sets], now=NOON, kinds=[PAIR]
    )

    assert "RolloutRetried" not in [each.code for each in plan.actions]


def test_lockstep_that_a_later_policy_brings_is_seen():
    pair = parent_of(lambda image: [Stage("both", [manifest(name, image=image) for name in "ab"], 1)])
    steps = reconcile.Policy(strategy=canary(50, TOGETHER))

    with pytest.raises(InvalidInput, match="at_once"):
        simulate(custom_resource(pair, "pair", spec={"image": "v1"}), [Change(policy=steps)], kinds=[pair])


def test_nothing_is_written_in_place_of_a_guard(at_their_gates):
    plan = plan_of(at_their_gates)
    requests = reconcile.to_requests(
        evolve(plan, actions=tuple(each for each in plan.actions if each.name != "pair"))
    )
    answers = [
        each.name for each in requests if each.kind == "ReplicaSet" and "annotations" in each.body["metadata"]
    ]

    assert {each.name for each in requests if each.body["metadata"].keys() == {"uid", "resourceVersion"}} >= {
        *answers
    }
