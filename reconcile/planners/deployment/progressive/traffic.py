"""Moving traffic towards where the steps want it: the live Services first, and then the router's weight.

Each move is made only if it serves no less, and a plan makes one such move at most. At the end of a routed
rollout the order is: a weight of 100, the mark, the live Service, and a weight of 0.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import IDLE_SINCE, TRAFFIC, Routing
from reconcile.model.services import Service
from reconcile.model.sets import PodSet
from reconcile.model.strategy import Mode, Traffic
from reconcile.planners.deployment.progressive.roles import ObservedRollout, mismatch
from reconcile.planners.deployment.progressive.services import (
    could_select,
    hash_of,
    is_preview,
    pin,
    pin_of,
    pinned_set,
    selected_by,
    unpin,
)
from reconcile.planners.deployment.progressive.traffic_split import Router, TrafficSplit
from reconcile.rules import writes
from reconcile.waits import Wait
from reconcile.wire.annotations import read_annotation, write_annotation


class Steering(NamedTuple):
    actions: Sequence[Action] = ()
    # Why traffic is not where it should be.
    waiting: Sequence[Wait] = ()
    # The set that gets a new weight.
    reweighted_set: PodSet | None = None


def steer(rollout: ObservedRollout, goal: int) -> Steering:
    """`goal` is the canary's size at this step."""
    waiting: list[Wait] = []
    for service in rollout.services.all_live:
        is_named = service is rollout.services.live
        if is_named:
            move = _steer_live(rollout, service)
        else:
            move = _steer_former(rollout, service, goal)
        if move.actions:
            return move
        waiting += move.waiting
    weighing = _weigh(rollout)
    # A router may reach the canary through the preview Service, so that goes first.
    previews = _steer_previews(
        rollout, _safe_to_preview(rollout, weighing.reweighted_set or previewed(rollout, goal))
    )
    return Steering([*previews, *weighing.actions], [*waiting, *weighing.waiting], weighing.reweighted_set)


def has_its_traffic(rollout: ObservedRollout, goal: int) -> bool:
    """Whether the canary gets what its step gives it. Traffic stuck away from a sick set stops no step."""
    canary = rollout.canary
    services = rollout.services
    if not rollout.router.is_confirmed:
        return False
    if goal and services.preview and pin_of(services.preview) != hash_of(canary):
        return False
    if rollout.strategy.mode is Mode.BASIC_CANARY:
        return rollout.is_approved or not rollout.is_traffic_managed
    if rollout.strategy.mode is Mode.ROUTED:
        return rollout.router.weight_of(canary) >= allowed_weight(rollout)
    return rollout.weight < 100 or (services.live is not None and pin_of(services.live) == hash_of(canary))


def previewed(rollout: ObservedRollout, goal: int) -> PodSet:
    """The set that the preview Service should select."""
    if rollout.router.weighted:
        return rollout.router.weighted
    canary = rollout.canary
    is_shown = pinned_set(rollout.services.preview, [canary]) is not None
    is_up = canary.available >= goal and not rollout.is_stopped
    return canary if goal and (is_shown or is_up) else rollout.stable


def traffic_of(rollout: ObservedRollout, goal: int) -> Traffic | None:
    if rollout.strategy.mode is not Mode.ROUTED and rollout.router.is_idle:
        return None
    return Traffic(rollout.router.routing.weight, hash_of(previewed(rollout, goal)), hash_of(rollout.stable))


def weight_is_stuck(rollout: ObservedRollout) -> bool:
    """Whether a weight that is no longer wanted cannot be taken back, since the rest would serve less."""
    weighted = rollout.router.weighted
    return bool(weighted and rollout.router.routing.weight and not _may_weigh(rollout, weighted, 0))


def serves_more_unpinned(rollout: ObservedRollout, service: Service) -> bool:
    return _least_gain(rollout, service, None) > 0


def _gain(rollout: ObservedRollout, before: TrafficSplit, after: TrafficSplit) -> int:
    """How much more is served afterwards. Even with a floor of 0, one pod is better than none."""
    sets = rollout.observed.sets
    load = max(1, rollout.observed.limits.floor)
    return after.among(sets).served(load) - before.among(sets).served(load)


def _is_retreat(rollout: ObservedRollout, losers: Iterable[PodSet]) -> bool:
    """The exception to the rule: errors from a failed version are worse than a stable set under load."""
    is_half_up = 2 * rollout.stable.available >= max(1, rollout.replicas)
    return is_half_up and any(each.size and rollout.has_failed(each) for each in losers)


def _is_ready_for_traffic(replica_set: PodSet) -> bool:
    # While it is marked idle, a plan that was made earlier could still empty it.
    return IDLE_SINCE not in replica_set.metadata.annotations


def _too_few(replica_set: PodSet) -> Wait:
    return waits.TrafficBlocked(
        replica_set.name, f"its {replica_set.available} available pods would serve less"
    )


