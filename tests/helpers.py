import re
from pathlib import Path

import reconcile
from reconcile import testing
from reconcile.testing import NOON

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
EXAMPLES = DOCS / "examples"
DEFAULT = reconcile.Policy()


def plan(workload, sets=(), pods=(), *, now=NOON, **options):
    return reconcile.plan(workload, sets, pods, now=now, **options)


def actions_of(plan, cls):
    return [action for action in plan.actions if isinstance(action, cls)]


def status_of(plan):
    (action,) = actions_of(plan, reconcile.SetStatus)
    return reconcile.dump(action)["status"]


def condition_of(status, name):
    return next((each for each in status.get("conditions", ()) if each["type"] == name), None)


def applied(objects, plan, now=NOON):
    """The objects after a plan, as wire dicts by name."""
    return by_name(reconcile.apply(reconcile.load(objects), plan, now=now))


def by_name(snapshot):
    return {each.name: reconcile.dump(each) for each in snapshot}


def replanned(source, *, now=NOON, policy=DEFAULT):
    """The snapshot once planning again changes nothing. No other controller runs."""
    snapshot = reconcile.load(source)
    for _ in range(40):
        plans = [each for each in reconcile.plan_all(snapshot, now=now, policy=policy) if each.actions]
        if not plans:
            return snapshot
        for each in plans:
            snapshot = reconcile.apply(snapshot, each, now=now)
    raise AssertionError(f"still writing:\n{plans[0]}")


def sizes(snapshot):
    """The sizes of the sets, oldest first."""
    return [each.size for each in sorted(snapshot.sets, key=lambda each: each.metadata.creation_timestamp)]


def annotated(annotations):
    return {"metadata": {"annotations": annotations}}


def machine_template(instance, version="v1beta2"):
    spec = testing.machine_deployment(instance=instance)["spec"]["template"]["spec"]
    if version.endswith("v1beta1"):
        spec["infrastructureRef"]["apiVersion"] = f"{spec['infrastructureRef'].pop('apiGroup')}/v1beta2"
    return {"spec": spec}


def without_zeros(value):
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := without_zeros(item))}
    return [without_zeros(item) for item in value] if isinstance(value, list) else value


def merged(target, patch):
    """RFC 7386, as a server applies it."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = merged(result.get(name), value)
    return result


def blocks_of(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)
