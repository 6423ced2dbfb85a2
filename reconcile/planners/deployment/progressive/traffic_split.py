"""Where requests go now, and how much of a load that serves.

The router sends its weight to one set. The rest goes to the sets that a live Service really selects: one if
it is pinned, all if it is not, and none if it names a set that has gone. Nothing here asks what the strategy
wants.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model.annotations import TRAFFIC, Outstanding, Routing
from reconcile.model.sets import PodSet
from reconcile.wire.annotations import read_annotation


class TrafficSplit(NamedTuple):
    weight: int
    weighted: str | None
    selected: frozenset[str]

    def among(self, sets: Sequence[PodSet]) -> "ReachablePods":
        weighted = sum(each.available for each in sets if each.name == self.weighted)
        return ReachablePods(
            self, weighted, sum(each.available for each in sets if each.name in self.selected)
        )


class ReachablePods(NamedTuple):
    """The available pods that requests reach: by the router's weight, and through the Service."""

    split: TrafficSplit
    weighted: int
    selected: int

    def served(self, load: int) -> int:
        """How much of a load of this many pods' worth finds an available pod, in hundredths."""
        split = self.split
        by_weight = min(100 * self.weighted, load * split.weight)
        spare = 100 * self.selected
        if split.weighted in split.selected:  # A pod that is reached both ways serves only once.
            spare -= by_weight
        return by_weight + min(spare, load * (100 - split.weight))

    def after_shrinking(self, replica_set: PodSet, size: int) -> "ReachablePods":
        lost = max(0, replica_set.available - size)
        weighted = self.weighted
        selected = self.selected
        if replica_set.name == self.split.weighted:
            weighted -= lost
        if replica_set.name in self.split.selected:
            selected -= lost
        return ReachablePods(self.split, weighted, selected)


class Router(NamedTuple):
    """What the caller's router was last asked, as the sets' annotations have it."""

    # The set that has a weight, or has yet to be seen to lose one.
    weighted: PodSet | None = None
    routing: Routing = Routing(confirmed=True)
    # A set from which that one took the weight over, with what it had.
    former: tuple[PodSet, Routing] | None = None
    # The uid of a set that was deleted while it had a weight.
    lost: str = ""
    # Whether a route that plans set is seen to lack the weight, whatever was once confirmed.
    is_in_doubt: bool = False

    @property
    def is_idle(self) -> bool:
        return not (self.weighted or self.lost)

    @property
    def has_weight(self) -> bool:
        """Whether the weight that was last asked for is known to be in force."""
        return self.routing.confirmed and not self.is_in_doubt

    @property
    def is_confirmed(self) -> bool:
        return self.has_weight and not (self.former or self.lost)

    def weight_of(self, replica_set: PodSet) -> int:
        return self.routing.weight if replica_set is self.weighted else 0

    def traffic_split(self, selected: frozenset[str]) -> TrafficSplit:
        """With the weight that was last asked for."""
        return TrafficSplit(self.routing.weight, self.weighted.name if self.weighted else None, selected)

    def possible_splits(self, selected: frozenset[str]) -> list[TrafficSplit]:
        """All that may be true. Until a weight is confirmed, the router may still have the one before."""
        possible = [self.traffic_split(selected)]
        if not self.has_weight:
            possible.append(TrafficSplit(0, None, selected))
            if self.former:
                possible.append(TrafficSplit(self.former[1].weight, self.former[0].name, selected))
        return possible


def router_of(sets: Sequence[PodSet], outstanding: Outstanding) -> Router:
    stored = [(each, read_annotation(Routing, each, TRAFFIC)) for each in sets]
    holders = [(each, routing) for each, routing in stored if routing and routing.holds_traffic]
    holders.sort(key=lambda holder: -holder[1].serial)
    if holders:
        return Router(*holders[0], former=holders[1] if len(holders) > 1 else None)
    is_there = any(each.metadata.uid == outstanding.weighted for each in sets)
    return Router(lost="" if is_there else outstanding.weighted)


def least_size(replica_set: PodSet, goal: int, reachable: Sequence[ReachablePods], floor: int) -> int:
    """How near to its goal a set may shrink without lowering what is served."""

    def is_safe(size: int) -> bool:
        return all(
            each.after_shrinking(replica_set, size).served(floor) >= each.served(floor) for each in reachable
        )

    return goal + bisect_left(range(goal, replica_set.size), True, key=is_safe)
