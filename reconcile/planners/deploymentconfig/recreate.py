"""The Recreate strategy: drain, run the mid hook, try one new pod, then start the rest."""

from reconcile.planners.deploymentconfig.active_rollout import ActiveRollout
from reconcile.planners.deploymentconfig.hooks import OVER, PhaseResult, pod_name, run_hook
from reconcile.planners.deploymentconfig.observed import scale
from reconcile.rules.explain import explain_leaving, explain_set


def recreate(rollout: ActiveRollout) -> PhaseResult:
    return _accept(rollout) if rollout.new.size else _drain(rollout)


def _drain(rollout: ActiveRollout) -> PhaseResult:
    observed = rollout.observed
    reason = "under Recreate, all old pods stop before any new one starts"
    if rollout.source and (emptying := scale(rollout.source, 0, reason)):
        return PhaseResult(emptying)
    gave_up = observed.context.now > rollout.timeout or observed.pod_named(pod_name(rollout.new, "hook-mid"))
    if not gave_up and (leaving := explain_leaving(rollout.old, observed.context)):
        return PhaseResult(waiting=leaving)
    hook = run_hook(rollout, "mid")
    if not hook.over or not rollout.target:
        return hook
    if rollout.source:
        return PhaseResult(
            [*hook.actions, *scale(rollout.new, 1, "one pod must prove itself before the rest start")]
        )
    return PhaseResult([*hook.actions, *scale(rollout.new, rollout.target, "there is no version to replace")])


def _accept(rollout: ActiveRollout) -> PhaseResult:
    new, target = rollout.new, rollout.target
    if not rollout.rescaled and (behind := rollout.behind(new)):
        return PhaseResult(waiting=behind)
    on_trial = rollout.source is not None and new.size == 1 and not new.available and target > 0
    if not on_trial and new.size != target:
        return PhaseResult(
            scale(new, target, f"{new.available} of its pods are available, and the target is {target}")
        )
    if on_trial or (rollout.source is None and new.available < target):
        return PhaseResult(waiting=explain_set(new, rollout.observed.context))
    behind = rollout.behind(new)
    return PhaseResult(waiting=behind) if behind else OVER
