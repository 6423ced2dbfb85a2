"""All that a planner knows besides its workload."""

from datetime import UTC, datetime

import attrs

from reconcile.model.index import Index
from reconcile.model.kinds import POD
from reconcile.model.pods import Pod
from reconcile.model.policy import DEFAULT, Policy
from reconcile.model.sets import PodSet
from reconcile.rules.faults import Fault


@attrs.frozen
class Context:
    index: Index
    now: datetime
    policy: Policy

    @property
    def second(self) -> datetime:
        """The time as the API stores one."""
        return self.now.replace(microsecond=0)

    def reproduces(self, fault: Fault) -> bool:
        return self.policy.upstream_faults

    def pods_of(self, owner: PodSet) -> list[Pod]:
        return self.index.controlled_by(Pod, POD, owner)

    def running_pods_of(self, owner: PodSet) -> list[Pod]:
        """Those that may still run a container: terminating ones, and those on a lost node, too."""
        return [pod for pod in self.pods_of(owner) if not pod.status.ended]


def lookup_context(index: Index) -> Context:
    """For finding a workload's sets, where neither the time nor the policy has a say."""
    return Context(index, datetime.min.replace(tzinfo=UTC), DEFAULT)
