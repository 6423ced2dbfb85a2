"""Splitting raw objects so that other processes or machines can load and plan them.

It reads no more of an object than its kind and namespace, since reading is the work to be shared out.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from datetime import datetime
from itertools import chain

from reconcile.model.errors import InvalidInput, as_text, expected
from reconcile.model.frozen import Json
from reconcile.model.kinds import Kind
from reconcile.model.objects import Object
from reconcile.model.plan import Plan
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.planning import plan_all
from reconcile.wire.dumping import write_list
from reconcile.wire.kinds.table import KIND_SPECS, is_declared
from reconcile.wire.loading import load
from reconcile.wire.objects import describe, write_object
from reconcile.wire.sources.clients import fields_of
from reconcile.wire.sources.items import Items

_SHARED = tuple(kind_spec.kind.name for kind_spec in KIND_SPECS if kind_spec.is_shared)


def shard(source: object, count: int) -> list[Json]:
    """At most `count` lists of about equal size, each of which can be loaded and planned by itself.

    A namespace is never split, since any workload in it may adopt any orphan. Every shard gets the
    ImageStreams, to which triggers can refer from other namespaces.
    """
    if type(count) is not int or count < 1:
        raise expected("a whole number, 1 or more", count, "count")
    declared: list[Kind] = []
    shared: list[Json] = []
    namespaces: dict[str, list[Json]] = {}
    for item in Items(declared.append).of(source):
        data = write_object(item) if isinstance(item, Object) else item
        if isinstance(item, Object) and is_declared(item):
            declared.append(item.kind)
        if data.get("kind") in _SHARED:
            shared.append(data)
        else:
            namespaces.setdefault(_namespace_of(data), []).append(data)
    shards: list[list[Json]] = [[] for _ in range(min(count, len(namespaces)))]
    for name in sorted(namespaces, key=lambda name: (-len(namespaces[name]), name)):
        min(shards, key=len).extend(namespaces[name])
    return [write_list([*items, *shared], declared) for items in shards]


def plan_shards(
    shards: Iterable[object],
    executor: Executor,
    *,
    now: datetime,
    policy: PolicyChoice = DEFAULT,
    kinds: Iterable[Kind] = (),
) -> list[Plan]:
    """The plans of all shards, in the order of `plan_all`. A shard is anything that `load` takes."""
    kinds = tuple(kinds)
    futures = [executor.submit(_plan_shard, each, now, policy, kinds) for each in shards]
    plans = chain.from_iterable(future.result() for future in futures)
    return sorted(plans, key=lambda plan: plan.workload.key)


def _plan_shard(source: object, now: datetime, policy: PolicyChoice, kinds: tuple[Kind, ...]) -> list[Plan]:
    return list(plan_all(load(source, kinds=kinds), now=now, policy=policy))


def _namespace_of(data: Json) -> str:
    metadata = fields_of(data.get("metadata")) or {}
    namespace = metadata.get("namespace")
    if not namespace and not metadata.get("uid"):
        problem = "is needed, to put a manifest in the same shard as the live object"
        raise InvalidInput("metadata.namespace", problem, describe(as_text(data.get("kind")), data))
    return str(namespace or "default")
