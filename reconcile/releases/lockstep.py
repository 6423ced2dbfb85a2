"""The canaries of one stage that pass their lockstep gates together, and are aborted together.

Only an abort of a child's own spreads. Those that followed it are retried once it is gone, so that one new
version, or one `retry`, of the child that failed starts them all again.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import REPLICA_SET
from reconcile.model.objects import Object
from reconcile.model.plan import Plan
from reconcile.model.policy import PolicyChoice
from reconcile.planners.deployment.progressive.operations import (
    LockstepPlace,
    abort,
    answer,
    lockstep_place,
    retry,
)
from reconcile.planners.policies import context_for
from reconcile.releases.children import Child
from reconcile.releases.stages import Stage
from reconcile.rules.context import Context

# It is stored with the abort, and so never changes.
_FOLLOWS = "in lockstep with "


class Partner(NamedTuple):
    workload: Deployment
    context: Context
    place: LockstepPlace
    has_present_manifest: bool

    @property
    def lacks_its_sets(self) -> bool:
        sets = self.context.index.controlled_by(Object, REPLICA_SET, self.workload)
        return self.has_present_manifest and self.workload.status.replicas > 0 and not sets

    @property
    def follows_an_abort(self) -> bool:
        return (self.place.aborted or "").startswith(_FOLLOWS)


def partners_in(
    stage: Stage, children: Sequence[Child], context: Context, policy: PolicyChoice
) -> list[Partner]:
    partners = []
    for child in children:
        if isinstance(workload := child.workload, Deployment):
            own_context = context_for(workload, context.index, context.now, policy)
            if place := lockstep_place(workload, own_context):
                partners.append(Partner(workload, own_context, place, child.need is None))
    if stage.at_once and stage.at_once < len(partners):
        problem = f"is {stage.at_once}, so its {len(partners)} children in lockstep would wait for ever"
        raise InvalidInput("at_once", problem, f"stage {stage.name}")
    return partners


def plan_lockstep(partners: Sequence[Partner], *, may_advance: bool) -> Iterator[Plan]:
    present = [each for each in partners if each.has_present_manifest]
    if failed := [each for each in present if each.place.aborted is not None and not each.follows_an_abort]:
        yield from _abort_all(present, f"{_FOLLOWS}{failed[0].workload.name}, which was aborted")
    elif may_advance and len(present) == len(partners):
        yield from _advance(partners)


def _abort_all(partners: Sequence[Partner], reason: str) -> Iterator[Plan]:
    for each in partners:
        with suppress(InvalidInput):  # It has completed, or will be aborted once it has started.
            yield abort(each.workload, each.context, reason)


def _advance(partners: Sequence[Partner]) -> Iterator[Plan]:
    """If the slowest has reached its second gate, anybody may pass a first or a second."""
    on_their_way = [each.place.reached for each in partners if each.place.reached < each.place.gates]
    slowest = min(on_their_way, default=math.inf)
    for each in partners:
        if each.follows_an_abort:
            yield retry(each.workload, each.context)
        elif each.place.open_gate and each.place.reached <= slowest:
            yield answer(each.workload, each.context, each.place.open_gate, passed=True, detail="")
