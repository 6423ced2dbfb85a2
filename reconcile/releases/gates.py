"""The gate after a stage. The later stages, and pruning, wait for it.

    it is        while                                                       and the record has
    not needed   the stage has only manifests of the last completed release
    closed       the stage is not done
    open         nobody has answered it, and its time has not passed         it in `gates`, with its id
    passed                                                                   its manifests in `passed`
    failed       nobody has asked for a retry                                it as the `failure`

A gate is for the manifests that its stage has, so with another manifest it is closed again. A failure stops
every stage. It outlasts its stage too, or taking the first zone out would let the version into the second.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from attrs import evolve

from reconcile.model.annotations import GateFailure, GateRecord, ReleaseRecord
from reconcile.model.frozen import Document
from reconcile.model.strategy import CanaryStep, Gate
from reconcile.releases.manifests import WantedStage
from reconcile.releases.observed import ObservedRelease, ObservedStage
from reconcile.releases.readiness import Phase, Progress
from reconcile.wire.templates.digest import digest


class Approval(NamedTuple):
    """Where a stage's gate stands once this plan is sent."""

    stage: WantedStage
    is_needed: bool = True
    has_passed: bool = False
    record: GateRecord | None = None

    @property
    def holds_later_stages(self) -> bool:
        return self.is_needed and not self.has_passed

    @property
    def gate(self) -> Gate | None:
        """While it is open."""
        step = self.stage.gate
        if step is None or self.record is None:
            return None
        until = _end_of(step, self.record)
        return Gate(
            self.record.id, step.key, Document(step.body), self.record.since, until, step=step.position
        )


def approval_id(stage: str, manifests: tuple[str, ...]) -> str:
    """What `passed` has of a gate."""
    return digest(stage, manifests)


def is_unapproved(stage: WantedStage, record: ReleaseRecord) -> bool:
    has_passed = approval_id(stage.name, stage.manifests) in record.passed
    return stage.gate is not None and not (has_passed or set(record.completed).issuperset(stage.manifests))


def standing_failure(release: ObservedRelease) -> GateFailure | None:
    failure = release.record.failure
    if failure is None or release.completed.issuperset(each.wanted.digest for each in release.children):
        return None
    namesakes = [each.wanted for each in release.stages if each.wanted.name == failure.stage]
    has_another_manifest = any(not set(failure.manifests).issuperset(each.manifests) for each in namesakes)
    return None if has_another_manifest else failure


def approval_of(release: ObservedRelease, stage: ObservedStage, *, is_done: bool) -> Approval:
    wanted = stage.wanted
    step = wanted.gate
    if step is None or release.completed.issuperset(wanted.manifests):
        return Approval(wanted, is_needed=False)
    if approval_id(wanted.name, wanted.manifests) in release.record.passed:
        return Approval(wanted, has_passed=True)
    stored = _stored_gate(release, wanted)
    if stored is None and release.record.first and not _has_something_to_protect(release, step):
        return Approval(wanted, is_needed=False)

    may_go_on = is_done and not release.given.is_paused
    if stored is None or stored.step != _digest_of(step) or _has_fallen_ill(stage, stored):
        record = _opened(release, stage, step) if may_go_on else None
        return Approval(wanted, record=record)
    end = _end_of(step, stored)
    if may_go_on and end and end <= release.given.now:
        return Approval(wanted, has_passed=True)
    return Approval(wanted, record=_following_sizes(stage, stored))


def _stored_gate(release: ObservedRelease, stage: WantedStage) -> GateRecord | None:
    named = (each for each in release.record.gates if each.stage == stage.name)
    return next((each for each in named if each.manifests == stage.manifests), None)


def _has_something_to_protect(release: ObservedRelease, step: CanaryStep) -> bool:
    """A first release that never quite completed may have served for months."""
    later = [child for stage in release.stages[step.position + 1 :] for child in stage.children]
    return any(each.is_healthy and not (each.has_manifest or each.wanted.is_kept) for each in later)


def _opened(release: ObservedRelease, stage: ObservedStage, step: CanaryStep) -> GateRecord:
    meta = release.given.parent.metadata
    counts = [each.available for each in _progress_in_order(stage)]
    return GateRecord(
        stage=stage.wanted.name,
        manifests=stage.wanted.manifests,
        step=_digest_of(step),
        # Only one write succeeds at each resourceVersion, so no id recurs, even if the record is lost.
        id=f"{meta.uid}/{meta.resource_version}/stage-{step.position}",
        kind=step.key,
        since=release.given.now,
        available=() if step.seconds is None else tuple(counts),
    )


def _has_fallen_ill(stage: ObservedStage, stored: GateRecord) -> bool:
    """A child that has just been asked for more pods is not available either, but it has lost none."""
    for progress, before in zip(_progress_in_order(stage), stored.available, strict=False):
        is_unwell = progress.phase in (Phase.MISSING, Phase.ROLLING, Phase.SICK)
        if progress.phase is Phase.FAILED or (is_unwell and progress.available < before):
            return True
    return False


def _following_sizes(stage: ObservedStage, stored: GateRecord) -> GateRecord:
    """A child that has shrunk since has not lost the pods that it may later be asked for again."""
    pairs = zip(_progress_in_order(stage), stored.available, strict=False)
    counts = [min(before, each.size) if each.phase is Phase.DONE else before for each, before in pairs]
    return evolve(stored, available=tuple(counts))


def _progress_in_order(stage: ObservedStage) -> list[Progress]:
    return [each.progress for each in sorted(stage.children, key=lambda each: each.wanted.digest)]


def _digest_of(step: CanaryStep) -> str:
    return digest(step.key, step.body, length=6)


def _end_of(step: CanaryStep, record: GateRecord) -> datetime | None:
    if step.seconds is None:
        return None
    return record.since + timedelta(seconds=step.seconds)
