"""A Deployment as one plan sees it: its ReplicaSets by role, its limits, and its hold or its steps.

Every later decision reads this one value, and none changes it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import ROLLOUT_RECORD, UNDO, RolloutRecord
from reconcile.model.argo_syntax import read_strategy
from reconcile.model.deployment import (
    DESIRED_REPLICAS,
    MAX_REPLICAS,
    REVISION,
    REVISION_HISTORY,
    Deployment,
    DeploymentSpec,
    DeploymentStatus,
)
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import NOTHING, Json
from reconcile.model.kinds import DEPLOYMENT, REPLICA_SET
from reconcile.model.policy import POLICY
from reconcile.model.sets import PodSet
from reconcile.model.strategy import Mode, ProgressiveStrategy
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.rules.conditions import COMPLETE, PROGRESSING, find
from reconcile.rules.context import Context
from reconcile.rules.hold import CanarySplit, hold_state, may_have_hold
from reconcile.rules.limits import RolloutLimits, no_leeway, rollout_limits, terminating_count
from reconcile.rules.ownership import by_age, claim
from reconcile.rules.revisions import Revisions
from reconcile.rules.stable import completed_as, newest
from reconcile.waits import Wait
from reconcile.wire.annotations import recorded_count
from reconcile.wire.kinds.checks import check_limits
from reconcile.wire.kinds.custom import require_derived
from reconcile.wire.templates.digest import digest
from reconcile.wire.templates.equality import same_template
from reconcile.wire.templates.stored import stored_template

REVISIONS = Revisions(REVISION, REVISION_HISTORY, history_length=2000)
# How many collision counts back to look for the sets that a template has had.
_COLLISIONS_REMEMBERED = 10


class ObservedDeployment(NamedTuple):
    deployment: Deployment
    context: Context
    limits: RolloutLimits
    # Both lists are oldest first. `sets` is the old ones and the current one together.
    sets: list[PodSet]
    old: list[PodSet]
    current: PodSet | None
    # Its canary steps or blue-green, if it has them.
    strategy: ProgressiveStrategy | None = None
    # Why nothing tells what its strategy is: that cannot be read, or is derived from a missing object.
    blocked_by: Wait | None = None
    # The sizes that `hold_at` asks for, if it binds.
    split: CanarySplit | None = None
    # What the current set should have on record about its rollout.
    record: RolloutRecord | None = None

    @property
    def is_paused(self) -> bool:
        return self.deployment.spec.paused

    @property
    def is_deleting(self) -> bool:
        return self.deployment.metadata.deletion_timestamp is not None

    @property
    def is_recreate(self) -> bool:
        return self.deployment.spec.strategy.rolling_update is None

    @property
    def was_complete(self) -> bool:
        """Whether the stored status says that the rollout is over."""
        return self.is_complete(self.deployment.status)

    def is_complete(self, status: DeploymentStatus) -> bool:
        counters = {status.replicas, status.updated_replicas, status.available_replicas}
        is_observed = status.observed_generation >= self.deployment.metadata.generation
        return is_observed and counters == {self.limits.replicas}

    @property
    def was_rescaled(self) -> bool:
        """Whether an active set was last sized for another replica count than today's."""
        unchanged = None, self.limits.replicas
        for replica_set in self.sets:
            if replica_set.spec.replicas and recorded_count(replica_set, DESIRED_REPLICAS) not in unchanged:
                return True
        return False

    @property
    def surge_room(self) -> int:
        """How many more pods may be asked for."""
        # Pods asked for, not pods running: those of the last plan may not exist yet.
        asked = sum([each.spec.replicas for each in self.sets])
        return max(0, self.limits.cap - asked - terminating_count(self.sets, self.context))

    @property
    def current_or_newest(self) -> PodSet | None:
        """The current set. While a pause keeps that from being made, the newest takes its place."""
        return self.current or (newest(self.sets, REVISIONS) if self.is_paused else None)

    @property
    def reported_complete(self) -> PodSet | None:
        """The old set that the stored status speaks of, if it says that it completed."""
        progressing = find(self.deployment.status.conditions, PROGRESSING)
        if progressing is None or progressing.reason != COMPLETE:
            return None
        return next((each for each in self.old if REVISIONS.of(each) == REVISIONS.of(self.deployment)), None)

    @property
    def last_completed(self) -> PodSet | None:
        return max(filter(completed_as, self.sets), key=completed_as, default=None)

    def with_new(self, created: PodSet | None) -> Self:
        if not created:
            return self
        return self._replace(sets=[*self.sets, created], current=created)


def observe(deployment: Deployment, context: Context) -> tuple[ObservedDeployment, list[Action]]:
    """The Deployment with its sets, and the changes of owner that make them its own."""
    spec = require_derived(deployment).spec
    sets, ownership_changes = claim(deployment, spec.selector, PodSet, REPLICA_SET, context.index)
    current = _current_of(deployment, sets)
    old = [each for each in sets if each is not current]
    try:
        strategy = _progressive_strategy_of(deployment, context)
        limits = _limits_of(spec, strategy)
    except InvalidInput as error:
        if not _can_wait_for_mending(deployment, context, sets):
            raise
        blocked_by = waits.StrategyInvalid(f"{error.path}: {error.problem}")
        observed = ObservedDeployment(deployment, context, _limits_of(spec, None), sets, old, current)
        return observed._replace(blocked_by=blocked_by), ownership_changes
    observed = ObservedDeployment(deployment, context, limits, sets, old, current, strategy)
    if may_have_hold(context.policy, current) and not (strategy or observed.is_recreate):
        observed = _with_hold(observed)
    return observed, ownership_changes


