"""What stops pods in one namespace, wherever that is arithmetic or a look-up.

A new pod gets what live ones show to be added, and its LimitRanges' defaults. It must keep within their
bounds, needs its ServiceAccount, and must fit the quotas. Once admitted, it cannot start without its
ConfigMaps and Secrets. Any other cause that the dump shows is taken to go on.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from reconcile.model.constraints import Bounds, LimitRange, ResourceQuota
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import RESOURCE_QUOTA, Kind
from reconcile.model.needs import Name, needs_of
from reconcile.model.objects import Key, Object
from reconcile.model.pods import BlockedContainer, Pod
from reconcile.model.sets import PodSet
from reconcile.simulation.admission.additions import Sample, with_additions
from reconcile.simulation.admission.quotas import Charge, Quotas
from reconcile.simulation.admission.references import References
from reconcile.simulation.admission.resources import breaches, with_defaults
from reconcile.simulation.inputs.proposal import Proposal
from reconcile.wire.templates.stored import stored_template, stored_value

_MISCONFIGURED = "CreateContainerConfigError"


class AdmissionResult(NamedTuple):
    """What becomes of every new pod of one template."""

    charge: Charge
    refusal: str | None
    blocked: BlockedContainer | None


class Admission:
    def __init__(
        self, proposal: Proposal, namespace: str, before: Sequence[Object], after: Sequence[Object]
    ) -> None:
        """`before` and `after` are the namespace's objects."""
        inventory = proposal.inventory
        self._manifests = inventory.manifests_in(namespace)
        self._pod_specs = inventory.pod_specs
        self._namespace = namespace
        self._live = inventory.live[namespace]
        self._objects = after
        self.references = References(self._live, self._manifests, proposal.pruned[namespace])
        self._bounds = _bounds_among(after)
        self._former_bounds = _bounds_among(before)
        owned = {child for kind in inventory.catalogue.declared for child in kind.owns}
        self.quotas = Quotas(_quotas_among(after), may_change=RESOURCE_QUOTA in owned)
        self._classes = inventory.classes
        # By their set's uid.
        self._results: dict[str, AdmissionResult] = {}
        self._former_charges: dict[str, Charge] = {}
        # What each pod was charged, where that is not by its set's template as it was admitted before.
        self._charges: dict[Key, Charge] = {}
        if self.quotas:
            self._count(after)

    def follow_rules(self, objects: Sequence[Object]) -> None:
        """A release has written or deleted a quota or a LimitRange. `objects` are the namespace's."""
        self.quotas.replace(_quotas_among(objects))
        self._bounds = _bounds_among(objects)
        self._results.clear()

    def result_for_pod(self, pod: Json) -> AdmissionResult:
        pod = self._classes.with_overhead(pod)
        missing = self.references.missing(pod)
        pod = with_defaults(pod, self._bounds)
        refusal = next(
            chain(self._classes.refusals(pod), breaches(pod, self._bounds), self.quotas.omissions(pod)), None
        )
        absence = missing and f'{missing.kind.lower()} "{missing.name}" not found'
        if missing and missing.kind == "ServiceAccount":
            return AdmissionResult(self.quotas.charge_of(pod), absence, None)
        blocked = BlockedContainer("", _MISCONFIGURED, absence) if absence else None
        return AdmissionResult(self.quotas.charge_of(pod), refusal, blocked)

    def result_for_set(self, pod_set: PodSet) -> AdmissionResult:
        if pod_set.metadata.uid not in self._results:
            self._results[pod_set.metadata.uid] = self.result_for_pod(self._pod_of(pod_set))
        return self._results[pod_set.metadata.uid]

    def admit(self, result: AdmissionResult, wanted: int, owner: Key) -> tuple[int, str | None]:
        """How many pods may be created, and if not all, the server's refusal."""
        if result.refusal:
            return 0, result.refusal
        return self.quotas.take(result.charge, wanted, owner)

    def note_created(self, pod: Object, result: AdmissionResult) -> None:
        if self.quotas:
            self._charges[pod.key] = result.charge

    def note_gone(self, pod: Object, pod_set: PodSet | None = None) -> None:
        if charge := self._charges.pop(pod.key, None):
            self.quotas.add(charge, -1)
        elif pod_set and self.quotas:
            self.quotas.add(self._former_charge(pod_set), -1)

    def refusal_of_object(self, kind: Kind, owner: Key) -> str | None:
        return self.quotas.take(self.quotas.charge_of(kind), 1, owner)[1]

    def note_deleted(self, kind: Kind) -> None:
        self.quotas.add(self.quotas.charge_of(kind), -1)

    def goes_on(self, refusal: str) -> bool:
        """Whether one that the dump shows is beyond this model, and so stands whatever the model says."""
        if quota := re.search(r"(?:exceeded|failed) quota: ([^ ,:]+)", refusal):
            return Name("ResourceQuota", quota[1]) not in self._live.keys() | self._manifests.keys()
        if account := re.search(r'serviceaccount "([^"]+)" not found', refusal):
            return not self.references.has(Name("ServiceAccount", account[1]))
        if level := re.search(r'violates PodSecurity "(\w+)', refusal):
            namespace = self._manifests.get(Name("Namespace", self._namespace))
            return namespace is None or namespace.pod_security == level[1]
        is_of_limit_range = re.search("usage per|request ratio per|than or equal to", refusal)
        return not (is_of_limit_range and (self._bounds or self._former_bounds))

    def mends(self, pod: Pod, pod_set: PodSet) -> bool:
        """Whether the change brings what an unready pod waits for."""
        spec = stored_template(pod_set)["spec"]
        if not pod.status.blocked:  # A pod says nothing while a volume cannot be mounted.
            return pod.status.unschedulable is None and self.references.is_newly_supplied(spec)
        supplied = {each.name for each in needs_of(spec) if each in self.references.applied}
        return all(
            each.reason == _MISCONFIGURED and supplied.intersection(re.split('[ "/]', each.message))
            for each in pod.status.blocked
        )

    def _count(self, objects: Sequence[Object]) -> None:
        """What is in use already. A set stands in for pods of its own that were not given whole."""
        unseen = {each.metadata.uid: each.status.replicas for each in objects if isinstance(each, PodSet)}
        for pod in objects:
            if isinstance(pod, Pod) and not pod.status.ended and (charge := self._own_charge(pod)):
                self._charges[pod.key] = charge
                self.quotas.add(charge, 1)
                owner = pod.metadata.controller
                if owner and owner.uid in unseen:
                    unseen[owner.uid] -= 1
        for each in objects:
            if not isinstance(each, Pod):
                self.quotas.add(self.quotas.charge_of(each.kind), 1)
            if isinstance(each, PodSet) and unseen[each.metadata.uid] > 0:
                self.quotas.add(self._former_charge(each), unseen[each.metadata.uid])
        self.quotas.heed_reports()

    def _own_charge(self, pod: Pod) -> Charge | None:
        spec = self._spec_of(pod)
        with suppress(InvalidInput):
            return self.quotas.charge_of(with_defaults(spec)) if spec else None
        return None

    def _spec_of(self, pod: Pod) -> Json | None:
        with suppress(InvalidInput):
            if spec := self._pod_specs.get(pod.key):
                stored: Json = stored_value(spec, "PodSpec", "spec")
                return stored
        return None

    def _pod_of(self, pod_set: PodSet) -> Json:
        """The spec of a new pod, before it gets any default."""
        template = stored_template(pod_set)
        sample = None
        if self.quotas or self._bounds or "resources" in template["spec"]:  # Nothing else counts additions.
            sample = self._sample_for(pod_set)
        return with_additions(template, sample)

    def _sample_for(self, pod_set: PodSet) -> Sample | None:
        if newest := self._newest_pods.get(_workload_of(pod_set)):
            pod, its_set = newest
            if spec := self._spec_of(pod):
                return Sample(spec, stored_template(its_set))
        return None

    @cached_property
    def _newest_pods(self) -> dict[str, tuple[Pod, PodSet]]:
        """By their workload's uid, each with its set."""
        sets = {each.metadata.uid: each for each in self._objects if isinstance(each, PodSet)}
        pods = [each for each in self._objects if isinstance(each, Pod) and self._pod_specs.get(each.key)]
        newest = {}
        for pod in sorted(pods, key=lambda each: (str(each.metadata.creation_timestamp), each.name)):
            owner = pod.metadata.controller
            if owner and owner.uid in sets:
                newest[_workload_of(sets[owner.uid])] = pod, sets[owner.uid]
        return newest

    def _former_charge(self, pod_set: PodSet) -> Charge:
        uid = pod_set.metadata.uid
        if uid not in self._former_charges:
            pod = with_defaults(self._pod_of(pod_set), self._former_bounds)
            self._former_charges[uid] = self.quotas.charge_of(pod)
        return self._former_charges[uid]


def _workload_of(pod_set: PodSet) -> str:
    return (pod_set.metadata.controller or pod_set.metadata).uid


def _quotas_among(objects: Iterable[Object]) -> list[ResourceQuota]:
    return [each for each in objects if isinstance(each, ResourceQuota)]


def _bounds_among(objects: Iterable[Object]) -> list[Bounds]:
    return [bounds for each in objects if isinstance(each, LimitRange) for bounds in each.spec.limits]
