"""What must hold. Limits are worked out here from the spec, and not by the code under test."""

import math
from functools import cache

from reconcile import waits
from reconcile.model import kinds
from tests.exhaustive.world import BROKEN, READY, STARTING, TERMINATING, count, version_of
from tests.limits import amount, limits_of, strategy_of
from tests.progressive.gateway import serves_less
from tests.progressive.rules import Traffic, broken_rule
from tests.progressive.stored import is_in_place, record_of, strategy_in

ALL = frozenset({"cap", "floor", "hold", "one version", "one set", "no orphan", "settles"})


class Invariants:
    def __init__(self, model, checked):
        self.model, self.checked = model, checked
        self.limits, self.of_world = (
            cache(lambda number: limits_of(model.values[number])),
            cache(self.of_world),
        )

    def of_write(self, before, after, seen):
        """What one request broke. It is held to the spec that its plan saw, or to a laxer one since."""
        if (before.groups, before.hooks) == (after.groups, after.hooks):
            return None
        if strategy_in(workload := self.model.values[seen.workload]):
            broken = broken_rule(workload, self._by_name(before), self._by_name(after), now=before.now)
            if "route" in self._by_name(before):
                broken = broken or serves_less(
                    workload, self._by_name(before), self._by_name(after), before.routed
                )
            traffic = Traffic(self._by_name(before))
            if broken or traffic.pin or traffic.weighted or not is_in_place(workload):
                return broken
        (cap, floor), (cap_now, floor_now) = self.limits(seen.workload), self.limits(before.workload)
        cap, floor = max(cap, cap_now), min(floor, floor_now)
        if "cap" in self.checked and self._asked(after) > self._asked(before) and self._total(after) > cap:
            return f"cap: the total grew to {self._total(after)}, above {cap}"
        secured = self._secured(after)
        if "floor" in self.checked and secured < min(floor, self._secured(before)):
            return f"floor: availability fell to {secured}, below {floor}"
        return self._of_hold(before, after, seen) if "hold" in self.checked else None

    def of_world(self, world):
        values = self.model.values
        workload, sets = values[world.workload], [values[group.set] for group in world.groups]
        is_recreate = strategy_of(workload)[0] == "Recreate"
        if (
            "one version" in self.checked
            and is_recreate
            and sum(bool(each.members) for each in world.groups) > 1
        ):
            return "one version: Recreate runs two at once"
        # A DeploymentConfig has a set for each version, and a version for each change.
        is_config = workload.kind == kinds.DEPLOYMENT_CONFIG
        templates = [version_of(each) for each in sets]
        if "one set" in self.checked and not is_config and len(set(templates)) < len(templates):
            return "one set: a template has two"
        if (
            "one set" in self.checked
            and is_config
            and workload.status.latest_version > 3 - world.changes_left
        ):
            return "one set: there are more versions than changes"
        for found, group in zip(sets, world.groups, strict=True):
            selector = found.spec.selector
            labels = [found.spec.template.metadata.labels, *(values[labels] for _, labels in group.members)]
            if "no orphan" in self.checked and not all(map(selector.matches, labels)):
                return f"no orphan: the selector of {found.name} misses a member or its template"
        return None

    def must_settle(self, world):
        """A broken template may stay stuck, unless something is to take the workload back."""
        workload = self.model.values[world.workload]
        return version_of(workload) != BROKEN or self.model.values[world.policy].auto_rollback

    def is_settled(self, world, waiting):
        """Whether a world in which nothing more happens is one that was asked for."""
        values = self.model.values
        workload = values[world.workload]
        if workload.spec.paused:
            return True
        if sum(count(group.members, READY) for group in world.groups) != workload.spec.replicas:
            return False
        running = {version_of(values[group.set]) for group in world.groups if group.members}
        if strategy_in(workload) and any(
            record_of(values[group.set]).get("aborted") for group in world.groups
        ):
            return running <= {"v1"}
        if version_of(workload) == BROKEN:
            return BROKEN not in running and len(running) <= 1
        return waiting == {waits.Held} or (running <= {version_of(workload)} and not waiting)

    def _by_name(self, world):
        objects = (self.model.values[each] for each in (*world.hooks, *(group.set for group in world.groups)))
        return {each.name: each for each in objects}

    def _asked(self, world):
        return sum(self.model.values[group.set].size for group in world.groups)

    def _total(self, world):
        values = self.model.values
        workload = values[world.workload]
        # While paused, Cluster API sizes by what is asked for alone.
        if workload.kind == kinds.MACHINE_DEPLOYMENT and not workload.spec.paused:
            return sum(max(values[number].size, len(members)) for number, members in world.groups)
        if values[world.policy].count_terminating:
            return sum(
                max(values[number].size, count(members, READY, STARTING)) + count(members, TERMINATING)
                for number, members in world.groups
            )
        return self._asked(world)

    def _secured(self, world):
        """Pods that are ready, reported so, and not about to be removed."""
        sets = [(self.model.values[number], members) for number, members in world.groups]
        return sum(
            min(found.size, found.status.available_replicas or 0, count(members, READY))
            for found, members in sets
        )

    def _of_hold(self, before, after, seen):
        values = self.model.values
        workload, hold = values[seen.workload], values[seen.policy].hold_at
        if hold is None or version_of(workload) == "v1":
            return None
        limit = amount(hold, workload.spec.replicas, math.ceil)
        sizes = {values[group.set].name: values[group.set].size for group in before.groups}
        sets = [values[group.set] for group in after.groups]
        new = [each for each in sets if version_of(each) == version_of(workload)]
        has_old = any(each.size for each in sets if version_of(each) != version_of(workload))
        if new and has_old and new[0].size > max(limit, sizes.get(new[0].name, 0)):
            return f"hold: the new set grew to {new[0].size}, above {limit}"
        return None
