"""From a plan to the HTTP requests that carry it out.

The actions on one object fold into one request, which carries the uid and the resourceVersion that were
observed. A *guard* is an empty patch with just those two. It writes nothing, and fails if its object has
changed.
"""

import json
import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import urlencode

import attrs

from reconcile.model import actions as act
from reconcile.model.annotations import MANAGER
from reconcile.model.errors import InvalidInput, expected, with_object
from reconcile.model.frozen import NOTHING, Json
from reconcile.model.kinds import DEPLOYMENT, JOB, NODE, POOL, Kind
from reconcile.model.objects import Ref
from reconcile.model.plan import Plan
from reconcile.wire.converter import unstructure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.field_moves import to_wire_shape
from reconcile.wire.kinds.table import is_custom, spec_of_kind
from reconcile.wire.merge_patch import merged, patch_between
from reconcile.wire.sources.clients import plain_dict

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
Method = Literal["POST", "PATCH", "DELETE"]
APPLY_PATCH = "application/apply-patch+yaml"
_NEEDS_ESCAPE = re.compile(r"[^ -~\U00010000-\U0010ffff]")
# What one request is for: its verb, its object and its subresource.
_Verb = Literal[Method, "APPLY"]
_Slot = tuple[_Verb, Ref, str | None]


@attrs.frozen(repr=False)
class Request:
    """One call to the API server. `body` is plain JSON, and the caller's to keep."""

    method: Method
    path: str
    body: Json = attrs.field(hash=False)
    content_type: str
    api_version: str
    kind: str
    namespace: str
    name: str
    subresource: str | None = None

    @property
    def content(self) -> bytes:
        """The body as it is to be sent."""
        return content_of(self.body)

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.path}>"


def content_of(body: Json) -> bytes:
    """JSON that means the same as YAML, which is how the server reads an apply.

    YAML has no surrogate pairs, so a character above U+FFFF goes as UTF-8. It refuses or folds some of the
    others, so those are escaped.
    """
    text = json.dumps(body, ensure_ascii=False)
    return _NEEDS_ESCAPE.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode()


def to_requests(plan: Plan) -> list[Request]:
    """The requests for a plan. Send them in order, stop at the first failure, and plan again."""
    if not isinstance(plan, Plan):
        raise expected("a Plan", plan)
    if not plan.workload.uid and plan.workload.kind != POOL:
        problem = "is missing, so this plan is a preview: owner references need the uid of the stored object"
        raise InvalidInput("metadata.uid", problem, str(plan.workload))
    return [request for _, request in addressed_requests(plan)]


def addressed_requests(plan: Plan) -> Iterator[tuple[Ref, Request]]:
    seen: set[object] = set()
    for (method, target, subresource), body in _in_order(plan):
        # Our own write moves the resourceVersion on, so only an object's first request can carry it.
        identity = (target.namespace, target.uid or target.key)
        expects = {"uid": target.uid, "resourceVersion": "" if identity in seen else target.resource_version}
        if body:
            seen.add(identity)
        preconditions = {name: value for name, value in expects.items() if value}
        if method == "APPLY" and not target.uid:
            # With a version that no object has, an apply creates one, and fails if one is there.
            preconditions = {"resourceVersion": "1"}
        if method != "POST":
            body = merged(body, {"preconditions" if method == "DELETE" else "metadata": preconditions})
        yield target, _request(method, target, subresource, body)


def _in_order(plan: Plan) -> list[tuple[_Slot, Json]]:
    """The writes, led by one to the workload where the rest must not outlive the view of it."""
    writes = list(_folded(plan).items())
    empty_patch: tuple[_Slot, Json] = (("PATCH", plan.workload, None), {})
    own = [write for write in writes if write[0][1] == plan.workload]
    others = [write for write in writes if write[0][1] != plan.workload]
    if plan.guards:
        # A write is as good a check as a guard, where nothing that depends on the check goes before it.
        # A release goes on after a write to a child has failed, so there it is none.
        only_reports = all(subresource == "status" for (_, _, subresource), _ in own)
        checking = own[:1] + others[:1] if only_reports and not plan.is_release else own[:1]
        checked = [target for (_, target, _), _ in checking]
        checks: list[tuple[_Slot, Json]] = [
            (("PATCH", each, None), {}) for each in plan.guards if each not in checked
        ]
        return [*checks, *own, *others]
    if any(isinstance(action, act.Adopt) and action.target != plan.workload for action in plan.actions):
        return [empty_patch, *writes]
    if plan.fenced and any(isinstance(action, act.Create | act.Scale) for action in plan.actions):
        return [*(own or [empty_patch]), *others]
    return writes


