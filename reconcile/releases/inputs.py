"""What a plan for a release is given, and what a `Fleet` or a simulation keeps between plans."""

from collections.abc import Callable, Iterable
from datetime import datetime

import attrs

from reconcile.model.annotations import PAUSE
from reconcile.model.errors import InvalidInput, as_text, expected
from reconcile.model.index import Index
from reconcile.model.kinds import USUAL_KINDS, Kind
from reconcile.model.objects import Object, Ref
from reconcile.model.policy import PolicyChoice
from reconcile.releases.asking import StagesFunction
from reconcile.releases.child_kinds import ChildKinds
from reconcile.releases.children import Judge
from reconcile.releases.manifests import WantedStage, wanted_by
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.custom import REFERENCED, as_declared
from reconcile.wire.kinds.table import is_custom
from reconcile.wire.loading import Loader
from reconcile.wire.objects import describe, read_object, write_object
from reconcile.wire.sources.items import Items


class ReleaseMemory:
    """For one parent. It saves work, and changes no plan."""

    def __init__(self, kind: Kind, catalogue: Catalogue, *, is_simulated: bool = False) -> None:
        self.kind = catalogue.deriving(kind)
        child_kinds = ChildKinds(self.kind.owns)
        self.stages = StagesFunction(self.kind, child_kinds)
        self.judge = Judge(catalogue, child_kinds, is_simulated=is_simulated)

    def input_for(self, parent: Object, index: Index, now: datetime, policy: PolicyChoice) -> "ReleaseInput":
        return ReleaseInput(
            parent, self.kind, index, now, policy, self.judge, lambda: self.stages(parent, index)
        )


@attrs.frozen
class ReleaseInput:
    parent: Object
    # The parent's, with its functions.
    kind: Kind
    index: Index
    now: datetime
    # The children's.
    policy: PolicyChoice
    judge: Judge
    # A deletion, and most commands, do without it, and so work whatever has become of the spec.
    read_stages: Callable[[], list[WantedStage]]

    @property
    def ref(self) -> Ref:
        return self.parent.ref

    @property
    def is_paused(self) -> bool:
        return self.parent.metadata.annotations.get(PAUSE, "false") != "false"


def read_release(
    source: object,
    stages: object,
    observed: object,
    kinds: Iterable[Kind],
    now: datetime,
    policy: PolicyChoice,
) -> ReleaseInput:
    """The arguments of `plan_release`."""
    given = list(kinds) if isinstance(kinds, Iterable) else []
    if not given or not all(isinstance(each, Kind) for each in given):
        raise expected("a list of reconcile.Kind, the parent's among them", kinds, "kinds")
    parent, kind = _read_parent(source, given)
    all_kinds = [*given, *(child for each in given for child in each.owns), *USUAL_KINDS.values()]
    catalogue = Catalogue()
    for each in all_kinds:
        catalogue.expect_children(each)
    child_kinds = ChildKinds(all_kinds)
    index = _index_of(observed, catalogue)
    judge = Judge(catalogue, child_kinds)
    return ReleaseInput(
        parent, kind, index, now, policy, judge, lambda: wanted_by(parent, stages, child_kinds)
    )


def read_if_parent(
    source: object, observed: object, kinds: Iterable[Kind], now: datetime, policy: PolicyChoice
) -> tuple[object, ReleaseInput | None]:
    """For functions that take a workload or a parent. It returns the source too, which it may use up."""
    given = kinds if isinstance(kinds, Iterable) else ()
    parents = [each for each in given if isinstance(each, Kind) and each.stages]
    if not parents:
        return source, None
    items = list(Items(lambda _: None).of(source))
    names = [each.kind.name if isinstance(each, Object) else each.get("kind") for each in items]
    if len(items) != 1 or all(kind.name != names[0] for kind in parents):
        return items, None
    parent, kind = _read_parent(items, parents)
    catalogue = Catalogue(kinds)
    return items, ReleaseMemory(kind, catalogue).input_for(
        parent, _index_of(observed, catalogue), now, policy
    )


def _index_of(observed: object, catalogue: Catalogue) -> Index:
    loader = Loader(catalogue, _raise_unless_in_status)
    loader.add(observed)
    return Index(loader.objects().values())


def _raise_unless_in_status(error: InvalidInput) -> None:
    """A status is another controller's, which the caller cannot mend. It holds back only its own child."""
    if error.path.partition(".")[0] != "status":
        raise error


def _read_parent(source: object, kinds: list[Kind]) -> tuple[Object, Kind]:
    items = list(Items(lambda _: None).of(source))
    if len(items) != 1:
        raise InvalidInput("parent", f"expected one object, got {len(items)}")
    data = as_declared(write_object(items[0])) if isinstance(items[0], Object) else items[0]
    named = (each for each in kinds if each.name == data.get("kind"))
    kind = next((each for each in named if data.get("apiVersion") in (None, each.api_version)), None)
    if kind is None or not is_custom(kind):
        subject = describe(as_text(data.get("kind")), data)
        raise InvalidInput("kind", "expected a custom kind that is in `kinds`", subject)
    parent = read_object(kind, data, REFERENCED)
    if not parent.metadata.uid:
        problem = "is missing: its children need that of the stored object"
        raise InvalidInput("metadata.uid", problem, str(parent.ref))
    return parent, kind
