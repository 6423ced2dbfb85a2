"""The Rolling strategy: up if there is room under the cap, otherwise down as far as the floor allows.

Unlike a Deployment's, it makes no move until the rcs have as many pods as the last move asked for.
"""

from reconcile.model.actions import Action
from reconcile.model.deploymentconfig import RollingParams
from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.hooks import OVER, PhaseResult
from reconcile.rules import writes
from reconcile.rules.explain import binding_limits, explain_set
from reconcile.rules.hold import CanarySplit
from reconcile.rules.limits import RolloutLimits, rollout_limits, terminating_count
from reconcile.rules.scaling import kept_for_floor


def roll(rollout: ActiveRollout, params: RollingParams) -> PhaseResult:
    new = rollout.new
    split = rollout.hold.split
    owned = rollout.observed.owned
    behind = rollout.behind(new, rollout.source)
    if behind and not rollout.is_rescaled:
        return PhaseResult(waiting=behind)
    limits = rollout_limits(rollout.target, *params.limits)
    terminating = terminating_count(owned, rollout.context)
    room = max(0, limits.cap - sum(rc.size for rc in owned) - terminating)
    if split:
        moves = _held_moves(rollout, split, limits, room)
    else:
        moves = _moves(rollout, limits, room)
    if moves:
        return PhaseResult(moves)
    if behind:
        return PhaseResult(waiting=behind)
    if not split and _is_rolled_out(rollout):
        return OVER
    causes = binding_limits(new, rollout.old, limits, split, sum(rc.available for rc in owned), terminating)
    return PhaseResult(waiting=causes + explain_set(new, rollout.context))


def _is_rolled_out(rollout: ActiveRollout) -> bool:
    if rollout.new.size != rollout.target or any(rc.size for rc in rollout.old):
        return False
    # With nothing to fall back on, a first rollout is over only once all of it is available.
    return rollout.source is not None or rollout.new.available == rollout.target


def kept_by_superseded(rollout: ActiveRollout, params: RollingParams) -> dict[str, int]:
    """How many pods each abandoned version keeps for now, because the floor needs them."""
    needed = rollout_limits(rollout.target, *params.limits).floor - min(rollout.new.available, rollout.target)
    needed -= rollout.source.available if rollout.source else 0
    return kept_for_floor(rollout.superseded, needed)


def _moves(rollout: ActiveRollout, limits: RolloutLimits, room: int) -> list[Action]:
    new = rollout.new
    source = rollout.source
    more = min(room, rollout.target - new.size)
    if more > 0:
        if new.status_counts_removed_replicas:
            return []
        return writes.resize(new, new.size + more, f"{more} more fit under the surge limit of {limits.cap}")
    moves = writes.resize(new, min(new.size, rollout.target), f"the target is now {rollout.target}")
    if source:
        available = min(new.available, rollout.target)
        needed = limits.floor - available - sum(rc.available for rc in rollout.superseded)
        reason = f"{available} new pods are available and the floor is {limits.floor}"
        moves += writes.resize(source, min(source.size, max(0, needed)), reason)
    return moves


def _held_moves(rollout: ActiveRollout, split: CanarySplit, limits: RolloutLimits, room: int) -> list[Action]:
    by_name = {rc.name: rc for rc in rollout.observed.owned}
    targets = split.targets(rollout.new, rollout.observed.owned, limits, room)
    return [action for name, target in targets.items() for action in writes.resize(by_name[name], *target)]
