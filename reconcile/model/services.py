"""Services, whose selectors a canary or blue-green rollout sets."""

import attrs

from reconcile.model.frozen import NO_LABELS, Labels
from reconcile.model.objects import KeepsUnknownFields, Object


@attrs.frozen(kw_only=True)
class ServiceSpec(KeepsUnknownFields):
    selector: Labels = NO_LABELS


@attrs.frozen(kw_only=True, repr=False)
class Service(Object):
    """A Service, cut down to its selector and whose it is."""

    spec: ServiceSpec = ServiceSpec()
