"""Which state a rollout is in. The package's docstring says what a plan does in each."""

from enum import Enum, auto

from reconcile.planners.deployment.progressive.roles import ObservedRollout, is_starting, is_superseded


class State(Enum):
    STARTING = auto()
    ADVANCING = auto()
    AT_GATE = auto()
    APPROVED = auto()
    STABLE = auto()
    ABORTED = auto()
    BLOCKED = auto()


def state_of(rollout: ObservedRollout) -> State:
    observed = rollout.observed
    record = rollout.record
    if is_superseded(observed):
        return State.STARTING
    if rollout.is_aborted:
        return State.ABORTED
    if observed.blocked_by:
        return State.BLOCKED
    if record is None:  # A pause keeps a new template from starting.
        return State.STARTING if is_starting(observed) else State.STABLE
    if record.done:
        return State.APPROVED
    return State.AT_GATE if record.since else State.ADVANCING


def is_complete(rollout: ObservedRollout) -> bool:
    """With no replicas, no pod can come up to earn the mark, so approval is enough."""
    is_finished = rollout.record is None or (rollout.is_approved and not rollout.replicas)
    return is_finished and not is_starting(rollout.observed)
