"""A RollingUpdate under `hold_at`. Its goals follow the replica count, so scaling has no path of its own."""

from reconcile.model.actions import Action
from reconcile.model.sets import PodSet
from reconcile.planners.deployment import rolling
from reconcile.planners.deployment.observed import ObservedDeployment, SizingResult


def _next_size(observed: ObservedDeployment, size: int) -> tuple[int, str]:
    assert observed.hold
    stable, goal, rest = observed.hold
    more = max(0, min(goal - size, observed.room - max(0, rest - stable.size)))
    return (
        size + more,
        f"{more} more fit under the surge limit of {observed.budget.cap}, and the rollout is held at {goal}",
    )


def _advance(observed: ObservedDeployment, current: PodSet) -> SizingResult:
    assert observed.hold
    targets = observed.hold.targets(current, observed.sets, observed.budget, observed.room)
    return SizingResult(observed.size_to(targets, records_size=observed.was_rescaled), rolling=True)


def _resize(observed: ObservedDeployment) -> list[Action] | None:
    if not (observed.deployment.spec.paused and observed.hold and observed.current_or_newest):
        return None
    targets = observed.hold.while_paused(
        observed.current_or_newest, observed.sets, observed.budget, observed.room
    )
    return observed.size_to(targets, records_size=observed.was_rescaled)


STRATEGY = rolling.STRATEGY._replace(next_size=_next_size, advance=_advance, resize=_resize)