def _steer_live(rollout: ObservedRollout, service: Service) -> Steering:
    canary = rollout.canary
    stable = rollout.stable
    if rollout.is_own_stable:
        # It may still be served by pods that are not ours, as when a workload is replaced.
        is_too_early = pin_of(service) is None and stable.available < rollout.observed.limits.floor
        return Steering() if is_too_early else _pin_live(rollout, service, stable)
    if pin_of(service) == hash_of(canary):
        may_keep = rollout.weight == 100 or (rollout.observed.blocked_by and not rollout.is_aborted)
        if may_keep and canary.available:
            return _pin_live(rollout, service, canary)
        return _pin_live(rollout, service, stable)
    is_promoted = rollout.strategy.mode is Mode.BLUE_GREEN and rollout.weight == 100
    if not is_promoted or rollout.is_stopped or not rollout.replicas:
        return _pin_live(rollout, service, stable)
    forward = _pin_live(rollout, service, canary)
    if forward.actions:
        return forward
    return _pin_live(rollout, service, stable)._replace(waiting=forward.waiting)


def _pin_live(rollout: ObservedRollout, service: Service, target: PodSet) -> Steering:
    if hash_of(target) is None:
        return Steering()
    if pin_of(service) != hash_of(target):
        if not could_select(service, target):
            return Steering(waiting=[mismatch(service, target)])
        if not (_is_ready_for_traffic(target) and _may_pin(rollout, service, target)):
            return Steering(waiting=[_too_few(target)])
    return Steering(pin(rollout.observed, service, target, as_preview=False))


def _may_pin(rollout: ObservedRollout, service: Service, target: PodSet) -> bool:
    if target is not rollout.stable:
        return target.available > 0 and _least_gain(rollout, service, hash_of(target)) >= 0
    selected = selected_by(service, pin_of(service), rollout.observed.sets)
    losers = [each for each in rollout.observed.sets if each.name in selected]
    return _least_gain(rollout, service, hash_of(target)) >= 0 or _is_retreat(rollout, losers)


def _least_gain(rollout: ObservedRollout, service: Service, template_hash: str | None) -> int:
    """What pinning it to this hash, or unpinning it, would gain under any weight that the router may have."""
    sets = rollout.observed.sets
    before = selected_by(service, pin_of(service), sets)
    after = selected_by(service, template_hash, sets)
    return min(
        _gain(rollout, each, each._replace(selected=after)) for each in rollout.router.possible_splits(before)
    )


def _steer_former(rollout: ObservedRollout, service: Service, goal: int) -> Steering:
    """A Service that is no longer named selects every pod again, once that gives no version too much."""
    pinned = pinned_set(service, rollout.observed.sets)
    if pinned and rollout.has_failed(pinned):
        retreat = _pin_live(rollout, service, rollout.stable)
        if retreat.actions:
            return retreat
    too_large = _too_large_to_select(rollout, service, goal)
    if not too_large:
        return Steering([unpin(service, "the strategy no longer names it")])
    if rollout.weight == 100 and not rollout.is_stopped:
        best = rollout.canary
    else:
        best = rollout.stable
    move = _pin_live(rollout, service, best)
    if move.actions and _least_gain(rollout, service, hash_of(best)) > 0:
        return move
    why = f"it has more pods than it is allowed traffic for, which keeps the Service {service.name} pinned"
    return Steering(waiting=[waits.TrafficBlocked(each.name, why) for each in too_large])


def _too_large_to_select(rollout: ObservedRollout, service: Service, goal: int) -> list[PodSet]:
    """The sets that would get more traffic than they are allowed, if the Service were unpinned."""
    sets = rollout.observed.sets
    exempt = {rollout.stable.name, *selected_by(service, pin_of(service), sets)}
    if rollout.weight == 100:
        exempt.add(rollout.canary.name)
    # The weighted set cannot shrink, so waiting for that would leave a dead stable set with the traffic.
    is_no_worse = rollout.router.routing.weight == 100 or serves_more_unpinned(rollout, service)
    if rollout.router.weighted and weight_is_stuck(rollout) and is_no_worse:
        exempt.add(rollout.router.weighted.name)
    # The canary's pods are its share only in place, and only once the router sends it nothing besides.
    has_share = rollout.strategy.mode is Mode.BASIC_CANARY and rollout.router.weighted is not rollout.canary
    allowed = {rollout.canary.name: goal if has_share else 0}
    others = [each for each in sets if each.name not in exempt]
    return [each for each in others if max(each.size, each.status.replicas) > allowed.get(each.name, 0)]


def _safe_to_preview(rollout: ObservedRollout, wanted: PodSet) -> PodSet:
    """A gateway may be sending the canary's Service any share, until it is seen to have taken the route."""
    router = rollout.router
    stable = rollout.stable
    shown = pinned_set(rollout.services.preview, rollout.observed.sets) or stable
    is_taking_back = router.routing.weight == 0 and not router.routing.confirmed
    if rollout.routes.weighted and is_taking_back and _stable_can_take_over(rollout, shown):
        return stable
    return shown if rollout.routes.doubts and wanted is not stable else wanted


