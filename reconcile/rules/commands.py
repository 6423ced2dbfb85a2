"""Steering a rollout with `kubectl annotate`.

The annotation is removed before the command acts. A command that is lost can be repeated, and one that acts
twice cannot be undone.
"""

from collections.abc import Callable

from reconcile.model.annotations import COMMAND
from reconcile.model.errors import InvalidInput, shown
from reconcile.model.objects import Object
from reconcile.model.plan import Plan
from reconcile.rules import writes
from reconcile.rules.context import Context


def has_command(workload: Object, context: Context) -> bool:
    return COMMAND in workload.metadata.annotations and not context.policy.upstream_faults


def carry_out_command(workload: Object, plan_for: Callable[[list[str]], Plan]) -> Plan:
    """`plan_for` takes the command's words. It raises InvalidInput for one that cannot be obeyed."""
    text = workload.metadata.annotations[COMMAND]
    try:
        actions = plan_for(text.split()).actions
        refusal = None if actions else "the rollout is not where that would apply"
    except InvalidInput as error:
        actions = ()
        refusal = f"{error.path or 'it'} {error.problem}"
    reason = f"the command {shown(text)} " + (f"does nothing: {refusal}" if refusal else "is taken")
    patch = {"metadata": {"annotations": {COMMAND: None}}}
    removal = writes.update(workload, patch, reason, "CommandRefused" if refusal else "CommandTaken")
    # If a set has changed meanwhile, the plan fails while the command is still there.
    guards = dict.fromkeys([workload.ref, *(action.target for action in actions if action.target)])
    return Plan(workload.ref, (removal, *actions), fenced=True, guards=tuple(guards))


def refuse_command(workload: Object, instead: str) -> Plan:
    """For a kind that takes none. Left there, the annotation would look like one that is yet to be obeyed."""

    def refuse(words: list[str]) -> Plan:
        raise InvalidInput("", f"is not for a {workload.kind.name}: {instead}")

    return carry_out_command(workload, refuse)
