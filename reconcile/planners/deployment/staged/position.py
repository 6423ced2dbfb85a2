"""Where a staged rollout stands: what its mode says of sizes, its traffic, and its open gates."""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile.model.actions import Action
from reconcile.model.staging import Mode
from reconcile.planners.deployment.staged import in_place, side_by_side
from reconcile.planners.deployment.staged.conditions import is_starting
from reconcile.planners.deployment.staged.gates import Gates, gates_of
from reconcile.planners.deployment.staged.rollout import Rollout, Sizing, rollout_of
from reconcile.planners.deployment.staged.traffic import Steering, release_services, steer
from reconcile.planners.deployment.state import REVISIONS, State
from reconcile.rules.stable import newest

_SIZINGS = {
    Mode.IN_PLACE: in_place.sizing,
    Mode.ROUTED: side_by_side.sizing,
    Mode.BLUE_GREEN: side_by_side.sizing,
}


class Position(NamedTuple):
    """Where a rollout stands, and what would bring it nearer to rest."""

    rollout: Rollout
    sizing: Sizing
    steering: Steering
    gates: Gates
    # The writes that free Services which are no longer named.
    releases: Sequence[Action]

    @property
    def is_at_rest(self) -> bool:
        rollout, is_steady = self.rollout, self.steering.is_settled and self.sizing.is_reached
        is_stopped = rollout.is_paused or rollout.obstacles or self.releases or not rollout.replicas
        return is_steady and not is_stopped and rollout.canary.available >= self.sizing.goal


def position_of(state: State) -> Position | None:
    """None if there is no set yet."""
    if (canary := newest(state.sets, REVISIONS) if is_starting(state) else state.current) is None:
        return None
    rollout = rollout_of(state, canary)
    # A set that still holds traffic from the strategy before is sized for that.
    sizing = _SIZINGS[Mode.ROUTED if rollout.holder else rollout.staging.mode](rollout)
    return Position(
        rollout, sizing, steer(rollout, sizing.goal), gates_of(rollout, sizing.goal), release_services(state)
    )
