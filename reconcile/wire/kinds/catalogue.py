"""Which kind an item is: a built-in one, one that the caller declared, or one that plans do not use.

An unknown kind is skipped. One that is nearly a known kind is an error, since skipping a mistyped
Deployment would look like success.
"""

from collections.abc import Iterable

from attrs import evolve

from reconcile.model.constraints import Autoscaler, LimitRange
from reconcile.model.errors import InvalidInput, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import OPENSHIFT_MACHINE_SET, SERVICE, UNKNOWN, Kind, is_route
from reconcile.model.snapshot import Workload
from reconcile.wire.kinds.custom import DECLARED, REFERENCED
from reconcile.wire.kinds.spec import KindSpec, all_fields
from reconcile.wire.kinds.table import KIND_SPECS, is_custom, spec_of_kind
from reconcile.wire.objects import describe
from reconcile.wire.spelling import probably_meant

_BY_NAME = {
    (version, each.kind.name): each.kind
    for each in KIND_SPECS
    if not each.is_optional
    for version in (each.kind.api_version, *each.aliases)
}
# These are kept apart, since no slip in their names is an error.
_OPTIONAL = {(each.kind.api_version, each.kind.name): each.kind for each in KIND_SPECS if each.is_optional}
_RETIRED = ("extensions/v1beta1", "apps/v1beta1", "apps/v1beta2")


class Catalogue:
    def __init__(self, declared: Iterable[Kind] = ()) -> None:
        if not isinstance(declared, Iterable):
            raise expected("a list of reconcile.Kind", declared, "kinds")
        self.declared = tuple(declared)
        self._known = dict(_BY_NAME)
        self._optional = dict(_OPTIONAL)
        # The rows that declarations give, by resource.
        self._rows: dict[str, KindSpec] = {}
        self.reads_others = False
        for kind in self.declared:
            self.declare(kind)

    def declare(self, kind: Kind) -> None:
        if not isinstance(kind, Kind) or not is_custom(kind):
            raise expected("a reconcile.Kind that is not built in", kind, "kinds")
        name = kind.api_version, kind.name
        if name not in self._known or (_has_function(kind) and not _has_function(self._known[name])):
            self._known[name] = kind
        self._rows[kind.resource] = REFERENCED if self._known[name].stages else DECLARED
        for child in kind.owns:
            self.expect_children(child)
        if kind.reads and not _has_function(kind):
            raise InvalidInput("reads", "needs `derive` or `stages` to read them")
        for read in kind.reads:
            self._known.setdefault((read.api_version, read.name), read)
            self._rows.setdefault(read.resource, _row_for_reading(read))
            self.reads_others = True

    def expect_children(self, kind: Kind) -> None:
        """Read this kind too, by its own row if it has one. That does not make it a workload."""
        if _has_function(kind):
            self.declare(kind)
            return
        self._optional.setdefault((kind.api_version, kind.name), kind)
        if spec_of_kind(kind) is DECLARED:
            self._rows.setdefault(kind.resource, REFERENCED)

    def is_parent(self, kind: Kind) -> bool:
        return self.deriving(kind).stages is not None

    def knows(self, kind: Kind) -> bool:
        """Whether it is built in, declared or read."""
        name = kind.api_version, kind.name
        return (
            name in self._known or (name in self._optional and not _has_function(kind)) or not is_custom(kind)
        )

    def spec_of_kind(self, kind: Kind) -> KindSpec:
        return self._rows.get(kind.resource) or spec_of_kind(kind)

    def is_workload(self, kind: Kind) -> bool:
        return issubclass(self.spec_of_kind(kind).cls, Workload) and kind != UNKNOWN

    def is_planned(self, kind: Kind) -> bool:
        return self.is_workload(kind) or self.is_parent(kind)

    def named(self, kind: Kind | str) -> Kind:
        """A kind that the caller gave by itself, which declares it, or by its name."""
        if isinstance(kind, Kind):
            if not self.knows(kind):
                self.declare(kind)
            return self.deriving(kind)
        # Of two API versions, the newer comes first.
        for known in (*self._known.values(), *self._optional.values()):
            if known.name == kind:
                return known
        raise expected("a built-in or declared kind", kind, "kind")

    def deriving(self, kind: Kind) -> Kind:
        """An object's kind as it was declared, and so with its `derive`."""
        return self._known.get((kind.api_version, kind.name), kind)

    def kind_of(self, data: Json, assumed: Kind | None) -> Kind | None:
        """The item's kind, or None for a kind that plans have no use for."""
        version = data.get("apiVersion")
        name = data.get("kind")
        if type(version) is type(name) is str and (known := self._known.get((version, name))):
            return known
        try:
            return self._infer(data, assumed)
        except InvalidInput as error:
            subject = describe(name[:63] if isinstance(name, str) else "", data)
            raise InvalidInput(error.path, error.problem, subject) from None

    def likely_kind(self, data: Json, assumed: Kind | None) -> Kind:
        """The best guess for an item whose kind `kind_of` refuses."""
        namesakes = (kind for kind in self._known.values() if kind.name == data.get("kind"))
        return next(namesakes, assumed or UNKNOWN)

    def _infer(self, data: Json, assumed: Kind | None) -> Kind | None:
        version = data.get("apiVersion") or ""
        name = data.get("kind") or (assumed.name if assumed else "")
        if not isinstance(version, str):
            raise expected("a string", version, "apiVersion")
        if not (isinstance(name, str) and name.isascii() and name.replace("-", "").isalnum()):
            raise expected("the object's kind, in letters and digits", data.get("kind"), "kind")
        if known := self._known.get((version, name)) or self._optional.get((version, name)):
            return known
        if name == "Template" and "objects" in data:
            problem = "is an OpenShift Template: run `oc process` on it first, and plan the output"
            raise InvalidInput("", problem)
        if not version and assumed and name == assumed.name:
            return assumed
        namesakes = sorted({kind for kind in self._known.values() if kind.name == name}, key=repr)
        if not version and len(namesakes) == 1:
            return namesakes[0]
        self._refuse_near_miss(version, name, namesakes)
        return self._optional.get((version or "v1", name))

    def _refuse_near_miss(self, version: str, name: str, namesakes: list[Kind]) -> None:
        group = version.rpartition("/")[0]
        served = [kind.api_version for kind in namesakes]
        if served and version in _RETIRED:
            raise InvalidInput("apiVersion", f"no server serves {version} any more: use {served[0]}")
        # Only a group with a dot in it can be somebody else's.
        if served and ("." not in group or probably_meant(group, [v.rpartition("/")[0] for v in served])):
            raise expected(" or ".join(served), version, "apiVersion")
        if meant := probably_meant(name, [kind for at, kind in self._known if at == version]):
            raise InvalidInput("kind", f"unknown kind; did you mean {meant!r}?")


def _has_function(kind: Kind) -> bool:
    return bool(kind.derive or kind.stages)


def _row_for_reading(kind: Kind) -> KindSpec:
    """A workload that is read is not planned. What plans need for themselves stays what it is."""
    row = spec_of_kind(kind)
    if (
        issubclass(row.cls, Workload | LimitRange | Autoscaler)
        or kind == OPENSHIFT_MACHINE_SET
        or is_route(kind)
    ):
        return REFERENCED
    # A Service is otherwise cut down to its selector.
    return evolve(row, fields=all_fields) if kind == SERVICE else row
