"""How Services are read."""

from reconcile.model.frozen import Json
from reconcile.model.kinds import SERVICE, Kind
from reconcile.model.progress import SELECTED_BY
from reconcile.model.staging import Service
from reconcile.wire.kinds.reading import Reading, slim_metadata
from reconcile.wire.sources.clients import as_dict


def _fields(kind: Kind, data: Json) -> Json:
    selector = as_dict(data.get("spec") or {}).get("selector")
    return {
        "kind": kind,
        "metadata": slim_metadata(data, annotations=(SELECTED_BY,)),
        "spec": {"selector": selector},
    }


READINGS = (Reading(kind=SERVICE, cls=Service, fields=_fields, is_optional=True),)
