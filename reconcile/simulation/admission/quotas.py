"""The ledger of a namespace's ResourceQuotas, from which all its workloads and Jobs draw.

It has an account for each resource of each quota. A *charge* is what one pod, or one other object, costs in
each. A release can change the quotas on the way, so a charge remembers what it is for.
"""

from collections import Counter, OrderedDict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import attrs

from reconcile.model.constraints import ResourceQuota, ScopeRequirement
from reconcile.model.errors import errors_name_object
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Key
from reconcile.model.templates import all_containers
from reconcile.simulation.admission.resources import COMPUTE, SIDES, amounts_of, demand_for
from reconcile.wire.templates.quantities import ONE, read_quantity, write_quantity

_Costs: TypeAlias = tuple[int, ...]


@attrs.define(eq=False)
class Charge:
    # A pod's spec, or the kind of any other object.
    subject: Json | Kind
    costs: _Costs


class _Account(NamedTuple):
    quota: ResourceQuota
    resource: str
    hard: int
    reported: int

    @property
    def name(self) -> tuple[str, str]:
        return self.quota.name, self.resource

    @property
    def measure(self) -> tuple[str, str]:
        """The side and the name of what it sums over pods. Without a prefix, that is a request."""
        side, _, name = self.resource.partition(".")
        return (side, name) if side in SIDES else ("requests", self.resource)


class Quotas:
    def __init__(self, quotas: Sequence[ResourceQuota], *, may_change: bool) -> None:
        self._accounts = [account for quota in quotas for account in _accounts_of(quota)]
        self._may_change = may_change
        self._used = [0] * len(self._accounts)
        self._charges: list[Charge] = []
        self._counts: Counter[Charge] = Counter()
        # What a quota's status counts beyond the objects that were added. It is others', and stays.
        self._of_others: dict[tuple[str, str], int] = {}
        # Who was refused, by what they asked for and in order of coming.
        self._waiting: dict[_Costs, OrderedDict[Key, None]] = {}

    def __bool__(self) -> bool:
        """Whether there is any need to count."""
        return bool(self._accounts) or self._may_change

    def add(self, charge: Charge, count: int) -> None:
        self._counts[charge] += count
        self._book(charge, count)

    def heed_reports(self) -> None:
        for position, account in enumerate(self._accounts):
            self._of_others[account.name] = max(0, account.reported - self._used[position])
            self._used[position] += self._of_others[account.name]

    def replace(self, quotas: Sequence[ResourceQuota]) -> None:
        """Count all that exists under other quotas. The caller wakes whoever was waiting."""
        self._accounts = [account for quota in quotas for account in _accounts_of(quota)]
        self._used = [self._of_others.get(each.name, 0) for each in self._accounts]
        self._waiting.clear()
        for charge in self._charges:
            charge.costs = self._costs_of(charge.subject)
        for charge, count in self._counts.most_common():
            self._book(charge, count)

    def take(self, charge: Charge, wanted: int, owner: Key) -> tuple[int, str | None]:
        """How many are granted, and if not all, the server's refusal."""
        granted, refusal = self._room(charge.costs, wanted)
        self.add(charge, granted)
        if refusal:
            self._waiting.setdefault(charge.costs, OrderedDict())[owner] = None
        return granted, refusal

    def next_with_room(self) -> Key | None:
        """One that was refused, and would not be now."""
        for costs, owners in self._waiting.items():
            if owners and self._room(costs, 1)[0]:
                return owners.popitem(last=False)[0]
        return None

    def charge_of(self, subject: Json | Kind) -> Charge:
        charge = Charge(subject, self._costs_of(subject))
        if self._may_change:
            self._charges.append(charge)
        return charge

    def _costs_of(self, subject: Json | Kind) -> _Costs:
        if isinstance(subject, Kind):
            names = f"count/{subject.resource.rstrip('.')}", subject.plural
            return tuple(ONE if each.resource in names else 0 for each in self._accounts)
        return tuple(_cost_of_pod(subject, each) for each in self._accounts)

    def _book(self, charge: Charge, count: int) -> None:
        self._used = [
            max(0, used + count * cost) for used, cost in zip(self._used, charge.costs, strict=True)
        ]

    def omissions(self, pod: Json) -> Iterator[str]:
        """Where a quota names CPU or memory, every container must ask for it, or else the pod as a whole."""
        if any(amounts_of(pod, side) for side in SIDES):
            return
        for account in self._accounts:
            side, name = account.measure
            silent = [
                each.get("name", "") for each in all_containers(pod) if name not in amounts_of(each, side)
            ]
            if name in COMPUTE and silent and _covers(account.quota, pod):
                omission = f"must specify {account.resource} for: {','.join(silent)}"
                yield f"failed quota: {account.quota.name}: {omission}"

    def _room(self, costs: _Costs, wanted: int) -> tuple[int, str | None]:
        refusal = None
        for (quota, resource, hard, _), used, each in zip(self._accounts, self._used, costs, strict=True):
            if each and used + wanted * each > hard:
                wanted = max(0, hard - used) // each
                refusal = f"exceeded quota: {quota.name}, requested: {resource}={write_quantity(each)}"
                refusal += f", limited: {resource}={write_quantity(hard)}"
                if not wanted:
                    break
        return wanted, refusal


def _accounts_of(quota: ResourceQuota) -> list[_Account]:
    hard = quota.spec.hard.thaw()
    used = quota.status.used.thaw()
    with errors_name_object(quota.ref):
        return [
            _Account(quota, name, read_quantity(hard[name]), read_quantity(used.get(name, 0)))
            for name in sorted(hard)
        ]


def _cost_of_pod(pod: Json, account: _Account) -> int:
    if not _covers(account.quota, pod):
        return 0
    side, name = account.measure
    if name in ("pods", "count/pods"):
        return ONE
    is_extended = "/" in name
    if is_extended and account.resource != f"requests.{name}":
        return 0
    return demand_for(pod, name, side)


def _covers(quota: ResourceQuota, pod: Json) -> bool:
    scopes = [ScopeRequirement(scope_name=name) for name in quota.spec.scopes]
    return all(_is_in_scope(pod, scope) for scope in (*scopes, *quota.spec.scope_selector.match_expressions))


def _is_in_scope(pod: Json, scope: ScopeRequirement) -> bool:
    match scope.scope_name:
        case "PriorityClass":
            name = pod.get("priorityClassName")
            is_met = name in scope.values if scope.operator in ("In", "NotIn") else bool(name)
            return is_met == (scope.operator in ("In", "Exists"))
        case "BestEffort" | "NotBestEffort":
            asks = any(demand_for(pod, name, side) for name in COMPUTE for side in SIDES)
            return asks == (scope.scope_name == "NotBestEffort")
        case "Terminating" | "NotTerminating":
            return ("activeDeadlineSeconds" in pod) == (scope.scope_name == "Terminating")
        case "CrossNamespacePodAffinity":
            return any(term.get("namespaces") or "namespaceSelector" in term for term in _affinity_terms(pod))
    return False


def _affinity_terms(pod: Json) -> Iterator[Json]:
    for name in ("podAffinity", "podAntiAffinity"):
        affinity = pod.get("affinity", {}).get(name, {})
        yield from affinity.get("requiredDuringSchedulingIgnoredDuringExecution", ())
        for weighted in affinity.get("preferredDuringSchedulingIgnoredDuringExecution", ()):
            yield weighted.get("podAffinityTerm", {})
