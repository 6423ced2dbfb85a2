"""Reading a simulation's input. It needs more than plans do, so this keeps a little of what `load` drops.

That is the name of every object, whether it is live or part of the change, what pods ask for, what
RuntimeClasses add to that, and Jobs.
"""

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from typing_extensions import override

from reconcile.model.deployment import LAST_APPLIED
from reconcile.model.errors import ErrorHandler, InvalidInput, as_text, reraise
from reconcile.model.frozen import Json
from reconcile.model.kinds import JOB, POD, Kind
from reconcile.model.needs import Name
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.unreadable import Unreadable
from reconcile.simulation.inputs.argo import is_rollout
from reconcile.simulation.inputs.classes import CLASS_FIELDS, Classes
from reconcile.wire.annotations import read_json_object
from reconcile.wire.apply_preview import managers_of
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.jobs import read_job
from reconcile.wire.kinds.spec import is_release_child
from reconcile.wire.loading import Loader
from reconcile.wire.sources.clients import as_dict, fields_of

POD_SECURITY = "pod-security.kubernetes.io/enforce"
UNRENDERED_KINDS = "Kustomization", "HelmRelease"
_CHARGED_FOR = "resources", "overhead", "priorityClassName", "activeDeadlineSeconds", "affinity"


def name_of(subject: Object | Ref) -> Name:
    return Name(subject.kind.name, subject.name)


class Manifest(NamedTuple):
    origin: str = ""
    has_replicas: bool = True
    # The level that a Namespace enforces.
    pod_security: object = None


class Inventory(Loader):
    def __init__(
        self, catalogue: Catalogue, namespace: str | None = None, on_refusal: ErrorHandler = reraise
    ) -> None:
        """A manifest that a server would refuse goes to `on_refusal`, and changes nothing."""
        super().__init__(catalogue, namespace=namespace)
        self._on_refusal = on_refusal
        self.refused: set[Key] = set()
        # By namespace. For a live object, whether pruning would take it.
        self.live: dict[str, dict[Name, bool]] = defaultdict(dict)
        # Those that name no namespace are under "".
        self.manifests: dict[str, dict[Name, Manifest]] = defaultdict(dict)
        self.pod_specs: dict[Key, Json] = {}
        self.classes = Classes()
        # Argo's, each with its file.
        self.rollouts: list[tuple[Json, str]] = []

    def manifests_in(self, namespace: str) -> dict[Name, Manifest]:
        return self.manifests.get("", {}) | self.manifests.get(namespace, {})

    def manifest_of(self, observed: Object) -> Manifest | None:
        name = name_of(observed)
        return self.manifests[observed.metadata.namespace].get(name) or self.manifests[""].get(name)

    @override
    def add_item(self, item: Object | Json, assumed: Kind | None, origin: str = "") -> None:
        if isinstance(item, Object):
            self._note_object(item)
        else:
            with suppress(InvalidInput):  # Reading it says what is wrong, if that matters.
                item = self._noted(item, origin)
        super().add_item(item, assumed, origin)

    @override
    def objects(self) -> dict[Key, Object]:
        objects = super().objects()
        for key in self.refused:
            objects.pop(key, None)
        return objects | {key: each for key, each in self.duplicates.stored.items() if key in self.refused}

    @override
    def live_objects(self) -> dict[Key, Object]:
        """Without those that only a dry run has made."""

        def is_live(stored: Object) -> bool:
            return name_of(stored) in self.live[stored.metadata.namespace] or not self.manifest_of(stored)

        return {key: each for key, each in super().live_objects().items() if is_live(each)}

    @override
    def _failed(self, observed: Object, error: InvalidInput) -> Unreadable:
        if observed.metadata.uid or (isinstance(observed, Unreadable) and not observed.is_named):
            return super()._failed(observed, error)
        origin = (self.manifest_of(observed) or Manifest()).origin
        self._on_refusal(InvalidInput(error.path, error.problem, error.subject, origin))
        self.refused.add(observed.key)
        return Unreadable(kind=observed.kind, metadata=observed.metadata, error=error)

    def _note_object(self, observed: Object) -> None:
        name = name_of(observed)
        meta = observed.metadata
        if meta.uid:
            self.live[meta.namespace][name] = LAST_APPLIED in meta.annotations and not meta.owner_references
        else:
            self.manifests[meta.namespace][name] = Manifest()

    def _noted(self, item: Json, origin: str) -> Object | Json:
        meta = as_dict(item.get("metadata") or {})
        name = Name(as_text(item.get("kind")), as_text(meta.get("name") or meta.get("generateName") or ""))
        namespace = as_text(meta.get("namespace") or self.namespace or "")
        if name.kind == POD.name and meta.get("uid"):
            self.pod_specs[namespace or "default", name.name, POD.resource] = _charged_part(item.get("spec"))
            return item
        live = self.live[namespace or "default"]
        if meta.get("uid") and meta.get("ownerReferences"):
            live[name] = False
        elif meta.get("uid") and name not in live and not _is_dry_creation(item):
            live[name] = _was_applied(item)
        elif name.name or name.kind in UNRENDERED_KINDS:  # A dry run or an export gives a live object again.
            level = as_dict(meta.get("labels") or {}).get(POD_SECURITY)
            self.manifests[namespace][name] = Manifest(origin, _has_replicas(item), level)
        if name.kind in CLASS_FIELDS:
            self.classes.add(name, item, is_live=bool(meta.get("uid")))
        placed = {**item, "metadata": {**meta, "namespace": namespace or None}}
        if is_rollout(item):
            self.rollouts.append((placed, origin))
        if (item.get("apiVersion"), name.kind) == (JOB.api_version, JOB.name):
            return read_job(placed)
        return item


def _is_dry_creation(item: Json) -> bool:
    """A server-side dry run gives a new object a uid and a time, and no resourceVersion."""
    meta = as_dict(item.get("metadata") or {})
    status = fields_of(item.get("status")) or {}
    is_unstored = not meta.get("resourceVersion") and not status.get("observedGeneration")
    return is_unstored and bool(meta.get("creationTimestamp"))


def _last_applied(item: Json) -> object:
    return as_dict(as_dict(item.get("metadata") or {}).get("annotations") or {}).get(LAST_APPLIED)


def _was_applied(item: Json) -> bool:
    if is_release_child(item):  # That apply was the release's.
        return False
    writers = map(as_dict, managers_of(item))
    is_server_side = any(each.get("operation") == "Apply" and not each.get("subresource") for each in writers)
    return is_server_side or bool(_last_applied(item))


def _has_replicas(item: Json) -> bool:
    """A dry run has its defaults filled in, but tells what it was given."""
    if as_dict(item.get("metadata") or {}).get("uid"):
        if last_applied := _last_applied(item):
            item = read_json_object(str(last_applied), LAST_APPLIED)
        elif managers := [as_dict(each) for each in managers_of(item)]:
            owned = [as_dict(each.get("fieldsV1") or {}).get("f:spec") for each in managers]
            return any("f:replicas" in as_dict(each or {}) for each in owned)
    return (fields_of(item.get("spec")) or {}).get("replicas") is not None


def _charged_part(spec: object) -> Json:
    pod = as_dict(spec)
    kept = {name: pod[name] for name in _CHARGED_FOR if name in pod}
    for name in ("containers", "initContainers"):
        if isinstance(containers := pod.get(name), list):
            kept[name] = [
                {key: each.get(key) for key in ("name", "resources", "restartPolicy")}
                for each in map(as_dict, containers)
            ]
    return kept
