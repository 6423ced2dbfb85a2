"""What a pod asks for once the server has filled in its defaults, and whether LimitRanges allow that.

A pod is its spec here, in stored form.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy

from reconcile.model.constraints import Bounds
from reconcile.model.frozen import Json
from reconcile.model.templates import all_containers
from reconcile.wire.templates.quantities import MILLI, ONE, read_quantity, write_quantity

SIDES = "requests", "limits"


def with_defaults(pod: Json, bounds: Sequence[Bounds] = ()) -> Json:
    """A request defaults to its own limit first, and only then to a LimitRange's."""
    lists = {name: [{**each} for each in pod.get(name, ())] for name in ("containers", "initContainers")}
    pod = {**pod, **lists, "resources": deepcopy(pod.get("resources", {}))}
    for container in all_containers(pod):
        resources = container["resources"] = {**container.get("resources", {})}
        resources["requests"] = resources.setdefault("limits", {}) | resources.get("requests", {})
    for name, limit in amounts_of(pod, "limits").items():
        if not any(name in amounts_of(each, "requests") for each in all_containers(pod)):
            pod["resources"].setdefault("requests", {}).setdefault(name, limit)
    for each in bounds:
        if each.type == "Container":
            limits = {**each.max, **each.default}
            defaults = {"limits": limits, "requests": {**each.min, **limits, **each.default_request}}
            for container in all_containers(pod):
                container["resources"] |= {
                    side: defaults[side] | container["resources"][side] for side in SIDES
                }
    return pod


def amounts_of(pod_or_container: Json, side: str) -> Json:
    amounts: Json = pod_or_container.get("resources", {}).get(side, {})
    return amounts


def demand_for(pod: Json, resource: str, side: str = "requests") -> int:
    """What one pod asks of a node."""

    def asked_by(part: Json) -> int:
        return read_quantity(amounts_of(part, side).get(resource, 0))

    # Init containers run one at a time, beside the sidecars that started before them.
    sidecars = starting = 0
    for container in pod.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += asked_by(container)
        else:
            starting = max(starting, sidecars + asked_by(container))
    running = sidecars + sum(map(asked_by, pod.get("containers", ())))
    return (asked_by(pod) or max(starting, running)) + read_quantity(pod.get("overhead", {}).get(resource, 0))


def breaches(pod: Json, bounds: Sequence[Bounds]) -> Iterator[str]:
    """Why the server would refuse a pod that has its defaults."""
    for each in bounds:
        for requests, limits in _asked_of_each(pod, each.type):
            for name in sorted(requests.keys() & limits.keys()):
                if requests[name] > limits[name]:
                    request, limit = write_quantity(requests[name]), write_quantity(limits[name])
                    yield f"a request of {request} must be less than or equal to {name} limit of {limit}"
            yield from _out_of_bounds(requests, limits, each)


def _asked_of_each(pod: Json, part: str) -> Iterator[list[dict[str, int]]]:
    """The requests and the limits of each container, or of the whole pod."""
    containers = all_containers(pod)
    if part == "Container":
        for container in containers:
            yield [
                {name: read_quantity(amount) for name, amount in amounts_of(container, side).items()}
                for side in SIDES
            ]
    elif part == "Pod":
        yield [
            {
                name: demand_for(pod, name, side)
                for each in (pod, *containers)
                for name in amounts_of(each, side)
            }
            for side in SIDES
        ]


def _out_of_bounds(requests: dict[str, int], limits: dict[str, int], bounds: Bounds) -> Iterator[str]:
    for name, least in bounds.min.items():
        if requests.get(name, -1) < read_quantity(least):
            request = write_quantity(requests[name]) if name in requests else "not specified"
            yield f"minimum {name} usage per {bounds.type} is {least}, but request is {request}"
    for name, most in bounds.max.items():
        if name not in limits or limits[name] > read_quantity(most):
            limit = write_quantity(limits[name]) if name in limits else "not specified"
            yield f"maximum {name} usage per {bounds.type} is {most}, but limit is {limit}"
    for name, ratio in bounds.max_limit_request_ratio.items():
        if not 0 < limits.get(name, 0) * ONE <= requests.get(name, 0) * read_quantity(ratio):
            yield f"{name} max limit to request ratio per {bounds.type} is {ratio}"


def requests_of(pod: Json) -> tuple[int, int]:
    """Thousandths of a core, and bytes of memory."""
    pod = with_defaults(pod)
    return demand_for(pod, "cpu") // MILLI, demand_for(pod, "memory") // ONE
