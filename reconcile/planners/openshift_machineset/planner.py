"""The plan for one set. It never writes the set's size: OpenShift's controller makes every machine."""

from collections.abc import Iterator, Sequence

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import PAUSE, RECORD, RollingWorkerSet
from reconcile.model.plan import Plan
from reconcile.planners.openshift_machineset.annotations import Record, write_record
from reconcile.planners.openshift_machineset.observed import Zone, survey_zone
from reconcile.planners.openshift_machineset.rolling import Step
from reconcile.planners.openshift_machineset.status import obstacles, other_zones, pool_waits, under_way
from reconcile.rules.context import Context
from reconcile.rules.metadata import annotate


def plan(owner: RollingWorkerSet, context: Context) -> Plan:
    zone = survey_zone(owner, context)
    if why := zone.refusal():
        return Plan(owner.ref, waiting=(waits.Refused(why),))
    if PAUSE in owner.metadata.annotations:
        return Plan(owner.ref, waiting=(waits.Paused(PAUSE),))
    if not zone.is_in_step:
        return _plan_of([zone], context, (), list(obstacles(zone)))
    if not zone.settings.is_opted_in:
        return _wind_down(zone, context)
    if not zone.is_recorded:
        return Plan(owner.ref, tuple(_record(zone)), wake_at=min(zone.alarms(context.now), default=None))
    return _roll(zone, context)


def _record(zone: Zone) -> list[Action]:
    """Only what is outdated now will be replaced, so no difference can make a rollout endless."""
    names = frozenset(each.name for each in zone.members if each.outdated_in)
    paths = sorted({path for each in zone.members for path in each.outdated_in})
    reason = f"{len(names)} of {len(zone.members)} machines are outdated"
    reason += f", in {waits.listed(paths)}" if paths else ""
    return annotate(
        zone.owner, {RECORD: write_record(Record(zone.digest, names))}, reason, code="ProgressRecorded"
    )


def _roll(zone: Zone, context: Context) -> Plan:
    # A set at rest does not look at its pool, so that the pool's events do not wake it.
    others = other_zones(zone.owner, context) if zone.listed or zone.aside else []
    blocked = [*obstacles(zone), *(pool_waits(zone, others) if zone.listed else ())]
    step = Step(zone)
    step.retire()
    step.clear()
    if not blocked:
        step.start()
    return _plan_of([zone, *others], context, step.actions, blocked)


def _wind_down(zone: Zone, context: Context) -> Plan:
    step = Step(zone)
    step.retire()
    forget = annotate(zone.owner, {RECORD: None}, "the set has opted out", code="ProgressRecorded")
    return _plan_of([zone], context, step.actions if zone.aside else forget, ())


def _plan_of(
    zones: list[Zone], context: Context, actions: Sequence[Action], blocked: Sequence[waits.Wait]
) -> Plan:
    zone, forced_at = zones[0], zones[0].settings.replace_before
    waiting = [*blocked, *under_way(zone)]
    if forced_at and forced_at > context.now and zone.settings.is_opted_in:
        waiting.append(waits.RolloutScheduled(forced_at))
    return Plan(
        zone.owner.ref,
        tuple(actions),
        tuple(waiting),
        min((time for each in zones for time in each.alarms(context.now)), default=None),
        guards=tuple(_fence(zones)) if actions else (),
    )


def _fence(zones: list[Zone]) -> Iterator[Ref]:
    """All that an earlier step could have written, so that a view that misses one fails before it writes."""
    for zone in zones:
        yield zone.owner.ref
        yield from (each.machine.ref for each in (*zone.aside, *zone.listed) if not each.is_broken)
