"""One rollout that these plans carry out: what it goes by, all read from the objects."""

from datetime import datetime, timedelta
from typing import NamedTuple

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
from reconcile.planners.deploymentconfig.status import PROGRESSING, counters_advanced
from reconcile.planners.deploymentconfig.triggers import template_changed
from reconcile.rules.conditions import find
from reconcile.rules.explain import explain_set
from reconcile.rules.hold import NO_HOLD, HoldState, inherited_hold, may_have_hold, under_hold
from reconcile.rules.metadata import recorded_count
from reconcile.rules.revisions import Revisions
from reconcile.rules.stable import record_of
from reconcile.waits import StatusLagging, Wait
from reconcile.wire.converter import unstructure

_VERSIONS = Revisions(keys.VERSION, history_key="")


class ActiveRollout(NamedTuple):
    observed: ObservedConfig
    new: PodSet
    # Every other controller. The source is the one among them that last completed.
    old: list[PodSet]
    source: PodSet | None
    strategy: ConfigStrategy
    target: int
    # The target that the controller has on record, if that is another.
    former_target: int | None
    # None where its clock starts with this plan: it is new, has been held, or has no start on record.
    started: datetime | None
    holding: HoldState

    @property
    def rescaled(self) -> bool:
        return self.former_target is not None

    @property
    def deadline(self) -> datetime:
        return (self.started or self.observed.context.second) + timedelta(
            seconds=self.strategy.deadline_seconds
        )

    @property
    def patience(self) -> timedelta:
        return timedelta(seconds=self.strategy.timeout_seconds)

    @property
    def timeout(self) -> datetime:
        """When the rollout will have stood still for too long."""
        progressing = find(self.observed.config.status.conditions, PROGRESSING)
        last_move = progressing.last_update_time if progressing and _clock_runs(self.new) else None
        if counters_advanced(self.observed, self.new):
            last_move = self.observed.context.second
        return (
            max(filter(None, (self.started, last_move)), default=self.observed.context.second) + self.patience
        )

    def behind(self, *rcs: PodSet | None) -> list[Wait]:
        """Why no move may be made yet: each waits until the one before has had its effect."""
        return [
            wait
            for each in rcs
            if each and each.status.replicas != each.size
            for wait in explain_set(each, self.observed.context)
            or [StatusLagging(each.name, each.size, each.status.replicas)]
        ]


def rollout_of(observed: ObservedConfig, new: PodSet) -> ActiveRollout:
    annotations, spec = new.metadata.annotations, observed.config.spec
    recorded = recorded_count(new, keys.TARGET_REPLICAS)
    target = spec.replicas if not spec.paused else new.size if recorded is None else recorded
    old = [each for each in observed.owned if each is not new]
    source = last_complete(old)
    return ActiveRollout(
        observed,
        new,
        old,
        source=source,
        holding=_holding(observed, new, source, target, recorded),
        strategy=_strategy_of(observed, new),
        target=target,
        former_target=None if recorded == target else recorded,
        started=read_stamp(annotations.get(keys.STARTED_AT, "")) if _clock_runs(new) else None,
    )


def _holding(
    observed: ObservedConfig, new: PodSet, source: PodSet | None, target: int, sized_for: int | None
) -> HoldState:
    """The stable set needs no choosing: a controller's phase says whether it completed."""
    policy, old = observed.context.policy, observed.owned[:-1]
    if source is None or not may_have_hold(policy, new):
        return NO_HOLD
    if (record := record_of(new, _VERSIONS)) is None:
        hold_at = inherited_hold(old, _VERSIONS)
        done = _is_return(new, old) or (hold_at is None and not any(each.size for each in old))
        record = RolloutRecord(revision=version_of(new), stable=source.name, done=done, hold_at=hold_at)
    return under_hold(policy, target, new, source, record, sized_for)


def _is_return(new: PodSet, old: list[PodSet]) -> bool:
    """Whether it goes back to a template that once completed, and does not merely repeat the last one."""
    made_from = encoded_config(new)
    if made_from is None or not template_changed(made_from, old[-1]):
        return False
    return any(phase_of(each) == COMPLETE and template_changed(made_from, each) is False for each in old)


def _clock_runs(new: PodSet) -> bool:
    return phase_of(new) == RUNNING and keys.HELD not in new.metadata.annotations


def _strategy_of(observed: ObservedConfig, new: PodSet) -> ConfigStrategy:
    """The strategy of the config as it was when the version was made, or else as it is."""
    own, wire = observed.config.spec.strategy, encoded_wire(new)
    if wire is None or wire["spec"].get("strategy") == unstructure(own):
        return own
    made_from = encoded_config(new)
    return made_from.spec.strategy if made_from else own
