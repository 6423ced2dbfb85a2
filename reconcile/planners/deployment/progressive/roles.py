"""A rollout as it is stored: its sets by role, how much its steps allow, and where its traffic goes now."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from types import MappingProxyType
from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import OUTSTANDING, Outstanding, RolloutRecord, WeightedRoute
from reconcile.model.deployment import Deployment
from reconcile.model.objects import Object
from reconcile.model.services import Service
from reconcile.model.sets import PodSet
from reconcile.model.strategy import CanaryStep, Mode, ProgressiveStrategy
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.progressive.services import (
    Services,
    could_select,
    hash_of,
    is_preview,
    pin_of,
    pinned_services,
    selected_by,
    services_of,
)
from reconcile.planners.deployment.progressive.traffic_split import Router, router_of
from reconcile.rules.stable import is_marked_completed, named, newest, record_of
from reconcile.waits import Wait
from reconcile.wire.annotations import read_annotation, write_annotation


class Routes(NamedTuple):
    """The Gateway API's routes that plans set. See `routes.py`."""

    # Whether plans answer the `route` gate themselves, or else why not.
    answers_gate: bool = False
    why_not_ours: str | None = None
    # The writes to those that lack their weight.
    actions: Sequence[Action] = ()
    # Those that have the router's weight, while it has one.
    weighted: Sequence[WeightedRoute] = ()
    # Why each is not known to have its weight.
    doubts: Mapping[WeightedRoute, str] = MappingProxyType({})
    observed: Sequence[Object] = ()


class ObservedRollout(NamedTuple):
    observed: ObservedDeployment
    strategy: ProgressiveStrategy
    # The set that is rolled out: the current one, or the newest while no new one may be made.
    canary: PodSet
    # It is the canary itself where there is nothing to fall back on.
    stable: PodSet
    # None once the canary is marked.
    record: RolloutRecord | None
    router: Router
    services: Services
    # For each live Service, the names of the sets that it selects. They get what the router does not weigh.
    live_selections: list[frozenset[str]]
    # What stops the steps.
    obstacles: Sequence[Wait]
    routes: Routes = Routes()

    @property
    def replicas(self) -> int:
        return self.observed.limits.replicas

    @property
    def is_stopped(self) -> bool:
        return is_stopped(self.observed)

    @property
    def is_own_stable(self) -> bool:
        return self.canary is self.stable

    @property
    def is_aborted(self) -> bool:
        return self.record is not None and self.record.aborted is not None

    @property
    def is_approved(self) -> bool:
        """Whether nothing is left to approve."""
        return self.record is None or (self.record.done and not self.is_aborted)

    @property
    def entered(self) -> Sequence[CanaryStep]:
        """The steps so far, while they are being taken."""
        if self.record is None or self.is_approved or self.is_aborted:
            return ()
        return self.strategy.steps[: len(self.record.steps)]

    @property
    def weight(self) -> Fraction:
        """The percentage of the traffic that the canary is allowed."""
        if self.is_own_stable or self.is_approved:
            return Fraction(100)
        if self.is_aborted or self.observed.blocked_by:
            return Fraction(0)
        if self.observed.strategy:
            return weight_after(self.entered, self.strategy.mode, self.replicas)
        split = self.observed.split
        if split:
            return Fraction(100 * split.canary_replicas, max(self.replicas, 1))
        return Fraction(100)

    @property
    def is_traffic_managed(self) -> bool:
        """Whether a weight or a pin decides where traffic goes, and not the number of pods alone."""
        return not self.router.is_idle or any(map(pin_of, self.services.all_live))

    @property
    def canary_is_exposed(self) -> bool:
        """Whether a version that is not stable has pods, or may have a weight."""
        return not self.is_own_stable and (self.canary.size > 0 or not self.router.is_idle)

    @property
    def others(self) -> list[PodSet]:
        """The superseded sets that still have a size."""
        roles = self.canary.name, self.stable.name
        return [each for each in self.observed.sets if each.size and each.name not in roles]

    def needs(self, weight: Fraction | int) -> int:
        """The pods that this share of the traffic needs."""
        return math.ceil(Fraction(self.replicas * weight, 100))

    def has_failed(self, replica_set: PodSet) -> bool:
        """Whether its rollout was aborted, and there is a stable set to take its place."""
        record = None if replica_set is self.stable else record_of(replica_set, REVISIONS)
        return record is not None and record.aborted is not None

    def is_selected(self, replica_set: PodSet) -> bool:
        return any(replica_set.name in selected for selected in self.live_selections)


