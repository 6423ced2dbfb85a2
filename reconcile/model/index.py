"""Objects filed so that a planner finds its own without scanning a namespace."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from typing import TypeVar

from reconcile.model.configs import ROLLOUT_POD_FOR
from reconcile.model.kinds import MACHINE, MACHINE_SET, POD, REPLICA_SET, REPLICATION_CONTROLLER, Kind
from reconcile.model.objects import Key, Object
from reconcile.model.selectors import Selector

_T = TypeVar("_T", bound=Object)

_SETS = frozenset(kind.resource for kind in (REPLICA_SET, REPLICATION_CONTROLLER, MACHINE_SET))


class Index:
    """Everything that a planner may ask about the world.

    Each object is filed under topics: its controller's uid, and its labels if planners look for it by label.
    That holds for sets without a controller, for Machines, and for the pods of hooks and deployers.
    """

    __slots__ = ("_filed", "objects")

    def __init__(self, objects: Iterable[Object] = ()) -> None:
        self.objects: dict[Key, Object] = {}
        self._filed: dict[Hashable, dict[Key, Object]] = {}
        for each in objects:
            self.put(each)

    def put(self, found: Object) -> None:
        key = found.key
        if key in self.objects:
            self.remove(key)
        self.objects[key] = found
        for topic in topics_of(found):
            self._filed.setdefault(topic, {})[key] = found

    def remove(self, key: Key) -> None:
        for topic in topics_of(self.objects.pop(key)):
            del self._filed[topic][key]
            if not self._filed[topic]:
                del self._filed[topic]

    def get(self, cls: type[_T], kind: Kind, namespace: str, name: str) -> _T | None:
        found = self.objects.get((namespace, name, kind.resource))
        return found if isinstance(found, cls) else None

    def controlled_by(self, cls: type[_T], kind: Kind, owner: Object) -> list[_T]:
        meta = owner.metadata
        filed = self._filed.get((kind.resource, meta.namespace, meta.uid))
        return [each for each in filed.values() if isinstance(each, cls)] if filed else []

    def selected(self, cls: type[_T], kind: Kind, namespace: str, selector: Selector) -> list[_T]:
        """Those that match, of the objects that are filed by label."""
        if (kind.resource, namespace) not in self._filed:
            return []
        return [
            each
            for topic in topics_covering(kind, namespace, selector, self._filed)
            for each in self._filed.get(topic, {}).values()
            if isinstance(each, cls) and selector.matches(each.metadata.labels)
        ]


def topics_covering(
    kind: Kind, namespace: str, selector: Selector, crowds: Mapping[Hashable, Sized]
) -> list[Hashable]:
    """The least crowded topics that hold, between them, all that the selector can match."""
    scope = (kind.resource, namespace)
    choices: list[list[Hashable]] = [[(*scope, *pair)] for pair in selector.match_labels.items()]
    for each in selector.match_expressions:
        if each.operator == "In":
            choices.append([(*scope, each.key, value) for value in set(each.values)])
        elif each.operator == "Exists":
            choices.append([(*scope, each.key, None)])
    if len(choices) <= 1:
        return choices[0] if choices else [scope]
    return min(choices, key=lambda topics: sum([len(crowds.get(topic, ())) for topic in topics]))


def topics_of(found: Object) -> Iterator[Hashable]:
    meta, resource = found.metadata, found.kind.resource
    controller = meta.controller
    if controller and controller.uid:
        yield resource, meta.namespace, controller.uid
    if (
        resource == MACHINE.resource
        or (resource == POD.resource and ROLLOUT_POD_FOR in meta.labels)
        or (resource in _SETS and not controller)
    ):
        yield resource, meta.namespace
        for key, value in meta.labels.items():
            yield resource, meta.namespace, key, value
            yield resource, meta.namespace, key, None
