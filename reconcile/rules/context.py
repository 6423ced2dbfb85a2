"""All that a planner knows besides its workload."""

from datetime import datetime

import attrs

from reconcile.model.index import Index
from reconcile.model.kinds import POD
from reconcile.model.pods import Pod
from reconcile.model.policy import Policy
from reconcile.model.sets import PodSet


@attrs.frozen
class Context:
    index: Index
    now: datetime
    policy: Policy

    def pods_of(self, owner: PodSet) -> list[Pod]:
        return self.index.controlled_by(Pod, POD, owner)

    def running_pods_of(self, owner: PodSet) -> list[Pod]:
        """Those that may still run a container: terminating ones, and those on a lost node, too."""
        return [pod for pod in self.pods_of(owner) if not pod.status.ended]
