"""Which kinds a controller manages, and which it must watch for them."""

from collections.abc import Iterable
from itertools import chain

from reconcile.model.errors import InvalidInput, expected
from reconcile.model.kinds import (
    DAEMON_SET,
    JOB,
    POD,
    REPLICA_SET,
    ROUTE_KINDS,
    SERVICE,
    STATEFUL_SET,
    Kind,
    is_route,
)
from reconcile.releases.child_kinds import is_third_party
from reconcile.wire.converter import structure
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.custom import DECLARED
from reconcile.wire.kinds.table import is_custom, may_roll_as_deployment, spec_of_kind


class Scope:
    def __init__(self, kinds: Iterable[Kind | str]) -> None:
        if isinstance(kinds, str) or not isinstance(kinds, Iterable) or not (given := list(kinds)):
            raise expected("a list of the kinds to manage", kinds, "kinds")
        self.declared = [each for each in given if isinstance(each, Kind) and spec_of_kind(each) is DECLARED]
        self.catalogue = Catalogue(self.declared)
        self.managed = list(dict.fromkeys(self.catalogue.named(each) for each in given))
        for kind in self.managed:
            if not (kind.stages or self.catalogue.spec_of_kind(kind).set_kind):
                raise InvalidInput("kinds", f"{kind.name} is no workload, or is only read by another kind")
            if (kind.finalizer or kind.status) and not kind.stages:
                raise InvalidInput("kinds", f"{kind.name} has no `stages`, and so no `status` or `finalizer`")
        # For each managed kind, what none of its workloads can be planned without, and all that they read.
        self.essential = {kind: _essential(kind) for kind in self.managed}
        self.needs = {
            kind: _unique(self.essential[kind], kind.owns, _reads(kind), _explaining(kind))
            for kind in self.managed
        }
        self.watched = _unique(*self.needs.values())
        # The managed kinds that can have a strategy.
        self.with_routes = [
            kind for kind in self.managed if not kind.stages and spec_of_kind(kind).set_kind == REPLICA_SET
        ]
        # These are watched only once a strategy names one.
        self.on_demand = [
            kind for kind in ROUTE_KINDS.values() if self.with_routes and kind not in self.watched
        ]
        self.owned = {child for kind in self.managed for child in kind.owns}
        # Of these, only a release's own children matter.
        self.only_owned = self.owned.difference(*self.essential.values(), *map(_reads, self.managed))
        # Canaries use these, whoever owns them.
        self.only_owned -= {SERVICE, *ROUTE_KINDS.values()}


def check_namespaces(namespace: str | None, lease_namespace: str | None) -> None:
    for name, value in (("namespace", namespace), ("lease_namespace", lease_namespace)):
        if value is not None:
            check_name(structure(str, value, name), name)


def may_have_canaries(parent: Kind) -> bool:
    """Whether its children may be in lockstep, for which it reads and writes their ReplicaSets."""
    return any(map(may_roll_as_deployment, parent.owns))


def _essential(kind: Kind) -> tuple[Kind, ...]:
    if not kind.stages:
        return _unique([kind], spec_of_kind(kind).watched)
    judged_by_members = [child for child in kind.owns if not spec_of_kind(child).has_our_status]
    sets = [REPLICA_SET] if may_have_canaries(kind) else []
    return _unique([kind], *map(_essential, judged_by_members), sets)


def _explaining(parent: Kind) -> list[Kind]:
    """Sets and pods, which tell how a child stands, and Services, which tell which weights are a canary's."""
    kinds = []
    for child in parent.owns:
        row = spec_of_kind(child)
        if child in (JOB, STATEFUL_SET, DAEMON_SET):
            kinds.append(POD)
        elif may_roll_as_deployment(child) or not is_custom(child):
            kinds += filter(None, (row.set_kind, row.member_kind))
        if is_route(child) or is_third_party(child):
            kinds.append(SERVICE)
    return kinds


def _reads(kind: Kind) -> tuple[Kind, ...]:
    return _unique(kind.reads, *(child.reads for child in kind.owns))


def _unique(*groups: Iterable[Kind]) -> tuple[Kind, ...]:
    return tuple(dict.fromkeys(chain(*groups)))
