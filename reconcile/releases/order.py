"""Whose turn it is, and what a stage waits for. Order holds back new versions, and nothing else.

Under `at_once`, each child that is missing or not healthy takes a place, and gets a new version first. Say
that v2 is stuck in zone b, and v3 comes. In zone a it would put two zones at risk, and waiting for b would
keep the fix out for ever. So it goes to b.
"""

from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.kinds import REPLICA_SET, is_route
from reconcile.model.objects import Key, Ref
from reconcile.model.plan import causes_first
from reconcile.releases.causes import cause_of, port_holder
from reconcile.releases.children import Child
from reconcile.releases.lockstep import Lockstep
from reconcile.releases.observed import ObservedRelease, ObservedStage
from reconcile.releases.readiness import Phase
from reconcile.releases.routes import holds_a_canary_up
from reconcile.releases.writing import writes_for
from reconcile.waits import Wait

# Those that are at risk already go before one that may only be short of the pods that it was just asked for.
_FIRST_IN_LINE = (
    Phase.FAILED,
    Phase.ROLLING,
    Phase.UNREPORTED,
    Phase.UNSEEN,
    Phase.MISSING,
    Phase.SICK,
    Phase.DONE,
)
# To explain a child takes its sets and pods, and `Ready` names only one.
_MOST_EXPLAINED = 10
_WAY_OUT = "it keeps the new version from the others: mend it, or take it out of the stage"


class StagePlan(NamedTuple):
    actions: list[Action]
    guards: list[Ref]
    # The aborts that only follow another's in lockstep.
    followers: list[str]
    # Empty once the stage is done, and before it is due.
    waiting: list[Wait]


def plan_stage(release: ObservedRelease, stage: ObservedStage, *, is_due: bool) -> StagePlan:
    """Before it `is_due`, its children are only repaired, resized, or aborted together."""
    turn = _whose_turn(stage) if is_due else _routes_that_cannot_wait(release, stage)
    written = {
        child.wanted.ref.key: writes_for(release, child, has_turn=child.wanted.ref.key in turn)
        for child in stage.children
    }
    lockstep = Lockstep(release, stage)
    steering = lockstep.plan(may_advance=is_due)
    actions = [action for each in written.values() for action in each] + steering.actions
    waiting = _waits_of(release, stage, written, lockstep) if is_due else []
    return StagePlan(actions, steering.guards, steering.followers, waiting)


def _whose_turn(stage: ObservedStage) -> set[Key]:
    outdated = [each for each in stage.children if not each.has_manifest]
    at_once = stage.wanted.at_once
    if at_once is None:
        return {each.wanted.ref.key for each in outdated}
    taken = sum(each.has_manifest and (bool(each.drift) or not each.is_healthy) for each in stage.children)
    in_line = sorted(outdated, key=lambda each: _FIRST_IN_LINE.index(each.progress.phase))
    # One that its controller has yet to see may only have been resized, so it takes its place and waits.
    placed = in_line[: max(0, at_once - taken)]
    return {each.wanted.ref.key for each in placed if each.progress.phase is not Phase.UNSEEN}


def _routes_that_cannot_wait(release: ObservedRelease, stage: ObservedStage) -> set[Key]:
    routes = [each for each in stage.children if is_route(each.wanted.ref.kind) and not each.has_manifest]
    return {
        each.wanted.ref.key
        for each in routes
        if holds_a_canary_up(each.wanted.manifest.thaw(), each.live, release.given.index)
    }


def _waits_of(
    release: ObservedRelease, stage: ObservedStage, written: dict[Key, list[Action]], lockstep: Lockstep
) -> list[Wait]:
    """One for each child that is not done, unless it only waits for another."""
    is_holding_others = stage.wanted.at_once is not None and any(
        each.is_healthy and not each.has_manifest for each in stage.children
    )
    waiting: list[Wait] = []
    # Whoever waits at a lockstep gate is not the one to look at.
    for child in sorted(stage.children, key=lockstep.is_held):
        if child.obstacle:
            waiting.append(child.obstacle)
        elif actions := written[child.wanted.ref.key]:
            detail = port_holder(release, child) or f"it is to be written, since {actions[-1].reason}"
            waiting.append(child.wanted.pending(detail))
        elif not child.is_healthy and child.live:
            cause = cause_of(release, child) if len(waiting) < _MOST_EXPLAINED else None
            waiting.append(_wait_for(child, cause, is_holding_others=is_holding_others))
    if waiting and lockstep.lacks_sets:
        return [waits.SetsUnseen(REPLICA_SET.name), *causes_first(waiting)]
    return causes_first(waiting)


def _wait_for(child: Child, cause: str | None, *, is_holding_others: bool) -> Wait:
    phase = child.progress.phase
    details = [cause, str(child.progress)]
    if is_holding_others and (cause or phase in (Phase.FAILED, Phase.SICK)):
        details.append(_WAY_OUT)
    detail = "; ".join(filter(None, details))
    has_failed = child.has_manifest and phase is Phase.FAILED
    if has_failed:
        return child.wanted.failed(detail)
    return child.wanted.pending(detail)
