"""`plan`, `simulate` and `check` take a release's parent, in the library and in the command."""

import json

import pytest

import reconcile
from reconcile.releases import Stage
from reconcile.simulation import Environment, check, simulate
from reconcile.testing import NOON, custom_resource
from tests.helpers import annotated, merged
from tests.simulation.builders import LAST_APPLIED, asking, budget, cause, job, live, manifest, quota, thing


def stages_of(shop, get):
    image = shop["spec"]["image"] + get("ConfigMap", "settings")["data"]["suffix"]
    limits = shop["spec"].get("limits", {})
    parts = shop["spec"].get("parts", ["api", "web"])
    return [
        Stage("first", shop["spec"].get("first", [])),
        *(Stage(name, [manifest(name, image=image, **limits)]) for name in parts),
    ]


SHOP = reconcile.Kind(
    "example.com/v1",
    "Shop",
    "shops",
    stages=stages_of,
    owns=[
        "Deployment",
        "Job",
        "PersistentVolumeClaim",
        "ResourceQuota",
        "LimitRange",
        "PodDisruptionBudget",
        "HorizontalPodAutoscaler",
        "ServiceAccount",
    ],
    reads=["ConfigMap"],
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
    assert [each.kind for each in verdict.findings] == ["budget", "outage"]
    assert [each.fails for each in verdict.findings] == [True, False]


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


def without(kind):
    return [each for each in LIVE if each["kind"] != kind]


@pytest.mark.parametrize(
    ("hard", "spec"),
    [
        ({"count/deployments.apps": "2"}, {"parts": ["api", "web", "admin"]}),
        ({"count/jobs.batch": "0"}, {"first": [job()]}),
        ({"count/replicasets.apps": "2"}, {}),
        ({"pods": "6"}, {"first": [job()]}),
    ],
)
def test_a_release_that_sticks_on_a_quota_names_it(hard, spec):
    change = shop(image="shop:3", **spec)

    assert cause(LIVE, change, quota(dict.fromkeys(hard, "20")), kinds=[SHOP]) == ""
    assert "exceeded quota: rail" in cause(LIVE, change, quota(hard), kinds=[SHOP])


def test_a_runtime_class_counts_before_any_pod_has_it():
    sandboxed = merged(asking("1"), {"spec": {"template": {"spec": {"runtimeClassName": "kata"}}}})
    change = manifest("new", replicas=1, patch=sandboxed), quota({"requests.cpu": "1"})
    kata = thing("RuntimeClass", "kata", "node.k8s.io/v1", overhead={"podFixed": {"cpu": "250m"}})

    assert cause(*change) == ""
    assert "requests.cpu=1250m" in cause(*change, kata)


def test_a_dump_without_the_running_children_is_no_pass():
    with pytest.raises(reconcile.InvalidInput, match="dump deployments too"):
        check([without("Deployment"), shop(image="shop:3")], kinds=[SHOP])


def test_pruning_a_parent_takes_its_children(run_command, files):
    applied = with_parent(LIVE, annotated({LAST_APPLIED: "{}"}))

    report = run_command("check", files(*applied, manifest("other")), *KIND, "--prune").out

    assert all(f"Deployment default/{name}: outage" in report for name in ("api", "web"))


def test_a_childs_storage_is_listed_as_not_checked(run_command, files):
    claim = thing("PersistentVolumeClaim", "data", stored=False, spec={"accessModes": ["ReadWriteOnce"]})

    report = run_command("check", files(*LIVE, shop(image="shop:1", first=[claim])), *KIND).out

    assert "PersistentVolumeClaim default/data: not checked" in report


def test_without_its_kind_a_parent_is_listed_as_not_checked(run_command, files):
    result = run_command("check", files(*LIVE, shop(image="shop:3")))

    assert "Shop default/shop: not checked" in result.out
    assert "--kind" in result.err


REFUSED = {"type": "Reconciled", "status": "False", "reason": "RequestRefused", "message": "over-quota"}


@pytest.mark.parametrize(
    ("dump", "hint"),
    [
        (without("Shop"), "dump it too"),
        (without("Deployment"), "dump deployments too"),
        ([merged(each, {"metadata": {"managedFields": None}}) for each in LIVE], "--show-managed-fields"),
        ([merged(STORED, {"status": {"conditions": [REFUSED]}}), SETTINGS], "over-quota"),
    ],
)
def test_a_note_says_what_a_plan_cannot_know(run_command, files, dump, hint):
    assert hint not in " ".join(run_command("plan", files(*LIVE), *KIND).err.split())
    assert hint in " ".join(run_command("plan", files(*dump), *KIND).err.split())


def child(stored):
    return {**stored, "metadata": {"name": stored["metadata"]["name"]}, "status": None}


def live_with(**spec):
    stored = custom_resource(SHOP, "shop", spec={"image": "shop:1", **spec})
    return reconcile.dump(simulate([stored, SETTINGS], kinds=[SHOP]).final)["items"]


def with_parent(objects, patch):
    return [merged(each, patch) if each["kind"] == "Shop" else each for each in objects]


AUTOSCALER = thing(
    "HorizontalPodAutoscaler",
    version="autoscaling/v2",
    spec={"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "minReplicas": 8, "maxReplicas": 9},
)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ([quota({"pods": "9"})], []),
        ([quota({"pods": "6"})], ["stuck"]),
        ([quota({"pods": "9"}), AUTOSCALER], ["stuck"]),
        ([thing("LimitRange", spec={"limits": [{"type": "Pod", "min": {"cpu": "1"}}]})], ["stuck"]),
    ],
)
def test_the_rules_that_a_release_brings_hold_for_its_later_stages(rules, expected):
    assert findings(shop(image="shop:3", first=list(map(child, rules)))) == {"shop": expected}


