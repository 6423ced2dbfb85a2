"""Refusing a rollout that would take too long to simulate, as soon as its first steps show that."""

from reconcile.model.errors import InvalidInput
from reconcile.model.objects import Ref
from reconcile.model.policy import Policy
from reconcile.simulation.timeline import Frame

# Each frame visits every member.
_MOST_VISITS = 5_000_000
_STEPS_TO_TELL = 5


class CostLimit:
    def __init__(self, workload: Ref) -> None:
        self._workload = workload
        self._visits = 0
        # The visits and the new members when old ones first served beside them.
        self._measured_from = 0, 0

    def note(self, frame: Frame, policy: Policy) -> None:
        self._visits += frame.pods + 10
        if self._visits + self._visits_ahead(frame, policy) > _MOST_VISITS:
            problem = "is too large to simulate in steps this small: try fewer replicas, or a larger surge"
            raise InvalidInput("spec.replicas", problem, str(self._workload))

    def _visits_ahead(self, frame: Frame, policy: Policy) -> int:
        """What the rest of a steady rollout will cost."""
        if not frame.old or not frame.new:
            self._measured_from = self._visits, frame.new
            return 0
        visits, new = self._measured_from
        replaced = frame.new - new
        if replaced < _STEPS_TO_TELL * (frame.cap - frame.floor or 1) or policy.hold_at or policy.strategy:
            return 0
        return (self._visits - visits) * frame.old // replaced
