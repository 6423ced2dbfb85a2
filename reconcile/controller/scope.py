"""Which kinds a controller manages, and which it must watch for them."""

from collections.abc import Iterable
from itertools import chain

from reconcile.model.errors import InvalidInput, expected
from reconcile.model.kinds import (
    CLUSTER,
    DEPLOYMENT_CONFIG,
    IMAGE_STREAM,
    MACHINE_DEPLOYMENT,
    NODE,
    OPENSHIFT_MACHINE_SET,
    REPLICA_SET,
    SERVICE,
    Kind,
    in_version,
)
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import DECLARED
from reconcile.wire.kinds.table import may_roll_as_deployment, spec_of_kind

_RELATED = {DEPLOYMENT_CONFIG: IMAGE_STREAM, OPENSHIFT_MACHINE_SET: NODE}


class Scope:
    def __init__(self, kinds: Iterable[Kind | str]) -> None:
        if isinstance(kinds, str) or not isinstance(kinds, Iterable) or not (given := list(kinds)):
            raise expected("a list of the kinds to manage", kinds, "kinds")
        self.declared = [each for each in given if isinstance(each, Kind) and spec_of_kind(each) is DECLARED]
        catalogue = Catalogue(self.declared)
        self.managed = [catalogue.named(each) for each in given]
        for kind in self.managed:
            if not (kind.stages or catalogue.spec_of_kind(kind).set_kind):
                raise InvalidInput("kinds", f"{kind.name} is no workload, or is only read by another kind")
        # For each managed kind, all that its plans read.
        self.needs = {kind: _needs(kind) for kind in self.managed}
        self.watched = list(dict.fromkeys(chain.from_iterable(self.needs.values())))


def owned_kinds(kind: Kind) -> tuple[Kind, Kind]:
    """Those of its sets and of their members."""
    row = spec_of_kind(kind)
    assert row.set_kind
    assert row.member_kind
    return row.set_kind, row.member_kind


def may_have_canaries(parent: Kind) -> bool:
    """Whether its children may be in lockstep, for which it reads and writes their ReplicaSets."""
    return any(map(may_roll_as_deployment, parent.owns))


def _needs(kind: Kind) -> tuple[Kind, ...]:
    if kind.stages:
        reads = [read for child in kind.owns for read in _needed_to_judge(child)]
        return tuple(dict.fromkeys((kind, *kind.owns, *reads, *[REPLICA_SET] * may_have_canaries(kind))))
    related = in_version(CLUSTER, kind.api_version) if kind.resource == MACHINE_DEPLOYMENT.resource else None
    related = related or (SERVICE if kind.derive else _RELATED.get(kind, SERVICE))
    return tuple(dict.fromkeys((kind, *owned_kinds(kind), related, *kind.reads)))


def _needed_to_judge(child: Kind) -> tuple[Kind, ...]:
    """Any other workload's status tells how far its rollout has come."""
    return _needs(child) if child == OPENSHIFT_MACHINE_SET else child.reads
