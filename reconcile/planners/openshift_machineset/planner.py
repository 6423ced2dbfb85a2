"""One plan for an OpenShift MachineSet. The first case that applies ends it."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import PAUSE
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import RECORD, OptedInMachineSet
from reconcile.model.plan import Plan
from reconcile.planners.openshift_machineset.autoscaler import protect, retire_unneeded, unprotect
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet, observe
from reconcile.planners.openshift_machineset.operations import plan_command
from reconcile.planners.openshift_machineset.pool import look_around, sets_of_pool
from reconcile.planners.openshift_machineset.progress import record_step, record_template, recorded_afresh
from reconcile.planners.openshift_machineset.protection import has_note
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
    # These go alone: a step's record may forget which members are replacements.
    urgent = retire_unneeded(observed) or protect(observed)
    if PAUSE in machine_set.metadata.annotations:
        waiting = waits.Paused(PAUSE), *obstacles(observed, observed.record.overdue)
        return Plan(machine_set.ref, tuple(urgent or unprotect(observed)), waiting)
    if urgent or not observed.is_in_step:
        return _stand_by(observed, context, urgent or unprotect(observed))
    if not observed.settings.is_opted_in:
        return _wind_down(observed, context)
    if observed.is_recorded:
        return _roll(observed, context)
    if observed.being_scaled_away:  # What the autoscaler has taken is not yet known.
        return _stand_by(observed, context, unprotect(observed))
    return _record(observed, context.now)


def _stand_by(observed: ObservedMachineSet, context: Context, actions: Sequence[Action]) -> Plan:
    return _plan_of(observed, context, actions, list(obstacles(observed, observed.record.overdue)))


def _record(observed: ObservedMachineSet, now: datetime) -> Plan:
    afresh = recorded_afresh(observed)
    return Plan(
        observed.machine_set.ref,
        tuple(record_template(afresh, now)),
        wake_at=min(afresh.alarms(now), default=None),
        guards=tuple(_last_steps(observed)),
    )


def _roll(observed: ObservedMachineSet, context: Context) -> Plan:
    blocked = list(obstacles(observed, observed.overdue(context.now)))
    # A set at rest does not look at its pool, so that the pool's events do not wake it.
    others, busy = look_around(observed, context) if observed.to_replace else ([], [])
    replacer = Replacer(observed)
    if observed.being_scaled_away:  # The controller is about to delete a member, and could take a new one.
        replacer.delete_replaced()
    elif not replacer.take_back():
        replacer.delete_replaced()
        replacer.delete_broken()
        if not (blocked or busy):
            replacer.start_on_others()
    return _step(observed, context, replacer, [*blocked, *busy], others)


def _wind_down(observed: ObservedMachineSet, context: Context) -> Plan:
    """The set has opted out. Without its record it is not planned, so that goes after all else of ours."""
    if observed.set_aside:
        replacer = Replacer(observed)
        if observed.being_scaled_away or not replacer.take_back():
            replacer.delete_replaced()
        blocked = list(obstacles(observed, observed.overdue(context.now)))
        return _step(observed, context, replacer, blocked)
    if noted := [each for each in observed.members if has_note(each)]:
        lagging = [waits.NodeProtected(each.name) for each in noted]
        return _plan_of(observed, context, unprotect(observed), lagging)
    reason = "the set has opted out"
    forgetting = writes.annotate(observed.machine_set, {RECORD: None}, reason, "ProgressRecorded")
    return evolve(_plan_of(observed, context, forgetting), guards=tuple(_guards(observed, (), context)))


def _step(
    observed: ObservedMachineSet,
    context: Context,
    replacer: Replacer,
    blocked: Sequence[Wait],
    others: Sequence[ObservedMachineSet] = (),
) -> Plan:
    recording = record_step(observed, replacer.starting, context.now)
    written = {each.name for each in replacer.actions}
    unprotecting = [each for each in unprotect(observed) if each.name not in written]
    planned = _plan_of(observed, context, [*recording, *unprotecting, *replacer.actions], blocked, others)
    if not (recording or replacer.actions):
        return planned
    guards = dict.fromkeys([*_guards(observed, others, context), *replacer.relies_on])
    return evolve(planned, guards=tuple(guards))


def _plan_of(
    observed: ObservedMachineSet,
    context: Context,
    actions: Sequence[Action],
    blocked: Sequence[Wait] = (),
    others: Sequence[ObservedMachineSet] = (),
) -> Plan:
    waiting = [*blocked, *under_way(observed)]
    forced_at = observed.settings.replace_before
    if forced_at and forced_at > context.now and observed.settings.is_opted_in:
        waiting.append(waits.RolloutScheduled(forced_at))
    elif observed.settings.is_opted_in and observed.is_recorded:
        waiting += filter(None, [only_new_machines(observed)])
    wake_at = min((time for each in (observed, *others) for time in each.alarms(context.now)), default=None)
    return Plan(observed.machine_set.ref, tuple(actions), tuple(waiting), wake_at)


def _guards(
    observed: ObservedMachineSet, others: Sequence[ObservedMachineSet], context: Context
) -> Iterator[Ref]:
    """Each step is recorded on its set, so a view that misses one has a stale set, or a stale machine."""
    yield from (each.ref for each in sets_of_pool(observed.machine_set, context))
    for each in (observed, *others):
        yield from _last_steps(each)


def _last_steps(observed: ObservedMachineSet) -> Iterator[Ref]:
    """The machines that an earlier plan may have written since they were seen."""
    recorded = {*(observed.record.replacing or ()), *observed.record.inherited}
    yield from (each.machine.ref for each in observed.members if each.name in recorded)
    yield from (each.machine.ref for each in observed.set_aside)
