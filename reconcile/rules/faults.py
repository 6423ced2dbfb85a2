"""The faults of upstream's controllers that `Policy(upstream_faults=True)` reproduces."""

from enum import Enum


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
