"""A Deployment's sets as one pass sees them, and what a strategy has to say about them.

A pass knows the Deployment, what the index holds, the time and the policy, and nothing of earlier passes.
Sizes here are always those that were observed: a step's own changes show only in the next pass.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from reconcile.model.actions import Action, Scale
from reconcile.model.deployment import (
    DESIRED_REPLICAS,
    MAX_REPLICAS,
    REVISION,
    REVISION_HISTORY,
    Deployment,
    DeploymentSpec,
    DeploymentStatus,
)
from reconcile.model.frozen import Labels
from reconcile.model.sets import PodSet
from reconcile.model.strategy import ProgressiveStrategy
from reconcile.rules.conditions import find
from reconcile.rules.context import Context, Fault
from reconcile.rules.hold import NO_HOLD, CanarySplit, HoldState
from reconcile.rules.limits import RolloutLimits, terminating_count
from reconcile.rules.metadata import annotate, recorded_count
from reconcile.rules.revisions import Revisions
from reconcile.rules.scaling import Targets, scaling, sizes_after
from reconcile.rules.stable import completed_as, newest
from reconcile.waits import Wait

REVISIONS = Revisions(REVISION, REVISION_HISTORY, history_length=2000)


PROGRESSING = "Progressing"
COMPLETE = "NewReplicaSetAvailable"
TIMED_OUT = "ProgressDeadlineExceeded"


class SizingResult(NamedTuple):
    """What one pass does about sizes."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()
    # Whether the pass works on the rollout, and so judges its progress.
    rolling: bool = False
    prunes: bool = False
    created: PodSet | None = None
    # The name that a new set should have had.
    collision: str | None = None
    # Whether it starts a rollout or enters a step, and so the deadline anew.
    resets_deadline: bool = False

    @property
    def sizes(self) -> dict[str, int]:
        """The new size of each set that it scales or creates."""
        if not self.actions:
            return {}
        return sizes_after(self.actions) | ({self.created.name: self.created.size} if self.created else {})


class Strategy(NamedTuple):
    """One row of the table of strategies."""

    budget: Callable[[DeploymentSpec], RolloutLimits]
    # What must happen before the current set may be made or grow. None once nothing is in the way.
    clear: Callable[["ObservedDeployment"], SizingResult | None]
    # What a current set of this size should ask for, and why.
    next_size: Callable[["ObservedDeployment", int], tuple[int, str]]
    advance: Callable[["ObservedDeployment", PodSet], SizingResult]
    # What stops a rollout that makes no move.
    waits_for: Callable[["ObservedDeployment", PodSet], list[Wait]]
    # What to do in place of all that while paused, or once rescaled. None goes on with the rollout.
    resize: Callable[["ObservedDeployment"], list[Action] | None]
    # Whether two versions may run at once, as a hold needs.
    overlaps: bool


class ObservedDeployment(NamedTuple):
    deployment: Deployment
    context: Context
    strategy: Strategy
    budget: RolloutLimits
    # Both lists are oldest first. `sets` is the old ones and the current one together.
    sets: list[PodSet]
    old: list[PodSet]
    current: PodSet | None
    holding: HoldState = NO_HOLD
    progressive_strategy: ProgressiveStrategy | None = None

    @property
    def was_complete(self) -> bool:
        """Whether the stored status says that the rollout is over."""
        return self.is_complete(self.deployment.status)

    def is_complete(self, status: DeploymentStatus) -> bool:
        return (
            self.budget.replicas == status.updated_replicas == status.replicas == status.available_replicas
            and status.observed_generation >= self.deployment.metadata.generation
        )

    @property
    def room(self) -> int:
        """How many more pods may be asked for."""
        # Pods asked for, not pods running: those of the last plan may not exist yet.
        asked = sum([each.spec.replicas for each in self.sets])
        return max(0, self.budget.cap - asked - terminating_count(self.sets, self.context))

    @property
    def current_or_newest(self) -> PodSet | None:
        """The current set. While a pause keeps that from being made, the newest stands in."""
        return self.current or (newest(self.sets, REVISIONS) if self.deployment.spec.paused else None)

    @property
    def hold(self) -> CanarySplit | None:
        return self.holding.hold

    @property
    def was_rescaled(self) -> bool:
        """Each set records the replica count that it was sized for, and an active one records another."""
        replicas = self.budget.replicas
        for replica_set in self.sets:
            if replica_set.spec.replicas and recorded_count(replica_set, DESIRED_REPLICAS) not in (
                None,
                replicas,
            ):
                return True
        return False

    @property
    def reported_complete(self) -> PodSet | None:
        """The old set that the stored status speaks of, if it says that it completed."""
        progressing, revision = (
            find(self.deployment.status.conditions, PROGRESSING),
            REVISIONS.of(self.deployment),
        )
        completed = [each for each in self.old if REVISIONS.of(each) == revision]
        return completed[0] if completed and progressing and progressing.reason == COMPLETE else None

    @property
    def last_completed(self) -> PodSet | None:
        return max(filter(completed_as, self.sets), key=completed_as, default=None)

    @property
    def size_annotations(self) -> Labels:
        return Labels({DESIRED_REPLICAS: str(self.budget.replicas), MAX_REPLICAS: str(self.budget.cap)})

    def available(self, replica_set: PodSet) -> int:
        # Upstream trusts a lagging status, and so spends pods that are already on their way out.
        return (
            replica_set.status.available_replicas
            if self.context.reproduces(Fault.LAGGING_STATUS)
            else replica_set.available
        )

    def reports_lost_pods(self, replica_set: PodSet) -> bool:
        """Whether a set that has just shrunk must report again before it may grow.

        Its status still has the pods that it lost. Grown, it would seem to have them back, and other sets
        would give up real pods for them.
        """
        if replica_set.status.available_replicas <= replica_set.size or self.context.reproduces(
            Fault.REVIVED_STATUS
        ):
            return False
        return any(each.size for each in self.sets if each is not replica_set)

    def scale(self, replica_set: PodSet, size: int, reason: str) -> Scale:
        return scaling(replica_set, size, reason, self.size_annotations)

    def size_to(self, targets: Targets, *, records_size: bool) -> list[Action]:
        """With `records_size`, active sets that keep their size are annotated with the present count too."""
        by_name = {each.name: each for each in self.sets}
        actions: list[Action] = [
            self.scale(by_name[name], size, why) for name, (size, why) in targets.items()
        ]
        reason = f"it is now sized for {self.budget.replicas} replicas"
        for replica_set in self.sets if records_size else ():
            if replica_set.size and replica_set.name not in targets:
                actions += annotate(replica_set, self.size_annotations, reason, code="SetRefreshed")
        return actions

    def with_new(self, created: PodSet) -> "ObservedDeployment":
        return self._replace(sets=[*self.sets, created], current=created)
