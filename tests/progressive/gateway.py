"""What a gateway makes of the route to the Services "main" and "side", and what its users then see."""

from fractions import Fraction

from tests.limits import limits_of
from tests.progressive.builders import route
from tests.progressive.stored import record_of

RESET = {"spec": route()["spec"]}


def weight_in(found):
    main, side = (each["weight"] for each in found.extra.thaw()["spec"]["rules"][0]["backendRefs"])
    return Fraction(100 * side, main + side)


def conditions_of(found):
    return found.extra.thaw()["status"]["parents"][0]["conditions"]


def verdict_on(found, refusal=None):
    accepted = {
        "type": "Accepted",
        "status": str(not refusal),
        "observedGeneration": found.metadata.generation,
    }
    if refusal:
        accepted["message"] = refusal
    return {"status": {"parents": [{"parentRef": {"name": "gateway"}, "conditions": [accepted]}]}}


def has_taken(found):
    return found.extra.thaw()["status"] == verdict_on(found)["status"]


def selected_by(service, objects):
    """A Service that is missing will come back from its manifest, without a pin."""
    pin = objects[service].spec.selector.get("pod-template-hash") if service in objects else None
    sets = [each for each in objects.values() if each.kind.name == "ReplicaSet"]
    return {each for each in sets if pin in (None, each.metadata.labels["pod-template-hash"])}


def served(objects, weight, load):
    main, side = selected_by("main", objects), selected_by("side", objects)
    to_side = load * Fraction(weight, 100)
    through_each = min(_pods(side), to_side) + min(_pods(main), load - to_side)
    return min(through_each, _pods(main | side))


def serves_less(workload, before, after, weight):
    """It goes by the weight that the gateway has in force, whatever the route and the records say."""
    floor = max(0, limits_of(workload)[1])
    was, now = served(before, weight, floor), served(after, weight, floor)
    left = {each.name for name in ("main", "side") for each in selected_by(name, before)}
    left -= {each.name for name in ("main", "side") for each in selected_by(name, after)}
    leaves_aborted = any(record_of(before[name]).get("aborted") for name in left)
    if now < was and not leaves_aborted:
        return f"gateway: under its weight of {weight}, {float(was)} of {floor} fell to {float(now)}"
    return None


def _pods(sets):
    return sum(each.available for each in sets)
