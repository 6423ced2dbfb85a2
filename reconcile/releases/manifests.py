"""From a caller's stages to the children that are wanted. All is checked before anything is written."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import attrs

from reconcile import waits
from reconcile.model.annotations import CHILD, KEPT_BY, MANIFEST, RELEASE_RECORD
from reconcile.model.argo_syntax import read_gate
from reconcile.model.errors import InvalidInput, as_text, errors_name_object, expected
from reconcile.model.frozen import Document, Json
from reconcile.model.job_names import job_name
from reconcile.model.kinds import CLAIM, JOB, SECRET, Kind
from reconcile.model.objects import Metadata, Object, Ref
from reconcile.model.services import names_on_services
from reconcile.model.strategy import CanaryStep
from reconcile.releases.child_kinds import ChildKinds, refuse_part_of_workload
from reconcile.releases.meaning import as_meant
from reconcile.releases.stages import Stage
from reconcile.rules.ownership import controller_reference
from reconcile.wire.annotations import annotation_path
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.custom import encoded
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import describe
from reconcile.wire.sources.clients import as_dict, fields_of
from reconcile.wire.templates.digest import digest

_WORDS = "keep", "once", "adopt"
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_SET_BY_SERVER = "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"


@attrs.frozen(eq=False)
class Wanted:
    """One child as it should be."""

    stage: str
    ref: Ref
    # Its resource, and the name in its manifest.
    given_name: str
    # As it is applied, with its owner and its digest.
    manifest: Document
    digest: str
    is_kept: bool
    is_made_once: bool
    may_adopt: bool
    size: int | None
    # The kind and the name of what it scales, if it is an autoscaler.
    scales: tuple[str, str] | None

    def pending(self, detail: str) -> waits.ChildPending:
        return waits.ChildPending(self.stage, self.ref.kind.name, self.ref.name, detail)

    def failed(self, detail: str) -> waits.ChildFailed:
        return waits.ChildFailed(self.stage, self.ref.kind.name, self.ref.name, detail)


@attrs.frozen
class WantedStage:
    name: str
    at_once: int | None
    # Its `position` is the stage's.
    gate: CanaryStep | None
    # In the order given.
    children: list[Wanted]
    # The digests of the manifests that its gate approves, in order.
    manifests: tuple[str, ...]


def wanted_by(parent: Object, stages: object, kinds: ChildKinds) -> list[WantedStage]:
    if isinstance(stages, str) or not isinstance(stages, Iterable):
        problem = f"expected a list of reconcile.releases.Stage, got a {type(stages).__name__}"
        raise InvalidInput("stages", problem)
    wanted = [_wanted_stage(parent, stage, position, kinds) for position, stage in enumerate(stages)]
    _refuse_repeats("stages", [f"stage {stage.name}" for stage in wanted])
    _refuse_repeats("metadata.name", [each.given_name for stage in wanted for each in stage.children])
    # A stage that is only a gate stands for the whole release.
    everything = _digests_of([each for stage in wanted for each in stage.children])
    return [stage if stage.children else attrs.evolve(stage, manifests=everything) for stage in wanted]


def keeper_name(parent: Object) -> str:
    """What `kept-by` says. It has no uid, so that a parent which is made again finds what it kept."""
    return names_on_services(parent)[0]


def size_in(fields: Json) -> int | None:
    size = (fields_of(fields.get("spec")) or {}).get("replicas")
    return size if type(size) is int else None


def scale_target_in(fields: Json) -> tuple[str, str] | None:
    target = fields_of((fields_of(fields.get("spec")) or {}).get("scaleTargetRef"))
    if not target:
        return None
    # KEDA's autoscalers may leave the kind out.
    return as_text(target.get("kind") or "Deployment"), as_text(target.get("name"))


def _wanted_stage(parent: Object, stage: object, position: int, kinds: ChildKinds) -> WantedStage:
    if not isinstance(stage, Stage):
        raise InvalidInput("stages", f"expected a reconcile.releases.Stage, got a {type(stage).__name__}")
    children = []
    for given in map(Document.thaw, stage.objects):
        with errors_name_object(describe(as_text(given.get("kind")), given)):
            children.append(_wanted(parent, stage.name, given, kinds))
    gate = None
    if stage.gate:
        gate = read_gate(stage.gate.thaw(), "gate")._replace(position=position)
    return WantedStage(stage.name, stage.at_once, gate, children, _digests_of(children))


def _digests_of(children: list[Wanted]) -> tuple[str, ...]:
    return tuple(sorted(each.digest for each in children))


def _wanted(parent: Object, stage: str, given: Json, kinds: ChildKinds) -> Wanted:
    kind = kinds.kind_of(given)
    meta = _metadata_of(given, parent)
    words = _words_of(meta, kind)
    manifest = _as_sent(given, kind)
    refuse_part_of_workload(kind, manifest)

    is_made_once = "once" in words
    is_kept = is_made_once or "keep" in words or kind == CLAIM
    if is_made_once:
        fingerprint = digest(kind.resource, meta.name)
    else:
        fingerprint = _digest_of(manifest, parent, kind)
    if kind == JOB:
        name = job_name(meta.name, fingerprint, manifest.get("spec", {}))
    else:
        name = meta.name
    owners = [each for each in meta.owner_references if each.uid != parent.metadata.uid]
    if not is_kept:
        owners.append(controller_reference(parent))
    ours = {
        "name": name,
        "namespace": parent.metadata.namespace,
        "annotations": {MANIFEST: fingerprint, KEPT_BY: keeper_name(parent) if is_kept else None},
        "ownerReferences": [unstructure(each) for each in owners] or None,
    }
    return Wanted(
        stage=stage,
        ref=Ref(kind, parent.metadata.namespace, name),
        given_name=f"{kind.resource.rstrip('.')}/{meta.name}",
        manifest=Document(merged(as_meant(manifest, kind), {"metadata": ours})),
        digest=fingerprint,
        is_kept=is_kept,
        is_made_once=is_made_once,
        may_adopt="adopt" in words,
        size=size_in(manifest),
        scales=scale_target_in(manifest),
    )


def _metadata_of(given: Json, parent: Object) -> Metadata:
    namespace = parent.metadata.namespace
    fields = as_dict(given.get("metadata"), "metadata")
    meta = structure(Metadata, {**fields, "namespace": fields.get("namespace") or namespace}, "metadata")
    check_name(meta.name, "metadata.name")
    if meta.namespace != namespace:
        raise expected(f"the parent's, {namespace!r}", meta.namespace, "metadata.namespace")
    if meta.controller and meta.controller.uid != parent.metadata.uid:
        raise InvalidInput("metadata.ownerReferences", "names a controller other than the parent")
    return meta


def _words_of(meta: Metadata, kind: Kind) -> set[str]:
    words = {word.strip() for word in meta.annotations.get(CHILD, "").split(",")} - {""}
    if unknown := words.difference(_WORDS):
        raise expected("keep, once or adopt, with commas between them", min(unknown), annotation_path(CHILD))
    if words and kind == JOB:
        raise InvalidInput(annotation_path(CHILD), "is not for a Job, which runs once for each manifest")
    return words


def _as_sent(given: Json, kind: Kind) -> Json:
    unstored = {"apiVersion": kind.api_version, "status": None, "metadata": dict.fromkeys(_SET_BY_SERVER)}
    manifest: Json = _cleaned(merged(given, unstored))
    spec = as_dict(manifest.get("spec", {}), "spec")
    if kind == JOB and "ttlSecondsAfterFinished" in spec:
        raise InvalidInput(
            "spec.ttlSecondsAfterFinished", "could delete the Job before a plan sees how it ended"
        )
    return _with_encoded_strings(manifest) if kind == SECRET else manifest


def _cleaned(value: Any) -> Any:
    """Without nulls, nor a copy of the parent's record: each change of that would be a new version."""
    if isinstance(value, dict):
        kept = (name for name in value if value[name] is not None and name != RELEASE_RECORD)
        return {name: _cleaned(value[name]) for name in kept}
    if not isinstance(value, list):
        return value
    return [_cleaned(item) for item in value]


def _with_encoded_strings(secret: Json) -> Json:
    """The server moves `stringData` into `data`, where nobody would own it."""
    for name in ("data", "stringData"):
        values = secret.get(name, {})
        if not (isinstance(values, dict) and all(isinstance(each, str) for each in values.values())):
            raise InvalidInput(name, "must map names to strings: quote the values")
    for key, value in secret.get("data", {}).items():
        if not _BASE64.fullmatch(re.sub("[\r\n]", "", value)):
            raise InvalidInput(f"data.{key}", "is not base64: encode it, or put it into stringData")
    return merged(secret, {"stringData": None, "data": encoded(secret.get("stringData", {}))})


def _digest_of(manifest: Json, parent: Object, kind: Kind) -> str:
    """A size is left out, since a change of it takes no turn. A Secret's cannot be guessed without a uid."""
    unsized = {}
    if "replicas" in manifest.get("spec", {}):
        unsized = {"spec": {"replicas": "given"}}
    essence = merged(manifest, unsized | {"metadata": {"namespace": None}})
    return digest(essence, parent.metadata.uid if kind == SECRET else "")


def _refuse_repeats(path: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidInput(path, f"is given {count} times in the release", name)
