"""What the caller asks for: stages of manifests. They are all checked before anything is written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import attrs

from reconcile.model.annotations import MANIFEST
from reconcile.model.errors import InvalidInput, as_text, errors_name_object, expected
from reconcile.model.frozen import Document, Json
from reconcile.model.kinds import JOB, SECRET, Kind, in_version, undeclared
from reconcile.model.objects import Member, Metadata, Object, Ref
from reconcile.model.sets import Set
from reconcile.model.snapshot import Workload
from reconcile.rules.ownership import controller_reference
from reconcile.wire.converter import structure, unstructure
from reconcile.wire.kinds.checks import check_name
from reconcile.wire.kinds.custom import DECLARED, as_declared, encoded
from reconcile.wire.kinds.table import spec_of_kind
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import describe, read_object, write_object
from reconcile.wire.sources.clients import as_dict, plain_dict
from reconcile.wire.sources.items import Items
from reconcile.wire.templates.digest import digest

_SET_BY_SERVER = "uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"
# A Job's name becomes a label, which has 63 characters.
_LONGEST_JOB_NAME = 52


class _Manifests(tuple[Document, ...]):
    """So that a stage can be copied without its objects being read again."""

    __slots__ = ()


def _manifests_in(objects: object) -> _Manifests:
    if isinstance(objects, _Manifests):
        return objects
    return _Manifests(Document(_plain(item)) for item in Items(lambda _: None).of(objects))


def _plain(item: Object | Json) -> Json:
    if isinstance(item, Object):
        if not isinstance(item, Workload):
            raise InvalidInput("", "is cut down to what plans read: pass its manifest", str(item.ref))
        return as_declared(write_object(item))
    try:
        return plain_dict(item)
    except InvalidInput as error:
        problem = "is no JSON value" if item.get("kind") == SECRET.name else error.problem
        raise InvalidInput(error.path, problem, describe(as_text(item.get("kind")), item)) from None


@attrs.frozen
class Stage:
    """Objects that are written once every earlier stage is done, at most `at_once` at a time."""

    name: str
    objects: Sequence[Document] = attrs.field(converter=_manifests_in, repr=False)
    at_once: int | None = None

    def __attrs_post_init__(self) -> None:
        if not structure(str, self.name, "name"):
            raise expected("a name for the stage", self.name, "name")
        if self.at_once is not None and not structure(int, self.at_once, "at_once"):
            raise expected("1 or more", self.at_once, "at_once")


class Wanted(NamedTuple):
    """One child as it should be."""

    ref: Ref
    # As it is applied, with its owner and its digest.
    manifest: Json

    @property
    def digest(self) -> str:
        return str(self.manifest["metadata"]["annotations"][MANIFEST])


def stages_of(parent: Object, kind: Kind) -> Iterable[Stage]:
    """What the caller's own function gives, which may raise anything."""
    assert kind.stages
    try:
        stages = kind.stages(write_object(parent))
        return list(stages) if isinstance(stages, Iterator) else stages
    except InvalidInput:
        raise
    except Exception as error:
        raise InvalidInput("spec", f"stages raised {type(error).__name__}: {error}") from error


def wanted_by(parent: Object, stages: object, kinds: Iterable[Kind]) -> list[tuple[Stage, list[Wanted]]]:
    """`kinds` are those that a child may have."""
    if isinstance(stages, str) or not isinstance(stages, Iterable):
        raise InvalidInput(
            "stages", f"expected a list of reconcile.releases.Stage, got a {type(stages).__name__}"
        )
    by_name: dict[str, list[Kind]] = {}
    for kind in kinds:
        by_name.setdefault(kind.name, []).append(kind)
    result = []
    for stage in stages:
        if not isinstance(stage, Stage):
            raise InvalidInput("stages", f"expected a reconcile.releases.Stage, got a {type(stage).__name__}")
        result.append((stage, [_wanted(parent, each.thaw(), by_name) for each in stage.objects]))
    _refuse_repeats("stages", (f"stage {stage.name}" for stage, _ in result))
    _refuse_repeats("metadata.name", (_given_name(each) for _, wanted in result for each in wanted))
    return result


