"""Setting the Gateway API's routes, so that plans answer their own `route` gate.

`traffic` decides the weight, and a set's annotation holds it. Each plan writes that weight to every route
that lacks it, so one that somebody resets comes back. Until each has it, and its gateways have accepted that,
the weight is *in doubt*: no step passes, the weighted set does not shrink, and the canary's Service goes to
no new set.

The workload's `outstanding` names the routes that have a weight, so that it is taken back from one that the
strategy no longer names.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import WeightedRoute
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import ROUTE_KINDS, SERVICE
from reconcile.model.objects import Object
from reconcile.model.services import Service
from reconcile.model.strategy import Mode
from reconcile.model.unreadable import NeedsUnreadable
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.progressive.roles import ObservedRollout, Routes, outstanding_of
from reconcile.planners.deployment.progressive.services import pin_of, selected_by
from reconcile.planners.deployment.progressive.traffic import allowed_weight, weight_is_stuck
from reconcile.rules import writes
from reconcile.rules.gateway import Split, acceptance_of, rules_in, splits_in
from reconcile.waits import Wait, listed


class _Sighting(NamedTuple):
    """One route as it was observed."""

    route: Object | None = None
    splits: Sequence[Split] = ()
    # Why it cannot be read.
    error: str | None = None
    # Why nothing tells whether it is there.
    why_unlisted: str | None = None

    @property
    def is_missing(self) -> bool:
        return not (self.route or self.error or self.why_unlisted)


def with_routes(rollout: ObservedRollout) -> ObservedRollout:
    observed = rollout.observed
    is_routed = observed.strategy is not None and observed.strategy.mode is Mode.ROUTED
    earlier = outstanding_of(observed.deployment).routes
    if not (earlier or (is_routed and rollout.strategy.routes)):
        return rollout
    # Another workload's Services are not ours to weigh.
    if any(isinstance(each, waits.NameTaken) for each in rollout.services.obstacles):
        return rollout

    named = _named_by(observed)
    seen = {each: _look_up(observed, each) for each in (*named, *earlier)}
    if is_routed:
        why_not_ours = _why_not_ours(observed, named, seen)
    else:
        why_not_ours = _why_unobserved(earlier, seen)
    ours = () if why_not_ours else named
    # Without a routed strategy, or beside a sick stable set, it is for `traffic` to take the weight back.
    has_moved_on = is_routed and not weight_is_stuck(rollout)
    weight = rollout.router.routing.weight
    weights = dict.fromkeys([*ours, *earlier], weight)
    if has_moved_on:
        weights |= {each: 0 for each in earlier if each not in named}

    doubts = {each: _doubt(each, seen[each], weights[each]) for each in weights}
    routes = Routes(
        answers_gate=not why_not_ours and (bool(ours) or not is_routed),
        why_not_ours=why_not_ours if rollout.strategy.routes or not is_routed else None,
        actions=_writes(weights, seen),
        weighted=[each for each in weights if each in named or weights[each] or not is_routed],
        doubts={each: doubt for each, doubt in doubts.items() if doubt},
        observed=[each.route for each in seen.values() if each.route],
    )
    # A route stops neither a first version nor a workload at rest.
    is_at_stake = not (rollout.router.is_idle and (rollout.is_own_stable or rollout.is_aborted))
    router = rollout.router._replace(is_in_doubt=is_at_stake and bool(routes.doubts))
    obstacles = list(rollout.obstacles)
    if not (rollout.is_own_stable or rollout.is_aborted):
        obstacles += _obstacles(rollout, {each: seen[each] for each in ours})
    return rollout._replace(router=router, routes=routes, obstacles=obstacles)


def take_weights_back(observed: ObservedDeployment) -> list[Action]:
    """For a workload that is being deleted."""
    earlier = outstanding_of(observed.deployment).routes
    return _writes(dict.fromkeys(earlier, 0), {each: _look_up(observed, each) for each in earlier})


def weight_in_routes(rollout: ObservedRollout) -> tuple[Fraction, frozenset[str]] | None:
    """The percentage that its first route sends to the canary's Service, and the sets which that selects."""
    observed = rollout.observed
    namespace = observed.deployment.metadata.namespace
    for named in (*_named_by(observed), *outstanding_of(observed.deployment).routes):
        for split in _look_up(observed, named).splits:
            service = observed.context.index.get(Service, SERVICE, namespace, named.canary)
            if service:
                selected = selected_by(service, pin_of(service), observed.sets)
            else:
                selected = frozenset()
            return 100 * split.share, selected
    return None


