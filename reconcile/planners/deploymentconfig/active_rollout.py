"""One unfinished rollout: its target, its strategy and its clocks, all read from the objects.

It has two clocks. It fails once it has stood still for `timeoutSeconds`, and in any case once it has run for
`activeDeadlineSeconds`. A hold stops both.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from reconcile import waits
from reconcile.model import deploymentconfig as keys
from reconcile.model.annotations import RolloutRecord
from reconcile.model.deploymentconfig import ConfigStrategy
from reconcile.model.sets import PodSet
from reconcile.planners.deploymentconfig.observed import (
    COMPLETE,
    RUNNING,
    ObservedConfig,
    encoded_config,
    encoded_wire,
    last_complete,
    phase_of,
    read_stamp,
    version_of,
)
from reconcile.planners.deploymentconfig.status import counters_advanced
from reconcile.planners.deploymentconfig.triggers import template_changed
from reconcile.rules.conditions import PROGRESSING, find
from reconcile.rules.context import Context
from reconcile.rules.explain import explain_set
from reconcile.rules.hold import HoldState, inherited_hold, may_have_hold, under_hold
from reconcile.rules.revisions import Revisions
from reconcile.rules.stable import record_of
from reconcile.waits import Wait
from reconcile.wire.annotations import recorded_count
from reconcile.wire.converter import unstructure

_VERSIONS = Revisions(keys.VERSION, history_key="")


class ActiveRollout(NamedTuple):
    observed: ObservedConfig
    new: PodSet
    # Every other rc. The source is the one among them that last completed, and so is being replaced.
    old: list[PodSet]
    source: PodSet | None
    strategy: ConfigStrategy
    target: int
    # Whether the new rc has another target on record.
    is_rescaled: bool
    # None where its clock starts with this plan: it is new, has been held, or has no start on record.
    started: datetime | None
    hold: HoldState

    @property
    def context(self) -> Context:
        return self.observed.context

    @property
    def superseded(self) -> list[PodSet]:
        """The rcs of versions that failed, or were replaced before."""
        return [rc for rc in self.old if rc is not self.source]

    @property
    def deadline(self) -> datetime:
        return (self.started or self.context.second) + timedelta(seconds=self.strategy.deadline_seconds)

    @property
    def patience(self) -> timedelta:
        return timedelta(seconds=self.strategy.timeout_seconds)

    @property
    def timeout(self) -> datetime:
        """When the rollout will have stood still for too long."""
        progressing = find(self.observed.config.status.conditions, PROGRESSING)
        last_move = None
        if progressing and _clock_runs(self.new):
            last_move = progressing.last_update_time
        if counters_advanced(self.observed, self.new):
            last_move = self.context.second
        return max(filter(None, (self.started, last_move)), default=self.context.second) + self.patience

    def behind(self, *rcs: PodSet | None) -> list[Wait]:
        """Why no move may be made yet: each move waits until the one before has had its effect."""
        causes: list[Wait] = []
        for rc in rcs:
            if rc and rc.status.replicas != rc.size:
                lagging = waits.StatusLagging(rc.name, rc.size, rc.status.replicas)
                causes += explain_set(rc, self.context) or [lagging]
        return causes


def rollout_of(observed: ObservedConfig, new: PodSet) -> ActiveRollout:
    recorded = recorded_count(new, keys.TARGET_REPLICAS)
    target = observed.config.spec.replicas
    if observed.config.spec.paused:  # It goes on, but follows no change of scale.
        target = new.size if recorded is None else recorded
    old = [rc for rc in observed.owned if rc is not new]
    source = last_complete(old)
    return ActiveRollout(
        observed,
        new,
        old,
        source,
        hold=_hold_state(observed, new, source, target, recorded),
        strategy=_strategy_of(observed, new),
        target=target,
        is_rescaled=recorded not in (None, target),
        started=read_stamp(new.metadata.annotations.get(keys.STARTED_AT, "")) if _clock_runs(new) else None,
    )


def _hold_state(
    observed: ObservedConfig, new: PodSet, source: PodSet | None, target: int, sized_for: int | None
) -> HoldState:
    """The stable set needs no choosing: an rc's phase says whether it completed."""
    policy = observed.context.policy
    old = observed.owned[:-1]
    if source is None or not may_have_hold(policy, new):
        return HoldState()
    record = record_of(new, _VERSIONS)
    if record is None:
        hold_at = inherited_hold(old, _VERSIONS)
        # With no pods any template at all "completes", and a test keeps none.
        has_run = recorded_count(source, keys.FINAL_REPLICAS) and not observed.config.spec.test
        has_nothing_to_keep = hold_at is None and not (has_run or any(rc.size for rc in old))
        done = _is_rollback(new, old) or has_nothing_to_keep
        record = RolloutRecord(revision=version_of(new), stable=source.name, done=done, hold_at=hold_at)
    return under_hold(policy, target, new, source, record, sized_for)


def _is_rollback(new: PodSet, old: list[PodSet]) -> bool:
    """Whether it goes back to a template that once completed, and does not merely repeat the last one."""
    made_from = encoded_config(new)
    if made_from is None or not template_changed(made_from, old[-1]):
        return False
    return any(phase_of(each) == COMPLETE and template_changed(made_from, each) is False for each in old)


def _clock_runs(new: PodSet) -> bool:
    return phase_of(new) == RUNNING and keys.HELD not in new.metadata.annotations


def _strategy_of(observed: ObservedConfig, new: PodSet) -> ConfigStrategy:
    """The strategy of the config as it was when the version was made, or else as it is."""
    own = observed.config.spec.strategy
    wire = encoded_wire(new)
    if wire is None or wire["spec"].get("strategy") == unstructure(own):
        return own
    made_from = encoded_config(new)
    return made_from.spec.strategy if made_from else own
