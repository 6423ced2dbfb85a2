"""Previews of an apply, simulations of what is live, and `check`."""

import json
import lzma
import sys
from pathlib import Path

import pytest

import reconcile
from reconcile import InvalidInput, waits
from reconcile.simulation import Change, Environment, check, draw, simulate
from reconcile.testing import (
    NOON,
    assert_stuck,
    deployment,
    deployment_config,
    machine_deployment,
    pod,
    pods_of,
    replica_set,
)
from reconcile.wire.merge_patch import merged
from reconcile.wire.templates.stored import stored_template
from tests.helpers import annotated, machine_template

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def containers(**fields):
    return {"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "web:1", **fields}]}}}}


def manifest(name="web", **options):
    return {**deployment(name, **options), "metadata": {"name": name}, "status": None}


def live(name="web", **options):
    """A settled Deployment that was applied client-side, with its set and pods."""
    applied = merged(
        manifest(name, **options), annotated({LAST_APPLIED: json.dumps(manifest(name, **options))})
    )
    return reconcile.dump(simulate(applied, now=NOON).final)["items"]


def guardrail(kind, version, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "rail", "uid": kind}, **fields}


def found(*objects, **options):
    return [finding.kind for verdict in check(objects, **options) for finding in verdict.findings]


def test_previews_agree_with_every_recorded_apply():
    with lzma.open(Path(__file__).parent / "data" / "apply.jsonl.xz", "rt") as lines:
        cases = [json.loads(line) for line in lines]
    assert len(cases) == 704
    for case in cases:
        preview, stored = (
            reconcile.load(each).workloads[0] for each in ([case["live"], case["manifest"]], case["after"])
        )
        assert stored_template(preview) == stored_template(stored), case["id"]
        assert reconcile.dump(preview)["spec"] | {"template": None} == reconcile.dump(stored)["spec"] | {
            "template": None
        }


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
    quota = guardrail("ResourceQuota", "v1", spec=spec, status={"used": used})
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
    budget = guardrail("PodDisruptionBudget", "policy/v1", spec={"selector": {}, **spec})
    assert found(live(replicas=4), budget, manifest(replicas=4, image="web:2", unavailable=2)) == findings


def test_a_budget_counts_the_other_workloads_that_it_covers():
    budget = guardrail("PodDisruptionBudget", "policy/v1", spec={"selector": {}, "minAvailable": 3})
    assert found(live(), live("api"), budget, manifest(replicas=0)) == ["outage"]


def failing(**status):
    sets = [
        replica_set("old", revision=1),
        replica_set("new", image="web:2", replicas=1, available=0, revision=2),
    ]
    return [deployment(image="web:2", patch={"status": status}), *sets, *pods_of(sets[:1])]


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


@pytest.fixture
def tree(tmp_path):
    def write(**files):
        for name, content in files.items():
            (path := tmp_path / "deep" / f"{name}.yaml").parent.mkdir(exist_ok=True)
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path

    return write


def test_the_command_is_a_gate(run_command, tree):
    folder = tree(
        dump=live(strategy="Recreate"),
        web=manifest(image="web:2", strategy="Recreate"),
        empty="",
        values="kind: Deployment\nreplicaCount: 2",
    )
    printed = run_command("check", folder)
    assert "Deployment default/web: outage" in printed.out
    assert printed.err.count("\n") == 1
    assert "2 files have no workload" in printed.err
    (verdict,) = json.loads(
        run_command("check", folder, "--fail-on", "stuck, outage", "-o", "json", status=1).out
    )["verdicts"]
    assert (verdict["fails"], verdict["lowestAvailable"], verdict["replicasBefore"]) == (True, 0, 3)


def test_every_bad_file_is_named(run_command, tree):
    errors = run_command("check", tree(a="a: [", b=manifest(replicas=-1), c=manifest()), status=2).err
    assert ["a.yaml" in errors, "b.yaml" in errors, "c.yaml" in errors] == [True, True, False]


def test_values_stay_text_and_text_fits_a_terminal(run_command, tree, monkeypatch):
    folder = tree(dump=live(), web=manifest(image="``<b>@all\x1b" + "x" * 90))
    assert (
        '- ``` spec.template.spec.containers[app].image: "web:1" -> "``<b>@all'
        in run_command("check", folder, "-o", "markdown").out
    )
    for command in ("plan", "simulate", "check"):
        assert max(map(len, run_command(command, folder).out.splitlines())) <= 80
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert run_command("check", folder).out.startswith("\x1b[32m")
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in run_command("check", folder).out


def test_only_a_terminal_is_shown_progress(run_command, tree, monkeypatch):
    folder = tree(dump=live(), web=manifest(image="web:2"))
    assert "reading" not in run_command("check", folder).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "reading 2 of 2\r" in run_command("check", folder).err


@pytest.mark.parametrize(
    ("objects", "note"),
    [
        ([manifest(image="web:2"), manifest()], "several manifests"),
        (live()[:1], "no set of it was given"),
        (
            [deployment(patch=containers(args=["x"])), manifest()],
            "the manifest drops spec.template.spec.containers[app].args",
        ),
        (
            [deployment(patch={"metadata": {"resourceVersion": "2"}}), deployment(image="web:2")],
            "is passed over",
        ),
    ],
)
def test_nothing_is_passed_over_in_silence(run_command, tree, objects, note):
    assert note in run_command("plan", tree(all=objects)).err


def test_a_namespace_chooses_and_a_file_or_a_flag_sets_the_policy(run_command, tree):
    elsewhere = [merged(each, {"metadata": {"namespace": "shop"}}) for each in live()]
    folder = tree(dump=[*live(), *elsewhere], web=manifest(image="web:2"))
    assert "shop/web: ok" in run_command("check", folder, "-n", "shop").out
    for flags, stdin in ((["--hold-at", "1"], ""), (["--policy", "-"], "holdAt: 1")):
        assert (
            "held"
            in run_command(
                "check", folder, "-n", "shop", "--name", "shop/web", *flags, stdin=stdin, status=1
            ).out
        )


def test_a_machine_deployment_keeps_its_size_in_either_api_version():
    applied = annotated({LAST_APPLIED: '{"spec": {"replicas": 3}}'})
    for version in ("v1beta2", "v1beta1"):
        spec = {"clusterName": "main", "template": machine_template("m6", version)}
        wanted = {
            "apiVersion": f"cluster.x-k8s.io/{version}",
            "kind": "MachineDeployment",
            "metadata": {"name": "workers"},
            "spec": spec,
        }
        (preview,) = reconcile.load(
            [machine_deployment("workers", replicas=3, patch=applied), wanted]
        ).workloads
        assert (preview.spec.replicas, preview.spec.template.spec.infrastructure_ref.name) == (3, "m6")
