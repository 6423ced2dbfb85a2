"""The sets of a pool take turns, so that a bad template stops in the first zone."""

from reconcile.model import waits
from reconcile.model.kinds import WORKER_SET
from reconcile.model.selectors import Selector
from reconcile.model.workers import PAUSE, RollingWorkerSet, WorkerSet
from reconcile.planners.workers.settings import pool_of
from reconcile.planners.workers.state import Zone, survey_zone
from reconcile.rules.context import Context


def other_zones(owner: WorkerSet, context: Context) -> list[Zone]:
    if not (pool := pool_of(owner)):
        return []
    nearby = context.index.selected(RollingWorkerSet, WORKER_SET, owner.metadata.namespace, Selector())
    others = {each.name: each for each in nearby if each.name != owner.name and pool_of(each) == pool}
    return [survey_zone(others[name], context) for name in sorted(others)]


def pool_waits(zone: Zone, others: list[Zone]) -> list[waits.Wait]:
    return [waits.PoolBusy(each.owner.name, why) for each in others if (why := _why_busy(each, zone))]


def _why_busy(other: Zone, zone: Zone) -> str | None:
    if not other.is_in_step:
        return "has yet to reach its size"
    if other.aside or other.leaving:
        return "is replacing a machine"
    if not all(each.is_available for each in other.members):
        return "has a machine that is not available"
    stands_by = PAUSE in other.owner.metadata.annotations or other.refusal()
    if other.owner.name < zone.owner.name and not stands_by and (other.listed or not other.is_recorded):
        return "goes first"
    return None
