"""People can steer: gates between stages, commands, pausing and the finalizer."""

from datetime import timedelta

import pytest
from attrs import evolve

import reconcile
from reconcile import InvalidInput, Kind, rollout, waits
from reconcile.releases import Stage
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, assert_settled, assert_stuck, custom_resource
from tests.releases.cluster import Cluster, config, marked, only, released
from tests.simulation.builders import containers, manifest

MANUAL = {"pause": {}}
NOBODY = Environment(gate_seconds=None)
TIMED = {"pause": {"duration": "10m"}}
ANALYSIS = {"analysis": {"query": "errors"}}


def zones(image="v1", gate=MANUAL, b=None, replicas=3):
    return [
        Stage("first", [manifest("a", image=image, replicas=replicas)], gate=gate),
        Stage("second", [manifest("b", image=b or image)]),
    ]


def at_gate(gate=MANUAL):
    cluster = released(zones(gate=gate))
    assert cluster.ready["status"] == "True", "a first release opens no gate"
    assert cluster.run(zones("v2", gate)) == [["Apply a"]]
    return cluster


def gate_of(cluster):
    (gate,) = cluster.plan().gates
    return gate


def test_a_manual_gate_waits_for_promote_which_passes_no_later_version():
    cluster = at_gate()
    assert cluster.plan().waiting == (waits.AtGate(gate_of(cluster).id, "pause"),)
    assert gate_of(cluster).id in cluster.ready["message"]

    assert cluster.command("promote")
    assert cluster.run() == [["Apply b"]]
    assert not cluster.command("promote")
    assert cluster.run(zones("v3")) == [["Apply a"]]


def test_no_gate_opens_for_a_repair_a_size_or_a_return():
    cluster = at_gate()
    assert cluster.run(zones(replicas=5)) == [["Apply a"]]
    cluster.patch("a", containers(image="by-hand"))
    cluster.server.delete("deployments", "b")
    cluster.run()

    assert_settled(cluster.plan())


def test_a_version_that_was_taken_back_is_approved_anew():
    cluster = at_gate()
    first = gate_of(cluster).id
    cluster.command("promote")
    cluster.run(zones("v2", b="bad"), failing=[("b", "bad")])
    cluster.run(zones())

    assert cluster.run(zones("v2")) == [["Apply a"]]
    assert gate_of(cluster).id != first


def test_pruning_waits_for_the_last_gate():
    cluster = released([Stage("only", [config("v1")], gate=MANUAL)])

    assert cluster.run([Stage("only", [config("v2")], gate=MANUAL)]) == [["Apply v2"]]
    cluster.command("promote")
    assert cluster.run() == [["Delete v1"]]


@pytest.mark.parametrize(
    ("failing", "written"), [("b", [["Apply a"], ["Apply b"], ["Apply c"]]), ("c", [["Apply a"]])]
)
def test_a_first_release_that_never_completed_opens_a_gate_only_for_what_is_healthy(failing, written):
    def stages(image):
        return [*zones(image), Stage("third", [manifest("c", image=image)])]

    cluster = Cluster(stages("v1"))
    cluster.run(failing=[(failing, "v1")])

    assert cluster.run(stages("v2"), failing=[(failing, "v1")]) == written


def test_a_timed_pause_ends_on_time_whatever_its_size_does():
    cluster = at_gate(TIMED)
    assert cluster.plan().wake_at == gate_of(cluster).until == NOON + timedelta(minutes=10)
    cluster.wait(599)
    cluster.run(zones("v2", TIMED, replicas=1))
    cluster.step(zones("v2", TIMED, replicas=9))
    cluster.report("a", down=8, available="False")
    cluster.step()
    cluster.wait(1)
    assert cluster.step() == []

    cluster.finish()
    assert cluster.step() == ["Apply b"]


@pytest.mark.parametrize(
    "harm",
    [
        lambda cluster: cluster.report("a", down=2, available="False"),
        lambda cluster: cluster.report("a", "ProgressDeadlineExceeded"),
        lambda cluster: cluster.server.delete("deployments", "a"),
    ],
)
def test_a_timed_pause_starts_again_if_its_stage_falls_ill(harm):
    cluster = at_gate(TIMED)
    cluster.wait(500)
    harm(cluster)
    cluster.step()
    cluster.finish()
    cluster.wait(100)

    assert cluster.step() == []
    assert gate_of(cluster).since == cluster.now


def test_an_edited_gate_opens_anew_and_one_that_is_removed_holds_nothing():
    cluster = at_gate()
    first = gate_of(cluster).id
    cluster.step(zones("v2", ANALYSIS))

    assert (gate_of(cluster).kind, gate_of(cluster).id != first) == ("analysis", True)
    assert cluster.step(zones("v2", None)) == ["Apply b"]


