"""One plan for an OpenShift MachineSet. The first case that applies ends it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import PAUSE, RECORD, OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.planners.openshift_machineset.observed import (
    ObservedMachineSet,
    next_record,
    observe,
    recorded_afresh,
)
from reconcile.planners.openshift_machineset.operations import plan_command
from reconcile.planners.openshift_machineset.pool import look_around, sets_of_pool
from reconcile.planners.openshift_machineset.record import store
from reconcile.planners.openshift_machineset.rolling import Replacer
from reconcile.planners.openshift_machineset.status import obstacles, under_way
from reconcile.planners.openshift_machineset.unreached import only_new_machines
from reconcile.rules import writes
from reconcile.rules.commands import carry_out_command, has_command
from reconcile.rules.context import Context
from reconcile.waits import Wait


def plan(machine_set: OptedInMachineSet, context: Context) -> Plan:
    if has_command(machine_set, context):
        return carry_out_command(machine_set, partial(plan_command, machine_set, context))
    observed = observe(machine_set, context)
    if why := observed.refusal():
        return Plan(machine_set.ref, waiting=(waits.Refused(why),))
    if PAUSE in machine_set.metadata.annotations:
        return Plan(machine_set.ref, waiting=(waits.Paused(PAUSE),))
    if not observed.is_in_step:
        return _plan_of(observed, context, blocked=list(obstacles(observed, observed.record.overdue)))
    if not observed.settings.is_opted_in:
        return _wind_down(observed, context)
    return _roll(observed, context) if observed.is_recorded else _record(observed, context.now)


def _record(observed: ObservedMachineSet, now: datetime) -> Plan:
    """Only what is outdated now will be replaced, so no difference can make a rollout endless."""
    machine_set, afresh = observed.machine_set, recorded_afresh(observed)
    reason = f"{len(afresh.listed)} of {len(observed.members)} machines are outdated"
    if paths := sorted({path for each in observed.members for path in each.outdated_in}):
        reason += f", in {waits.listed(paths)}"
    actions = store(machine_set, next_record(afresh, (), now), reason, "ProgressRecorded")
    wake_at = min(afresh.alarms(now), default=None)
    return Plan(machine_set.ref, tuple(actions), wake_at=wake_at, guards=tuple(_last_steps(observed)))


def _roll(observed: ObservedMachineSet, context: Context) -> Plan:
    blocked = list(obstacles(observed, observed.overdue(context.now)))
    # A set at rest does not look at its pool, so that the pool's events do not wake it.
    others, busy = look_around(observed, context) if observed.to_replace else ([], [])
    replacer = Replacer(observed)
    if not replacer.take_back():
        replacer.delete_replaced()
        replacer.delete_broken()
        if not (blocked or busy):
            replacer.start_on_others()
    actions = [*_record_step(observed, replacer.starting, context.now), *replacer.actions]
    planned = _plan_of(observed, context, actions, [*blocked, *busy], others)
    return evolve(planned, guards=tuple(dict.fromkeys([*planned.guards, *replacer.relies_on])))


def _record_step(observed: ObservedMachineSet, starting: Sequence[str], now: datetime) -> list[Action]:
    record = next_record(observed, starting, now)
    if evolve(record, left=observed.record.left) == observed.record:
        return []
    if record.overdue:
        reason = f"{waits.listed(record.overdue)} did not come up in time"
    elif record.replacing:
        reason = f"a replacement is due for {waits.listed(record.replacing)}"
    else:
        reason = "every replacement serves"
    return store(observed.machine_set, record, reason, "ProgressRecorded")


def _wind_down(observed: ObservedMachineSet, context: Context) -> Plan:
    """The set has opted out. What was set aside still has to go, since its controller no longer counts it."""
    if not observed.set_aside:
        reason = "the set has opted out"
        forgetting = writes.annotate(observed.machine_set, {RECORD: None}, reason, "ProgressRecorded")
        return _plan_of(observed, context, forgetting)
    replacer = Replacer(observed)
    replacer.delete_replaced()
    return _plan_of(
        observed, context, replacer.actions, list(obstacles(observed, ())) if observed.lost else ()
    )


def _plan_of(
    observed: ObservedMachineSet,
    context: Context,
    actions: Sequence[Action] = (),
    blocked: Sequence[Wait] = (),
    others: Sequence[ObservedMachineSet] = (),
) -> Plan:
    waiting, forced_at, now = [*blocked, *under_way(observed)], observed.settings.replace_before, context.now
    if forced_at and forced_at > now and observed.settings.is_opted_in:
        waiting.append(waits.RolloutScheduled(forced_at))
    elif observed.settings.is_opted_in and observed.is_recorded:
        waiting += filter(None, [only_new_machines(observed)])
    wake_at = min((time for each in (observed, *others) for time in each.alarms(now)), default=None)
    guards = tuple(_guards(observed, others, context)) if actions else ()
    return Plan(observed.machine_set.ref, tuple(actions), tuple(waiting), wake_at, guards=guards)


def _guards(
    observed: ObservedMachineSet, others: Sequence[ObservedMachineSet], context: Context
) -> Iterator[Ref]:
    """Each step is recorded on its set, so a view that misses one has a stale set, or a stale machine."""
    yield from (each.ref for each in sets_of_pool(observed.machine_set, context))
    for each in (observed, *others):
        yield from _last_steps(each)


def _last_steps(observed: ObservedMachineSet) -> Iterator[Ref]:
    """The machines that an earlier plan may have written since they were seen."""
    replacing = observed.record.replacing or ()
    yield from (each.machine.ref for each in observed.members if each.name in replacing)
    yield from (each.machine.ref for each in observed.set_aside)
