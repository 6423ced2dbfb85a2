"""The Services of a rollout: whose they are, what they select, and the patches that pin and unpin them.

A *live* Service carries the users' requests, and a *preview* one shows the canary. We write only the
pod-template-hash in a selector. A Service belongs to a workload by kind and name, so a workload that is
deleted and made again gets it back.
"""

from collections.abc import Sequence
from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import PREVIEW, SELECTED_BY
from reconcile.model.kinds import SERVICE
from reconcile.model.services import Service, names_on_services
from reconcile.model.sets import PodSet
from reconcile.model.strategy import ProgressiveStrategy
from reconcile.model.templates import POD_TEMPLATE_HASH
from reconcile.planners.deployment.observed import ObservedDeployment
from reconcile.rules import writes
from reconcile.waits import Wait


class Services(NamedTuple):
    # Those that the strategy names, where they are there and ours to change.
    live: Service | None = None
    preview: Service | None = None
    # Those that we pinned under an earlier strategy.
    former: Sequence[Service] = ()
    obstacles: Sequence[Wait] = ()

    @property
    def all_live(self) -> list[Service]:
        former = [each for each in self.former if not is_preview(each)]
        return [self.live, *former] if self.live else former

    @property
    def everyone(self) -> list[Service]:
        return [*filter(None, (self.live, self.preview)), *self.former]


def services_of(observed: ObservedDeployment, strategy: ProgressiveStrategy) -> Services:
    deployment = observed.deployment
    names = (strategy.stable_service, strategy.canary_service)
    found: dict[str | None, Service] = {}
    obstacles: list[Wait] = []
    for name in filter(None, names):
        service = observed.context.index.get(Service, SERVICE, deployment.metadata.namespace, name)
        if service is None:
            obstacles.append(waits.ServiceMissing(name))
        elif _is_ours_to_change(service, observed):
            found[name] = service
        else:
            obstacles.append(waits.NameTaken(SERVICE.name, name))
    former = [each for each in pinned_services(observed) if each.name not in names]
    return Services(found.get(names[0]), found.get(names[1]), former, obstacles)


def pinned_services(observed: ObservedDeployment) -> list[Service]:
    return sorted(observed.context.index.services_of(observed.deployment), key=lambda each: each.name)


def _is_ours_to_change(service: Service, observed: ObservedDeployment) -> bool:
    holder = service.metadata.annotations.get(SELECTED_BY)
    if holder is None or holder in names_on_services(observed.deployment):
        return True
    # A workload that has adopted another's sets takes their Services too.
    return pinned_set(service, observed.sets) is not None


def is_preview(service: Service) -> bool:
    return PREVIEW in service.metadata.annotations


def hash_of(replica_set: PodSet) -> str | None:
    """A set has the label itself only once all its pods do."""
    return replica_set.metadata.labels.get(POD_TEMPLATE_HASH)


def pin_of(service: Service) -> str | None:
    return service.spec.selector.get(POD_TEMPLATE_HASH)


def pinned_set(service: Service | None, sets: Sequence[PodSet]) -> PodSet | None:
    template_hash = pin_of(service) if service else None
    return next((each for each in sets if template_hash and hash_of(each) == template_hash), None)


def could_select(service: Service, replica_set: PodSet) -> bool:
    """Whether the rest of its selector matches the set's pods."""
    rest = service.spec.selector.updated({POD_TEMPLATE_HASH: None})
    return rest.items() <= replica_set.spec.template.metadata.labels.items()


def selected_by(service: Service, template_hash: str | None, sets: Sequence[PodSet]) -> frozenset[str]:
    """The names of the sets that it would select if it were pinned to this hash, or to none."""
    with_hash = [each for each in sets if template_hash in (None, hash_of(each))]
    return frozenset(each.name for each in with_hash if could_select(service, each))


def pin(
    observed: ObservedDeployment, service: Service, replica_set: PodSet, *, as_preview: bool
) -> list[Action]:
    marks = {SELECTED_BY: names_on_services(observed.deployment)[0], PREVIEW: "true" if as_preview else None}
    annotations = writes.changed(service.metadata.annotations, marks)
    if pin_of(service) == hash_of(replica_set):
        return writes.annotate(service, annotations, "it says whose it is", "ServiceSwitched")
    patch = {
        "metadata": {"annotations": annotations},
        "spec": {"selector": {POD_TEMPLATE_HASH: hash_of(replica_set)}},
    }
    reason = f"it selects {replica_set.name}, which has {replica_set.available} available"
    return [writes.update(service, patch, reason, "ServiceSwitched")]


def unpin(service: Service, reason: str) -> Action:
    annotations = writes.changed(service.metadata.annotations, {SELECTED_BY: None, PREVIEW: None})
    patch = {"metadata": {"annotations": annotations}, "spec": {"selector": {POD_TEMPLATE_HASH: None}}}
    return writes.update(service, patch, reason, "ServiceSwitched")