def test_a_failed_gate_stops_the_release_until_a_retry_which_no_late_answer_passes():
    cluster = at_gate(ANALYSIS)
    first = gate_of(cluster)
    assert (dict(first.body), first.step) == ({"query": "errors"}, 0)
    assert not cluster.command("promote")
    assert cluster.command(f"fail {first.id}")
    assert (cluster.run(), cluster.ready["reason"], cluster.plan().gates) == ([], "RolloutFailed", ())
    assert not cluster.command("promote-full")

    assert cluster.command("retry")
    cluster.step()
    assert not cluster.command(f"pass {first.id}")
    assert cluster.command(f"pass {gate_of(cluster).id}")
    assert cluster.run() == [["Apply b"]]


def test_another_manifest_in_its_stage_ends_a_failure():
    cluster = at_gate()
    cluster.command("abort")

    assert cluster.run(zones("v2", b="v3")) == []
    assert cluster.run(zones("v3")) == [["Apply a"]]


def test_an_abort_before_the_gate_has_opened_stops_its_stage_too():
    def stages(image):
        return [Stage("first", [manifest(name, image=image) for name in "ab"], 1, gate=TIMED)]

    cluster = released(stages("v1"))
    assert not cluster.command("abort")
    cluster.step(stages("v2"))
    assert cluster.command("abort")
    cluster.finish()

    assert cluster.run() == []


def test_promote_full_passes_the_gates_of_this_version_alone():
    def stages(image):
        return [Stage(name, [manifest(name, image=image)], gate=ANALYSIS) for name in "abc"]

    cluster = released(stages("v1"))
    cluster.step(stages("v2"))
    assert cluster.command("promote-full")
    cluster.finish()

    assert cluster.run() == [["Apply b"], ["Apply c"]]
    assert cluster.run(stages("v3")) == [["Apply a"]]


@pytest.mark.parametrize("lose", [lambda cluster: cluster.annotate(release=None), Cluster.restore_parent])
def test_a_lost_record_skips_no_gate_and_opens_none_at_rest(lose):
    cluster = at_gate()
    first = gate_of(cluster).id
    lose(cluster)
    cluster.run()
    assert (cluster.images("a", "b"), gate_of(cluster).id != first) == (["v2", "v1"], True)

    cluster.command("promote")
    cluster.run()
    lose(cluster)
    cluster.run()
    assert_settled(cluster.plan())


def test_a_lost_record_skips_no_gate_while_the_later_stage_is_unwell():
    cluster = at_gate()
    cluster.annotate(release=None)
    cluster.report("b", down=3, available="False")

    assert cluster.step() == []


def test_a_paused_parent_writes_no_child_and_its_soak_does_not_end():
    cluster = at_gate(TIMED)
    cluster.annotate(paused="")
    cluster.wait(600)
    cluster.server.delete("deployments", "b")

    assert cluster.step(zones("v2", TIMED)) == []
    assert (cluster.ready["status"], cluster.ready["reason"], len(cluster.plan().gates)) == (
        "False",
        "Paused",
        1,
    )
    cluster.annotate(paused="false")
    assert cluster.step() == ["Apply b"]


def test_a_paused_parent_repairs_and_prunes_nothing():
    cluster = released(only(config("a"), config("b")))
    cluster.annotate(paused="true")
    assert cluster.step(only(config("a"))) == []
    assert (cluster.ready["status"], cluster.ready["reason"]) == ("True", "Paused")

    cluster.server.delete("configmaps", "a")
    assert cluster.step() == []


def being_deleted():
    cluster = Cluster(zones(), finalizer="example.com/bucket")
    cluster.patch("shop", {"metadata": {"finalizers": ["other.com/theirs"]}})
    first = reconcile.to_requests(cluster.plan())[0]
    assert first.body["metadata"]["finalizers"] == ["other.com/theirs", "example.com/bucket"]
    cluster.run()
    cluster.annotate(paused="true")
    cluster.patch("shop", {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}})
    cluster.step(stages="no stages are needed")
    return cluster


def test_the_finalizer_comes_before_the_first_child_and_goes_when_its_gate_passes():
    cluster = being_deleted()
    assert not cluster.command("promote")
    assert not cluster.command("promote-full")

    assert cluster.command(f"pass {gate_of(cluster).id}")
    assert (cluster.parent["metadata"]["finalizers"], cluster.plan().gates) == (["other.com/theirs"], ())


