"""All that a planner knows besides its workload: the other objects, the time and the policy.

Where upstream's controller has a known fault, a planner asks `context.reproduces(fault)` at the very line
that differs. So the two behaviours stand side by side, and each difference has a name.
"""

from datetime import UTC, datetime
from enum import Enum

import attrs

from reconcile.model.errors import InvalidInput
from reconcile.model.index import Index
from reconcile.model.kinds import POD
from reconcile.model.pods import Pod
from reconcile.model.policy import DEFAULT, Policy
from reconcile.model.sets import PodSet

# For what does not depend on the time.
NO_TIME = datetime.min.replace(tzinfo=UTC)


class Fault(Enum):
    """Each value heads a row of docs/differences.md, which gives a state that shows the fault."""

    STALE_DESIRED_REPLICAS = "A stale `desired-replicas` blocks every rollout"
    SHRINKING_IGNORES_HEALTH = "Shrinking in mid-rollout ignores health"
    LAGGING_STATUS = "A lagging status is spent twice"
    REVIVED_STATUS = "Going back revives a lagging status"
    ENDLESS_SETS = "Sets are made without end"
    RECREATE_OVERLAPS = "Recreate can run two versions"
    UNFENCED = "A plan for an earlier spec still goes through"
    ENDLESS_TRIGGER = "An image trigger fires without end"
    SLOW_CATCH_UP = "Catching up with a higher version"
    UNREPORTED_MACHINE = "A machine that is not yet reported takes no slot"
    ADOPTS_WHILE_DELETING = "A MachineDeployment adopts while either side is being deleted"
    ABRUPT_SELECTOR = "A new selector reaches MachineSets at once"
    ENDLESS_DEADLINE = "The progress deadline is renewed for ever"
    STALE_VERDICT = "A new template inherits the last verdict"
    OLD_VERSION_GROWS = "The version that is being replaced grows"
    UNBOUNDED_HISTORY = "History grows while a rollout is stuck"
    ABRUPT_FALLBACK = "Falling back empties the failed version at once"
    ADOPTS_FROM_SIBLING = "A MachineDeployment adopts its sibling's set"
    INIT_TRIGGER = "An image trigger for an init container starts nothing"
    HOOK_LACKS_ENV_FROM = "A hook lacks its container's `envFrom`"
    STAYS_ABOVE_CAP = "A MachineDeployment stays above its cap"
    UNMARKED_MACHINE = "A shrink can take the wrong machine"


@attrs.frozen
class Context:
    index: Index
    now: datetime
    policy: Policy
    # Why the workload's policy annotation cannot be read. `policy` is then the caller's alone.
    annotation_error: InvalidInput | None = None

    @property
    def second(self) -> datetime:
        """The time as the API stores one."""
        return self.now.replace(microsecond=0)

    def reproduces(self, fault: Fault) -> bool:
        return self.policy.upstream_faults

    def pods_of(self, pod_set: PodSet) -> list[Pod]:
        return self.index.controlled_by(Pod, POD, pod_set)

    def running_pods_of(self, pod_set: PodSet) -> list[Pod]:
        """Those that may still run a container: terminating ones, and those on a lost node, too."""
        return [pod for pod in self.pods_of(pod_set) if not pod.status.ended]


def lookup_context(index: Index) -> Context:
    """For finding a workload's sets, where neither the time nor the policy has a say."""
    return Context(index, NO_TIME, DEFAULT)
