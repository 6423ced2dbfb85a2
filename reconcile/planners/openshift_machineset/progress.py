"""Keeping the record: for a new template, for a step, and for a retry."""

from collections.abc import Sequence
from datetime import datetime

from attrs import evolve

from reconcile.model.actions import Action
from reconcile.planners.openshift_machineset.annotations import room_to_grow
from reconcile.planners.openshift_machineset.observed import ObservedMachineSet
from reconcile.planners.openshift_machineset.record import Record, store
from reconcile.planners.openshift_machineset.status import failure_of
from reconcile.rules import writes
from reconcile.waits import listed


def recorded_afresh(observed: ObservedMachineSet) -> ObservedMachineSet:
    """With the list for a new template. Only what is outdated now is replaced, so no rollout is endless."""
    outdated = frozenset(each.name for each in observed.members if each.outdated_in)
    has_steps = observed.replacements.awaited or observed.set_aside
    record = Record(
        template=observed.digest,
        outdated=tuple(sorted(outdated)),
        replacing=() if has_steps else None,
        spared=tuple(sorted(each.name for each in observed.members if each.is_broken and each.is_marked)),
    )
    return evolve(observed, record=record, listed=outdated)


def record_template(afresh: ObservedMachineSet, now: datetime) -> list[Action]:
    reason = f"{len(afresh.listed)} of {len(afresh.members)} machines are outdated"
    if paths := sorted({path for each in afresh.members for path in each.outdated_in}):
        reason += f", in {listed(paths)}"
    return _settle_losses(afresh, _next_record(afresh, (), now), reason, "ProgressRecorded")


def record_retry(observed: ObservedMachineSet, now: datetime) -> list[Action]:
    # A retry has no clock to tell what is overdue.
    record = evolve(_next_record(observed, (), now), overdue=observed.record.overdue, failed=False)
    return _settle_losses(observed, record, "its rollout goes on", "RolloutRetried")


def _settle_losses(observed: ObservedMachineSet, record: Record, reason: str, code: str) -> list[Action]:
    """Store the record, and in the same patch give back what the autoscaler took. The rest is forgiven."""
    machine_set = observed.machine_set
    lost = observed.replacements.lost
    room = room_to_grow(machine_set) if lost else 0
    owed = lost[:room]
    forgiven = lost[room:]
    if forgiven:
        awaited = [name for name in record.replacing or () if name not in forgiven]
        record = evolve(record, replacing=tuple(awaited))
    actions = store(machine_set, record, reason, code)
    if owed:
        why = f"the lost replacement of {listed(owed)} is asked for again"
        scale = writes.scale(machine_set, machine_set.size + len(owed), why)
        actions.append(evolve(scale, code="ReplicasRestored"))
    return actions


def record_step(observed: ObservedMachineSet, starting: Sequence[str], now: datetime) -> list[Action]:
    """Write down these machines before they are taken out, and whatever has become of the earlier ones."""
    record = _next_record(observed, starting, now)
    failure = failure_of(observed, record.overdue)
    if failure and not record.failed:
        return store(observed.machine_set, evolve(record, failed=True), failure.message, "RolloutFailed")
    if not (failure or observed.replacements.awaited or observed.pending_replacements):
        record = evolve(record, failed=False)
    if evolve(record, left=observed.record.left) == observed.record:
        return []
    if record.overdue:
        reason = f"{listed(record.overdue)} did not come up in time"
    elif record.replacing:
        reason = f"a replacement is due for {listed(record.replacing)}"
    else:
        reason = "every replacement serves"
    return store(observed.machine_set, record, reason, "ProgressRecorded")


def _next_record(observed: ObservedMachineSet, starting: Sequence[str], now: datetime) -> Record:
    record = evolve(observed.record, overdue=observed.overdue(now), unneeded=())
    coming = {each.name for each in observed.replacements.coming}
    # Whatever takes the place of a replacement is owed already.
    begun = [name for name in starting or _untaken_steps(observed) if name not in coming]
    replacing = (*observed.replacements.awaited, *begun)
    if record.replacing is None and not replacing:
        return record
    present = {each.name for each in observed.members}
    return evolve(
        record,
        replacing=replacing,
        earlier=tuple(sorted(present - observed.listed - coming)) if replacing else (),
        inherited=tuple(sorted(coming & observed.listed)),
        left=observed.left,
    )


def _untaken_steps(observed: ObservedMachineSet) -> list[str]:
    """A step that was recorded and is not seen may yet be taken."""
    candidates = {each.name for each in observed.to_replace if not each.is_tainted}
    return [name for name in observed.record.replacing or () if name in candidates]
