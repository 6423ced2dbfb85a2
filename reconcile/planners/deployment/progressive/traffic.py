"""Where traffic goes: the Services' selectors, and the weight that the router is asked for.

At the end of a routed rollout the order is: a weight of 100, the mark, the main Service, a weight of 0.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from attrs import evolve

from reconcile.model.actions import Action, Update
from reconcile.model.annotations import IDLE_SINCE, SELECTED_BY, TRAFFIC, Routing
from reconcile.model.kinds import SERVICE
from reconcile.model.services import Service
from reconcile.model.sets import PodSet
from reconcile.model.strategy import Mode, Traffic
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.progressive.roles import Canary, hash_of
from reconcile.rules import writes
from reconcile.wire.annotations import read_annotation, write_annotation


class Steering(NamedTuple):
    actions: Sequence[Action]
    # Whether all is as it should be, and confirmed.
    is_settled: bool
    sets_weight: bool


def steer(rollout: Canary, goal: int) -> Steering:
    main, side = rollout.strategy.stable_service, rollout.strategy.canary_service
    wanted_main, wanted_side = _main_wanted(rollout), canary_service_target(rollout, goal)
    actions = [*_select(rollout, main, _main_now(rollout, wanted_main)), *_select(rollout, side, wanted_side)]
    weighing = _weigh(rollout)
    weighted, stored = rollout.weighted_set or (rollout.canary, Routing(confirmed=True))
    is_routed = stored.confirmed and stored.weight == _weight_wanted(rollout, weighted)
    is_selected = rollout.selects(main, wanted_main) and rollout.selects(side, wanted_side)
    return Steering(
        [*actions, *weighing], is_routed and is_selected and not (actions or weighing), bool(weighing)
    )


def canary_service_target(rollout: Canary, goal: int) -> PodSet:
    if rollout.weighted_set:
        return rollout.weighted_set[0]
    canary, side = rollout.canary, rollout.strategy.canary_service
    is_shown = rollout.selected_by(side) is canary or (canary.available >= goal and not rollout.is_paused)
    return canary if goal and is_shown else rollout.stable


def traffic_of(rollout: Canary, goal: int) -> Traffic | None:
    if rollout.strategy.mode is not Mode.ROUTED and not rollout.weighted_set:
        return None
    return Traffic(
        rollout.weighted_set[1].weight if rollout.weighted_set else 0,
        hash_of(canary_service_target(rollout, goal)),
        hash_of(rollout.stable),
    )


def release_services(observed: ObservedDeployment) -> list[Action]:
    """Take our selector key and annotation off the Services that are no longer named."""
    named = (observed.strategy.stable_service, observed.strategy.canary_service) if observed.strategy else ()
    ours = sorted(
        observed.context.index.controlled_by(Service, SERVICE, observed.deployment), key=attrgetter("name")
    )
    return [
        _pin(service, None, None, "the strategy no longer names it")
        for service in ours
        if service.name not in named
    ]


def _main_wanted(rollout: Canary) -> PodSet:
    is_promoted = (
        rollout.strategy.mode is Mode.BLUE_GREEN and rollout.weight == 100 and not rollout.weighted_set
    )
    return rollout.canary if is_promoted else rollout.stable


def _main_now(rollout: Canary, wanted: PodSet) -> PodSet | None:
    """What the main Service may select at this moment."""
    present = rollout.selected_by(rollout.strategy.stable_service)
    if present is wanted or (wanted is not rollout.stable and rollout.may_take(100)):
        return wanted
    # It selects every pod, so the sooner it is pinned the better, once there is a set to pin it to.
    if present is None:
        is_up = rollout.stable.available >= rollout.observed.limits.floor and (
            rollout.stable.available or not rollout.replicas
        )
        return rollout.stable if is_up or not rollout.is_own_stable else None
    return rollout.stable if rollout.may_take_over(present) else present


def _select(rollout: Canary, name: str | None, replica_set: PodSet | None) -> list[Action]:
    service, uid = rollout.services.get(name or ""), rollout.observed.deployment.metadata.uid
    if (
        not (service and replica_set and hash_of(replica_set))
        or IDLE_SINCE in replica_set.metadata.annotations
    ):
        return []
    if rollout.selects(name, replica_set) and service.metadata.annotations.get(SELECTED_BY) == uid:
        return []
    role = "the stable set" if replica_set is rollout.stable else "the new set"
    return [
        _pin(
            service,
            hash_of(replica_set),
            uid,
            f"it selects {replica_set.name}, {role}, which has {replica_set.available} available",
        )
    ]


def _pin(service: Service, template_hash: str | None, uid: str | None, reason: str) -> Update:
    patch = {
        "metadata": {"annotations": {SELECTED_BY: uid}},
        "spec": {"selector": {POD_TEMPLATE_HASH: template_hash}},
    }
    return writes.update(service, patch, reason, "ServiceSwitched")


def _weight_wanted(rollout: Canary, replica_set: PodSet) -> int:
    is_routed = (
        rollout.strategy.mode is Mode.ROUTED and replica_set is rollout.canary and not rollout.is_own_stable
    )
    return int(rollout.weight) if is_routed else 0


def _weigh(rollout: Canary) -> list[Action]:
    """Another set's traffic must be back, and confirmed to be, before the canary gets any."""
    replica_set = rollout.weighted_set[0] if rollout.weighted_set else rollout.canary
    stored, wanted = (
        read_annotation(Routing, replica_set, TRAFFIC) or Routing(),
        _weight_wanted(rollout, replica_set),
    )
    if wanted > stored.weight:
        may_move = rollout.selects(rollout.strategy.canary_service, replica_set) and rollout.may_take(wanted)
    else:
        may_move = (
            wanted < stored.weight
            and rollout.selects(rollout.strategy.stable_service, rollout.stable)
            and rollout.may_take_over(replica_set)
        )
    if not may_move:
        return []
    routing = evolve(stored, weight=wanted, serial=stored.serial + 1, confirmed=False)
    return writes.annotate(
        replica_set,
        {TRAFFIC: write_annotation(routing)},
        f"its weight goes from {stored.weight} to {wanted}",
        "WeightSet",
    )
