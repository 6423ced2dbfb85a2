"""The ServiceAccounts, ConfigMaps and Secrets that a pod needs, and whether its namespace has them.

Only their names are known. A kind of which the dump has no object was not dumped, and is taken on trust.
"""

from collections.abc import Collection

from reconcile.model.frozen import Json
from reconcile.model.needs import Name, needs_of

# Kubernetes puts these into every namespace.
_BUILT_IN = {Name("ServiceAccount", "default"), Name("ConfigMap", "kube-root-ca.crt")}


class References:
    def __init__(self, live: Collection[Name], applied: Collection[Name], pruned: Collection[Name]) -> None:
        self._dumped_kinds = {each.kind for each in live}
        self._live = live
        self.applied = set(applied)
        self._kept = _BUILT_IN | (set(live) - set(pruned))

    def has(self, needed: Name) -> bool:
        return needed in self._kept or needed in self.applied

    def missing(self, pod: Json) -> Name | None:
        checked = (each for each in needs_of(pod) if each.kind in self._dumped_kinds)
        return next((each for each in checked if not self.has(each)), None)

    def is_newly_supplied(self, pod: Json) -> bool:
        """Whether the change adds something that this pod needs, and that the dump shows to be absent."""
        supplied = (each for each in needs_of(pod) if each in self.applied)
        return any(each.kind in self._dumped_kinds and each not in self._live for each in supplied)
