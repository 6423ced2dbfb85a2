"""The plan for one set. It never writes the set's size: OpenShift's controller makes every machine."""

from collections.abc import Iterator, Sequence

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import PAUSE, RECORD, OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.planners.openshift_machineset.annotations import OutdatedMachines, write_record
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet, observe
from reconcile.planners.openshift_machineset.rolling import Replacer
from reconcile.planners.openshift_machineset.status import obstacles, pool_waits, rest_of_pool, under_way
from reconcile.rules.context import Context
from reconcile.rules.metadata import annotate


def plan(machine_set: OptedInMachineSet, context: Context) -> Plan:
    observed = observe(machine_set, context)
    if why := observed.refusal():
        return Plan(machine_set.ref, waiting=(waits.Refused(why),))
    if PAUSE in machine_set.metadata.annotations:
        return Plan(machine_set.ref, waiting=(waits.Paused(PAUSE),))
    if not observed.is_in_step:
        return _plan_of([observed], context, (), list(obstacles(observed)))
    if not observed.settings.is_opted_in:
        return _wind_down(observed, context)
    if not observed.is_recorded:
        return Plan(
            machine_set.ref, tuple(_record(observed)), wake_at=min(observed.alarms(context.now), default=None)
        )
    return _roll(observed, context)


def _record(observed: ObservedMachineSet) -> list[Action]:
    """Only what is outdated now will be replaced, so no difference can make a rollout endless."""
    names = frozenset(each.name for each in observed.members if each.outdated_in)
    paths = sorted({path for each in observed.members for path in each.outdated_in})
    reason = f"{len(names)} of {len(observed.members)} machines are outdated"
    reason += f", in {waits.listed(paths)}" if paths else ""
    return annotate(
        observed.machine_set,
        {RECORD: write_record(OutdatedMachines(observed.digest, names))},
        reason,
        code="ProgressRecorded",
    )


def _roll(observed: ObservedMachineSet, context: Context) -> Plan:
    # A set at rest does not look at its pool, so that the pool's events do not wake it.
    others = rest_of_pool(observed.machine_set, context) if observed.to_replace or observed.set_aside else []
    blocked = [*obstacles(observed), *(pool_waits(observed, others) if observed.to_replace else ())]
    step = Replacer(observed)
    step.retire()
    step.clear()
    if not blocked:
        step.start()
    return _plan_of([observed, *others], context, step.actions, blocked)


def _wind_down(observed: ObservedMachineSet, context: Context) -> Plan:
    step = Replacer(observed)
    step.retire()
    forget = annotate(observed.machine_set, {RECORD: None}, "the set has opted out", code="ProgressRecorded")
    return _plan_of([observed], context, step.actions if observed.set_aside else forget, ())


def _plan_of(
    pool: list[ObservedMachineSet], context: Context, actions: Sequence[Action], blocked: Sequence[waits.Wait]
) -> Plan:
    observed, forced_at = pool[0], pool[0].settings.replace_before
    waiting = [*blocked, *under_way(observed)]
    if forced_at and forced_at > context.now and observed.settings.is_opted_in:
        waiting.append(waits.RolloutScheduled(forced_at))
    return Plan(
        observed.machine_set.ref,
        tuple(actions),
        tuple(waiting),
        min((time for each in pool for time in each.alarms(context.now)), default=None),
        guards=tuple(_fence(pool)) if actions else (),
    )


def _fence(pool: list[ObservedMachineSet]) -> Iterator[Ref]:
    """All that an earlier step could have written, so that a view that misses one fails before it writes."""
    for observed in pool:
        yield observed.machine_set.ref
        yield from (
            each.machine.ref for each in (*observed.set_aside, *observed.to_replace) if not each.is_broken
        )