def _stable_can_take_over(rollout: ObservedRollout, shown: PodSet) -> bool:
    stable = rollout.stable
    needed = rollout.observed.limits.floor if shown.available else 0
    is_no_worse = stable.available >= max(1, needed)
    return rollout.is_selected(stable) and (is_no_worse or _is_retreat(rollout, [shown]))


def _steer_previews(rollout: ObservedRollout, target: PodSet) -> list[Action]:
    actions: list[Action] = []
    if rollout.router.is_idle:
        former = filter(is_preview, rollout.services.former)
        actions += [unpin(each, "the strategy no longer names it") for each in former]
    service = rollout.services.preview
    if service and hash_of(target) and could_select(service, target) and _is_ready_for_traffic(target):
        actions += pin(rollout.observed, service, target, as_preview=True)
    return actions


def allowed_weight(rollout: ObservedRollout) -> int:
    if rollout.strategy.mode is not Mode.ROUTED or rollout.is_own_stable:
        return 0
    if rollout.observed.blocked_by and not (rollout.is_aborted or rollout.is_approved):
        return rollout.router.weight_of(rollout.canary)
    return int(rollout.weight)


def _weigh(rollout: ObservedRollout) -> Steering:
    router = rollout.router
    canary = rollout.canary
    allowed = allowed_weight(rollout)
    if router.former and router.has_weight:
        former, routing = router.former
        return Steering(_store(former, evolve(routing, weight=0, confirmed=True), "another has its weight"))
    if router.former or router.lost:
        return Steering()
    # A router can reach no canary that has no pod, or whose Service is gone.
    is_reachable = canary.available and (rollout.services.preview or not rollout.strategy.canary_service)
    wanted = allowed if is_reachable else 0
    may_keep = wanted if router.weighted is canary else 0
    if router.weighted and router.routing.weight > may_keep:
        lowering = _lower(rollout, router.weighted, may_keep)
        # If the stable set cannot take a superseded canary's traffic, the new one may take it over directly.
        if lowering.actions or wanted < router.routing.weight:
            return lowering
    elif router.weighted and router.weighted is not canary:
        return Steering()  # Its weight of 0 has yet to be confirmed.
    if router.weight_of(canary) >= allowed or rollout.is_stopped or not rollout.replicas:
        return Steering()
    if any(isinstance(each, waits.TrafficBlocked) for each in rollout.obstacles):  # More pods would not help.
        return Steering()
    if canary.available:
        return _raise(rollout, wanted)
    return Steering(waiting=[_too_few(canary)])


def _lower(rollout: ObservedRollout, weighted: PodSet, weight: int) -> Steering:
    if _is_ready_for_traffic(rollout.stable) and _may_weigh(rollout, weighted, weight):
        return _set_weight(rollout, weighted, weight)
    return Steering(waiting=[_too_few(rollout.stable)])


def _raise(rollout: ObservedRollout, weight: int) -> Steering:
    canary = rollout.canary
    if rollout.obstacles or _safe_to_preview(rollout, canary) is not canary:
        return Steering()
    if weight < 100 and rollout.is_selected(canary):
        return Steering(waiting=[waits.TrafficBlocked(canary.name, "the live Service still selects it too")])
    if _is_ready_for_traffic(canary) and _may_weigh(rollout, canary, weight):
        return _set_weight(rollout, canary, weight)
    return Steering(waiting=[_too_few(canary)])


def _may_weigh(rollout: ObservedRollout, replica_set: PodSet, weight: int) -> bool:
    router = rollout.router
    stable = rollout.stable
    is_lowering = weight < router.weight_of(replica_set)
    for selected in rollout.live_selections:
        gain = _gain(
            rollout, router.traffic_split(selected), TrafficSplit(weight, replica_set.name, selected)
        )
        if is_lowering and stable.name in selected and _is_retreat(rollout, [replica_set]):
            continue
        # Traffic that has reached the stable set goes back to a superseded one only where that serves more.
        leaves_stable = is_lowering and replica_set is stable and stable.name not in selected
        if gain < 0 or (leaves_stable and gain == 0):
            return False
    return True


def _set_weight(rollout: ObservedRollout, replica_set: PodSet, weight: int) -> Steering:
    stored = read_annotation(Routing, replica_set, TRAFFIC) or Routing()
    serial = max(stored.serial, rollout.router.routing.serial) + 1
    routing = evolve(stored, weight=weight, serial=serial, confirmed=False)
    actions = _store(replica_set, routing, f"its weight goes from {stored.weight} to {weight}")
    return Steering(actions, reweighted_set=replica_set)


def confirm_weight(router: Router) -> list[Action]:
    """For a weight that a set still holds."""
    assert router.weighted
    confirmed = {TRAFFIC: write_annotation(evolve(router.routing, confirmed=True))}
    return writes.annotate(
        router.weighted, confirmed, f"the router has a weight of {router.routing.weight}", "GatePassed"
    )


def _store(replica_set: PodSet, routing: Routing, reason: str) -> list[Action]:
    return writes.annotate(replica_set, {TRAFFIC: write_annotation(routing)}, reason, "WeightSet")
