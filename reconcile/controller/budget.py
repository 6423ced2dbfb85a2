"""How much one step may do. It has no clock to tell how long it has taken, so it counts.

A step makes 200 plans, or runs a caller's function four times, which may be as slow as `helm template`.
"""

from reconcile.controller.routines import Clock, Routine
from reconcile.controller.scope import Scope
from reconcile.model.kinds import Kind

_WORK_IN_A_STEP = 200
_CALLERS_CODE = 50


class Budget:
    def __init__(self, clock: Clock, scope: Scope, *, has_policy_function: bool) -> None:
        self._clock = clock
        self._left = _WORK_IN_A_STEP
        self._derived = {kind for kind in scope.watched if scope.catalogue.deriving(kind).derive}
        # How often a plan may run a caller's function. `stages` is called twice.
        self._calls_in_a_plan = {kind: 1 for kind in scope.managed if has_policy_function or kind.derive}
        self._calls_in_a_plan |= {kind: 2 for kind in scope.managed if kind.stages}

    @property
    def may_be_slow(self) -> bool:
        return bool(self._derived or self._calls_in_a_plan)

    def refill(self) -> None:
        self._left = _WORK_IN_A_STEP

    def may_plan(self, kind: Kind) -> bool:
        return self._spend(_CALLERS_CODE * self._calls_in_a_plan.get(kind, 0) or 1)

    def may_read(self, kind: Kind) -> bool:
        """Reading an object derives its spec. Other kinds are bounded by what a page or a watch brings."""
        return kind not in self._derived or self._spend(_CALLERS_CODE)

    def wait_to_read(self, kind: Kind) -> Routine:
        while not self.may_read(kind):
            yield self._clock.now

    def _spend(self, cost: int) -> bool:
        if self._left <= 0:
            return False
        self._left -= cost
        return True
