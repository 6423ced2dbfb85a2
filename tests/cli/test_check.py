"""`reconcile check`, and what the commands print."""

import json
import sys

import pytest

from reconcile.testing import deployment
from tests.helpers import annotated, merged
from tests.simulation.builders import containers, live, manifest, thing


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
    assert "Deployment default/web: outage (expected)" in printed.out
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


@pytest.mark.parametrize("form", ["text", "markdown", "json"])
def test_the_report_has_what_is_refused_waived_and_not_checked_beside_the_verdicts(run_command, tree, form):
    moved = manifest(
        patch={
            "spec": {
                "selector": {"matchLabels": {"a": "b"}},
                "template": {"metadata": {"labels": {"a": "b"}}},
            }
        }
    )
    waived = merged(
        manifest("api", image="x", unavailable="100%"), annotated({"reconcile-rollouts/waive": "outage"})
    )
    folder = tree(
        dump=[*live(), *live("api")], change=[moved, waived, {**manifest("db"), "kind": "StatefulSet"}]
    )

    report = run_command("check", folder, "-o", form, "--fail-on", "outage", status=2).out

    assert [
        words for words in ("spec.selector", "api", "waived", "StatefulSet default/db") if words not in report
    ] == []
    assert report.count("Scheduling is not modelled") == 1
    assert form == "json" or "1 changing, 0 failing, 1 refused, 0 unchanged, 1 not checked" in report


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({"rendered": "", "values": "kind: Deployment"}, [], "no manifest to compare"),
        (
            {
                "web": {**manifest(), "metadata": {"name": "web", "namespace": "prod"}},
                "role": thing("ClusterRole", stored=False),
            },
            ["-n", "default"],
            "no manifest is for default, only for prod",
        ),
        ({"api": manifest("api")}, ["--name", "web"], "no manifest of web"),
        ({"web": manifest(), "kustomization": "resources: [web.yaml]"}, [], "render it first"),
    ],
)
def test_comparing_nothing_is_bad_input(run_command, tree, files, flags, message):
    assert message in run_command("check", tree(dump=live(), **files), *flags, status=2).err


def test_a_dump_without_live_objects_is_said_in_the_report(run_command, tree):
    assert "no live object" in run_command("check", tree(dump=[], web=manifest())).out
    assert "no live object" not in run_command("check", tree(dump=live(), web=manifest())).out


def test_a_rule_that_cannot_be_read_is_named_as_not_checked(run_command, tree):
    folder = tree(dump=[*live(), thing("LimitRange", spec=5)], change=manifest(image="web:2"))

    printed = run_command("check", folder, "-o", "json")

    assert json.loads(printed.out)["notChecked"] == ["LimitRange default/rail"]
