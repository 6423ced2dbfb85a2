"""`plan`, `simulate` and `check` take a release's parent, in the library and in the command."""

import json

import pytest

import reconcile
from reconcile.releases import Stage
from reconcile.simulation import Environment, check, simulate
from reconcile.testing import NOON, custom_resource
from tests.helpers import merged
from tests.simulation.builders import budget, manifest, thing


def stages_of(shop, get):
    image = shop["spec"]["image"] + get("ConfigMap", "settings")["data"]["suffix"]
    limits = shop["spec"].get("limits", {})
    return [
        Stage(name, [manifest(name, image=image, **limits)])
        for name in shop["spec"].get("parts", ["api", "web"])
    ]


SHOP = reconcile.Kind(
    "example.com/v1", "Shop", "shops", stages=stages_of, owns=["Deployment"], reads=["ConfigMap"]
)
KIND = "--kind", f"{__name__}:SHOP"
SETTINGS = thing("ConfigMap", "settings", data={"suffix": ""})
STORED = custom_resource(SHOP, "shop", spec={"image": "shop:1"})
LIVE = reconcile.dump(simulate([STORED, SETTINGS], kinds=[SHOP]).final)["items"]
BROKEN = Environment(broken_images=["shop:2", "shop:1-debug"])


def shop(**spec):
    return {"apiVersion": SHOP.api_version, "kind": "Shop", "metadata": {"name": "shop"}, "spec": spec}


def findings(*change):
    verdicts = check([LIVE, *change], kinds=[SHOP], environment=BROKEN)
    return {each.workload.name: [finding.kind for finding in each.findings] for each in verdicts}


@pytest.fixture
def files(tmp_path):
    def write(*objects):
        (path := tmp_path / "objects.json").write_text(json.dumps(objects))
        return path

    return write


def test_plan_and_plan_all_give_the_releases_plan():
    alone = reconcile.plan(STORED, [SETTINGS], now=NOON, kinds=[SHOP])

    assert "api" in [each.name for each in alone.actions]
    assert list(reconcile.plan_all(reconcile.load([STORED, SETTINGS], kinds=[SHOP]), now=NOON)) == [alone]


def test_a_parent_is_checked_by_its_children():
    (verdict,) = check([LIVE, shop(image="shop:3")], kinds=[SHOP])

    assert (verdict.findings, [each.path for each in verdict.changes]) == ((), ["spec.image"])
    assert (verdict.replicas_before, verdict.replicas_after, verdict.timeline.lowest_available) == (6, 6, 6)


def test_a_release_has_its_childrens_findings():
    all_at_once = shop(image="shop:3", limits={"surge": 0, "unavailable": 3})

    assert findings(shop(image="shop:1")) == {}
    assert findings(shop(image="shop:2")) == {"shop": ["stuck"]}
    assert findings(all_at_once) == {"shop": ["outage", "outage"]}
    assert "budget" in findings(all_at_once, budget({"app": "web"}, minAvailable=2))["shop"]


def test_a_child_that_leaves_takes_its_pods_from_their_budget_and_its_size_from_the_sum():
    (verdict,) = check(
        [LIVE, shop(image="shop:1", parts=["api"]), budget({"app": "web"}, minAvailable=1)], kinds=[SHOP]
    )

    assert (verdict.replicas_before, verdict.replicas_after, verdict.timeline.outcome) == (6, 3, "complete")
    assert [each.kind for each in verdict.findings] == ["budget"]


def test_a_change_to_what_a_parent_reads_is_checked():
    edited = thing("ConfigMap", "settings", stored=False, data={"suffix": "-debug"})

    assert findings(edited) == {"shop": ["stuck"]}


def test_the_commands_say_why_a_release_sticks(run_command, files):
    change = files(*LIVE, shop(image="shop:2"))

    checked = run_command("check", change, *KIND, "--broken", "shop:2", status=1).out
    drawn = run_command("simulate", change, *KIND, "--broken", "shop:2", "--name", "shop").out
    stuck = simulate([LIVE, shop(image="shop:2")], kinds=[SHOP], environment=BROKEN).final
    planned = run_command("plan", files(reconcile.dump(stuck)), *KIND, "--name", "shop").out

    assert "Shop default/shop: stuck" in checked
    assert "stuck after" in drawn
    assert "peak pods: 7" in drawn
    assert all("an image cannot be pulled" in each for each in (checked, drawn, planned))


def test_a_parent_that_was_never_stored_is_previewed(run_command, files):
    new = files(SETTINGS, merged(shop(image="shop:1"), {"metadata": {"namespace": "default"}}))

    assert "api" in run_command("plan", new, *KIND).out
    assert "replicas new -> 6" in run_command("check", new, *KIND).out
