"""Rollouts that the plans carry out themselves."""

from datetime import timedelta

import pytest

import reconcile
from reconcile import UPSTREAM, Annotate, Create, Delete, Policy, Scale, Update, waits
from reconcile.planners.deploymentconfig.observed import read_stamp, write_stamp
from reconcile.simulation import Change, Environment, simulate
from reconcile.testing import (
    NOON,
    assert_completes,
    assert_scales,
    assert_stuck,
    assert_waiting,
    assert_within,
    deployment_config,
    replication_controller,
)
from reconcile.testing import deployment_config as config
from reconcile.testing import replication_controller as controller
from tests.deploymentconfig.builders import NEW_IMAGE, PHASE, SCALING, TARGET, ended, hooks, recreate, rolling
from tests.helpers import actions_of, annotated, applied, merged, plan, sizes


@pytest.mark.parametrize("phase", ["New", "Running"])
def test_scaled_during_its_first_rollout_the_very_next_plan_asks_for_all(phase):
    first = controller(config(replicas=1), 1, phase=phase, replicas=1, pods=0, patch=SCALING)

    assert_scales(plan(config(replicas=10, version=1), [first]), {"web-1": 10})


def test_scaled_in_mid_rollout_it_asks_for_more_at_once_and_writes_the_target_last():
    sets = [
        controller(config(image="web:0"), 1, replicas=4, pods=5),
        controller(rolling(5), 2, phase="Running", replicas=3, available=0, patch=SCALING),
    ]

    result = plan(rolling(10), sets)

    assert actions_of(result, Scale | Annotate) == [Scale("web-2", 9), Annotate("web-2", {TARGET: "10"})]
    assert_scales(plan(rolling(10), sets, policy=UPSTREAM), {})
    assert_scales(plan(rolling(10, patch={"spec": {"paused": True}}), sets), {})


@pytest.mark.parametrize(("broken", "end"), [([], [0, 10]), (["web:2"], [10, 0])])
def test_scaled_in_mid_rollout_it_stays_within_the_new_limit_and_ends_at_the_new_size(broken, end):
    settled = simulate(config(replicas=5)).final

    timeline = simulate(
        settled, [NEW_IMAGE, Change(at=5, replicas=10)], environment=Environment(broken_images=broken)
    )

    assert max(sum(size for _, size in frame.sizes) for frame in timeline.frames) == 13
    assert sizes(timeline.final) == end


@pytest.mark.parametrize(
    ("workload", "notes", "new", "expected"),
    [
        pytest.param(
            rolling(5, patch=hooks("rollingParams")),
            {},
            (0, 0),
            {"web-1": 5},
            id="the source, during the pre hook",
        ),
        pytest.param(rolling(1), SCALING, (2, 2), {"web-1": 0, "web-2": 1}, id="both, when shrinking"),
        pytest.param(
            rolling(5, patch=hooks("rollingParams")),
            annotated({TARGET: None}),
            (3, 3),
            {"web-2": 5},
            id="the new one, during the post hook",
        ),
        pytest.param(
            recreate({"spec": {"replicas": 5}}), SCALING, (1, 0), {}, id="not a first pod that is unaccepted"
        ),
        pytest.param(
            recreate({"spec": {"replicas": 0}}), SCALING, (1, 0), {"web-2": 0}, id="unless none is wanted"
        ),
        pytest.param(
            recreate({"spec": {"replicas": 5}}), SCALING, (3, 1), {"web-2": 5}, id="an accepted one"
        ),
    ],
)
def test_what_a_change_of_scale_resizes_in_each_stage(workload, notes, new, expected):
    made_from = merged(workload, {"spec": {"replicas": 3}})
    sets = [
        controller(config(image="web:0"), 1),
        controller(made_from, 2, phase="Running", replicas=new[0], available=new[1], patch=notes),
    ]

    assert_scales(plan(workload, sets), expected)


