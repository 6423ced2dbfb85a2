"""Calling a Kind's `stages`, which may be as slow as `helm template`, and may raise anything.

It is called again only once the parent, or an object that it has read, was changed by somebody else. It is
then called twice: a manifest with the time or a random value in it would be a new version each time.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from attrs import evolve

from reconcile.model.annotations import CHILD, COMMAND, PAUSE, RELEASE_RECORD
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Document, Json
from reconcile.model.index import Index
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.releases.child_kinds import ChildKinds
from reconcile.releases.manifests import WantedStage, wanted_by
from reconcile.releases.readiness import READY
from reconcile.releases.record import record_or_blank
from reconcile.rules.conditions import RECONCILED
from reconcile.wire.kinds.custom import NotObserved, as_declared
from reconcile.wire.loading import look_up
from reconcile.wire.objects import write_object
from reconcile.wire.sources.clients import fields_of


class _LastCall(NamedTuple):
    parent: Document
    # What it asked for, by kind and name. None is for an object that was not there.
    read: dict[tuple[str, str], Object | None]
    stages: list[WantedStage] | NotObserved


class StagesFunction:
    """One parent's."""

    def __init__(self, kind: Kind, child_kinds: ChildKinds) -> None:
        self._kind = kind
        self._child_kinds = child_kinds
        self._last: _LastCall | None = None

    def __call__(self, parent: Object, index: Index) -> list[WantedStage]:
        """It raises NotObserved while an object that is needed is missing."""
        essence = _without_our_writes(parent)
        if not (self._last and self._last.parent == essence and self._has_read_the_same(parent, index)):
            self._last = self._ask_twice(parent, essence, index)
        if isinstance(self._last.stages, NotObserved):
            raise NotObserved(*self._last.stages.args)
        return self._last.stages

    def _has_read_the_same(self, parent: Object, index: Index) -> bool:
        assert self._last
        for name, before in self._last.read.items():
            present = self._find(parent, index, *name)
            if present is not before and _without_version(present) != _without_version(before):
                return False
        return True

    def _find(self, parent: Object, index: Index, kind_name: str, name: str) -> Object | None:
        try:
            return look_up(index, self._kind, parent.metadata.namespace, kind_name, name)
        except NotObserved:
            return None

    def _ask_twice(self, parent: Object, essence: Document, index: Index) -> _LastCall:
        read: dict[tuple[str, str], Object | None] = {}

        def get(kind_name: str, name: str) -> Json:
            found = read[kind_name, name] = self._find(parent, index, kind_name, name)
            if found is None:
                raise NotObserved(kind_name, name)
            return as_declared(write_object(found))

        more = [get] if self._kind.reads else []
        try:
            stages = self._ask(parent, more)
            _refuse_unsteady(stages, self._ask(parent, more))
        except NotObserved as missing:
            return _LastCall(essence, read, missing.with_traceback(None))
        return _LastCall(essence, read, stages)

    def _ask(self, parent: Object, more: list[Any]) -> list[WantedStage]:
        assert self._kind.stages
        try:
            stages = self._kind.stages(as_shown(parent), *more)
            stages = list(stages) if isinstance(stages, Iterator) else stages
        except (InvalidInput, NotObserved):
            raise
        except Exception as error:
            raise InvalidInput("spec", f"stages raised {type(error).__name__}: {error}") from error
        return wanted_by(parent, stages, self._child_kinds)


def as_shown(parent: Object) -> Json:
    """The parent for the caller's functions. One that copies its annotations must roll no pod for ours."""
    annotations = parent.metadata.annotations.updated(dict.fromkeys([RELEASE_RECORD, PAUSE, COMMAND]))
    return write_object(evolve(parent, metadata=evolve(parent.metadata, annotations=annotations)))


def _without_our_writes(parent: Object) -> Document:
    fields = as_shown(parent)
    for name in ("resourceVersion", "finalizers", "managedFields"):
        fields["metadata"].pop(name, None)
    status = fields["status"] = fields_of(fields.get("status")) or {}
    for name in ("observedGeneration", *record_or_blank(parent).status_fields):
        status.pop(name, None)
    conditions = status.pop("conditions", [])
    fields["conditions"] = []
    if isinstance(conditions, list):
        fields["conditions"] = [each for each in conditions if _is_callers(each)]
    return Document(fields)


def _is_callers(condition: object) -> bool:
    return (fields_of(condition) or {}).get("type") not in (READY, RECONCILED)


def _without_version(read: Object | None) -> Object | None:
    return read and evolve(read, metadata=evolve(read.metadata, resource_version=""))


def _refuse_unsteady(first: list[WantedStage], second: list[WantedStage]) -> None:
    problem = (
        "differs from one call of `stages` to the next, so each would be a new version. For a value that is "
        f"made only once, such as a password, give the manifest the annotation {CHILD}: once"
    )
    children = ([child for stage in each for child in stage.children] for each in (first, second))
    for one, other in zip_longest(*children):
        if one is None or other is None:
            raise InvalidInput("stages", problem)
        if one.given_name != other.given_name:
            raise InvalidInput("metadata.name", problem, one.given_name)
        if not one.is_made_once and one.manifest != other.manifest:
            # The digest follows from the rest, so it is named last.
            manifests = one.manifest.thaw(), other.manifest.thaw()
            paths = sorted(_differences(*manifests), key=_is_derived)
            raise InvalidInput(paths[0], problem, one.given_name)


def _is_derived(path: str) -> bool:
    return path == "metadata.name" or path.startswith("metadata.annotations.reconcile-rollouts/")


def _differences(one: Any, other: Any, path: str = "") -> Iterator[str]:
    if isinstance(one, dict) and isinstance(other, dict):
        for name in {**one, **other}:
            yield from _differences(one.get(name), other.get(name), f"{path}.{name}".removeprefix("."))
    elif isinstance(one, list) and isinstance(other, list):
        for position, pair in enumerate(zip_longest(one, other)):
            yield from _differences(*pair, f"{path}[{position}]")
    elif one != other:
        yield path