def observe_underived(resource: Deployment, context: Context) -> ObservedDeployment:
    """A custom resource whose spec awaits another object. Its sets still tell the size that it last had."""
    sets = sorted(context.index.controlled_by(PodSet, REPLICA_SET, resource), key=by_age)
    current = newest(sets, REVISIONS)
    last_sized = newest([each for each in sets if each.size], REVISIONS)
    replicas = cap = 0
    if last_sized:
        replicas = recorded_count(last_sized, DESIRED_REPLICAS) or last_sized.size
        cap = recorded_count(last_sized, MAX_REPLICAS) or replicas
    old = [each for each in sets if each is not current]
    limits = rollout_limits(replicas, max(0, cap - replicas), 0)
    blocked_by = waits.ObjectMissing(*resource.awaits)
    return ObservedDeployment(resource, context, limits, sets, old, current, blocked_by=blocked_by)


def _progressive_strategy_of(deployment: Deployment, context: Context) -> ProgressiveStrategy | None:
    """The one in a custom kind's spec, or else the policy's, which passes over Recreate."""
    declared = deployment.spec.strategy
    policy = context.policy
    if context.annotation_error:
        raise context.annotation_error
    if not _has_strategy_in_spec(deployment):
        if policy.strategy is None or declared.rolling_update is None:
            return None
        return read_strategy(policy.strategy.thaw(), "policy.strategy")
    if "canary" in declared.extra:
        path = "spec.strategy.canary"
    else:
        path = "spec.strategy.blueGreen"
    if deployment.kind == DEPLOYMENT:
        raise InvalidInput(path, f"would be dropped by the server: put it in the annotation {POLICY}")
    if declared.rolling_update is None:
        raise InvalidInput(path, "does not go with Recreate")
    if policy.upstream_faults:
        problem = "is nothing that upstream's controller has, and so does not go with UPSTREAM"
        raise InvalidInput(path, problem)
    return read_strategy(declared.extra.thaw(), "spec.strategy")


def _has_strategy_in_spec(deployment: Deployment) -> bool:
    extra = deployment.spec.strategy.extra
    return extra is not NOTHING and ("canary" in extra or "blueGreen" in extra)


def _can_wait_for_mending(deployment: Deployment, context: Context, sets: list[PodSet]) -> bool:
    """Whether it runs, and has or had a strategy. It then still needs scaling, and perhaps an abort."""
    if not (sets and deployment.metadata.uid) or context.policy.upstream_faults:
        return False
    if _has_strategy_in_spec(deployment):
        return deployment.kind != DEPLOYMENT
    has_record = any(ROLLOUT_RECORD in each.metadata.annotations for each in sets)
    return has_record or "strategy" in deployment.metadata.annotations.get(POLICY, "")


def _limits_of(spec: DeploymentSpec, strategy: ProgressiveStrategy | None) -> RolloutLimits:
    rolling = spec.strategy.rolling_update
    if rolling is None:
        return no_leeway(spec.replicas)
    surge = rolling.max_surge
    unavailable = rolling.max_unavailable
    if strategy:
        if strategy.mode is not Mode.BASIC_CANARY:
            surge = "100%"  # The new set runs beside a whole stable set.
        elif strategy.max_surge is not None:
            surge = strategy.max_surge
        if strategy.max_unavailable is not None:
            unavailable = strategy.max_unavailable
        check_limits(surge, unavailable, "spec.strategy.canary")
    return rollout_limits(spec.replicas, surge, unavailable)


def _with_hold(observed: ObservedDeployment) -> ObservedDeployment:
    canary = observed.current_or_newest
    hold = hold_state(
        observed.context.policy,
        observed.limits.replicas,
        canary,
        [each for each in observed.sets if each is not canary],
        REVISIONS,
        completed=observed.reported_complete,
        undo=observed.deployment.metadata.annotations.get(UNDO),
        sized_for=recorded_count(canary, DESIRED_REPLICAS) if canary and canary.size else None,
    )
    return observed._replace(split=hold.split, record=hold.record)


def _current_of(deployment: Deployment, sets: Sequence[PodSet]) -> PodSet | None:
    for replica_set in sets:
        try:
            if same_template(replica_set.spec.template, deployment.spec.template):
                return replica_set
        except InvalidInput:
            stored_template(replica_set)  # Raises with the set's name, if the fault is the set's.
            raise
    if not sets or deployment.kind == DEPLOYMENT:
        return None
    # A server defaults a set's template, but never a custom resource's. The hash tells what it was made from.
    by_hash = {each.metadata.labels.get(POD_TEMPLATE_HASH): each for each in sets}
    hashes = hashes_tried(deployment, stored_template(deployment))
    return next((by_hash[each] for each in hashes if each in by_hash), None)


def hashes_tried(deployment: Deployment, stored: Json) -> list[str]:
    """The hashes that this template has had, the latest first. Each collision gave it another."""
    latest = deployment.status.collision_count or 0
    counts = range(max(0, latest - _COLLISIONS_REMEMBERED), latest + 1)
    return [digest(stored, count) for count in reversed(counts)]


def observe_any(deployment: Deployment, context: Context) -> ObservedDeployment:
    """For what only reads, whether or not the spec can be derived."""
    if deployment.awaits:
        return observe_underived(deployment, context)
    return observe(deployment, context)[0]
