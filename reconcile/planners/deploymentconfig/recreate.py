"""The Recreate strategy: drain, run the mid hook, try one new pod, then start the rest."""

from reconcile.planners.deploymentconfig.active_rollout import Rollout
from reconcile.planners.deploymentconfig.hooks import OVER, Stage, pod_name, run_hook
from reconcile.planners.deploymentconfig.observed import scale
from reconcile.rules.explain import explain_leaving, explain_set


def recreate(rollout: Rollout) -> Stage:
    return _accept(rollout) if rollout.new.size else _drain(rollout)


def _drain(rollout: Rollout) -> Stage:
    state = rollout.state
    reason = "under Recreate, all old pods stop before any new one starts"
    if rollout.source and (emptying := scale(rollout.source, 0, reason)):
        return Stage(emptying)
    gave_up = state.context.now > rollout.timeout or state.pod_named(pod_name(rollout.new, "hook-mid"))
    if not gave_up and (leaving := explain_leaving(rollout.old, state.context)):
        return Stage(waiting=leaving)
    hook = run_hook(rollout, "mid")
    if not hook.over or not rollout.target:
        return hook
    if rollout.source:
        return Stage(
            [*hook.actions, *scale(rollout.new, 1, "one pod must prove itself before the rest start")]
        )
    return Stage([*hook.actions, *scale(rollout.new, rollout.target, "there is no version to replace")])


def _accept(rollout: Rollout) -> Stage:
    new, target = rollout.new, rollout.target
    if not rollout.rescaled and (behind := rollout.behind(new)):
        return Stage(waiting=behind)
    on_trial = rollout.source is not None and new.size == 1 and not new.available and target > 0
    if not on_trial and new.size != target:
        return Stage(
            scale(new, target, f"{new.available} of its pods are available, and the target is {target}")
        )
    if on_trial or (rollout.source is None and new.available < target):
        return Stage(waiting=explain_set(new, rollout.state.context))
    behind = rollout.behind(new)
    return Stage(waiting=behind) if behind else OVER
