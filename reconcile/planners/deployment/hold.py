"""A RollingUpdate under `hold_at`. Its goals follow the replica count, so scaling has no path of its own."""

from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.planners.deployment import rolling
from reconcile.planners.deployment.observed import State, Step


def _next_size(state: State, size: int) -> tuple[int, str]:
    assert state.hold
    stable, goal, rest = state.hold
    more = max(0, min(goal - size, state.room - max(0, rest - stable.size)))
    return (
        size + more,
        f"{more} more fit under the surge limit of {state.budget.cap}, and the rollout is held at {goal}",
    )


def _advance(state: State, current: PodSet) -> Step:
    assert state.hold
    targets = state.hold.targets(current, state.sets, state.budget, state.room)
    return Step(state.size_to(targets, records_size=state.was_rescaled), rolling=True)


def _resize(state: State) -> list[Action] | None:
    if not (state.deployment.spec.paused and state.hold and state.leading):
        return None
    targets = state.hold.while_paused(state.leading, state.sets, state.budget, state.room)
    return state.size_to(targets, records_size=state.was_rescaled)


STRATEGY = rolling.STRATEGY._replace(next_size=_next_size, advance=_advance, resize=_resize)
