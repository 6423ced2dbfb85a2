"""What a strategy must answer, and the writes with which every strategy sizes its ReplicaSets.

Each write also records the replica count and the cap that the set was sized for, as Kubernetes' controller
does. That is how a later plan tells a change of scale from a step of the rollout.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from reconcile.model.actions import Action, Scale
from reconcile.model.deployment import DESIRED_REPLICAS, MAX_REPLICAS
from reconcile.model.frozen import Labels
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.rules import writes
from reconcile.rules.limits import RolloutLimits
from reconcile.rules.scaling import Target, Targets
from reconcile.waits import Wait


class SizingResult(NamedTuple):
    """What one plan does about sizes."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()
    # Whether it works on the rollout, so that the deadline's clock runs.
    is_rolling: bool = False
    # Whether the history may be cut to its limit.
    prunes: bool = False
    created: PodSet | None = None
    # The name that a new set should have had, if that is taken.
    collision: str | None = None

    @property
    def sizes(self) -> dict[str, int]:
        """The new size of each set that it scales or creates."""
        created = {self.created.name: self.created.size} if self.created else {}
        return writes.sizes_after(self.actions) | created


class Strategy(NamedTuple):
    """One row of the table in `planner.py`."""

    # What a current set of this size should ask for next.
    next_size: Callable[[ObservedDeployment, int], Target]
    # The rollout's next step, given the current set.
    advance: Callable[[ObservedDeployment, PodSet], SizingResult]
    # What stops a rollout that makes no move.
    waits_for: Callable[[ObservedDeployment, PodSet], list[Wait]]
    # What to do in place of a step while paused, or once rescaled. None goes on with the rollout.
    resize: Callable[[ObservedDeployment], list[Action] | None]
    # What must happen before the current set may be made or grow. None once nothing is in the way.
    make_way: Callable[[ObservedDeployment], SizingResult | None] = lambda _: None


def size_annotations(limits: RolloutLimits) -> Labels:
    return Labels({DESIRED_REPLICAS: str(limits.replicas), MAX_REPLICAS: str(limits.cap)})


def scale_set(observed: ObservedDeployment, replica_set: PodSet, size: int, reason: str) -> Scale:
    return writes.scale(replica_set, size, reason, size_annotations(observed.limits))


def scale_sets(observed: ObservedDeployment, targets: Targets, *, records_size: bool) -> list[Action]:
    """With `records_size`, active sets that keep their size are annotated with the present count too."""
    by_name = {each.name: each for each in observed.sets}
    actions: list[Action] = [scale_set(observed, by_name[name], *target) for name, target in targets.items()]
    reason = f"it is now sized for {observed.limits.replicas} replicas"
    for replica_set in observed.sets:
        if records_size and replica_set.size and replica_set.name not in targets:
            actions += writes.annotate(replica_set, size_annotations(observed.limits), reason, "SetRefreshed")
    return actions