def _named_by(observed: ObservedDeployment) -> list[WeightedRoute]:
    strategy = observed.strategy
    if not (strategy and strategy.routes and strategy.stable_service and strategy.canary_service):
        return []
    if strategy.routes.namespace not in (None, observed.deployment.metadata.namespace):
        return []
    return [
        WeightedRoute(kind=kind, name=name, stable=strategy.stable_service, canary=strategy.canary_service)
        for kind, name in strategy.routes.names
    ]


def _look_up(observed: ObservedDeployment, named: WeightedRoute) -> _Sighting:
    namespace = observed.deployment.metadata.namespace
    try:
        route = observed.context.index.get(Object, ROUTE_KINDS[named.kind], namespace, named.name)
    except NeedsUnreadable as error:
        return _Sighting(error=str(error))
    except InvalidInput as error:
        return _Sighting(why_unlisted=str(error.__cause__))
    try:
        rules = rules_in(route.extra.thaw()) if route else []
        return _Sighting(route, splits_in(rules, namespace, named.stable, named.canary))
    except InvalidInput as error:
        return _Sighting(route, error=str(error))


def _why_not_ours(
    observed: ObservedDeployment, named: list[WeightedRoute], seen: dict[WeightedRoute, _Sighting]
) -> str | None:
    assert observed.strategy
    strategy = observed.strategy
    if strategy.routes is None:
        return None
    if strategy.routes.others:
        return f"trafficRouting also has {listed(strategy.routes.others)}, which plans cannot set"
    if not strategy.routes.names:
        return "trafficRouting names no httpRoute and no grpcRoute"
    if not (strategy.stable_service and strategy.canary_service):
        return "the strategy lacks stableService or canaryService"
    if not named:
        return "trafficRouting names routes of another namespace"
    missing = [each for each in named if seen[each].is_missing]
    if missing:
        return f"{missing[0]} was not observed"
    return _why_unobserved(named, seen)


def _why_unobserved(routes: Sequence[WeightedRoute], seen: dict[WeightedRoute, _Sighting]) -> str | None:
    unlisted = [each for each in routes if seen[each].why_unlisted]
    if not unlisted:
        return None
    return f"{unlisted[0]} was not observed: {seen[unlisted[0]].why_unlisted}"


def _doubt(named: WeightedRoute, sighting: _Sighting, weight: int) -> str | None:
    if sighting.error:
        return f"{named} cannot be read: {sighting.error}"
    if sighting.route is None:  # One that is gone sends no requests. One that is unlisted is the caller's.
        return f"{named} is not there" if weight and sighting.is_missing else None
    if (weight and not sighting.splits) or not all(each.has(_share(weight)) for each in sighting.splits):
        return f"{named} does not have the weight {weight}"
    acceptance = acceptance_of(sighting.route)
    if acceptance.refusal:
        return f"{named} is refused: {acceptance.refusal}"
    if acceptance.is_accepted:
        return None
    return f"no gateway has yet accepted {named} with the weight {weight}"


def _obstacles(rollout: ObservedRollout, seen: dict[WeightedRoute, _Sighting]) -> Iterator[Wait]:
    for named, sighting in seen.items():
        if why := _why_unfit(named, sighting, allowed_weight(rollout)):
            yield waits.TrafficBlocked(rollout.canary.name, f"{named} {why}")


def _why_unfit(named: WeightedRoute, sighting: _Sighting, weight: int) -> str | None:
    if sighting.error or sighting.route is None:
        return f"cannot be read: {sighting.error}"
    acceptance = acceptance_of(sighting.route)
    if acceptance.refusal:
        return f"is refused: {acceptance.refusal}"
    if acceptance.unresolved:
        return f"has a reference that is not resolved: {acceptance.unresolved}"
    if not sighting.splits:
        return f"has no rule with both the Services {named.stable} and {named.canary}"
    for split in sighting.splits:
        if split.rounds_to_nothing(_share(weight)):
            return f"gives the Services {split.total} in all, of which {weight}% is 0: use larger weights"
    return None


def _writes(weights: dict[WeightedRoute, int], seen: dict[WeightedRoute, _Sighting]) -> list[Action]:
    """One for each route, which may be named with two pairs of Services."""
    actions: list[Action] = []
    for route in dict.fromkeys(seen[each].route for each in weights):
        pairs = [each for each in weights if seen[each].route == route and not seen[each].error]
        if route is None or not pairs:
            continue
        rules = rules_in(route.extra.thaw())
        for named in reversed(pairs):
            for split in splits_in(rules, route.metadata.namespace, named.stable, named.canary):
                split.give(_share(weights[named]))
        if rules != rules_in(route.extra.thaw()):
            reason = f"the Service {pairs[0].canary} is to have a weight of {weights[pairs[0]]}"
            actions.append(writes.update(route, {"spec": {"rules": rules}}, reason, "RouteUpdated"))
    return actions


def _share(weight: int) -> Fraction:
    return Fraction(weight, 100)
