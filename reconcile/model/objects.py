"""What every API object has: metadata, owners, conditions, and a way to refer to it.

Classes mirror the wire, with `snake_case` for `camelCase`. Fields that the library has no use for are kept
in `extra`, so that nothing of the caller's is lost.
"""

from datetime import datetime
from typing import Annotated, TypeAlias

import attrs

from reconcile.model.frozen import NO_LABELS, NOTHING, Document, Labels
from reconcile.model.kinds import Kind

MAX_INT32 = 2**31 - 1

# A plain `int` field is a count of 32 bits.
Int64: TypeAlias = Annotated[int, "int64"]
# A count, or a percentage such as "25%".
Limit: TypeAlias = int | str
# Namespace, name and resource: unique among objects, and the order in which they are listed.
Key: TypeAlias = tuple[str, str, str]


@attrs.frozen(kw_only=True)
class KeepsUnknownFields:
    """A part of an object that may have more fields than the library knows."""

    extra: Document = attrs.field(default=NOTHING, repr=False)


@attrs.frozen(kw_only=True)
class OwnerReference(KeepsUnknownFields):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str
    controller: bool | None = None
    block_owner_deletion: bool | None = None


@attrs.frozen(kw_only=True)
class Metadata(KeepsUnknownFields):
    name: str
    namespace: str = "default"
    generate_name: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: Int64 = 0
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: Labels = NO_LABELS
    annotations: Labels = NO_LABELS
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


@attrs.frozen(kw_only=True)
class Condition(KeepsUnknownFields):
    type: str
    status: str = ""
    reason: str | None = None
    message: str | None = attrs.field(default=None, repr=False)
    severity: str | None = attrs.field(default=None, repr=False)
    observed_generation: Int64 | None = attrs.field(default=None, repr=False)
    last_update_time: datetime | None = attrs.field(default=None, repr=False)
    last_transition_time: datetime | None = attrs.field(default=None, repr=False)


Conditions: TypeAlias = tuple[Condition, ...]


@attrs.frozen(kw_only=True)
class ObjectStatus(KeepsUnknownFields):
    """What all workloads and sets report. Its counters are written even at 0."""

    observed_generation: Int64 = 0
    conditions: Conditions = ()


@attrs.frozen(repr=False)
class Ref:
    """An object as it was observed: enough to address it, and to notice that it has changed since."""

    kind: Kind
    namespace: str
    name: str
    uid: str = ""
    resource_version: str = ""

    @property
    def key(self) -> Key:
        return self.namespace, self.name, self.kind.resource

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"

    def __repr__(self) -> str:
        return f"<{self}>"


@attrs.frozen(kw_only=True, repr=False)
class Object(KeepsUnknownFields):
    kind: Kind
    metadata: Metadata

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def key(self) -> Key:
        return self.metadata.namespace, self.metadata.name, self.kind.resource

    @property
    def ref(self) -> Ref:
        meta = self.metadata
        return Ref(self.kind, meta.namespace, meta.name, meta.uid, meta.resource_version)

    def __repr__(self) -> str:
        return repr(self.ref)


@attrs.frozen(kw_only=True, repr=False)
class Member(Object):
    """One of the copies that a set keeps running: a pod or a machine."""

    @property
    def found_by_label(self) -> bool:
        """Whether planners look for it by its labels, and not only by its controller."""
        return True


@attrs.frozen(kw_only=True, repr=False)
class ReferencedObject(Object):
    """An object that a declared kind reads. All but its metadata is in `extra`."""