def test_a_superseded_version_serves_for_as_long_as_the_floor_needs_it():
    settled = simulate(config(replicas=4, surge=1, unavailable=0)).final

    timeline = simulate(settled, [NEW_IMAGE, Change(at=25, images={"app": "web:3"})])

    assert_completes(timeline)
    assert_within(timeline, least_available=4)
    assert sizes(timeline.final) == [0, 0, 4]


def test_a_hook_pod():
    container = {
        "name": "app",
        "image": "web:1",
        "args": ["serve"],
        "env": [{"name": "A", "value": "own"}, {"name": "B", "value": "own"}],
        "volumeMounts": [
            {"name": "data", "mountPath": "/d", "mountPropagation": "None"},
            {"name": "cache", "mountPath": "/c"},
        ],
    }
    pod = {
        "containers": [container],
        "volumes": [{"name": "data"}, {"name": "cache"}],
        "nodeSelector": {"a": "b"},
        "serviceAccountName": "web",
    }
    run = {
        "command": ["migrate"],
        "env": [{"name": "C", "value": "hook"}, {"name": "A", "value": "hook"}],
        "volumes": ["data", "none"],
    }
    extras = {
        "spec": {
            "template": {"spec": pod},
            "strategy": {"labels": {"team": "a", "openshift.io/deployer-pod.type": "x"}},
        }
    }
    workload = rolling(3, patch=merged(hooks("rollingParams", "Retry", execNewPod=run), extras))

    result = plan(workload, [controller(workload, 2, phase="New", replicas=0)])

    manifest = actions_of(result, Create)[0].manifest
    assert manifest["metadata"]["labels"] == {
        "team": "a",
        "openshift.io/deployer-pod-for.name": "web-2",
        "openshift.io/deployer-pod.type": "hook-pre",
    }
    assert [(each["name"], "controller" in each) for each in manifest["metadata"]["ownerReferences"]] == [
        ("web-2", False)
    ]
    env = {
        "A": "hook",
        "B": "own",
        "C": "hook",
        "OPENSHIFT_DEPLOYMENT_NAME": "web-2",
        "OPENSHIFT_DEPLOYMENT_NAMESPACE": "default",
    }
    assert manifest["spec"] == {
        "containers": [
            {
                "name": "lifecycle",
                "command": ["migrate"],
                "image": "web:1",
                "env": [{"name": name, "value": value} for name, value in env.items()],
                "volumeMounts": [{"name": "data", "mountPath": "/d"}],
            }
        ],
        "volumes": [{"name": "data"}],
        "nodeSelector": {"a": "b"},
        "restartPolicy": "OnFailure",
        "activeDeadlineSeconds": 21600,
        "terminationGracePeriodSeconds": 10,
    }
    assert_waiting(result, waits.HookRunning, hook="pre", pod="web-2-hook-pre")
    assert result.wake_at == NOON + timedelta(seconds=21601)


def phase_after(workload, latest, others=(), **options):
    objects = [workload, latest, *others]
    result = plan(workload, objects, **options)
    return applied(objects, result)["web-2"]["metadata"]["annotations"][PHASE]


@pytest.mark.parametrize(
    ("policy", "phase"),
    [("Abort", "Failed"), ("Retry", "Failed"), ("Other", "Failed"), ("Ignore", "Running")],
)
@pytest.mark.parametrize("container", ["app", "missing"])
def test_a_hook_that_fails(policy, phase, container):
    workload = rolling(
        3, patch=hooks("rollingParams", policy, execNewPod={"command": ["x"], "containerName": container})
    )
    pods = [ended("web-2-hook-pre", "Failed")] if container == "app" else []

    assert phase_after(workload, controller(workload, 2, phase="Running", replicas=0), pods) == phase


