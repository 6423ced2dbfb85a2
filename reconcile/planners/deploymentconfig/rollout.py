"""One rollout that these plans carry out: what it goes by, all read from the objects."""

from datetime import datetime, timedelta
from typing import NamedTuple

from reconcile.model import configs
from reconcile.model.configs import ConfigStrategy
from reconcile.model.objects import MAX_INT32
from reconcile.model.sets import PodSet
from reconcile.model.waits import StatusLagging, Wait
from reconcile.planners.deploymentconfig.state import (
    RUNNING,
    State,
    encoded_config,
    encoded_wire,
    last_complete,
    phase_of,
    read_stamp,
)
from reconcile.planners.deploymentconfig.status import PROGRESSING, counters_advanced
from reconcile.rules.conditions import find
from reconcile.rules.diagnosis import explain_set
from reconcile.rules.revisions import whole_number
from reconcile.wire.records import unstructure


class Rollout(NamedTuple):
    state: State
    new: PodSet
    # Every other controller. The source is the one among them that last completed.
    old: list[PodSet]
    source: PodSet | None
    strategy: ConfigStrategy
    target: int
    # The target that the controller has on record, if that is another.
    former_target: int | None
    started: datetime

    @property
    def rescaled(self) -> bool:
        return self.former_target is not None

    @property
    def deadline(self) -> datetime:
        return self.started + timedelta(seconds=self.strategy.active_deadline_seconds)

    @property
    def patience(self) -> timedelta:
        return timedelta(seconds=self.strategy.timeout_seconds)

    @property
    def timeout(self) -> datetime:
        """When the rollout will have stood still for too long."""
        progressing = find(self.state.config.status.conditions, PROGRESSING)
        last_move = progressing.last_update_time if progressing else None
        if counters_advanced(self.state, self.new):
            last_move = self.state.context.now.replace(microsecond=0)
        return max(self.started, last_move or self.started) + self.patience

    def behind(self, *controllers: PodSet | None) -> list[Wait]:
        """Why no move may be made yet: each waits until the one before has had its effect."""
        return [
            wait
            for each in controllers
            if each and each.status.replicas != each.size
            for wait in explain_set(each, self.state.context)
            or [StatusLagging(each.name, each.size, each.status.replicas)]
        ]


def rollout_of(state: State, new: PodSet) -> Rollout:
    annotations, spec = new.metadata.annotations, state.config.spec
    recorded = whole_number(annotations.get(configs.TARGET_REPLICAS))
    recorded = recorded if recorded is not None and 0 <= recorded <= MAX_INT32 else None
    target = spec.replicas if not spec.paused else new.size if recorded is None else recorded
    started = state.context.now.replace(microsecond=0)
    if phase_of(new) == RUNNING and configs.HELD not in annotations:
        started = (
            read_stamp(annotations.get(configs.STARTED_AT, "")) or new.metadata.creation_timestamp or started
        )
    old = [each for each in state.owned if each is not new]
    former_target = None if recorded == target else recorded
    return Rollout(
        state, new, old, last_complete(old), _strategy_of(state, new), target, former_target, started
    )


def _strategy_of(state: State, new: PodSet) -> ConfigStrategy:
    """The strategy of the config as it was when the version was made, or else as it is."""
    own, wire = state.config.spec.strategy, encoded_wire(new)
    if wire is None or wire["spec"].get("strategy") == unstructure(own):
        return own
    made_from = encoded_config(new)
    return made_from.spec.strategy if made_from else own
