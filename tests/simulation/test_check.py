"""`check`, and simulations of what is live."""

import pytest

import reconcile
from reconcile import InvalidInput, waits
from reconcile.simulation import Change, Environment, check, draw, simulate
from reconcile.testing import assert_stuck, deployment, deployment_config, pod, replica_set
from reconcile.wire.templates.stored import stored_template
from tests.helpers import annotated, merged
from tests.simulation.builders import containers, failing, live, manifest, quota_or_pdb


def found(*objects, **options):
    return [finding.kind for verdict in check(objects, **options) for finding in verdict.findings]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("metadata", [{"generation": 9}, {"resourceVersion": None}])
def test_a_dry_run_or_an_export_is_the_change_in_any_order(step, metadata):
    objects = live()
    changed = merged(merged(objects[0], containers(image="web:2")), {"metadata": metadata})
    (verdict,) = check([objects, changed][::step])
    assert [each.path for each in verdict.changes] == ["spec.template.spec.containers[app].image"]


def test_only_what_changes_gets_a_verdict():
    verdicts = check([live(), live("api"), manifest(), manifest("api", replicas=5), manifest("new")])
    assert [
        (each.workload.name, each.replicas_before, each.replicas_after, each.findings) for each in verdicts
    ] == [
        ("api", 3, 5, ()),
        ("new", None, 3, ()),
    ]


@pytest.mark.parametrize(
    ("spec", "used", "findings"),
    [
        ({"hard": {"requests.cpu": "2"}}, {"requests.cpu": "1500m"}, []),
        ({"hard": {"requests.cpu": "2"}}, {"requests.cpu": "1600m"}, ["stuck"]),
        ({"hard": {"limits.memory": "3Gi"}}, {}, ["stuck"]),
        ({"hard": {"pods": "3"}}, {"pods": "3"}, ["stuck"]),
        ({"hard": {"pods": "3"}, "scopes": ["BestEffort"]}, {"pods": "3"}, []),
    ],
)
def test_a_quota_binds_with_what_others_use(spec, used, findings):
    resources = {"requests": {"cpu": "500m"}, "limits": {"memory": "1Gi"}}
    quota = quota_or_pdb("ResourceQuota", "v1", spec=spec, status={"used": used})
    wanted = manifest(patch=containers(image="web:2", resources=resources))
    assert found(live(patch=containers(resources=resources)), quota, wanted) == findings


@pytest.mark.parametrize(
    ("spec", "findings"),
    [
        ({"minAvailable": 3}, ["budget"]),
        ({"minAvailable": "50%"}, []),
        ({"maxUnavailable": 1}, ["budget"]),
        ({"minAvailable": 3, "selector": None}, []),
    ],
)
def test_a_disruption_budget_is_held_against_the_lowest_availability(spec, findings):
    budget = quota_or_pdb("PodDisruptionBudget", "policy/v1", spec={"selector": {}, **spec})
    assert found(live(replicas=4), budget, manifest(replicas=4, image="web:2", unavailable=2)) == findings


def test_a_budget_counts_the_other_workloads_that_it_covers():
    budget = quota_or_pdb("PodDisruptionBudget", "policy/v1", spec={"selector": {}, "minAvailable": 3})
    assert found(live(), live("api"), budget, manifest(replicas=0)) == ["outage"]


@pytest.mark.parametrize("pods", [[], [pod("new-0", failing()[2], ready=False)]])
def test_a_rollout_past_its_deadline_is_not_healed_but_a_new_version_mends_it(pods):
    timed_out = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
    objects = [*failing(conditions=[timed_out]), *pods]
    assert simulate(objects).outcome == "stuck"
    assert simulate(objects, [Change(delete=4)]).frames[-1].new == 0
    assert simulate(objects, [Change(images={"app": "web:3"})]).outcome == "complete"


def test_a_crash_comes_first_with_its_exit_code_and_no_advice_on_limits():
    state = {"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    state["lastState"] = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
    timeline = simulate(
        [
            *failing(),
            pod("new-0", failing()[2], ready=False, patch={"status": {"containerStatuses": [state]}}),
        ]
    )
    assert_stuck(timeline, waits.CrashLooping, detail="OOMKilled, exit code 137")
    summary = draw(timeline).partition("stuck after")[2]
    assert "OOMKilled" in summary.splitlines()[1]
    assert "maxUnavailable" not in summary


def test_nothing_is_complete_while_the_old_version_runs():
    stale = replica_set(
        "old", replicas=2, revision=1, patch=annotated({"deployment.kubernetes.io/desired-replicas": "3"})
    )
    assert (
        simulate([deployment(image="web:2", replicas=2), stale], policy=reconcile.UPSTREAM).outcome == "stuck"
    )


def test_a_new_image_stands_for_a_push_to_the_triggers_tag():
    source = {"kind": "ImageStreamTag", "name": "web:latest"}
    trigger = {
        "type": "ImageChange",
        "imageChangeParams": {"automatic": True, "containerNames": ["app"], "from": source},
    }
    tags = [{"tag": "latest", "items": [{"dockerImageReference": "web:1"}]}]
    stream = {
        "apiVersion": "image.openshift.io/v1",
        "kind": "ImageStream",
        "metadata": {"name": "web"},
        "status": {"tags": tags},
    }
    config = {
        **deployment_config(image=" ", patch={"spec": {"triggers": [trigger]}}),
        "metadata": {"name": "web"},
        "status": None,
    }
    for objects in ([config], [config, stream]):
        timeline = simulate(objects, [Change(images={"app": "web:2"})])
        assert timeline.outcome == "complete"
        assert [
            stored_template(each)["spec"]["containers"][0]["image"]
            for each in timeline.final.sets
            if each.size
        ] == ["web:2"]


def test_a_simulation_that_is_too_large_is_refused_early(monkeypatch):
    monkeypatch.setattr("reconcile.simulation.loop._MOST_VISITS", 50_000)
    policies = []
    with pytest.raises(InvalidInput, match="too large"):
        simulate(
            live(replicas=200, surge=1, unavailable=0),
            [Change(images={"app": "web:2"})],
            policy=lambda each: policies.append(each) or reconcile.Policy(),
        )
    assert (
        max(
            each.status.updated_replicas
            for each in policies
            if each.metadata.generation > 1 and each.status.replicas > 200
        )
        < 10
    )


def test_a_pause_is_a_finding_only_where_it_holds_a_version_back():
    paused = {"spec": {"paused": True}}
    assert found(live(), manifest(replicas=4, patch=paused)) == []
    assert found(live(), manifest(image="web:2", patch=paused)) == ["stuck"]
    assert found(live(), manifest(image="bad"), environment=Environment(broken_images=["bad"])) == ["stuck"]
