"""`check`, and simulations of what is live."""

import json

import pytest

import reconcile
from reconcile import InvalidInput, waits
from reconcile.simulation import Change, Environment, check, draw, simulate
from reconcile.testing import assert_stuck, deployment, deployment_config, pod, replica_set, service
from reconcile.wire.templates.stored import stored_template
from tests.helpers import annotated, merged
from tests.progressive.builders import blue_green
from tests.simulation.builders import (
    LAST_APPLIED,
    budget,
    containers,
    failing,
    found,
    live,
    manifest,
    quota,
    thing,
)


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
    wanted = manifest(patch=containers(image="web:2", resources=resources))
    assert found(live(patch=containers(resources=resources)), quota(used=used, **spec), wanted) == findings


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
    assert (
        found(live(replicas=4), budget(**spec), manifest(replicas=4, image="web:2", unavailable=2))
        == findings
    )


def test_a_budget_counts_the_other_workloads_that_it_covers():
    assert found(live(), live("api"), budget(minAvailable=3), manifest(replicas=0)) == []
    assert found(live(), live("api"), budget(minAvailable=4), manifest(replicas=0)) == ["budget"]


def test_a_budget_counts_pods_of_any_owner_and_by_their_own_labels():
    strays = [pod(f"db-{n}", replica_set("unknown")) for n in range(2)]
    change = manifest(image="web:2", unavailable=2)
    assert found(live(), budget(minAvailable=3), change, strays) == []
    assert found(live(), budget(minAvailable=3), change, strays[0]) == ["budget"]

    config = reconcile.dump(simulate(deployment_config(unavailable=2)).final)
    changed = {**deployment_config(image="web:2", unavailable=2), "metadata": {"name": "web"}, "status": None}
    assert found(config, changed, budget({"deploymentconfig": "web"}, minAvailable=2)) == ["budget"]


def test_rollouts_of_one_change_spend_a_budget_together_and_one_that_only_surges_is_not_blamed():
    names = {"a": 1, "b": 1, "c": 0}
    change = [manifest(name, image="web:2", unavailable=most) for name, most in names.items()]
    dump = [*map(live, names), budget(maxUnavailable=1)]

    assert found(dump, change[1:]) == []
    assert [len(each.findings) for each in check([dump, change])] == [1, 1, 0]


def test_a_budget_that_was_not_met_at_the_start_is_breached_only_by_a_fall():
    assert found(live(), budget(minAvailable=6), manifest(image="web:2", unavailable=0)) == []
    assert found(live(), budget(minAvailable=6), manifest(image="web:2", unavailable=1)) == ["budget"]


def test_an_outage_fails_unless_it_was_asked_for_or_is_the_workloads_habit():
    recreate = {"image": "web:2", "strategy": "Recreate"}
    assert found(live(), manifest(image="web:2", unavailable="100%")) == ["outage"]
    assert found(live(), manifest(**recreate)) == ["outage"]
    assert found(live(strategy="Recreate"), manifest(**recreate)) == []
    assert found(live(), manifest(replicas=0)) == []


def test_an_annotation_waives_named_findings_for_its_workload_alone():
    def waiving(names):
        return manifest(image="web:2", unavailable="100%") | {
            "metadata": {"name": "web", "annotations": {"reconcile-rollouts/waive": names}}
        }

    assert found(live(), waiving("stuck, outage")) == []
    assert found(live(), waiving("stuck")) == ["outage"]
    assert found(live(), live("api"), waiving("outage"), manifest("api", image="x", unavailable="100%")) == [
        "outage"
    ]
    with pytest.raises(InvalidInput, match=r"waive.*'outtage'"):
        found(live(), waiving("outtage"))


