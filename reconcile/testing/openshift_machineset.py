"""Builders for OpenShift's own MachineSets, their Machines and Nodes."""

from datetime import timedelta

from reconcile.model import openshift_machineset
from reconcile.model.frozen import Json
from reconcile.model.kinds import NODE, OPENSHIFT_MACHINE, OPENSHIFT_MACHINE_SET
from reconcile.model.objects import Limit
from reconcile.testing.builders import NOON, owned_by, stored
from reconcile.wire.times import write_time


def openshift_machine_set(
    name: str = "workers",
    *,
    instance: str = "m5.large",
    replicas: int = 3,
    available: int | None = None,
    surge: Limit = 1,
    unavailable: Limit = 0,
    patch: Json | None = None,
) -> Json:
    """One that has opted in, and has no record yet."""
    labels = {openshift_machineset.SET_LABEL: name}
    annotations = {
        openshift_machineset.STRATEGY: "RollingUpdate",
        openshift_machineset.MAX_SURGE: str(surge),
        openshift_machineset.MAX_UNAVAILABLE: str(unavailable),
    }
    template = {"metadata": {"labels": labels}, "spec": _spec(instance)}
    fields = {
        "metadata": {"annotations": annotations},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
        "status": {
            "observedGeneration": 1,
            "replicas": replicas,
            "availableReplicas": replicas if available is None else available,
        },
    }
    return stored(OPENSHIFT_MACHINE_SET, name, fields, patch)


def openshift_machine(
    name: str,
    owner: str = "workers",
    *,
    instance: str = "m5.large",
    phase: str = "Running",
    age: int = 60,
    patch: Json | None = None,
) -> Json:
    """A running one refers to the Node of its own name."""
    metadata = {
        "labels": {openshift_machineset.SET_LABEL: owner},
        "ownerReferences": owned_by(OPENSHIFT_MACHINE_SET, owner),
        "finalizers": ["machine.machine.openshift.io"],
    }
    status = {"phase": phase, "nodeRef": {"kind": "Node", "name": name} if phase == "Running" else None}
    fields = {"metadata": metadata, "spec": _spec(instance), "status": status}
    return stored(OPENSHIFT_MACHINE, name, fields, patch, age)


def node(name: str, *, ready: bool = True, age: int = 60, patch: Json | None = None) -> Json:
    """It has been ready, or not, for all its `age`."""
    since = write_time(NOON - timedelta(minutes=age))
    status = {"conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": since}]}
    return stored(NODE, name, {"metadata": {"namespace": None}, "status": status}, patch, age)


def _spec(instance: str) -> Json:
    return {"providerSpec": {"value": {"kind": "AWSMachineProviderConfig", "instanceType": instance}}}