def test_a_budget_that_a_release_brings_is_held_against_its_children():
    first = [child(budget({"app": "web"}, minAvailable=3))]

    assert findings(shop(image="shop:3", first=first, limits={"surge": 0, "unavailable": 1})) == {
        "shop": ["budget"]
    }


def test_a_release_can_raise_its_own_quota():
    full = live_with(first=[child(quota({"pods": "6"}))])

    assert "quota" in cause(full, shop(image="shop:3", first=[child(quota({"pods": "6"}))]), kinds=[SHOP])
    assert cause(full, shop(image="shop:3", first=[child(quota({"pods": "9"}))]), kinds=[SHOP]) == ""


def test_applying_a_parent_keeps_what_others_wrote_on_it():
    paused = with_parent(LIVE, annotated({"reconcile-rollouts/paused": "true"}))

    assert "paused" in cause(paused, shop(image="shop:3"), kinds=[SHOP])


def test_a_dry_run_of_a_parent_is_a_change():
    (stored,) = [each for each in LIVE if each["kind"] == "Shop"]
    dry_run = merged(stored, {"metadata": {"generation": 9}, "spec": {"image": "shop:2"}})

    assert findings(dry_run) == {"shop": ["stuck"]}


def test_an_adopted_workload_is_checked_too():
    adopting = annotated({"reconcile-rollouts/child": "adopt"})
    taken_over = merged(manifest("old", image="old:2", strategy="Recreate"), adopting)

    assert findings(live("old"), shop(image="shop:1", first=[taken_over])) == {"shop": ["outage"]}


def test_a_child_that_pods_still_need_is_not_pruned():
    account = thing("ServiceAccount", "robot", stored=False)
    using_it = {"patch": {"spec": {"template": {"spec": {"serviceAccountName": "robot"}}}}}
    before = live_with(first=[account], limits=using_it)

    def left_after(**spec):
        final = simulate([before, shop(image="shop:1", **spec)], kinds=[SHOP]).final
        return [each.name for each in final if each.kind.name == "ServiceAccount"], str(reconcile.dump(final))

    kept, dump = left_after(limits=using_it)
    assert kept == ["robot"]
    assert "ServiceAccount robot is in no stage, and stays while Deployment web needs it" in dump
    assert left_after()[0] == []


@pytest.mark.parametrize(
    ("change", "dumped_pods", "note"),
    [
        ({}, None, "The dump has no pod"),
        ({}, {"spec": {"containers": [{"name": "app"}, {"name": "proxy"}]}}, "injected sidecars"),
        ({"runtimeClassName": "kata"}, {}, "A RuntimeClass is not in the dump"),
    ],
)
def test_under_a_quota_the_report_says_what_it_could_not_count(run_command, files, change, dumped_pods, note):
    whole = [
        each | {"spec": {"containers": [{"name": "app"}]}} if each["kind"] == "Pod" else each
        for each in live()
    ]
    pods = [] if dumped_pods is None else [each | dumped_pods for each in whole if each["kind"] == "Pod"]
    dump = [each for each in whole if each["kind"] != "Pod"] + pods
    after = manifest(image="web:2", patch={"spec": {"template": {"spec": change}}})
    room = quota({"pods": "20"})

    assert note not in run_command("check", files(*whole, room, manifest(image="web:2"))).out
    assert note in run_command("check", files(*dump, room, after)).out