@pytest.mark.parametrize(("owner", "findings"), [("helm", ["shrinks"]), ("kube-controller-manager", [])])
def test_a_size_that_helm_set_falls_when_the_chart_drops_it(owner, findings):
    fields = [
        {"manager": "helm", "operation": "Update", "fieldsV1": {"f:spec": {"f:selector": {}}}},
        {"manager": owner, "operation": "Update", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
    ]
    dump = [deployment(patch={"metadata": {"managedFields": fields}}), replica_set("web-1")]
    assert found(dump, manifest(replicas=None)) == findings
    assert found(dump, manifest(replicas=1)) == []


def test_a_dry_run_tells_whether_the_manifest_had_a_size():
    def dry_run(**options):
        applied = annotated({LAST_APPLIED: json.dumps(manifest(**options))})
        return merged(merged(live()[0], applied), {"metadata": {"generation": 9}, "spec": {"replicas": 1}})

    assert found(live(), dry_run(replicas=None)) == ["shrinks"]
    assert found(live(), dry_run(replicas=1)) == []


@pytest.mark.parametrize("step", [1, -1])
def test_a_dry_run_of_a_new_workload_or_of_a_quota_is_the_change(step):
    before = merged(
        quota({"pods": "9"}), {"metadata": {"resourceVersion": "1"}, "status": {"hard": {"pods": "9"}}}
    )
    new = deployment("new", patch={"metadata": {"resourceVersion": None}})
    assert found([before, live()], new) == []
    assert found([[before, live()], [merged(before, {"spec": {"hard": {"pods": "4"}}}), new]][::step]) == [
        "stuck"
    ]


@pytest.mark.parametrize("version", ["autoscaling/v1", "autoscaling/v2"])
def test_an_autoscaler_brings_the_size_into_its_range_but_too_late_to_save_pods(version):
    def autoscaler(least, most):
        spec = {
            "scaleTargetRef": {"kind": "Deployment", "name": "web"},
            "minReplicas": least,
            "maxReplicas": most,
        }
        return thing("HorizontalPodAutoscaler", version=version, stored=False, spec=spec)

    assert [
        each.replicas_after
        for size in ((5, 9), (1, 2), (1, 9))
        for each in check([live(), autoscaler(*size)])
    ] == [5, 2]
    assert found(live(), autoscaler(5, 9), quota({"pods": "4"})) == ["stuck"]
    assert found(live(), autoscaler(3, 9), manifest(replicas=None)) == ["shrinks"]
    assert check([live(), autoscaler(3, 9), manifest(replicas=0)])[0].replicas_after == 0


def test_a_deployment_is_rolled_as_kubernetes_would_unless_it_is_ours():
    stuck = simulate(
        live(replicas=10), [Change(images={"app": "bad"})], environment=Environment(broken_images=["bad"])
    )
    dump, revert = [reconcile.dump(stuck.final), budget(minAvailable=3)], manifest(replicas=3)

    assert found(dump, revert) == ["budget"]
    assert found(dump, revert, policy=reconcile.Policy()) == []
    assert found(dump, merged(revert, annotated({"reconcile-rollouts/policy": "{}"}))) == []


def test_pruning_takes_only_what_an_apply_made_and_nothing_owns():
    full, renamed = quota({"pods": "3"}), manifest("shop")
    by_hand = [merged(each, annotated({LAST_APPLIED: None})) for each in live()]
    owned = [merged(live()[0], {"metadata": {"ownerReferences": [{"uid": "operator"}]}}), *live()[1:]]

    assert found(live(), full, renamed) == ["stuck"]
    assert found(live(), full, renamed, prune=True) == []
    assert found(by_hand, full, renamed, prune=True) == found(owned, full, renamed, prune=True) == ["stuck"]
    assert found(live(), budget({"app": "web"}, minAvailable=1), renamed, prune=True) == ["budget"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ([], "no manifest to compare"),
        (
            [manifest(), {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}],
            "render it first",
        ),
        ([thing("HelmRelease", version="helm.toolkit.fluxcd.io/v2", stored=False)], "render it first"),
    ],
)
def test_comparing_nothing_is_no_pass(change, message):
    with pytest.raises(InvalidInput, match=message):
        check([live(), change])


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
    monkeypatch.setattr("reconcile.simulation.runs.cost_limit._MOST_VISITS", 50_000)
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


def test_a_budget_that_has_been_met_must_stay_met():
    grown = manifest(image="web:2", replicas=8, surge=2, unavailable=2)
    assert found(live(), budget(minAvailable=6), grown) == []
    assert found(
        live(), budget(minAvailable=6), manifest(image="web:2", replicas=8, surge=2, unavailable=3)
    ) == ["budget"]


def test_a_pruned_workload_is_never_stuck():
    held = {
        **live()[0],
        "spec": {**live()[0]["spec"], "paused": True, "template": manifest(image="x")["spec"]["template"]},
    }
    verdicts = check(
        [held, live()[1:], service("other"), manifest("shop")],
        prune=True,
        policy=reconcile.Policy(strategy=blue_green()),
        environment=Environment(gate_seconds=None),
    )

    assert [each.kind for each in verdicts[1].findings] == ["outage"]
