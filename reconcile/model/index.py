"""Objects filed so that a planner finds its own without scanning a namespace.

A *bucket* is a tuple under which objects are filed: a kind and a namespace, followed by a controller's uid,
or by a label's key and value (None for any value), or by nothing. Every object is in its controller's bucket.
Only those that planners look for by label are in the others: sets without a controller, and some
members. Sets that run are too, but apart from the orphans.

No answer leaves out an object that could not be read. If one may belong in it, the question raises its error.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sized
from operator import methodcaller
from typing import Any, NoReturn, TypeVar

from reconcile.model.annotations import MANIFEST, SELECTED_BY
from reconcile.model.job_names import JOB_NAME, family_of
from reconcile.model.kinds import JOB, RUNNING_SET, UNKNOWN, Kind
from reconcile.model.objects import Key, Member, Object
from reconcile.model.openshift_machineset import OpenShiftMachineSet, OptedInMachineSet
from reconcile.model.pods import Pod
from reconcile.model.selectors import Selector
from reconcile.model.services import Service, names_on_services
from reconcile.model.sets import PodSet, Set
from reconcile.model.unreadable import Unreadable

_T = TypeVar("_T", bound=Object)


class Index:
    """Everything that a planner may ask about the world."""

    __slots__ = ("_filed", "objects", "unreadable")

    def __init__(self, objects: Iterable[Object] = ()) -> None:
        self.objects: dict[Key, Object] = {}
        # By namespace, which is empty where even that could not be read.
        self.unreadable: dict[str, dict[Key, Unreadable]] = {}
        self._filed: dict[Hashable, dict[Key, Object]] = {}
        for observed in objects:
            self.put(observed)

    def put(self, observed: Object) -> None:
        key = observed.key
        if key in self.objects:
            self.remove(key)
        self.objects[key] = observed
        for bucket in buckets_of(observed):
            self._filed.setdefault(bucket, {})[key] = observed
        if isinstance(observed, Unreadable):
            self.unreadable.setdefault(key[0], {})[key] = observed

    def remove(self, key: Key) -> None:
        removed = self.objects.pop(key)
        for bucket in buckets_of(removed):
            _unfile(self._filed, bucket, key)
        if isinstance(removed, Unreadable):
            _unfile(self.unreadable, key[0], key)

    def get(self, cls: type[_T], kind: Kind, namespace: str, name: str) -> _T | None:
        named = self.objects.get((namespace, name, kind.resource))
        if isinstance(named, Unreadable):
            self._fail(named)
        return named if isinstance(named, cls) else None

    def controlled_by(self, cls: type[_T], kind: Kind, owner: Object) -> list[_T]:
        meta = owner.metadata
        if self.unreadable:
            self._refuse(kind, meta.namespace, methodcaller("may_belong_to", owner))
        filed = self._filed.get((kind.resource, meta.namespace, meta.uid))
        if not filed:
            return []
        return [each for each in filed.values() if isinstance(each, cls)]

    def runs_of(self, namespace: str, job: str) -> list[Object]:
        """The Jobs of the same family as this one, and their pods, whoever controls them."""
        return list(self._filed.get(runs_bucket(namespace, job), {}).values())

    def services_of(self, workload: Object) -> list[Service]:
        """Those whose selector it sets."""
        found: list[Service] = []
        for bucket in service_buckets(workload):
            if bucket in self._filed:
                found += [each for each in self._filed[bucket].values() if isinstance(each, Service)]
        return found

    def pool_of(self, machine_set: OpenShiftMachineSet) -> list[Key]:
        """The keys of the sets of its pool, in order of name."""
        if self.unreadable:
            namespace = machine_set.metadata.namespace
            self._refuse(machine_set.kind, namespace, methodcaller("may_be_orphan_of", Selector()))
        return sorted(self._filed.get(pool_bucket(machine_set), ()))

    def selected(self, cls: type[_T], kind: Kind, namespace: str, selector: Selector) -> list[_T]:
        """Those that match, of the objects that are filed by label."""
        if self.unreadable:
            self._refuse(kind, namespace, methodcaller("may_be_orphan_of", selector))
        if (kind.resource, namespace) not in self._filed:
            return []
        return [
            each
            for bucket in buckets_covering(kind, namespace, selector, self._filed)
            for each in self._filed.get(bucket, {}).values()
            if isinstance(each, cls) and selector.matches(each.metadata.labels)
        ]

    def _refuse(self, kind: Kind, namespace: str, concerns: Callable[[Unreadable], bool]) -> None:
        nearby = {**self.unreadable.get(namespace, {}), **self.unreadable.get("", {})}
        for key in sorted(nearby):
            if key[2] in (kind.resource, UNKNOWN.resource) and concerns(nearby[key]):
                self._fail(nearby[key])

    def _fail(self, unreadable: Unreadable) -> NoReturn:
        unreadable.fail()


def service_buckets(workload: Object) -> list[Hashable]:
    namespace = workload.metadata.namespace
    return [(SELECTED_BY, namespace, name) for name in names_on_services(workload)]


def runs_bucket(namespace: str, job: str) -> Hashable:
    return JOB_NAME, namespace, family_of(job)


def pool_bucket(machine_set: OpenShiftMachineSet) -> Hashable:
    return "pool", machine_set.metadata.namespace, machine_set.pool


def buckets_covering(
    kind: Kind, namespace: str, selector: Selector, contents: Mapping[Hashable, Sized]
) -> list[Hashable]:
    """The emptiest buckets that hold, between them, all that the selector can match."""
    scope = (kind.resource, namespace)
    choices: list[list[Hashable]] = [[(*scope, *pair)] for pair in selector.match_labels.items()]
    for term in selector.match_expressions:
        if term.operator == "In":
            choices.append([(*scope, term.key, value) for value in sorted(set(term.values))])
        elif term.operator == "Exists":
            choices.append([(*scope, term.key, None)])
    if len(choices) <= 1:
        return choices[0] if choices else [scope]
    return min(choices, key=lambda buckets: sum([len(contents.get(bucket, ())) for bucket in buckets]))


def buckets_of(observed: Object) -> list[Hashable]:
    meta = observed.metadata
    resource = observed.kind.resource
    namespace = meta.namespace
    controller = meta.controller
    buckets: list[Hashable] = []
    if controller and controller.uid:
        buckets.append((resource, namespace, controller.uid))
    if JOB_NAME in meta.labels and type(observed) is Pod:
        buckets.append(runs_bucket(namespace, meta.labels[JOB_NAME]))
    elif MANIFEST in meta.annotations and observed.kind == JOB:
        buckets.append(runs_bucket(namespace, meta.name))
    if SELECTED_BY in meta.annotations:  # Whoever controls a Service, another may set its selector.
        buckets.append((SELECTED_BY, namespace, meta.annotations[SELECTED_BY]))
    if type(observed) is OptedInMachineSet and observed.pool:
        buckets.append(pool_bucket(observed))
    is_running_set = type(observed) is PodSet and controller is not None and observed.spec.replicas > 0
    if is_running_set or _is_found_by_label(observed, is_orphan=controller is None):
        resource = RUNNING_SET.resource if is_running_set else resource
        buckets.append((resource, namespace))
        for key, value in meta.labels.items():
            buckets += (resource, namespace, key, value), (resource, namespace, key, None)
    return buckets


def _unfile(files: dict[Any, dict[Key, Any]], heading: Hashable, key: Key) -> None:
    del files[heading][key]
    if not files[heading]:
        del files[heading]


def _is_found_by_label(observed: Object, *, is_orphan: bool) -> bool:
    if isinstance(observed, Member):
        return observed.found_by_label
    return is_orphan and isinstance(observed, (Set, Unreadable))
