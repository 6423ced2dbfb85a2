"""What must hold across any one request of a canary or blue-green rollout, judged by where requests go.

Users come through the Service "main", and through a router that sends its weight to one set.
"""

import math
from datetime import datetime, timedelta
from fractions import Fraction

from tests.limits import limits_of
from tests.progressive.stored import allowed, record_of, revision_of, steps_of, stored, strategy_in


class Traffic:
    """Where requests go, among these sets and Services by name."""

    def __init__(self, objects):
        self.sets = {name: each for name, each in objects.items() if each.kind.name == "ReplicaSet"}
        # A Service that is missing will come back from its manifest, without a pin.
        self.pin = objects["main"].spec.selector.get("pod-template-hash") if "main" in objects else None
        self.selected = {
            name
            for name, each in self.sets.items()
            if self.pin in (None, each.metadata.labels["pod-template-hash"])
        }
        routings = {name: stored(each, "traffic") for name, each in self.sets.items()}
        asked = [
            name
            for name, each in routings.items()
            if each.get("weight") or (each and not each.get("confirmed"))
        ]
        self.weighted = max(asked, key=lambda name: routings[name]["serial"], default=None)
        self.weight = routings.get(self.weighted, {}).get("weight", 0)
        self.is_confirmed = self.weighted is None or routings[self.weighted].get("confirmed", False)

    def served(self, load, weight=None):
        """How much of a load, counted in pods, finds one that is available."""
        share = Fraction(self.weight if weight is None else weight, 100)
        free = {name: each.available for name, each in self.sets.items()}
        routed = min(free.get(self.weighted, 0), load * share)
        rest = sum(free[name] for name in self.selected) - routed * (self.weighted in self.selected)
        return routed + min(rest, load * (1 - share))

    def share_of(self, name):
        """The percentage that is aimed at this set, whatever pods the others have."""
        is_pinned = self.pin and name in self.selected
        return self.weight * (name == self.weighted) + (100 - self.weight if is_pinned else 0)

    def reaches(self, name):
        return self.share_of(name) > 0 or (name in self.selected and self.weight < 100)


def broken_rule(workload, objects_before, objects_after, *, now):
    before, after = Traffic(objects_before), Traffic(objects_after)
    if not before.sets:
        return None
    newest = max(before.sets.values(), key=revision_of)
    stable = before.sets.get(record_of(newest).get("stable"), newest)
    problems = (
        _serves_less(workload, before, after, stable),
        _aims_too_high(workload, before, after, newest, stable),
        _grows_too_far(workload, before, after, newest, stable),
        _skips_a_gate(workload, record_of(newest), record_of(after.sets.get(newest.name, newest)), now),
    )
    return next(filter(None, problems), None)


def _serves_less(workload, before, after, stable):
    floor, replicas = max(0, limits_of(workload)[1]), workload.spec.replicas
    has_moved = (before.pin, before.weighted, before.weight) != (after.pin, after.weighted, after.weight)
    losers = [name for name in before.sets if before.reaches(name) and name != stable.name]
    leaves_aborted = any(record_of(before.sets[name]).get("aborted") for name in losers)
    if has_moved and leaves_aborted and 2 * stable.available >= replicas:
        return None
    # Until the router confirms, it may have no weight yet, or a higher one.
    is_in_doubt = not before.is_confirmed and before.weight == after.weight
    for weight in (None, 0) if is_in_doubt else (None,):
        if (now := after.served(floor, weight)) < (was := before.served(floor, weight)):
            return f"{'switch' if has_moved else 'served'}: {float(was)} of {floor} fell to {float(now)}"
    doubtful = after.sets.get(before.weighted) if is_in_doubt else None
    if doubtful and doubtful.size < min(replicas, before.sets[doubtful.name].size):
        return f"served: {doubtful.name} shrank before the router confirmed"
    return None


def _aims_too_high(workload, before, after, newest, stable):
    """A version may get more than its steps allow only to end an outage."""
    load = max(1, limits_of(workload)[1])
    for name, owner in before.sets.items():
        most = allowed(workload, owner)[0] if owner is newest else 0
        if owner is stable or name not in after.sets or before.share_of(name) == 100:
            continue
        if name == after.weighted and after.weight > max(most, before.weight * (name == before.weighted)):
            return f"switch: {name} got a weight of {after.weight}"
        is_new = name in after.selected - before.selected
        if is_new and after.pin and most < 100:
            return f"switch: the live Service went to {name} too early"
        most_pods = allowed(workload, owner)[1] if owner is newest else 0
        if is_new and most < 100 and owner.size > most_pods and after.served(load) <= before.served(load):
            return f"switch: the live Service was released to {owner.size} pods of {name}"
    return None


def _grows_too_far(workload, before, after, newest, stable):
    replicas = workload.spec.replicas
    for name, owner in after.sets.items():
        if name not in before.sets or owner.size <= before.sets[name].size:
            continue
        if sum(min(each.size, replicas) for each in after.sets.values()) > 3 * replicas:
            return f"cap: {name} grew, and there are more than three copies"
        is_pinned = before.pin and name in before.selected
        need = replicas if is_pinned else math.ceil(replicas * before.share_of(name) / 100)
        most = allowed(workload, owner)[1] if name == newest.name else 0
        if name != stable.name and owner.size > max(need, most):
            return f"steps: {name} grew to {owner.size}"
    return None


def _skips_a_gate(workload, before, after, now):
    if not (strategy_in(workload) and before.get("steps") and after) or before.get("done"):
        return None
    if (after["revision"], after["attempt"]) != (before["revision"], before["attempt"]):
        return None
    passed = len(after.get("steps", ())) + after.get("done", False) - len(before["steps"])
    if passed > 1:
        return "gates: two steps passed at once"
    if passed < 1 or before.get("passed"):
        return None
    ((key, body),) = steps_of(workload)[len(before["steps"]) - 1].items()
    is_timed = key == "pause" and "duration" in body and "since" in before
    is_over = is_timed and now >= datetime.fromisoformat(before["since"]) + timedelta(
        seconds=body["duration"]
    )
    return None if is_over or key.startswith("set") else f"gates: a {key} passed by itself"