@pytest.mark.parametrize(("seconds", "phase"), [(3600, "Running"), (21600, "Failed")])
def test_only_the_active_deadline_limits_a_hook(seconds, phase):
    workload = rolling(3, patch=hooks("rollingParams"))
    started = annotated({"openshift.io/deployer-pod.started-at": write_stamp(NOON - timedelta(seconds=1))})
    latest, now = (
        controller(workload, 2, phase="Running", replicas=0, patch=started),
        NOON + timedelta(seconds=seconds),
    )

    assert phase_after(workload, latest, [ended("web-2-hook-pre", "Running")], now=now) == phase


def test_tag_images_comes_before_the_write_that_leaves_the_stage_and_is_not_repeated():
    tag = {"containerName": "app", "to": {"kind": "ImageStreamTag", "name": "web:live"}}
    workload = rolling(3, patch=hooks("rollingParams", stages="post", tagImages=[tag]))
    latest = controller(workload, 2, phase="Running", patch=annotated({TARGET: None}))
    stream = {"kind": "ImageStream", "metadata": {"name": "web", "uid": "stream", "resourceVersion": "4"}}

    def tag_requests(related):
        requests = reconcile.to_requests(plan(workload, [latest], related=related))
        return [
            (each.method, each.path.rpartition("default/")[2])
            for each in requests
            if each.kind != "DeploymentConfig"
        ]

    leaves = ("PATCH", "replicationcontrollers/web-2")
    assert tag_requests([]) == tag_requests([stream]) == [("PATCH", "imagestreamtags/web:live"), leaves]
    tagging = plan(workload, [latest], related=[stream])
    assert (
        Update("web:live", {"tag": {"from": {"kind": "DockerImage", "name": "web:1", "namespace": None}}})
        in tagging.actions
    )
    assert tag_requests(
        reconcile.apply(reconcile.load([workload, latest, stream]), tagging, now=NOON).related
    ) == [leaves]


def test_recreate_goes_on_when_old_pods_outstay_the_timeout():
    timeline = simulate(
        simulate(config(strategy="Recreate")).final,
        [NEW_IMAGE],
        environment=Environment(termination_seconds=5000),
    )

    assert_completes(timeline)
    assert next(frame.at for frame in timeline.frames if frame.unready) == 601


def test_a_failing_hook_brings_the_active_version_back_and_a_test_keeps_nothing():
    settled = simulate(config(patch=hooks("rollingParams"))).final

    timeline = simulate(settled, [NEW_IMAGE], environment=Environment(failing_hooks=["post"]))

    assert "the post hook failed" in assert_stuck(timeline, waits.RolloutFailed).detail
    assert sizes(timeline.final) == [3, 0]
    tested = simulate(config(patch={"spec": {"test": True}}))
    assert (tested.peak_pods, sizes(tested.final)) == (3, [0])


def test_a_cancelled_rollout_loses_its_pods_and_then_fails():
    cancelled = controller(
        rolling(3), 2, phase="Running", patch=annotated({"openshift.io/deployment.cancelled": "TRUE"})
    )

    assert actions_of(
        plan(rolling(3), [cancelled], [ended("web-2-hook-pre", "Running")]), Delete | Annotate
    ) == [Delete("web-2-hook-pre")]
    assert phase_after(rolling(3), cancelled) == "Failed"
    assert phase_after(rolling(3), cancelled, [ended("web-2-deploy")]) == "Complete"
    assert phase_after(rolling(3), cancelled, policy=UPSTREAM) == "Running"


def test_a_controller_that_is_left_to_others_is_not_driven():
    ignored = controller(
        rolling(3),
        2,
        phase="New",
        replicas=0,
        patch=annotated({"deploy.openshift.io/deployer-pod.ignore": "true"}),
    )

    assert phase_after(rolling(3), ignored) == "New"


CUSTOM = config(
    strategy="Custom", version=2, patch={"spec": {"strategy": {"customParams": {"command": ["deploy"]}}}}
)


