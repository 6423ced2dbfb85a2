"""What one pass does about sizes: the first row that fits, of those in docs/deployments.md."""

from functools import partial

from reconcile.model import waits
from reconcile.planners.deployment.new_set import make_set
from reconcile.planners.deployment.state import State, Step
from reconcile.rules.faults import Fault
from reconcile.rules.relabelling import Progress


def choose_step(state: State, relabelling: Progress) -> Step:
    if state.deployment.metadata.deletion_timestamp:
        return Step(waiting=[waits.Deleting(len(state.sets))])
    if state.deployment.spec.paused:
        return Step(state.strategy.resize(state) or (), [waits.Paused()], prunes=True)
    if state.was_rescaled and (resizing := state.strategy.resize(state)) is not None:
        return Step(resizing)
    if state.current:
        return state.strategy.clear(state) or state.strategy.advance(state, state.current)
    return _begin(state, relabelling)


def _begin(state: State, relabelling: Progress) -> Step:
    """Make a set for a template that has none, and take the rollout's first step."""
    making = make_set(
        state, relabelling, partial(state.strategy.next_size, state, 0), partial(state.strategy.clear, state)
    )
    if making.created is None:
        return making
    step = state.strategy.advance(state.with_new(making.created), making.created)
    return step._replace(
        actions=[*making.actions, *step.actions],
        created=making.created,
        # Pruning here could remove the evidence that new sets are being altered.
        prunes=step.prunes and state.context.reproduces(Fault.ENDLESS_SETS),
    )
