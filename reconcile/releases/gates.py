"""The gate after a stage. The later stages, and pruning, wait for it.

    it is        while                                                      and the record has
    not needed   the stage has only manifests of the last completed release  nothing
    closed       the stage is not done                                      nothing
    open         nobody has answered it, and its time has not passed        it in `gates`, with its id
    failed       nobody has asked for a retry                               it in `gates`, with the reason
    passed                                                                  the stage in `passed`

The record names a stage by the digest of its manifests, so with another manifest its gate is closed again.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.annotations import GateRecord
from reconcile.model.frozen import Document
from reconcile.model.strategy import CanaryStep, Gate
from reconcile.releases.manifests import WantedStage
from reconcile.releases.observed import ObservedRelease, ObservedStage
from reconcile.releases.readiness import Phase, Progress
from reconcile.waits import Wait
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
        if step is None or self.record is None or self.record.failed is not None:
            return None
        until = _end_of(step, self.record)
        return Gate(
            self.record.id, step.key, Document(step.body), self.record.since, until, step=step.position
        )

    @property
    def wait(self) -> Wait | None:
        if self.record is None:
            return None
        if self.record.failed is None:
            return waits.AtGate(self.record.id, self.record.kind)
        return waits.RolloutFailed(f"stage {self.stage.name} did not pass its gate: {self.record.failed}")


def has_new_manifest(stage: WantedStage, completed: frozenset[str]) -> bool:
    return any(each.digest not in completed for each in stage.children)


def has_failed(release: ObservedRelease, stage: ObservedStage) -> bool:
    stored = _stored_gate(release, stage)
    return stored is not None and stored.failed is not None


def approval_of(release: ObservedRelease, stage: ObservedStage, *, is_done: bool) -> Approval:
    wanted = stage.wanted
    step = wanted.gate
    if step is None or not has_new_manifest(wanted, release.completed):
        return Approval(wanted, is_needed=False)
    if wanted.digest in release.record.passed:
        return Approval(wanted, has_passed=True)
    stored = _stored_gate(release, stage)
    if stored is None and release.record.first and not _has_something_to_protect(release, step):
        return Approval(wanted, is_needed=False)
    if stored and stored.failed is not None:
        return Approval(wanted, record=stored)

    may_go_on = is_done and not release.given.is_paused
    if stored is None or stored.step != _digest_of(step) or _has_fallen_ill(stage, stored):
        return Approval(wanted, record=_opened(release, stage, step) if may_go_on else None)
    end = _end_of(step, stored)
    if may_go_on and end and end <= release.given.now:
        return Approval(wanted, has_passed=True)
    return Approval(wanted, record=_following_sizes(stage, stored))


def _stored_gate(release: ObservedRelease, stage: ObservedStage) -> GateRecord | None:
    if stage.wanted.gate is None:
        return None
    return next((each for each in release.record.gates if each.stage == stage.wanted.digest), None)


def _has_something_to_protect(release: ObservedRelease, step: CanaryStep) -> bool:
    """A first release that never quite completed may have served for months."""
    later = [child for stage in release.stages[step.position + 1 :] for child in stage.children]
    return any(each.is_healthy and not (each.has_manifest or each.wanted.is_kept) for each in later)


def _opened(release: ObservedRelease, stage: ObservedStage, step: CanaryStep) -> GateRecord:
    meta = release.given.parent.metadata
    counts = [each.available for each in _progress_in_order(stage)]
    return GateRecord(
        stage=stage.wanted.digest,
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
        if progress.phase is Phase.FAILED or (is_unwell and progress.available < min(before, progress.size)):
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
    if record.since is None or step.seconds is None:
        return None
    return record.since + timedelta(seconds=step.seconds)
