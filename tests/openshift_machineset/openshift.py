"""A stand-in for OpenShift's MachineSet, Machine and node-link controllers, and its webhook.

It works on any `api` with `items`, `create`, `patch` and `delete`, and shares no code with the planner.
"""

import itertools

LABEL = "machine.openshift.io/cluster-api-machineset"
ASIDE = "reconcile-rollouts/set-aside"
MARK = "machine.openshift.io/delete-machine"
KEEP = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
TAINT = "ToBeDeletedByClusterAutoscaler"
HEADER = {"apiVersion": "machine.openshift.io/v1beta1"}


def name_of(found):
    return found["metadata"]["name"]


def value_of(found):
    return found["spec"].get("template", found)["spec"]["providerSpec"]["value"]


def phase_of(machine):
    return machine.get("status", {}).get("phase")


def is_leaving(machine):
    return "deletionTimestamp" in machine["metadata"]


def annotations_of(found):
    return found.get("metadata", {}).get("annotations", {})


def is_tainted(node):
    return any(each["key"] == TAINT for each in node.get("spec", {}).get("taints", ()))


def owned(owner, machines):
    return [each for each in machines if each["metadata"]["ownerReferences"][0]["name"] == name_of(owner)]


def members(owner, machines):
    return [
        each
        for each in owned(owner, machines)
        if LABEL in each["metadata"].get("labels", {}) and not is_leaving(each)
    ]


def serving(machines, nodes):
    """Those that pods may be put on."""
    return ready(machines, [each for each in nodes if not is_tainted(each)])


def ready(machines, nodes):
    states = {
        name_of(each): [one["status"] for one in each["status"].get("conditions", ())] for each in nodes
    }
    names = {name for name, state in states.items() if state == ["True"]}
    return [
        each
        for each in machines
        if name_of(each) in names and phase_of(each) == "Running" and not is_leaving(each)
    ]


def surplus_of(owner, machines):
    """The members that the set's controller would delete."""
    policy, counted = owner["spec"].get("deletePolicy", "Random"), members(owner, machines)

    def rank(machine):
        status, number = machine.get("status", {}), int(name_of(machine).rpartition("-")[2])
        goes_first = MARK in machine["metadata"].get("annotations", {}) or "errorMessage" in status
        by_policy = {"Random": "nodeRef" in status, "Oldest": number, "Newest": -number}[policy]
        return not goes_first, by_policy

    return sorted(counted, key=rank)[: max(0, len(counted) - owner["spec"]["replicas"])]


class OpenShift:
    """The instance type "bad" fails, "sold-out" never comes, and the key "misspelt" reaches no machine."""

    def __init__(self, api):
        self.api, self.numbers = api, itertools.count()

    def sync_set(self, owner):
        machines = self.api.items("machines")
        counted = members(owner, machines)
        for _ in range(owner["spec"]["replicas"] - len(counted)):
            self._create(owner)
        for machine in surplus_of(owner, machines):
            self.api.delete("machines", name_of(machine))
        # It reports what it found, and not what it has just made of that.
        status = {
            "observedGeneration": owner["metadata"]["generation"],
            "replicas": len(counted),
            "availableReplicas": len(ready(counted, self.api.items("nodes"))) or None,
        }
        self.api.patch("machinesets", {"status": status}, name_of(owner), "status")

    def sync_machine(self, machine, now):
        name, phase = name_of(machine), phase_of(machine)
        if is_leaving(machine):
            if not machine["spec"].get("lifecycleHooks", {}).get("preDrain"):
                self.api.patch("machines", {"metadata": {"finalizers": None}}, name)
                if phase == "Running":
                    self.api.delete("nodes", name)
        elif phase is None:
            self._report(name, phase="Provisioning")
        elif phase == "Provisioning" and value_of(machine)["instanceType"] == "bad":
            self._report(name, phase="Failed", errorMessage="no such instance type")
        elif phase == "Provisioning" and value_of(machine)["instanceType"] != "sold-out":
            condition = {"type": "Ready", "status": "True", "lastTransitionTime": f"{now:%FT%TZ}"}
            node = {
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {"name": name},
                "status": {"conditions": [condition]},
            }
            self.api.create("nodes", node)
            self._report(name, phase="Running", nodeRef={"kind": "Node", "name": name})
        elif phase == "Running" and (copied := annotations_of(machine["spec"])):
            self.api.patch("nodes", {"metadata": {"annotations": copied}}, name)  # It never removes one.

    def sync(self, now):
        for owner in self.api.items("machinesets"):
            self.sync_set(owner)
        for machine in self.api.items("machines"):
            self.sync_machine(machine, now)

    def _report(self, name, **status):
        self.api.patch("machines", {"status": status}, name, "status")

    def _create(self, owner):
        value = {key: each for key, each in value_of(owner).items() if key != "misspelt"}
        value |= {
            "deviceIndex": 0,
            "userDataSecret": {"name": "worker-user-data"},
            "placement": {"region": "north"},
        }
        reference = {
            "kind": "MachineSet",
            "name": name_of(owner),
            "uid": owner["metadata"]["uid"],
            "controller": True,
        }
        metadata = {
            "name": f"{name_of(owner)}-{next(self.numbers)}",
            "labels": owner["spec"]["template"]["metadata"]["labels"],
            "ownerReferences": [{**HEADER, **reference}],
            "finalizers": ["machine.machine.openshift.io"],
        }
        spec = {"providerSpec": {"value": value}}
        self.api.create("machines", {**HEADER, "kind": "Machine", "metadata": metadata, "spec": spec})
