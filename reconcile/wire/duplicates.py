"""What counts when an object is given more than once: two copies, or a live object and a manifest.

Of two stored copies the newer counts, whichever came first. A manifest, the output of a dry run and an edited
export are all changes, and are applied once everything has been read.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from attrs import evolve

from reconcile.model.constraints import Autoscaler, DisruptionBudget, LimitRange, ResourceQuota
from reconcile.model.errors import InvalidInput, errors_name_file
from reconcile.model.frozen import NOTHING, Document, Json
from reconcile.model.objects import Key, Object, ReferencedObject
from reconcile.model.openshift_machineset import Node
from reconcile.model.services import Service
from reconcile.model.snapshot import Workload
from reconcile.model.unreadable import Unreadable
from reconcile.wire.apply_preview import applied_over, managers_of
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import REFERENCED
from reconcile.wire.merge_patch import merged
from reconcile.wire.objects import read_object, write_object
from reconcile.wire.sources.clients import as_dict, plain_dict

_Changeable: TypeAlias = Workload | ResourceQuota | DisruptionBudget | LimitRange | Autoscaler


class Duplicates:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        # The newest copy of each object that a server has stored.
        self.stored: dict[Key, Object] = {}
        # What was passed over or assumed, for people to read.
        self.notes: dict[str, None] = {}
        self._manifests: list[tuple[Object, Json | None, str]] = []
        # Stored objects as a dry run or an editor has changed them.
        self._edited: dict[Key, Object] = {}
        # Packed, since as parsed JSON they would be a third of the peak memory.
        self._managers: dict[Key, Document] = {}

    def add(self, observed: Object, written: Json | None, origin: str) -> None:
        """`written` is the item that it was read from, if any, and `origin` the file."""
        if not observed.metadata.uid:
            self._manifests.append((observed, written, origin))
            return
        key = observed.key
        if written and self._is_planned(observed) and (managers := managers_of(written)):
            self._managers.setdefault(key, _packed({"managedFields": managers}))
        first = self.stored.setdefault(key, observed)
        if first is not observed:
            self._choose_between(first, observed)

    def with_manifests(self, on_failure: Callable[[Object, InvalidInput], Object]) -> dict[Key, Object]:
        """The objects once every manifest is applied. `on_failure` gives what stands in where that fails."""
        if not (self._manifests or self._edited):
            return self.stored
        namesakes: dict[tuple[str, str], list[Object]] = {}
        for (_, name, resource), live in self.stored.items():
            namesakes.setdefault((name, resource), []).append(live)
        objects = self.stored | self._edited
        seen = set(self._edited)
        for manifest, written, origin in self._manifests:
            with errors_name_file(origin):
                try:
                    applied = self._over_namesake(manifest, written, namesakes.get(manifest.key[1:], []))
                except InvalidInput as error:
                    applied = on_failure(manifest, error)
            if applied.key in seen and isinstance(applied, Workload):
                note = f"has several manifests, and only the last counts{origin and f' ({origin})'}"
                self._note(applied, note)
            seen.add(applied.key)
            objects[applied.key] = applied
        return objects

    def _choose_between(self, first: Object, second: Object) -> None:
        """Of two copies the newer counts. One that no server gave a version of its own is a change."""
        older, newer = (second, first) if is_older(second, first) else (first, second)
        self.stored[first.key] = newer
        if not self._differ_in_spec(first, second):
            return
        versions = {each.metadata.resource_version for each in (first, second)}
        if len(versions) == 2 and "" in versions:  # A manifest that was exported with its uid.
            live, exported = sorted((first, second), key=lambda each: not each.metadata.resource_version)
            self.stored[first.key] = live
            self._manifests.append((exported, None, ""))
        elif len(versions) == 1:
            live, edited = sorted((first, second), key=_marks_of_dry_run)
            self.stored[first.key] = live
            self._edited[first.key] = edited
            if _marks_of_dry_run(live) == _marks_of_dry_run(edited):
                note = "is given twice with one resourceVersion, and the later is taken for the change"
                self._note(first, note)
        else:
            note = f"the copy with the older resourceVersion {older.metadata.resource_version} is passed over"
            self._note(first, note)

    def _is_planned(self, observed: Object) -> bool:
        return isinstance(observed, Workload) or self._is_parent(observed)

    def _is_parent(self, observed: Object) -> bool:
        return isinstance(observed, ReferencedObject) and self._catalogue.is_parent(observed.kind)

    def _differ_in_spec(self, first: Object, second: Object) -> bool:
        if isinstance(first, _Changeable) and isinstance(second, _Changeable):
            return first.spec != second.spec
        if self._is_parent(first) and self._is_parent(second):
            return bool(first.extra.get("spec") != second.extra.get("spec"))
        return False

    def _over_namesake(self, manifest: Object, written: Json | None, namesakes: list[Object]) -> Object:
        if not namesakes or isinstance(manifest, Unreadable):
            return manifest
        if isinstance(manifest, Service | Node):  # What plans read of the live one, no manifest says.
            return next((live for live in namesakes if live.key == manifest.key), manifest)
        written = written or write_object(manifest)
        if as_dict(written["metadata"]).get("namespace"):
            namesakes = [live for live in namesakes if live.key == manifest.key]
        if isinstance(manifest, LimitRange | Autoscaler):  # The manifest says all that is read of these.
            if len(namesakes) != 1:
                return manifest
            return evolve(manifest, metadata=namesakes[0].metadata)
        if len(namesakes) > 1:
            places = " and ".join(sorted(live.metadata.namespace for live in namesakes))
            problem = f"is needed, to choose between the live objects in {places}"
            raise InvalidInput("metadata.namespace", problem, f"{manifest.kind.name} {manifest.name}")
        if not namesakes or isinstance(namesakes[0], Unreadable):
            return namesakes[0] if namesakes else manifest
        if isinstance(manifest, ReferencedObject) and not self._is_parent(manifest):
            # It is read whole, and has no status to keep. A Secret's digests go by the uid that it will have.
            place = {"namespace": namesakes[0].metadata.namespace, "uid": namesakes[0].metadata.uid}
            return read_object(manifest.kind, merged(written, {"metadata": place}), REFERENCED)
        live = namesakes[0]
        kind = self._catalogue.deriving(manifest.kind)
        managers = self._managers.get(live.key, NOTHING).get("managedFields", [])
        return applied_over(live, manifest, written, kind, managers, partial(self._note, live))

    def _note(self, subject: Object, text: str) -> None:
        self.notes[f"{subject.ref}: {text}"] = None


def _packed(content: Json) -> Document:
    try:
        return Document(content)
    except ValueError:  # It holds a client's objects.
        return Document(plain_dict(content))


def _marks_of_dry_run(copy: Object) -> tuple[int, bool]:
    """It raises the generation. A quota has none, but its status still has the former limits."""
    is_unreported = isinstance(copy, ResourceQuota) and copy.spec.hard != copy.status.extra.get("hard")
    return copy.metadata.generation, is_unreported


def is_older(copy: Object, known: Object) -> bool:
    """Whether a second copy of an object is behind the first."""
    return is_before(copy.metadata.resource_version, known.metadata.resource_version)


def is_before(version: str, other: str) -> bool:
    """False where either is no number, since nothing then tells their order."""
    return version.isdecimal() and other.isdecimal() and (len(version), version) < (len(other), other)
