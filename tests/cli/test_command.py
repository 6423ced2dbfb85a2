import json
import subprocess
import sys
import tomllib

import pytest

import reconcile
from reconcile.testing import NOON, deployment, pod, pods_of, replica_set
from tests.custom_kinds import site
from tests.helpers import EXAMPLES, ROOT, annotated

CLUSTER, NEXT = EXAMPLES / "cluster.json", EXAMPLES / "web.yaml"


def listed(*objects):
    return json.dumps({"kind": "List", "items": objects})


def test_a_manifest_after_the_live_object_previews_an_apply(run_command):
    text = run_command("plan", CLUSTER, NEXT).out

    assert (
        'containers[web].image: "example.com/shop/web:1.4.2" -> "example.com/shop/web:1.5.0"; 2 more fit'
        in " ".join(text.split())
    )


@pytest.mark.parametrize(
    ("flags", "policy"), [([], reconcile.Policy()), (["--upstream"], reconcile.UPSTREAM)]
)
def test_json_is_the_dumped_plans(run_command, flags, policy):
    source = listed(deployment(), replica_set("a", orphan=True))

    printed = run_command(
        "plan", "-", "--now", "2026-01-01T13:00:00+01:00", "-o", "json", *flags, stdin=source
    ).out

    assert json.loads(printed) == [
        reconcile.dump(each) for each in reconcile.plan_all(reconcile.load(source), now=NOON, policy=policy)
    ]


def test_an_error_names_the_file_the_object_and_the_field(tmp_path):
    bad = tmp_path / "bad.json"
    bad.write_text(json.dumps(deployment(patch={"spec": {"template": {"spec": {"hostPID": "yes"}}}})))

    done = subprocess.run(
        [sys.executable, "-m", "reconcile", "plan", CLUSTER, bad], capture_output=True, text=True
    )

    fault = "spec.template.spec.hostPID: expected true or false, got 'yes'"
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == f"reconcile: {bad}: Deployment default/web: {fault}\n"


@pytest.mark.parametrize(
    ("arguments", "stdin", "message"),
    [
        (["plan", "missing.yaml"], "", "missing.yaml: No such file"),
        (["plan", EXAMPLES.parent.parent / ".ci"], "", "has no .yaml, .yml, .json file"),
        (["plan", CLUSTER, "--now", "2026-01-01"], "", "a time with a time zone"),
        (
            ["plan", "-"],
            listed({"kind": "Service", "apiVersion": "v1"}),
            "no Deployment, DeploymentConfig, MachineDeployment or MachineSet found, only Service",
        ),
        (
            ["simulate", CLUSTER, "--replicas", "2"],
            "",
            "several workloads fit the flags: choose among shop/api, shop/web with --name",
        ),
        (["simulate", CLUSTER, "--name", "db"], "", "no workload fits"),
        (["simulate", NEXT, "--set-image", "app=x"], "", "no container 'app', only web"),
        (["simulate", NEXT, "--set-image", "x"], "", "expected CONTAINER=IMAGE"),
        (["simulate", NEXT, "--replicas", "-1"], "", "expected a whole number"),
        (["convert", NEXT], "", "no DeploymentConfig found"),
    ],
)
def test_refusals(run_command, arguments, stdin, message):
    assert message in run_command(*arguments, stdin=stdin, status=2).err


def test_nothing_is_skipped_silently(run_command, tmp_path):
    service = tmp_path / "service.yaml"
    service.write_text("apiVersion: v1\nkind: Service")
    manifest = {**deployment(patch={"spec": {"containers": []}}), "metadata": {"name": "web"}}
    source = listed(manifest, {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}})

    notes = run_command("plan", "-", service, stdin=source).err

    assert "standard input: StatefulSet db: this kind is not planned" in notes
    assert f"nor anything that belongs to one: {service}" in notes
    assert "Deployment default/web: spec.containers: unknown field" in notes


def test_no_terminal_escape_or_forged_line_gets_through(run_command):
    nasty = "\x1b[2J\x9b\u202e\nDeployment default/forged"
    ailing = replica_set("a", available=2)
    scheduled = {"type": "PodScheduled", "status": "False", "message": nasty}
    source = listed(deployment(), ailing, pod("p", ailing, patch={"status": {"conditions": [scheduled]}}))

    printed = run_command("plan", "-", stdin=source).out + run_command("simulate", "-", stdin=source).out
    printed += run_command("plan", "-", stdin=listed(deployment(patch=annotated({nasty: 1}))), status=2).err

    assert printed.count("\\x1b[2J") == 3
    assert all(
        line.isprintable() and not line.startswith("Deployment default/forged")
        for line in printed.split("\n")
    )


def test_simulate_chooses_by_container_and_reports_as_json(run_command):
    printed = run_command("simulate", CLUSTER, "--set-image", "web=bad", "--broken", "bad", "-o", "json").out

    (timeline,) = json.loads(printed)
    assert (timeline["workload"]["name"], timeline["outcome"], timeline["lowestAvailable"]) == (
        "web",
        "stuck",
        6,
    )
    assert "ImagePullFailing" in [each["type"] for each in timeline["waiting"]]


@pytest.mark.parametrize("form", ["json", "yaml"])
def test_convert_prints_the_manifest_and_lists_the_losses(run_command, form):
    printed = run_command("convert", EXAMPLES / "deploymentconfig.yaml", "-o", form)

    (converted,) = reconcile.load(printed.out).workloads
    assert converted.spec.template.spec["containers"][0]["env"] == [{"name": "RETRY", "value": "y"}]
    assert (
        "not carried over: spec.strategy.rollingParams.pre: a Deployment has no lifecycle hooks"
        in printed.err
    )


def test_the_cause_comes_first_and_what_is_settled_can_be_left_out(run_command):
    lines = run_command("plan", CLUSTER, "--unsettled", "--now", "2026-12-25T07:35:00Z").out.splitlines()

    assert (lines[0], lines[1][:27], lines[-1]) == (
        "Deployment shop/api",
        "  waiting: no node can take",
        "1 of 2 settled",
    )
    assert "Deployment shop/web" not in lines


def test_a_dump_without_the_pods_that_would_tell_the_cause_is_noted(run_command):
    ailing = replica_set("a", available=2)

    assert "the pods of a were not given" in run_command("plan", "-", stdin=listed(deployment(), ailing)).err
    assert run_command("plan", "-", stdin=listed(deployment(), ailing, *pods_of([ailing]))).err == ""
    assert run_command("plan", "-", stdin=listed(deployment())).err == ""


@pytest.mark.parametrize("command", ["plan", "simulate", "check"])
def test_a_custom_kind_is_named_as_in_python(run_command, command):
    source = json.dumps(site(uid=None, image="blog:1"))

    assert (
        "Site default/blog"
        in run_command(command, "-", "--kind", "tests.custom_kinds:SITE", stdin=source).out
    )
    for name in ("tests.custom_kinds:site", "tests.nowhere:SITE"):
        assert name in run_command(command, "-", "--kind", name, stdin=source, status=2).err


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("heading", ["NAME   READY   AGE", "NAMESPACE   NAME   READY"])
def test_a_table_is_told_to_be_json(run_command, heading, encoding):
    table = f"{heading}\r\nweb    3/3     5d\r\n".encode(encoding)
    assert "add `-o json`" in run_command("plan", CLUSTER, "-", stdin=table, status=2).err


def test_the_version_is_the_projects(run_command):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run_command("--version").out == f"reconcile {version}\n"
