"""What a resource says of whatever is in its way, and what it may read."""

from datetime import timedelta

import pytest
from attrs import evolve

import reconcile
from docs.examples.canary_deployment import CANARY_DEPLOYMENT
from reconcile import Create, Kind, rollout, waits
from reconcile.fleet import Fleet
from reconcile.rules.conditions import find
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import NOON, assert_waiting, custom_resource, deployment, pod, replica_set
from reconcile.testing.builders import service
from tests.custom_kinds import SITE, WIDGET, as_deployment, site, widget
from tests.helpers import merged, plan
from tests.progressive.builders import blue_green, canary, declaring


def with_settings(resource, get):
    return as_deployment(merged(resource, {"spec": get("ConfigMap", "settings")["data"]}))


CONFIGURED = evolve(SITE, derive=with_settings, reads=["ConfigMap"])


def settings(image):
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "settings"},
        "data": {"image": image},
    }


def after_a_plan(objects, kinds=(), now=NOON):
    snapshot = reconcile.load(objects, kinds=kinds)
    return reconcile.apply(snapshot, reconcile.plan(snapshot, now=now, kinds=kinds), now=now)


def conditions(snapshot):
    return {each.type: each for each in snapshot.workloads[0].status.conditions}


def test_a_missing_object_stalls_a_resource_until_it_comes():
    stalled = after_a_plan(merged(site(), {"metadata": {"generation": 3}}), [CONFIGURED])

    condition = conditions(stalled)["Stalled"]
    assert (condition.reason, condition.observed_generation) == ("ObjectMissing", 3)
    assert plan(stalled, kinds=[CONFIGURED]).actions == ()
    assert "Stalled" not in conditions(after_a_plan([stalled, settings("a")], [CONFIGURED]))


def test_a_missing_service_stalls_a_workload_and_it_is_not_done():
    running = simulate(deployment(patch=declaring(blue_green()))).final

    stalled = after_a_plan([running.workloads, running.sets])

    assert (conditions(stalled)["Stalled"].reason, rollout.status(stalled).state) == (
        "ServiceMissing",
        "progressing",
    )


def test_a_resource_is_not_done_before_a_change_to_what_it_reads_has_rolled():
    running = simulate([site(uid=None), settings("a")], kinds=[CONFIGURED]).final

    states = [
        rollout.status([running.workloads, settings(image)], kinds=[CONFIGURED]).state for image in "ab"
    ]

    assert states == ["done", "progressing"]
    assert reconcile.load(reconcile.dump(running)).workloads == running.workloads


@pytest.mark.parametrize("strategy", [None, canary(50)])
def test_a_set_that_is_never_created_times_out(strategy):
    running = simulate(deployment(patch=declaring(strategy))).final
    template = {"spec": {"template": {"metadata": {"labels": {"new": "yes"}}}}}
    cluster = reconcile.load([merged(reconcile.dump(running.workloads[0]), template), running.sets])

    for minutes in range(0, 16, 4):
        result = reconcile.plan(cluster, now=(now := NOON + timedelta(minutes=minutes)))
        assert any(isinstance(each, Create) for each in result.actions)
        own = tuple(each for each in result.actions if each.name == "web")
        cluster = reconcile.apply(cluster, evolve(result, actions=own), now=now)

    assert rollout.status(cluster).state == "failed"


def test_a_resource_says_that_it_selects_anothers_pods_while_those_run():
    resource = widget(patch={"metadata": {"uid": "other"}})

    assert_waiting(
        plan(resource, [replica_set("old")], kinds=[WIDGET]),
        waits.SelectorOverlap,
        set_name="old",
        owner="Deployment web",
    )
    assert "SelectorOverlap" in conditions(after_a_plan([resource, replica_set("old")], [WIDGET]))
    assert "SelectorOverlap" not in conditions(
        after_a_plan([resource, replica_set("old", replicas=0)], [WIDGET])
    )


def test_a_deployment_that_is_read_is_not_planned():
    resource = {
        "apiVersion": "example.com/v1",
        "kind": CANARY_DEPLOYMENT.name,
        "metadata": {"name": "web", "uid": "s"},
    }
    resource["spec"] = {"workloadRef": {"name": "web"}, "replicas": 4}

    (result,) = reconcile.plan_all(
        reconcile.load([deployment(replicas=0), resource], kinds=[CANARY_DEPLOYMENT]), now=NOON
    )

    assert (result.workload.kind, result.actions[0].replicas) == (CANARY_DEPLOYMENT, 4)


