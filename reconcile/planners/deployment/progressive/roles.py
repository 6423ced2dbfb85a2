"""A staged rollout as it is stored: its sets by role, its record, its weight and its Services."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import IDLE_SINCE, SELECTED_BY, TRAFFIC, RolloutRecord, Routing
from reconcile.model.deployment import Deployment
from reconcile.model.kinds import DEPLOYMENT, SERVICE
from reconcile.model.services import Service
from reconcile.model.sets import PodSet
from reconcile.model.strategy import CanaryStep, Mode, ProgressiveStrategy
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.rules.context import Context
from reconcile.rules.scaling import Targets
from reconcile.rules.stable import is_marked_completed, named, record_of
from reconcile.waits import Wait
from reconcile.wire.annotations import read_annotation
from reconcile.wire.converter import structure

# While a workload that has lost its strategy gives its traffic back, it is as one without steps or Services.
_NO_STRATEGY = ProgressiveStrategy(Mode.BLUE_GREEN)


class Canary(NamedTuple):
    observed: ObservedDeployment
    strategy: ProgressiveStrategy
    # The set that is rolled out: the current one, or the newest while that is paused or has yet to be made.
    canary: PodSet
    # It may be the canary itself.
    stable: PodSet
    # None once the canary is marked.
    record: RolloutRecord | None
    # The set that holds traffic, and what is stored about that.
    weighted_set: tuple[PodSet, Routing] | None
    # Those of the named Services that are there and ours to change.
    services: Mapping[str, Service]
    # What stops the steps.
    obstacles: Sequence[Wait]

    @property
    def replicas(self) -> int:
        return self.observed.limits.replicas

    @property
    def is_paused(self) -> bool:
        return self.observed.is_paused

    @property
    def is_own_stable(self) -> bool:
        return self.canary is self.stable

    @property
    def is_aborted(self) -> bool:
        return self.record is not None and self.record.aborted is not None and not self.is_own_stable

    @property
    def is_done(self) -> bool:
        return self.record is None or self.is_own_stable or (self.record.done and not self.is_aborted)

    @property
    def entered(self) -> Sequence[CanaryStep]:
        """The steps so far, while they are being taken."""
        is_stepping = self.record and not (self.is_done or self.is_aborted)
        return self.strategy.steps[: len(self.record.steps)] if self.record and is_stepping else ()

    @property
    def weight(self) -> Fraction:
        weight = Fraction(100 if self.is_done else 0)
        for step in self.entered:
            if step.key == "setWeight":
                weight = Fraction(step.body)
            elif step.key == "setCanaryScale" and self.strategy.mode is Mode.BASIC_CANARY:
                # In place, pods are all that there is to a weight.
                if (count := step.body.get("replicas")) is not None:
                    weight = min(Fraction(100 * count, max(self.replicas, 1)), Fraction(99))
                elif step.body.get("weight") is not None:
                    weight = Fraction(step.body["weight"])
        return weight

    def needs(self, weight: Fraction | int) -> int:
        """The pods that this share of the traffic needs."""
        return math.ceil(Fraction(self.replicas * weight, 100))

    def selected_by(self, name: str | None) -> PodSet | None:
        service = self.services.get(name or "")
        return set_selected_by(service, self.observed.sets) if service else None

    def selects(self, name: str | None, wanted: PodSet) -> bool:
        """True of a Service that is not named."""
        return name is None or self.selected_by(name) is wanted

    def may_take_over(self, relieved: PodSet) -> bool:
        """Whether traffic may move back to the stable set."""
        enough = min(self.observed.limits.floor, relieved.available)
        return self.stable.available >= enough and IDLE_SINCE not in self.stable.metadata.annotations

    def may_take(self, weight: Fraction | int) -> bool:
        """Whether this much traffic may move forward to the canary."""
        is_stopped = self.is_paused or self.obstacles or IDLE_SINCE in self.canary.metadata.annotations
        return not is_stopped and self.canary.available >= max(1, self.needs(weight))


class Sizing(NamedTuple):
    """What a mode says about sizes."""

    # The canary's.
    goal: int
    targets: Targets
    # Whether the other sets are as small as a step needs them to be.
    is_reached: bool = True
    notes: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()


def canary_of(observed: ObservedDeployment, canary: PodSet) -> Canary:
    strategy = observed.strategy or _NO_STRATEGY
    record = (
        None
        if is_marked_completed(canary, REVISIONS)
        else record_of(canary, REVISIONS) or RolloutRecord(revision=REVISIONS.of(canary) or 0, done=True)
    )
    stable = (named(observed.sets, record.stable) if record else None) or canary
    services, obstacles = _services(observed, strategy)
    needs_hash = (
        observed.context.policy.relabel or strategy.mode is not Mode.BASIC_CANARY or strategy.canary_service
    )
    if observed.strategy and needs_hash and hash_of(stable) is None:
        obstacles.append(waits.Relabelling(stable.name, 0, stable.status.replicas))
    return Canary(
        observed,
        strategy,
        canary,
        stable,
        record,
        weighted_set_of(observed.sets),
        services,
        obstacles,
    )


def hash_of(replica_set: PodSet) -> str | None:
    """A set has the label itself only once all its pods do."""
    return replica_set.metadata.labels.get(POD_TEMPLATE_HASH)


def weighted_set_of(sets: Sequence[PodSet]) -> tuple[PodSet, Routing] | None:
    stored = ((each, read_annotation(Routing, each, TRAFFIC)) for each in sets)
    return next(
        ((replica_set, routing) for replica_set, routing in stored if routing and routing.holds_traffic), None
    )


def set_selected_by(service: Service, sets: Sequence[PodSet]) -> PodSet | None:
    selected = service.spec.selector.get(POD_TEMPLATE_HASH)
    return next((each for each in sets if selected and hash_of(each) == selected), None)


def _services(
    observed: ObservedDeployment, strategy: ProgressiveStrategy
) -> tuple[dict[str, Service], list[Wait]]:
    meta, services = observed.deployment.metadata, {}
    obstacles: list[Wait] = []
    for name in filter(None, (strategy.stable_service, strategy.canary_service)):
        service = observed.context.index.get(Service, SERVICE, meta.namespace, name)
        if service is None:
            obstacles.append(waits.ServiceMissing(name))
        # A workload that was replaced has another uid, but the same sets.
        elif service.metadata.annotations.get(SELECTED_BY, meta.uid) == meta.uid or set_selected_by(
            service, observed.sets
        ):
            services[name] = service
        else:
            obstacles.append(waits.NameTaken(SERVICE.name, name))
    return services, obstacles


def aborts_at_deadline(deployment: Deployment, context: Context) -> bool:
    declared = (
        deployment.spec.extra.get("progressDeadlineAbort", False) if deployment.kind != DEPLOYMENT else False
    )
    return structure(bool, declared, "spec.progressDeadlineAbort") or context.policy.auto_rollback
