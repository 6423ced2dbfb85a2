"""Sizes under `spec.paused`, which follow the replica count without moving a rollout on.

Where a Deployment shares a change out in proportion, Cluster API gives all of it to the largest set.
"""

from reconcile.model.machinedeployment import MachineSet
from reconcile.planners.machinedeployment.observed import ObservedMachineDeployment
from reconcile.rules.context import Fault
from reconcile.rules.scaling import (
    Target,
    Targets,
    keeping_floor,
    must_report_before_growing,
    sole_set,
    without_needless_growth,
)


def resize(observed: ObservedMachineDeployment) -> Targets:
    replicas = observed.limits.replicas
    current = observed.current
    split = observed.hold.split
    canary = observed.current_or_newest
    if split and canary:
        return split.while_paused(canary, observed.sets, observed.limits, observed.surge_room)
    active = [each for each in observed.sets if each.size]
    if only := sole_set(observed.sets, current):
        return {only.name: Target(replicas, f"it is the one set to run, and {replicas} are asked for")}
    if current and current.size == current.status.available == replicas:
        return {
            each.name: Target(0, f"the current set has all {replicas} available") for each in observed.old
        }
    if observed.on_delete or not active:
        return {}
    if not replicas:
        return {each.name: Target(0, "no machines are asked for") for each in active}
    return _by_the_largest(observed, active)


def _by_the_largest(observed: ObservedMachineDeployment, active: list[MachineSet]) -> Targets:
    limits = observed.limits
    context = observed.context
    sizes = {each.name: each.size for each in active}
    asked = sum(sizes.values())
    # Among equals the newest grows first and the oldest shrinks first.
    largest = max(reversed(active) if asked < limits.cap else active, key=lambda each: each.size)
    sizes[largest.name] = max(0, largest.size + limits.cap - asked)
    if not context.reproduces(Fault.OLD_VERSION_GROWS):
        rescaled = asked < limits.replicas
        sizes = without_needless_growth(active, observed.current, sizes, limits.replicas, rescaled=rescaled)
    if not context.reproduces(Fault.SHRINKING_IGNORES_HEALTH):
        sizes = keeping_floor(active, sizes, limits.floor)
    if sizes[largest.name] > largest.size and must_report_before_growing(largest, observed.sets, context):
        return {}
    reason = f"as the largest set it makes up the difference to the surge limit of {limits.cap}"
    return {name: Target(size, reason) for name, size in sizes.items()}