def test_a_custom_strategy_gets_a_deployer_pod_of_the_callers_image():
    new = controller(CUSTOM, 2, phase="New", replicas=0)
    assert_waiting(plan(CUSTOM, [new]), waits.DeployerImageMissing)

    result = plan(CUSTOM, [new], policy=Policy(deployer_image="deployer:4"))

    assert_scales(result, {})
    (create,) = actions_of(result, Create)
    spec = create.manifest["spec"]
    assert (create.name, spec["serviceAccountName"], spec["restartPolicy"]) == (
        "web-2-deploy",
        "deployer",
        "Never",
    )
    assert (spec["containers"][0]["image"], spec["containers"][0]["command"]) == ("deployer:4", ["deploy"])
    assert applied([CUSTOM, new], result)["web-2"]["metadata"]["annotations"][PHASE] == "Pending"


@pytest.mark.parametrize(
    ("phase", "pod", "age", "expected"),
    [
        ("Pending", ended("web-2-deploy", "Running"), 1, "Running"),
        ("Running", ended("web-2-deploy", "Pending"), 1, "Running"),
        ("Running", ended("web-2-deploy"), 1, "Complete"),
        ("Running", ended("web-2-deploy", "Failed"), 1, "Failed"),
        ("Running", None, 1, "Failed"),
        ("Pending", None, 1, "Pending"),
        ("Pending", None, 5, "Failed"),
        ("New", None, 11, "Failed"),
        ("New", merged(ended("web-2-deploy"), {"metadata": {"annotations": None}}), 1, "Failed"),
    ],
)
def test_the_phase_follows_the_deployer_pod(phase, pod, age, expected):
    assert phase_after(CUSTOM, controller(CUSTOM, 2, phase=phase, replicas=0, age=age), [pod]) == expected


def test_a_rollout_pods_long_name_is_shortened_with_a_checksum():
    workload = rolling(3, patch=hooks("rollingParams"))
    latest = controller(workload, 2, phase="New", replicas=0, patch={"metadata": {"name": "a" * 250}})

    name = actions_of(plan(workload, [latest]), Create)[0].name

    assert (len(name), name[234:236], name[-9:]) == (253, "a-", "-hook-pre")


@pytest.mark.parametrize("stamp", ["2026-01-02 15:04:05 +0000 UTC", "0217-01-04 05:00:00 +0000 UTC"])
def test_a_time_in_an_annotation_is_written_as_it_is_read(stamp):
    assert write_stamp(read_stamp(stamp)) == stamp


def test_a_running_rollout_with_no_start_on_record_gets_one_and_is_not_failed_for_its_age():
    old = controller(rolling(3), 2, phase="Running", replicas=0, age=99_999)

    after = applied([rolling(3), old], plan(rolling(3), [old]))["web-2"]["metadata"]["annotations"]

    assert (after[PHASE], after["openshift.io/deployer-pod.started-at"]) == ("Running", write_stamp(NOON))


def test_a_rollout_goes_on_by_the_configs_strategy_when_its_own_cannot_be_read():
    config = deployment_config(version=2, surge=1, unavailable=0)
    unreadable = annotated({"openshift.io/encoded-deployment-config": "{"})
    sets = [
        replication_controller(config, 1),
        replication_controller(config, 2, phase="New", replicas=0, patch=unreadable),
    ]

    assert_scales(plan(config, sets), {"web-2": 1})


def test_only_a_cancellation_that_says_true_cancels():
    config = deployment_config(version=1)
    first = replication_controller(
        config, 1, phase="New", replicas=0, patch=annotated({"openshift.io/deployment.cancelled": "yes"})
    )

    assert_scales(plan(config, [first]), {"web-1": 3})


def test_a_new_controller_that_reports_lost_pods_does_not_grow():
    config = deployment_config(replicas=4, version=2, surge=1, unavailable=0)
    rescaled = annotated({"kubectl.kubernetes.io/desired-replicas": "1"})
    sets = [
        replication_controller(config, 1, replicas=1),
        replication_controller(config, 2, phase="Running", replicas=1, available=3, patch=rescaled),
    ]

    assert_scales(plan(config, sets), {})
