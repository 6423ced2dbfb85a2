"""A stand-in for the cluster autoscaler, on the same `api` as that for OpenShift.

A removal takes up to three turns, as the real one's does: it taints the Node, marks the Machine, and lowers
`replicas`. It passes over a machine that is being deleted, and stops at the set's minimum, which may be 0.
"""

from tests.openshift_machineset.openshift import (
    KEEP,
    MARK,
    TAINT,
    annotations_of,
    is_leaving,
    members,
    name_of,
    owned,
    phase_of,
    serving,
    surplus_of,
    value_of,
)

LEAST = "machine.openshift.io/cluster-api-autoscaler-node-group-min-size"
MOST = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size"
TAINTED = {"spec": {"taints": [{"key": TAINT, "value": "1767268800", "effect": "NoSchedule"}]}}


def autoscaled(least=0, most=9):
    return {"metadata": {"annotations": {LEAST: str(least), MOST: str(most)}}}


class Autoscaler:
    def __init__(self, api):
        self.api = api
        # By set, the machine whose Node it drains, and that which it has marked.
        self.draining, self.marked = {}, {}

    def is_idle(self, owner):
        return name_of(owner) not in self.draining | self.marked

    def remove_failed(self, owner):
        """It gives up on a member that has failed, or will get no Node. There is nothing to drain."""
        counted = members(owner, self.api.items("machines"))
        hopeless = [each for each in counted if value_of(each)["instanceType"] in ("bad", "sold-out")]
        if self._may_begin(owner) and (machine := next(filter(phase_of, hopeless), None)):
            self._mark(owner, name_of(machine))

    def unprotected(self, owner):
        """The serving machines that it may remove, oldest first. It goes by their owner reference."""
        nodes = [each for each in self.api.items("nodes") if annotations_of(each).get(KEEP) != "true"]
        return serving(owned(owner, self.api.items("machines")), nodes) if self._may_begin(owner) else []

    def taint(self, owner, machine):
        self.api.patch("nodes", TAINTED, name_of(machine))
        self.draining[name_of(owner)] = name_of(machine)

    def give_up(self, owner):
        """The drain has failed."""
        name = self.draining.pop(name_of(owner), None)
        if name in map(name_of, self.api.items("nodes")):
            self.api.patch("nodes", {"spec": {"taints": None}}, name)

    def go_on(self, owner):
        zone = name_of(owner)
        staying = [name_of(each) for each in self.api.items("machines") if not is_leaving(each)]
        if self.marked.pop(zone, None):
            if self._may_shrink(owner):
                self.api.patch("machinesets", {"spec": {"replicas": owner["spec"]["replicas"] - 1}}, zone)
        elif self.draining.get(zone) in staying and self._may_shrink(owner):
            self._mark(owner, self.draining.pop(zone))
        else:
            self.give_up(owner)

    def _mark(self, owner, name):
        self.api.patch("machines", {"metadata": {"annotations": {MARK: "2026-01-01 12:00:00"}}}, name)
        self.marked[name_of(owner)] = name

    def _may_begin(self, owner):
        has_ended = self.is_idle(owner) and not surplus_of(owner, self.api.items("machines"))
        return has_ended and self._may_shrink(owner)

    def _may_shrink(self, owner):
        least = annotations_of(owner).get(LEAST)
        return least is not None and owner["spec"]["replicas"] > int(least)