def test_a_failed_clean_up_keeps_the_finalizer_until_a_retry():
    cluster = being_deleted()
    first = gate_of(cluster).id
    cluster.command(f"fail {first}")
    cluster.step()
    assert (cluster.plan().gates, "did not pass its finalize gate" in cluster.ready["message"]) == ((), True)

    cluster.command("retry")
    assert not cluster.command(f"pass {first}")
    assert gate_of(cluster).kind == "finalize"


SHOP = Kind("example.com/v1", "Shop", "shops", stages=lambda shop: zones(**shop["spec"]), owns=["Deployment"])


def simulated(gate, *changes, **environment):
    shop = custom_resource(SHOP, "shop", spec={"image": "v1", "gate": gate})
    script = [Change(patch={"spec": {"image": "v2"}}), *changes]
    return simulate(shop, script, kinds=[SHOP], environment=Environment(**environment))


def test_a_simulation_answers_a_stages_gate():
    durations = [simulated(MANUAL, gate_seconds=seconds).duration for seconds in (10, 110)]

    assert durations[1] - durations[0] == 100
    assert simulated(MANUAL, gate_seconds=None).outcome == "paused"
    assert simulated(MANUAL, Change(at=100, command="promote"), gate_seconds=None).outcome == "complete"
    assert_stuck(simulated(ANALYSIS, failing_gates=[0]), waits.RolloutFailed)
    with pytest.raises(InvalidInput, match="failing_gates"):
        simulated(TIMED, failing_gates=[0])


def test_rollouts_functions_take_a_parent():
    snapshot = simulated(MANUAL, gate_seconds=None).final

    def after(operation, *arguments, **options):
        nonlocal snapshot
        plan = operation(iter(snapshot.related), *arguments, kinds=iter([SHOP]), **options)
        timeline = simulate(reconcile.apply(snapshot, plan, now=NOON), kinds=[SHOP], environment=NOBODY)
        snapshot = timeline.final
        return timeline

    assert_stuck(after(rollout.pause), waits.Paused)
    (gate,) = after(rollout.resume).waiting
    assert "too slow" in after(rollout.answer, (), gate.id, passed=False, detail="too slow").reason
    assert after(rollout.retry, ()).outcome == "paused"
    assert "why not" in after(rollout.abort, (), reason="why not").reason
    after(rollout.retry, ())
    assert after(rollout.promote, ()).outcome == "complete"


@pytest.mark.parametrize(
    "edit",
    [
        lambda a, b: [b],
        lambda a, b: [b, a],
        lambda a, b: [evolve(a, gate=None), b],
        lambda a, b: [evolve(a, objects=[]), b],
    ],
    ids=["taken out", "moved", "without its gate", "emptied"],
)
def test_a_failure_outlasts_an_edit_of_the_stages(edit):
    cluster = at_gate()
    cluster.command("abort")

    assert cluster.run(edit(*zones("v2"))) == []
    cluster.run(zones()[1:])
    assert cluster.ready["status"] == "True"


def test_an_abort_stops_the_earlier_stages_too():
    def stages(image):
        return [
            Stage(name, [manifest(name, image=image)], gate=MANUAL if name == "c" else None) for name in "abc"
        ]

    cluster = released(stages("v1"))
    cluster.step(stages("v2"))
    cluster.command("abort")
    cluster.finish()

    assert cluster.run() == []


def test_a_stage_that_is_only_a_gate_opens_for_any_new_manifest():
    def stages(**images):
        first, second = zones(gate=None, **images)
        return [first, Stage("approval", [], gate=MANUAL), Stage("second approval", [], gate=MANUAL), second]

    cluster = released(stages())
    for _ in range(2):
        assert cluster.run(stages(b="v2")) == []
        assert cluster.command("promote")
    assert cluster.run() == [["Apply b"]]


@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (lambda cluster: cluster.server.delete("deployments", "b"), "meanwhile Deployment b is missing"),
        (
            lambda cluster: cluster.report("b", down=3, available="False"),
            "meanwhile Deployment b is not healthy",
        ),
    ],
)
def test_ready_tells_of_an_outage_behind_the_gate(harm, words):
    cluster = at_gate()
    harm(cluster)
    cluster.step()

    assert words in cluster.ready["message"]


def test_what_an_earlier_parent_has_kept_opens_no_gate_in_a_first_release():
    def stages(version):
        return [zones()[0], Stage("second", [marked(config(data={"a": version}), "keep")])]

    cluster = released(stages("v1"))
    cluster.server.delete("deployments", "a")
    cluster.restore_parent()

    assert cluster.run(stages("v2")) == [["Apply a"], ["Apply settings"]]


def test_promote_does_nothing_once_the_parent_is_being_deleted():
    cluster = at_gate()
    cluster.patch("shop", {"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}})

    assert not cluster.command("promote")
