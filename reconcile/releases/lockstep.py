"""The canaries of one stage that pass their lockstep gates together, and are aborted together.

It goes by where each partner stands now. If the slowest has reached its second gate, anybody may pass a first
or a second. But nobody passes while one's canary is down, or while one that takes no steps is not done.

Only an abort of a child's own spreads. The record names those that followed it. They are retried once it is
gone, so that one new version, or one `retry`, of the child that failed starts them all again.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from reconcile.model.actions import Action
from reconcile.model.annotations import MANIFEST
from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput
from reconcile.model.kinds import REPLICA_SET
from reconcile.model.objects import Object, Ref
from reconcile.model.plan import Plan
from reconcile.planners.deployment.progressive.operations import (
    LockstepProgress,
    abort_under_way,
    answer,
    lockstep_progress,
    retry,
)
from reconcile.planners.policies import context_for
from reconcile.releases.children import Child
from reconcile.releases.observed import ObservedRelease, ObservedStage
from reconcile.rules.context import Context
from reconcile.wire.templates.digest import digest


class LockstepPlan(NamedTuple):
    actions: list[Action]
    guards: list[Ref]
    followers: list[str]


class _Partner(NamedTuple):
    child: Child
    workload: Deployment
    context: Context
    progress: LockstepProgress

    @property
    def abort_id(self) -> str:
        return digest(self.workload.metadata.annotations.get(MANIFEST), self.progress.attempt)

    @property
    def is_aborted(self) -> bool:
        return self.progress.aborted is not None

    @property
    def holds_the_others(self) -> bool:
        if self.child.is_healthy or not self.workload.spec.replicas:
            return False
        return self.progress.is_canary_down or self.progress.takes_no_steps


class Lockstep:
    def __init__(self, release: ObservedRelease, stage: ObservedStage) -> None:
        wanted = [each for each in stage.children if each.takes_lockstep]
        at_once = stage.wanted.at_once
        if at_once and at_once < len(wanted):
            problem = f"is {at_once}, so its {len(wanted)} children in lockstep would wait for ever"
            raise InvalidInput("at_once", problem, f"stage {stage.wanted.name}")
        # These include the outdated, whose aborts must not be forgotten meanwhile.
        self._partners = list(filter(None, (_partner(release, each) for each in wanted)))
        self._present = [each for each in self._partners if each.child.has_manifest]
        self._is_whole = len(self._present) == len(wanted)
        self._followers = [each for each in self._partners if self._follows(release, each)]

    @property
    def lacks_sets(self) -> bool:
        return any(
            each.workload.status.replicas
            and not each.context.index.controlled_by(Object, REPLICA_SET, each.workload)
            for each in self._present
        )

    def is_held(self, child: Child) -> bool:
        """Whether it only waits for its partners."""
        return any(
            each.child is child
            and (each in self._followers or (each.progress.open_gate and not each.holds_the_others))
            for each in self._present
        )

    def plan(self, *, may_advance: bool) -> LockstepPlan:
        followers = list(self._followers)
        failed = [each for each in self._present if each.is_aborted and each not in followers]
        plans: list[Plan] = []
        if failed:
            for partner, plan in self._abort_all(_reason_to_follow(failed[0])):
                followers.append(partner)
                plans.append(plan)
        elif may_advance and self._is_whole:
            plans = [each for each in self._advance() if each.actions]
        guards = [ref for each in plans for ref in each.guards]
        if plans:  # What is done to one rests on where all the others were seen to stand.
            guards += [each.progress.canary.ref for each in self._present if each.progress.canary]
        actions = [action for each in plans for action in each.actions]
        return LockstepPlan(actions, guards, [each.abort_id for each in followers])

    def _follows(self, release: ObservedRelease, partner: _Partner) -> bool:
        if release.stored is None:  # As in an abort that 0.3.0 stored, its reason is then all that tells.
            return any(partner.progress.aborted == _reason_to_follow(each) for each in self._partners)
        return partner.is_aborted and partner.abort_id in release.stored.followers

    def _abort_all(self, reason: str) -> Iterator[tuple[_Partner, Plan]]:
        for each in self._present:
            with suppress(InvalidInput):  # It has completed, or will be aborted once it has started.
                plan = abort_under_way(each.workload, each.context, reason)
                if plan.actions:
                    yield each, plan

    def _advance(self) -> Iterator[Plan]:
        places = [each.progress for each in self._present]
        slowest = min((each.reached for each in places if each.reached < each.gates), default=math.inf)
        may_pass = not any(each.holds_the_others for each in self._present)
        for each in self._present:
            if each in self._followers:
                yield retry(each.workload, each.context)
            elif may_pass and each.progress.open_gate and each.progress.reached <= slowest:
                yield answer(each.workload, each.context, each.progress.open_gate, passed=True, detail="")


def _partner(release: ObservedRelease, child: Child) -> _Partner | None:
    given = release.given
    if not isinstance(child.workload, Deployment):
        return None
    try:
        context = context_for(child.workload, given.index, given.now, given.policy)
        progress = lockstep_progress(child.workload, context)
    except InvalidInput:  # It holds the others, and its own controller says why.
        return None
    return _Partner(child, child.workload, context, progress)


def _reason_to_follow(failed: _Partner) -> str:
    return f"in lockstep with {failed.workload.name}, which was aborted"
