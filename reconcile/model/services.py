"""Services, whose selectors a canary or blue-green rollout sets."""

import attrs

from reconcile.model.annotations import SELECTED_BY
from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.objects import KeepsUnknownFields, Object
from reconcile.model.templates import POD_TEMPLATE_HASH


@attrs.frozen(kw_only=True)
class ServiceSpec(KeepsUnknownFields):
    selector: Labels = NO_LABELS


@attrs.frozen(kw_only=True, repr=False)
class Service(Object):
    """A Service, cut down to its selector and whose it is, unless it is a release's child."""

    spec: ServiceSpec = ServiceSpec()


def names_on_services(workload: Object) -> tuple[str, str]:
    """What `selected-by` says on its Services: its kind and name, or as version 0.2 wrote it, its uid."""
    return f"{workload.kind.resource}/{workload.metadata.name}", workload.metadata.uid


def pin_in(service: Service) -> dict[str, str]:
    """The part of its selector that a workload's plans have added."""
    pin = service.spec.selector.get(POD_TEMPLATE_HASH)
    if pin and SELECTED_BY in service.metadata.annotations:
        return {POD_TEMPLATE_HASH: pin}
    return {}
