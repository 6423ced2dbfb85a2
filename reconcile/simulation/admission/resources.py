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
COMPUTE = "cpu", "memory"


def with_defaults(pod: Json, bounds: Sequence[Bounds] = ()) -> Json:
    """A request defaults to its own limit first, and only then to a LimitRange's."""
    lists = {name: [{**each} for each in pod.get(name, ())] for name in ("containers", "initContainers")}
    pod = {**pod, **lists, "resources": deepcopy(pod.get("resources", {}))}
    for container in all_containers(pod):
        resources = container["resources"] = {**container.get("resources", {})}
        resources["requests"] = resources.setdefault("limits", {}) | resources.get("requests", {})
    if amounts_of(pod, "limits"):
        pod["resources"]["requests"] = _default_requests(pod) | amounts_of(pod, "requests")
    for each in bounds:
        if each.type == "Container":
            limits = {**each.max, **each.default}
            defaults = {"limits": limits, "requests": {**each.min, **limits, **each.default_request}}
            for container in all_containers(pod):
                container["resources"] |= {
                    side: defaults[side] | container["resources"][side] for side in SIDES
                }
    return pod


def _default_requests(pod: Json) -> Json:
    """A pod with limits of its own asks for what its containers do, or else for those limits."""
    asked = _amounts_in(_without_own_resources(pod), "requests")
    return amounts_of(pod, "limits") | {
        name: write_quantity(asked[name]) for name in COMPUTE if name in asked
    }


def _without_own_resources(pod: Json) -> Json:
    return {**pod, "resources": {}, "overhead": {}}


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
    for container in all_containers(pod):
        yield from _above_limits(_own(container, "requests"), _own(container, "limits"))
    if pod["resources"]:
        yield from _beyond_the_pods_own(pod)
    for each in bounds:
        for requests, limits in _asked_of_each(pod, each.type):
            yield from _out_of_bounds(requests, limits, each)


def _own(pod_or_container: Json, side: str) -> dict[str, int]:
    return {name: read_quantity(amount) for name, amount in amounts_of(pod_or_container, side).items()}


def _amounts_in(pod: Json, side: str) -> dict[str, int]:
    """Those of the whole pod, less its overhead."""
    names = [name for each in (pod, *all_containers(pod)) for name in amounts_of(each, side)]
    return {name: demand_for({**pod, "overhead": {}}, name, side) for name in names}


def _above_limits(requests: dict[str, int], limits: dict[str, int]) -> Iterator[str]:
    for name in _exceeding(requests, limits):
        request = write_quantity(requests[name])
        limit = write_quantity(limits[name])
        yield f"a request of {request} must be less than or equal to {name} limit of {limit}"


def _beyond_the_pods_own(pod: Json) -> Iterator[str]:
    requests = _own(pod, "requests")
    limits = _own(pod, "limits")
    yield from _above_limits(requests, limits)
    summed = _amounts_in(_without_own_resources(pod), "requests")
    for name in _exceeding(summed, requests):
        yield (
            f"the pod's {name} request must be greater than or equal to"
            f" aggregate container requests of {write_quantity(summed[name])}"
        )
    for container in pod["containers"]:
        for name in _exceeding(_own(container, "limits"), limits):
            yield f"the {name} limit of {container.get('name')} must be less than or equal to pod limits"


def _exceeding(amounts: dict[str, int], most: dict[str, int]) -> list[str]:
    return sorted(name for name in amounts if name in most and amounts[name] > most[name])


def _asked_of_each(pod: Json, part: str) -> Iterator[list[dict[str, int]]]:
    """The requests and the limits of each container, or of the whole pod."""
    if part == "Container":
        for container in all_containers(pod):
            yield [_own(container, side) for side in SIDES]
    elif part == "Pod":
        yield [_amounts_in(pod, side) for side in SIDES]


def _out_of_bounds(requests: dict[str, int], limits: dict[str, int], bounds: Bounds) -> Iterator[str]:
    # A pod's summed limits are below its summed requests wherever a container has no limit.
    for name, least in bounds.min.items():
        rule = f"minimum {name} usage per {bounds.type} is {least}"
        if name not in requests:
            yield f"{rule}, but request is not specified"
        for side, amounts in (("request", requests), ("limit", limits)):
            if name in amounts and amounts[name] < read_quantity(least):
                yield f"{rule}, but {side} is {write_quantity(amounts[name])}"
    for name, most in bounds.max.items():
        rule = f"maximum {name} usage per {bounds.type} is {most}"
        if name not in limits:
            yield f"{rule}, but limit is not specified"
        for side, amounts in (("limit", limits), ("request", requests)):
            if name in amounts and amounts[name] > read_quantity(most):
                yield f"{rule}, but {side} is {write_quantity(amounts[name])}"
    for name, ratio in bounds.max_limit_request_ratio.items():
        if not 0 < limits.get(name, 0) * ONE <= requests.get(name, 0) * read_quantity(ratio):
            yield f"{name} max limit to request ratio per {bounds.type} is {ratio}"


def requests_of(pod: Json) -> tuple[int, int]:
    """Thousandths of a core, and bytes of memory."""
    pod = with_defaults(pod)
    return demand_for(pod, "cpu") // MILLI, demand_for(pod, "memory") // ONE
