"""Deriving a workload's spec anew, from the other objects that its kind reads."""

from attrs import evolve

from reconcile.model.deployments import Deployment, Input
from reconcile.model.errors import expected
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.snapshot import Workload
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.declared import NotObserved
from reconcile.wire.objects import read_as, write_object


def derived_in(index: Index, workload: Workload, catalogue: Catalogue) -> Workload:
    """The workload itself, unless its kind reads others."""
    if not (catalogue.reads_others and (kind := catalogue.deriving(workload.kind)).reads):
        return workload

    def get(kind_name: str, name: str) -> Json:
        read = next((each for each in kind.reads if each.name == kind_name), None)
        if read is None:
            raise expected("a kind that is in `reads`", kind_name, "kinds")
        if (observed := index.get(Input, read, workload.metadata.namespace, name)) is None:
            raise NotObserved(kind_name, name)
        return write_object(observed)

    derive = kind.derive
    assert derive
    bound = evolve(kind, derive=lambda resource: derive(resource, get), reads=())
    return read_as(Deployment, bound, write_object(workload))
