"""Where a rollout stands, and the sizes and the traffic that would bring it nearer to its step."""

from typing import NamedTuple

from reconcile.model.strategy import Mode
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.planners.deployment.progressive.replica_counts import Sizing, size_sets
from reconcile.planners.deployment.progressive.roles import ObservedRollout, rollout_of
from reconcile.planners.deployment.progressive.routes import with_routes
from reconcile.planners.deployment.progressive.steps import Gates, gates_of
from reconcile.planners.deployment.progressive.traffic import Steering, has_its_traffic, steer


class Position(NamedTuple):
    rollout: ObservedRollout
    sizing: Sizing
    steering: Steering
    gates: Gates

    @property
    def is_at_rest(self) -> bool:
        """Whether the canary is up and has its traffic, and no move that is permitted remains."""
        rollout = self.rollout
        if rollout.is_stopped or rollout.obstacles or not rollout.replicas:
            return False
        if self.steering.actions:
            return False
        # Side by side, the other sets' sizes do not matter to the canary. In place, they are its share.
        if self.sizing.targets and self.is_in_place and not rollout.is_traffic_managed:
            return False
        goal = self.sizing.goal
        return rollout.canary.available >= goal and has_its_traffic(rollout, goal)

    @property
    def is_in_place(self) -> bool:
        return self.rollout.strategy.mode is Mode.BASIC_CANARY


def position_of(observed: ObservedDeployment) -> Position | None:
    """None if there is no set yet."""
    rollout = rollout_of(observed)
    if rollout is None:
        return None
    rollout = with_routes(rollout)
    sizing = size_sets(rollout)
    return Position(rollout, sizing, steer(rollout, sizing.goal), gates_of(rollout, sizing.goal))