def is_stopped(observed: ObservedDeployment) -> bool:
    """Whether no step may pass, no new set be made, and no more traffic go to the canary."""
    return observed.is_paused or observed.blocked_by is not None


def is_starting(observed: ObservedDeployment) -> bool:
    """Whether the template has yet to get its set, or that its revision."""
    return observed.current is None or bool(REVISIONS.raising(observed.current, observed.old))


def is_superseded(observed: ObservedDeployment) -> bool:
    """Whether the next plan starts a new template, which ends the newest set's rollout."""
    return is_starting(observed) and not is_stopped(observed)


def weight_after(steps: Sequence[CanaryStep], mode: Mode, replicas: int) -> Fraction:
    weight = Fraction(0)
    for step in steps:
        if step.key == "setWeight":
            weight = Fraction(step.body)
        elif step.key == "setCanaryScale" and mode is Mode.BASIC_CANARY:
            # Pods are all that there is to a weight here, and a scale must not promote.
            count = step.body.get("replicas")
            if count is not None:
                weight = min(Fraction(100 * count, max(replicas, 1)), Fraction(99))
            elif step.body.get("weight") is not None:
                weight = Fraction(min(step.body["weight"], 99))
    return weight


def outstanding_of(deployment: Deployment) -> Outstanding:
    return read_annotation(Outstanding, deployment, OUTSTANDING) or Outstanding()


def outstanding_annotation(outstanding: Outstanding) -> dict[str, str | None]:
    if outstanding == Outstanding():
        return {OUTSTANDING: None}
    return {OUTSTANDING: write_annotation(outstanding)}


def rollout_of(observed: ObservedDeployment) -> ObservedRollout | None:
    """None if there is no set yet."""
    canary = newest(observed.sets, REVISIONS) if is_starting(observed) else observed.current
    if canary is None:
        return None
    record = None
    if not is_marked_completed(canary, REVISIONS):
        record = record_of(canary, REVISIONS) or RolloutRecord(revision=REVISIONS.order(canary), done=True)
    stable = (record and named(observed.sets, record.stable)) or canary
    router = router_of(observed.sets, outstanding_of(observed.deployment))
    strategy = observed.strategy or _without_strategy(observed, router)
    services = services_of(observed, strategy)
    live_selections = _live_selections(observed.sets, strategy, services, stable)
    rollout = ObservedRollout(
        observed, strategy, canary, stable, record, router, services, live_selections, ()
    )
    return rollout._replace(obstacles=list(_obstacles(rollout)))


def _without_strategy(observed: ObservedDeployment, router: Router) -> ProgressiveStrategy:
    """With none, traffic should follow the pods. With one that cannot be read, it should stay as it is."""
    if not observed.blocked_by:
        return ProgressiveStrategy(Mode.BASIC_CANARY)
    names = {is_preview(each): each.name for each in pinned_services(observed)}
    live = names.get(False)
    preview = names.get(True)
    if not router.is_idle:
        mode = Mode.ROUTED
    elif live:
        mode = Mode.BLUE_GREEN
    else:
        mode = Mode.BASIC_CANARY
    return ProgressiveStrategy(mode, stable_service=live, canary_service=preview)


def _live_selections(
    sets: Sequence[PodSet], strategy: ProgressiveStrategy, services: Services, stable: PodSet
) -> list[frozenset[str]]:
    live_selections = [selected_by(each, pin_of(each), sets) for each in services.all_live]
    if strategy.mode is Mode.ROUTED and strategy.stable_service is None:
        return [*live_selections, frozenset([stable.name])]  # The router goes by the hash in `plan.traffic`.
    # A Service that we do not know of, or that is missing and will be made again, selects every pod.
    return live_selections or [frozenset(each.name for each in sets)]


def _obstacles(rollout: ObservedRollout) -> Iterator[Wait]:
    observed = rollout.observed
    strategy = rollout.strategy
    stable = rollout.stable
    yield from rollout.services.obstacles
    needs_hash = strategy.mode is not Mode.BASIC_CANARY or strategy.canary_service
    if observed.strategy and (needs_hash or observed.context.policy.relabel) and hash_of(stable) is None:
        yield waits.Relabelling(stable.name, 0, stable.status.replicas)
    for service in filter(None, (rollout.services.live, rollout.services.preview)):
        if not (rollout.is_aborted or could_select(service, rollout.canary)):
            yield mismatch(service, rollout.canary)


def mismatch(service: Service, replica_set: PodSet) -> Wait:
    return waits.TrafficBlocked(
        replica_set.name, f"the selector of the Service {service.name} does not match its pods"
    )