def test_a_kind_reads_its_siblings_and_a_whole_service():
    def following(resource, get):
        spec = (
            get("Site", resource["spec"]["follows"])["spec"]
            if "follows" in resource["spec"]
            else resource["spec"]
        )
        port = get("Service", "main")["spec"]["ports"][0]["port"]
        return as_deployment(merged(resource, {"spec": {"image": f"{spec['image']}:{port}"}}))

    kind = evolve(SITE, derive=following, reads=[Kind("example.com/v1", "Site", "sites"), "Service"])
    objects = [
        site(image="a"),
        site("copy", "2", follows="blog"),
        merged(service("main"), {"spec": {"ports": [{"port": 80}]}}),
    ]

    assert [each.spec.template.spec.images for each in reconcile.load(objects, kinds=[kind]).workloads] == [
        ("a:80",)
    ] * 2


def test_a_secrets_digest_goes_by_its_uid_also_for_a_manifest_over_it():
    kinds = [evolve(SITE, derive=lambda *_: {}, reads=["Secret"])]

    def secret(uid):
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "db", "uid": uid},
            "stringData": {"key": "hunter2"},
        }

    def digest(*objects):
        return reconcile.dump(reconcile.load(objects, kinds=kinds).related[0])["digests"]["key"]

    assert digest(secret("1")) == digest(secret("1"), secret(None)) != digest(secret("2"))


def test_a_fleet_skips_a_kind_that_was_not_declared():
    fleet = Fleet()

    assert (
        fleet.relist(WIDGET, [widget()])
        == fleet.observe(("ADDED", widget()), kind=WIDGET)
        == fleet.due(now=NOON)
        == []
    )


def test_a_fleet_starts_no_set_for_a_workload_with_pods_before_it_has_heard_of_sets():
    fleet = Fleet()
    fleet.relist("Deployment", [deployment(patch={"status": {"replicas": 3}})])
    (web,) = fleet.due(now=NOON)
    assert fleet.plan(web, now=NOON) == reconcile.Plan(web, waiting=(waits.SetsUnseen("ReplicaSet"),))

    fleet.relist("ReplicaSet", [], namespace="default")

    assert (fleet.due(now=NOON), fleet.plan(web, now=NOON).actions[0].code) == ([web], "SetCreated")


def test_a_fleet_believes_a_list_that_is_older_than_the_last():
    def listing(version, *names):
        items = [deployment(name, patch={"metadata": {"resourceVersion": str(version)}}) for name in names]
        return {"kind": "DeploymentList", "metadata": {"resourceVersion": str(version)}, "items": items}

    fleet = Fleet()
    for each in (listing(80, "web", "api"), listing(90, "web", "new"), listing(40, "web", "api")):
        fleet.relist("Deployment", each)

    assert [(each.name, each.resource_version) for each in fleet.due(now=NOON)] == [
        ("api", "40"),
        ("web", "40"),
    ]


def with_a_broken_image(*changes, seconds=600, **options):
    start = custom_resource(WIDGET, patch={"spec": {"progressDeadlineSeconds": seconds, **options}})
    script = [Change(images={"app": "web:2"}), *changes]
    timeline = simulate(start, script, environment=Environment(broken_images=["web:2"]), kinds=[WIDGET])
    return timeline, {each.type: each for each in timeline.final.workloads[0].status.conditions}


def test_a_broken_pod_is_in_a_custom_resources_progressing_until_it_is_mended():
    _, said = with_a_broken_image()
    assert "timed out progressing. (it waits: an image cannot be pulled" in said["Progressing"].message

    _, said = with_a_broken_image(Change(at=100, broken_images=[]))
    assert said["Progressing"].message.endswith("has successfully progressed.")


def test_saying_so_does_not_move_the_clock():
    stuck = simulate(custom_resource(WIDGET), kinds=[WIDGET]).final
    later = stuck.workloads[0].status.conditions[-1].last_update_time + timedelta(minutes=5)
    sick = merged(reconcile.dump(stuck.sets[0]), {"status": {"availableReplicas": 2, "readyReplicas": 2}})
    pods = [pod("web-0", sick, waiting="CrashLoopBackOff")]

    plan = reconcile.plan(stuck.workloads[0], [sick], pods, now=later, kinds=[WIDGET])

    (change,) = [each for each in plan.actions if isinstance(each, reconcile.SetStatus)]
    before, after = (find(each.conditions, "Progressing") for each in (change.previous, change.status))
    assert "web-0" in after.message
    assert evolve(after, message=before.message) == before


@pytest.mark.parametrize("changes", [[], [Change(at=100, command="abort")]], ids=["deadline", "command"])
def test_it_stays_in_the_reason_of_an_abort_after_the_pods_have_gone(changes):
    strategy = {"canary": {"steps": [{"setWeight": 50}]}}

    timeline, said = with_a_broken_image(*changes, strategy=strategy, progressDeadlineAbort=True)

    assert [each.status.ready for each in timeline.final.pods] == [True] * 3
    assert "an image cannot be pulled" in said["Promoted"].message
