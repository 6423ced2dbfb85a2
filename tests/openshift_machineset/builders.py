"""A set with its machines and Nodes, as a dict by name, in the states that a rollout passes through."""

import reconcile
from reconcile.testing import NOON, node, openshift_machine, openshift_machine_set
from tests.helpers import annotated, merged
from tests.openshift_machineset.openshift import ASIDE, LABEL

OURS = "reconcile-rollouts/"


SET_ASIDE = {"metadata": {"labels": {LABEL: None}, "annotations": {ASIDE: "a"}}}


LEAVING = {"metadata": {"deletionTimestamp": "2026-01-01T11:00:00Z"}}


POOLED = annotated({f"{OURS}pool": "workers"})


def zone(name="a", *, patch=None, old=3, **options):
    """A set that wants "m6", with `old` machines that are not. Its record is written."""
    owner = openshift_machine_set(name, instance="m6", patch=patch, **options)
    objects = {name: owner}
    for n in range(owner["spec"]["replicas"]):
        objects[f"{name}{n}"] = openshift_machine(
            f"{name}{n}", name, instance="m5" if n < old else "m6", age=60 - n
        )
        objects[f"node {name}{n}"] = node(f"{name}{n}")
    for action in planned(objects, name).actions:
        objects[name] = merged(owner, annotated(dict(action.annotations)))
    return objects


def planned(objects, name="a", now=NOON):
    return reconcile.plan(objects[name], objects.values(), now=now)


def changed(objects, **patches):
    return objects | {name: merged(objects[name], patch) for name, patch in patches.items()}


def with_replacement(objects, **options):
    """`a0` is aside, and `new` has taken its place."""
    new = openshift_machine("new", "a", **{"instance": "m6", "age": 1, **options})
    return changed(objects, a0=SET_ASIDE) | {"new": new, "node new": node("new")}


def provider(value):
    return {"providerSpec": {"value": value}}


def steps(plan):
    """Its writes to machines."""
    return tuple(action for action in plan.actions if action.target.kind.name == "Machine")


def recorded(objects, name="a", now=NOON):
    """With what its next plan writes on the set."""
    for action in planned(objects, name, now).actions:
        if action.name == name:
            objects = changed(objects, **{name: annotated(dict(action.annotations))})
    return objects
