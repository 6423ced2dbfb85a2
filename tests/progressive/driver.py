"""A canary or blue-green rollout under a test's hand, on the cluster of the random histories."""

import contextlib
from datetime import timedelta

from reconcile import rollout
from reconcile.applying import patch
from reconcile.testing import deployment
from reconcile.testing.builders import service
from tests.exhaustive.world import version_of
from tests.helpers import DEFAULT
from tests.histories.progressive import ProgressiveHistory, objects_of
from tests.progressive.builders import declaring


class Run(ProgressiveHistory):
    """v0 has settled, and every request is held to the invariants."""

    def __init__(
        self,
        strategy,
        replicas=6,
        *,
        policy=DEFAULT,
        first="v0",
        judged=True,
        services=("main", "side"),
        **options,
    ):
        workload = deployment(image=first, replicas=replicas, patch=declaring(strategy), **options)
        self.cluster = self.cluster_of([workload, *map(service, services)], policy)
        self.gates = []
        if not judged:  # The rules know only the plainest spelling of a step.
            self.cluster.watcher.judging = lambda *_: contextlib.nullcontext()
        self.rest()

    def nudge(self, plan):
        return False

    def rest(self):
        self.last = self.come_to_rest()
        return self

    def push(self, version):
        self._set_version(version)
        return self.rest()

    def change(self, body=None, **spec):
        self.cluster.change(body or {"spec": spec})
        return self.rest()

    def do(self, control, *arguments, **options):
        self._send(control, *arguments, **options)
        return self.rest()

    def passes(self, *kinds):
        """Answer one open gate of each of these kinds in turn."""
        for kind in kinds:
            self.do(rollout.answer, self.gate(kind).id)
        return self

    def later(self, seconds):
        self.cluster.now += timedelta(seconds=seconds)
        return self.rest()

    def gate(self, kind):
        return next(gate for gate in self.last.gates if gate.kind == kind)

    def plan_of(self, control, *arguments, **options):
        return control(self.cluster.workload, self.cluster.sets, *arguments, **options)

    def set_of(self, version):
        return next(each for each in self.cluster.sets if version_of(each) == version)

    def sicken(self, version, most=None):
        """Its pods fail, and stay failed until `heal`."""
        self.cluster.sicken(self.set_of(version), most)
        return self.rest()

    def heal(self):
        self.cluster.sick.clear()
        return self.rest()

    def edit_service(self, name, body):
        patch(self.cluster.server, objects_of(self.cluster)[name], body)
        return self.rest()

    def selects(self, name):
        value = objects_of(self.cluster)[name].spec.selector.get("pod-template-hash")
        return next(
            (
                version_of(each)
                for each in self.cluster.sets
                if each.metadata.labels["pod-template-hash"] == value
            ),
            None,
        )

    @property
    def sizes(self):
        return {version_of(each): each.size for each in self.cluster.sets if each.size}

    @property
    def status(self):
        return rollout.status(self.cluster.workload)

    def routes(self):
        """Be the router, until it is asked for nothing more."""
        while any(gate.kind == "route" for gate in self.last.gates):
            self.passes("route")
        return self

    def lose(self, name):
        """The set of this version, or the Service of this name, is deleted."""
        self.cluster.delete(objects_of(self.cluster).get(name) or self.set_of(name))
        return self.rest()

    def limit(self, version, most):
        """No more than this many of its pods come up, until `heal`."""
        self.cluster.sick[version] = most
        return self

    def condition(self, name):
        return next(each for each in self.cluster.workload.status.conditions if each.type == name)
