"""One plan for an OpenShift MachineSet. The first case that applies ends it."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import PAUSE, RECORD, OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.planners.openshift_machineset.annotations import OutdatedMachines, write_record
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet, observe
from reconcile.planners.openshift_machineset.rolling import Replacer
from reconcile.planners.openshift_machineset.status import obstacles, pool_waits, rest_of_pool, under_way
from reconcile.rules import writes
from reconcile.rules.context import Context
from reconcile.waits import Wait


def plan(machine_set: OptedInMachineSet, context: Context) -> Plan:
    observed = observe(machine_set, context)
    if why := observed.refusal():
        return Plan(machine_set.ref, waiting=(waits.Refused(why),))
    if PAUSE in machine_set.metadata.annotations:
        return Plan(machine_set.ref, waiting=(waits.Paused(PAUSE),))
    if not observed.is_in_step:
        return _plan_of(observed, context.now, blocked=list(obstacles(observed)))
    if not observed.settings.is_opted_in:
        return _wind_down(observed, context)
    if not observed.is_recorded:
        wake_at = min(observed.alarms(context.now), default=None)
        return Plan(machine_set.ref, tuple(_record(observed)), wake_at=wake_at)
    return _roll(observed, context)


def _record(observed: ObservedMachineSet) -> list[Action]:
    """Only what is outdated now will be replaced, so no difference can make a rollout endless."""
    names = frozenset(each.name for each in observed.members if each.outdated_in)
    reason = f"{len(names)} of {len(observed.members)} machines are outdated"
    if paths := sorted({path for each in observed.members for path in each.outdated_in}):
        reason += f", in {waits.listed(paths)}"
    record = write_record(OutdatedMachines(observed.digest, names))
    return writes.annotate(observed.machine_set, {RECORD: record}, reason, "ProgressRecorded")


def _roll(observed: ObservedMachineSet, context: Context) -> Plan:
    # A set at rest does not look at its pool, so that the pool's events do not wake it.
    pool = rest_of_pool(observed.machine_set, context) if observed.to_replace or observed.set_aside else []
    blocked = list(obstacles(observed))
    if observed.to_replace:
        blocked += pool_waits(observed, pool)
    replacer = Replacer(observed)
    replacer.delete_replaced()
    replacer.delete_broken()
    if not blocked:
        replacer.start_on_others()
    return _plan_of(observed, context.now, replacer.actions, blocked, pool)


def _wind_down(observed: ObservedMachineSet, context: Context) -> Plan:
    """The set has opted out. What was set aside still has to go, since its controller no longer counts it."""
    if not observed.set_aside:
        reason = "the set has opted out"
        forgetting = writes.annotate(observed.machine_set, {RECORD: None}, reason, "ProgressRecorded")
        return _plan_of(observed, context.now, forgetting)
    replacer = Replacer(observed)
    replacer.delete_replaced()
    return _plan_of(observed, context.now, replacer.actions)


def _plan_of(
    observed: ObservedMachineSet,
    now: datetime,
    actions: Sequence[Action] = (),
    blocked: Sequence[Wait] = (),
    pool: Sequence[ObservedMachineSet] = (),
) -> Plan:
    waiting, forced_at = [*blocked, *under_way(observed)], observed.settings.replace_before
    if forced_at and forced_at > now and observed.settings.is_opted_in:
        waiting.append(waits.RolloutScheduled(forced_at))
    wake_at = min((time for each in (observed, *pool) for time in each.alarms(now)), default=None)
    guards = tuple(_guards([observed, *pool])) if actions else ()
    return Plan(observed.machine_set.ref, tuple(actions), tuple(waiting), wake_at, guards=guards)


def _guards(pool: list[ObservedMachineSet]) -> Iterator[Ref]:
    """All that an earlier plan could have written, so that a view that misses one fails before it writes."""
    for observed in pool:
        yield observed.machine_set.ref
        outdated = observed.set_aside + observed.to_replace
        yield from (each.machine.ref for each in outdated if not each.is_broken)
