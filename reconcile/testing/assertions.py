"""Assertions whose failures show the whole plan or timeline."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from reconcile.model.actions import Create, Scale
from reconcile.model.plan import Plan
from reconcile.simulation import Timeline, draw
from reconcile.waits import Wait

_W = TypeVar("_W", bound=Wait)

# pytest leaves these frames out of its tracebacks.
__tracebackhide__ = True


def assert_settled(plan: Plan) -> None:
    """The plan has no actions, and waits for nothing."""
    if plan.actions or plan.waiting:
        raise AssertionError(f"expected nothing left to do, but the plan is:\n{plan}")


def assert_scales(plan: Plan, sizes: Mapping[str, int], *, creates: int | None = None) -> None:
    """The plan scales just these sets, to these sizes, and creates a set only if `creates` gives its size."""
    scaled = {action.name: action.replicas for action in plan.actions if isinstance(action, Scale)}
    creations = [action for action in plan.actions if isinstance(action, Create)]
    created = [action.replicas for action in creations if action.replicas is not None]
    if scaled != sizes or created != ([] if creates is None else [creates]):
        wanted = [f"{name} scaled to {size}" for name, size in sizes.items()] or ["no set scaled"]
        wanted.append("no set created" if creates is None else f"a set created at {creates}")
        raise AssertionError(f"expected {', '.join(wanted)}, but the plan is:\n{plan}")


def assert_waiting(plan: Plan, cause: type[_W], **fields: object) -> _W:
    """The plan waits for this cause, with these values in its fields. The wait is returned."""
    return _wait_among(plan.waiting, cause, fields, f"the plan is:\n{plan}")


def assert_completes(timeline: Timeline) -> None:
    """The simulated rollout ran to its end."""
    if timeline.outcome != "complete":
        raise AssertionError(f"expected the rollout to complete, but it went:\n{draw(timeline)}")


def assert_stuck(timeline: Timeline, cause: type[_W], **fields: object) -> _W:
    """The simulated rollout is stuck, and this is among the causes. The wait is returned."""
    return _wait_among(timeline.waiting, cause, fields, f"the rollout went:\n{draw(timeline)}")


def assert_within(timeline: Timeline, *, most_pods: int | None = None, least_available: int = 0) -> None:
    """No more pods than this ever existed, terminating ones included, and no fewer were available."""
    for frame in timeline.frames:
        if most_pods is not None and frame.pods > most_pods:
            fault = f"at most {most_pods} pods, but there were {frame.pods}"
        elif frame.available < least_available:
            fault = f"at least {least_available} available, but there were {frame.available}"
        else:
            continue
        raise AssertionError(f"expected {fault} after {frame.at}s:\n{draw(timeline)}")


def _wait_among(waiting: Sequence[Wait], cause: type[_W], fields: Mapping[str, object], instead: str) -> _W:
    for wait in waiting:
        if isinstance(wait, cause) and all(getattr(wait, name) == value for name, value in fields.items()):
            return wait
    values = ", ".join(f"{name}={value!r}" for name, value in fields.items())
    raise AssertionError(f"expected to wait for {cause.__name__}({values}), but {instead}")