def _wanted(parent: Object, given: Json, kinds: dict[str, list[Kind]]) -> Wanted:
    with errors_name_object(describe(as_text(given.get("kind")), given)):
        kind, meta = _kind_of(given, kinds), _metadata_of(given, parent)
        unstored = {"status": None, "metadata": dict.fromkeys(_SET_BY_SERVER)}
        manifest = _without_nulls(merged(given, unstored | {"apiVersion": kind.api_version}))
        _refuse_part_of_workload(kind, manifest)
        if kind == SECRET:
            manifest = _with_encoded_strings(manifest)
        spec = as_dict(manifest.get("spec", {}), "spec")
        if kind == JOB and "ttlSecondsAfterFinished" in spec:
            raise InvalidInput(
                "spec.ttlSecondsAfterFinished", "would delete the Job, which would then run again"
            )
        owners = [each for each in meta.owner_references if each.uid != parent.metadata.uid]
        fingerprint = _digest_of(manifest, parent, kind)
        name = f"{meta.name[:_LONGEST_JOB_NAME].rstrip('.-')}-{fingerprint}" if kind == JOB else meta.name
        ours = {
            "name": name,
            "namespace": parent.metadata.namespace,
            "annotations": {MANIFEST: fingerprint},
            "ownerReferences": [unstructure(each) for each in (*owners, controller_reference(parent))],
        }
        return Wanted(Ref(kind, parent.metadata.namespace, name), merged(manifest, {"metadata": ours}))


def _kind_of(given: Json, kinds: dict[str, list[Kind]]) -> Kind:
    name, version = structure(str, given.get("kind"), "kind"), given.get("apiVersion")
    namesakes = kinds.get(name, [])
    if version is None and len(set(namesakes)) == 1:  # A typed client's object has none.
        return undeclared(namesakes[0])
    for kind in namesakes:
        # Some built-in kinds are read in several versions.
        other = in_version(undeclared(kind), structure(str, version, "apiVersion"))
        if other == kind or (other.resource == kind.resource and spec_of_kind(other) is not DECLARED):
            return other
    known = f"only in {namesakes[0].api_version}" if namesakes else "not among the kinds of this release"
    raise InvalidInput("kind", f"is {known}: put its Kind into `kinds`, or into its parent's `owns`")


def _metadata_of(given: Json, parent: Object) -> Metadata:
    namespace, fields = parent.metadata.namespace, as_dict(given.get("metadata"), "metadata")
    meta = structure(Metadata, {**fields, "namespace": fields.get("namespace") or namespace}, "metadata")
    check_name(meta.name, "metadata.name")
    if meta.namespace != namespace:
        raise expected(f"the parent's, {namespace!r}", meta.namespace, "metadata.namespace")
    if meta.controller and meta.controller.uid != parent.metadata.uid:
        raise InvalidInput("metadata.ownerReferences", "names a controller other than the parent")
    return meta


def _refuse_part_of_workload(kind: Kind, manifest: Json) -> None:
    """Its stage would be done with the old pods or machines still running."""
    is_part = issubclass(spec_of_kind(kind).cls, Set | Member)
    # An OpenShift MachineSet that opts in is a workload too.
    if is_part and not isinstance(read_object(kind, manifest), Workload):
        raise InvalidInput("kind", "does not roll out by itself: release a workload or a Job instead")


def _with_encoded_strings(secret: Json) -> Json:
    """The server moves `stringData` into `data`, where nobody would own it."""
    for name in ("data", "stringData"):
        values = secret.get(name, {})
        if not (isinstance(values, dict) and all(isinstance(each, str) for each in values.values())):
            raise InvalidInput(name, "must map names to strings: quote the values")
    return merged(secret, {"stringData": None, "data": encoded(secret.get("stringData", {}))})


def _digest_of(manifest: Json, parent: Object, kind: Kind) -> str:
    """A size is left out, since a change of it takes no turn. A Secret's cannot be guessed without a uid."""
    unsized = {"spec": {"replicas": "given"}} if "replicas" in manifest.get("spec", {}) else {}
    essence = merged(manifest, unsized | {"metadata": {"namespace": None}})
    return digest(essence, parent.metadata.uid if kind == SECRET else "")


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def name_in_manifest(job: Ref) -> str:
    return job.name.rpartition("-")[0]


def _given_name(wanted: Wanted) -> str:
    ref = wanted.ref
    is_whole = ref.kind == JOB and len(name_in_manifest(ref)) < _LONGEST_JOB_NAME
    return f"{ref.kind.resource.rstrip('.')}/{name_in_manifest(ref) if is_whole else ref.name}"


def _refuse_repeats(path: str, names: Iterator[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InvalidInput(path, f"is given {count} times in the release", name)
