"""Reading a child as a workload, so that its own planner can tell how it stands.

A custom kind is one if it is derived, or has a Deployment's shape. Another controller may roll such a kind by
rules of its own, as with Argo's Rollout. So wherever the shape is all, what we cannot read is no workload.
"""

from contextlib import suppress

from reconcile.model.deployment import Deployment
from reconcile.model.errors import InvalidInput, errors_name_object
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.model.policy import PolicyChoice
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment.progressive.operations import lockstep_gates
from reconcile.planners.policies import context_for
from reconcile.releases.child_kinds import is_third_party
from reconcile.releases.manifests import Wanted
from reconcile.rules.context import Context
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import is_custom, may_roll_as_deployment, spec_of_kind
from reconcile.wire.loading import derived_in
from reconcile.wire.objects import read_object
from reconcile.wire.sources.clients import fields_of


def as_workload(live: Object, fields: Json, context: Context, catalogue: Catalogue) -> Workload | None:
    kind = catalogue.deriving(live.kind)
    with suppress(InvalidInput):
        if isinstance(live, Workload):
            return derived_in(context.index, live, catalogue)
        if kind.derive or _has_the_shape(kind, fields):
            return _read(kind, fields, context, catalogue)
    return None


def workload_to_be(wanted: Wanted, context: Context, catalogue: Catalogue) -> Workload | None:
    """It raises InvalidInput for a manifest that is surely ours to read, and is faulty."""
    kind = catalogue.deriving(wanted.ref.kind)
    manifest = wanted.manifest.thaw()
    is_built_in = spec_of_kind(kind).set_kind and not is_custom(kind)
    if not (is_built_in or kind.derive or _has_the_shape(kind, manifest)):
        return None
    try:
        return _read(kind, manifest, context, catalogue)
    except InvalidInput:
        if is_built_in or catalogue.is_workload(kind):
            raise
        return None


def takes_lockstep(workload: Workload | None, context: Context, policy: PolicyChoice) -> bool:
    if not isinstance(workload, Deployment):
        return False
    try:
        with errors_name_object(workload.ref):
            return lockstep_gates(workload, context_for(workload, context.index, context.now, policy)) > 0
    except InvalidInput:
        if workload.metadata.uid or is_third_party(workload.kind):  # Its own controller will say so.
            return False
        raise


def _read(kind: Kind, fields: Json, context: Context, catalogue: Catalogue) -> Workload | None:
    read = read_object(kind, fields)
    if not isinstance(read, Workload):
        return None
    return derived_in(context.index, read, catalogue)


def _has_the_shape(kind: Kind, fields: Json) -> bool:
    spec = fields_of(fields.get("spec")) or {}
    return may_roll_as_deployment(kind) and not kind.stages and spec.keys() >= {"template", "selector"}
