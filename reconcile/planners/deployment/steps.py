"""What one pass does about sizes: the first row that fits, of those in docs/deployments.md."""

from reconcile.model import waits
from reconcile.planners.deployment.new_set import altered_attempts, collides, create, new_set
from reconcile.planners.deployment.state import State, Step
from reconcile.rules.faults import Fault
from reconcile.rules.relabelling import Progress
from reconcile.wire.templates.stored import stored_template


def choose_step(state: State, relabelling: Progress) -> Step:
    if state.deployment.metadata.deletion_timestamp:
        return Step(waiting=[waits.Deleting(len(state.sets))])
    if state.deployment.spec.paused:
        return Step(state.strategy.resize(state) or (), [waits.Paused()], prunes=True)
    if state.was_rescaled and (resizing := state.strategy.resize(state)) is not None:
        return Step(resizing)
    if state.current:
        return state.strategy.clear(state) or state.strategy.advance(state, state.current)
    if state.context.policy.mutable_selectors and not relabelling.finished:
        return Step(rolling=True)
    return _begin(state)


def _begin(state: State) -> Step:
    """Make a set for a template that has none, and take the rollout's first step."""
    stored = stored_template(state.deployment)
    if altered := altered_attempts(state, stored):
        return Step(waiting=[altered], rolling=True)
    if clearing := state.strategy.clear(state):
        return clearing
    size, why = state.strategy.next_size(state, 0)
    created = new_set(state, stored, size)
    if collides(state, created):
        return Step(collision=created.name)
    step = state.strategy.advance(state.with_new(created), created)
    return step._replace(
        actions=[create(state, created, stored, why), *step.actions],
        created=created,
        # Pruning here could remove the evidence that new sets are being altered.
        prunes=step.prunes and state.context.reproduces(Fault.ENDLESS_SETS),
    )
