"""The Recreate strategy: stop every old pod, run the mid hook, try one new pod, and then start the rest.

The new rc's size tells the two halves apart: at 0 the old pods are still being stopped.
"""

from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.hooks import OVER, PhaseResult, run_hook
from reconcile.rules import writes
from reconcile.rules.explain import explain_set, explain_terminating


def recreate(rollout: ActiveRollout) -> PhaseResult:
    return _start_the_rest(rollout) if rollout.new.size else _drain(rollout)


def _drain(rollout: ActiveRollout) -> PhaseResult:
    new = rollout.new
    source = rollout.source
    if source and source.size:
        reason = "under Recreate, all old pods stop before any new one starts"
        return PhaseResult([writes.scale(source, 0, reason)])
    # Like OpenShift, it waits for old pods only until the timeout. A mid hook's pod shows that this has
    # passed.
    is_done_waiting = rollout.context.now > rollout.timeout or rollout.observed.rollout_pod(new, "hook-mid")
    if not is_done_waiting and (remaining := explain_terminating(rollout.old, rollout.context)):
        return PhaseResult(waiting=remaining)
    hook = run_hook(rollout, "mid")
    if not hook.is_over or not rollout.target:
        return hook
    if source:
        trial = writes.scale(new, 1, "one pod must prove itself before the rest start")
        return PhaseResult([*hook.actions, trial])
    return PhaseResult([*hook.actions, writes.scale(new, rollout.target, "there is no version to replace")])


def _start_the_rest(rollout: ActiveRollout) -> PhaseResult:
    new = rollout.new
    target = rollout.target
    behind = rollout.behind(rollout.new)
    if behind and not rollout.is_rescaled:
        return PhaseResult(waiting=behind)
    is_on_trial = rollout.source is not None and new.size == 1 and not new.available and target > 0
    if not is_on_trial and new.size != target:
        reason = f"{new.available} of its pods are available, and the target is {target}"
        return PhaseResult([writes.scale(new, target, reason)])
    if is_on_trial or (rollout.source is None and new.available < target):
        return PhaseResult(waiting=explain_set(new, rollout.context))
    return PhaseResult(waiting=behind) if behind else OVER