def _folded(plan: Plan) -> dict[_Slot, Json]:
    """One body for each slot, in the place of its last action, so that what had to precede any still does."""
    writes: dict[_Slot, Json] = {}
    for action in plan.actions:
        if not action.target:
            raise InvalidInput("target", "is missing: only a planner's actions can be sent", repr(action))
        try:
            check_name(action.target.name, "metadata.name")
            check_name(action.target.namespace, "metadata.namespace")
            slot, body = _write_for(action, action.target)
        except InvalidInput as error:
            raise with_object(action.target, error) from None
        if slot[2] == "status" and "status" in writes.get(("PATCH", slot[1], None), ()):
            continue  # An update has carried it already, as OpenShift allows for a config's next version.
        if slot in writes:
            writes[slot] = merged(writes.pop(slot), body, keep_nulls=True)
        else:
            writes[slot] = body
    return writes


def _write_for(action: act.Action, target: Ref) -> tuple[_Slot, Json]:
    body: Json
    match action:
        case act.Create():
            return ("POST", target, None), plain_dict(action.manifest)
        case act.Apply():
            return ("APPLY", target, None), action.manifest.thaw()
        case act.Update() if is_custom(target.kind) and action.patch.keys() == {"status"}:
            return ("PATCH", target, "status"), action.patch.thaw()
        case act.Delete(grace_period_seconds=grace):
            # Without a policy, deleting a ReplicationController would orphan its pods. A Job stays until its
            # pods have gone, so that the next one can wait for that.
            policy = "Foreground" if target.kind == JOB else "Background"
            body = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": policy}
            return ("DELETE", target, None), body if grace is None else {**body, "gracePeriodSeconds": grace}
        case act.SetStatus():
            return ("PATCH", target, "status"), _status_patch(action, target)
        case act.Annotate():
            # Through a Deployment's main path, an annotation would raise its generation.
            subresource = "status" if target.kind == DEPLOYMENT else None
            return ("PATCH", target, subresource), {"metadata": {"annotations": action.annotations.thaw()}}
        case act.Scale():
            body = {"spec": {"replicas": action.replicas}}
            if action.annotations:
                body["metadata"] = {"annotations": dict(action.annotations)}
        case act.Adopt() | act.Release():
            body = {"metadata": {"ownerReferences": [unstructure(owner) for owner in action.owners] or None}}
        case act.Relabel(part="selector"):
            body = {"spec": {"selector": {"matchLabels": action.labels.thaw()}}}
        case act.Relabel():
            body = {"metadata": {"labels": action.labels.thaw()}}
            body = {"spec": {"template": body}} if action.part == "template" else body
        case act.Update():
            body = plain_dict(action.patch)
        case _:
            raise expected("an action of this library", action)
    return ("PATCH", target, None), body


def _status_patch(action: act.SetStatus, target: Ref) -> Json:
    """Every field that we report, zeros too, with a null for each that is gone. Others' are left out."""
    moves = spec_of_kind(target.kind).moves
    after, before = (
        to_wire_shape(moves, {"status": unstructure(attrs.evolve(status, extra=NOTHING))})
        for status in (action.status, action.previous or action.status)
    )
    return merged(after, patch_between(before, after), keep_nulls=True)


def _request(verb: _Verb, target: Ref, subresource: str | None, body: Json) -> Request:
    kind = target.kind
    where = kind.api_version, kind.name, target.namespace, target.name, subresource
    if verb == "APPLY":
        path = path_of(kind, target.namespace, target.name, fieldManager=MANAGER, force="true")
        return Request("PATCH", path, body, APPLY_PATCH, *where)
    steps = [] if verb == "POST" else [target.name, *filter(None, [subresource])]
    content_type = MERGE_PATCH if verb == "PATCH" else JSON
    return Request(verb, path_of(kind, target.namespace, *steps), body, content_type, *where)


def path_of(kind: Kind, namespace: str | None, *rest: str, **query: object) -> str:
    if "/" in kind.api_version:
        root = f"/apis/{kind.api_version}"
    else:
        root = f"/api/{kind.api_version}"
    scope = ["namespaces", namespace] if namespace and kind != NODE else []
    return "/".join([root, *scope, kind.plural, *rest]) + (f"?{urlencode(query)}" if query else "")
