"""How many more pods a namespace's ResourceQuotas admit.

Whatever a quota counts as used beyond the workload's own pods belongs to others, and is taken to stay.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from reconcile.model.errors import errors_name_object
from reconcile.model.frozen import Json
from reconcile.model.quotas_and_pdbs import ResourceQuota, ScopeRequirement
from reconcile.model.sets import PodSet
from reconcile.model.templates import all_containers
from reconcile.wire.templates.quantities import ONE, read_quantity, write_quantity
from reconcile.wire.templates.stored import stored_template

_COUNTS = ("pods", "count/pods")
_AMOUNTS = tuple(f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory"))

# Each set of the workload, with the number of its pods.
Usage = Sequence[tuple[PodSet, int]]


class _Allowance(NamedTuple):
    quota: ResourceQuota
    resource: str
    # What is left for the workload, beside all that others use.
    amount: int


class Quotas:
    def __init__(self, quotas: Sequence[ResourceQuota], usage: Usage) -> None:
        self._pods: dict[str, Json] = {}
        self._allowances = []
        for quota in quotas:
            with errors_name_object(quota.ref):
                for resource in sorted(quota.spec.hard.keys() & {*_COUNTS, *_AMOUNTS}):
                    used = read_quantity(quota.status.used.get(resource, 0))
                    by_others = max(0, used - self._used(quota, resource, usage))
                    amount = read_quantity(quota.spec.hard[resource]) - by_others
                    self._allowances.append(_Allowance(quota, resource, amount))

    def admit(self, pod_set: PodSet, wanted: int, usage: Usage) -> tuple[int, str | None]:
        """How many of the wanted pods may be created, and if not all, the server's refusal."""
        refusal = None
        for quota, resource, amount in self._allowances:
            per_pod = self._used(quota, resource, [(pod_set, 1)])
            left = max(0, amount - self._used(quota, resource, usage))
            if per_pod and left // per_pod < wanted:
                wanted = left // per_pod
                refusal = f"exceeded quota: {quota.name}, requested: {resource}={write_quantity(per_pod)}"
                refusal += f", limited: {resource}={quota.spec.hard[resource]}"
        return wanted, refusal

    def _used(self, quota: ResourceQuota, resource: str, usage: Usage) -> int:
        scopes = [ScopeRequirement(scope_name=name) for name in quota.spec.scopes]
        scopes += quota.spec.scope_selector.match_expressions
        side, _, name = resource.rpartition(".")
        return sum(
            count * (ONE if resource in _COUNTS else demand_for(pod, name, side or "requests"))
            for pod_set, count in usage
            if (pod := self._pod_of(pod_set)) and all(_is_in_scope(pod, scope) for scope in scopes)
        )

    def _pod_of(self, pod_set: PodSet) -> Json:
        if pod_set.metadata.uid not in self._pods:
            self._pods[pod_set.metadata.uid] = stored_template(pod_set)["spec"]
        return self._pods[pod_set.metadata.uid]


def _is_in_scope(pod: Json, scope: ScopeRequirement) -> bool:
    if scope.scope_name == "PriorityClass":
        name = pod.get("priorityClassName")
        is_met = name in scope.values if scope.operator in ("In", "NotIn") else bool(name)
        return is_met == (scope.operator in ("In", "Exists"))
    asks = any(each.get("resources") for each in (pod, *all_containers(pod)))
    # No set's pod has a deadline, so none is "Terminating".
    met: Mapping[str, bool] = {"NotTerminating": True, "BestEffort": not asks, "NotBestEffort": asks}
    return met.get(scope.scope_name, False)


def demand_for(pod: Json, resource: str, side: str = "requests") -> int:
    """What one pod asks of a node. `side` is "requests" or "limits"."""
    # Init containers run one at a time, beside the sidecars that started before them.
    sidecars = starting = 0
    for container in pod.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += _requested(container, resource, side)
        else:
            starting = max(starting, sidecars + _requested(container, resource, side))
    running = sidecars + sum(_requested(each, resource, side) for each in pod.get("containers", ()))
    for_whole_pod = read_quantity(pod.get("resources", {}).get(side, {}).get(resource, 0))
    return (for_whole_pod or max(starting, running)) + read_quantity(pod.get("overhead", {}).get(resource, 0))


def _requested(container: Json, resource: str, side: str) -> int:
    resources = container.get("resources", {})
    return read_quantity({**resources.get("limits", {}), **resources.get(side, {})}.get(resource, 0))
