"""What one pod asks of a node."""

from reconcile.model.frozen import Json
from reconcile.wire.templates.quantities import read_quantity


def demand_for(pod: Json, resource: str, side: str = "requests") -> int:
    # Init containers run one at a time, beside the sidecars that started before them.
    sidecars = starting = 0
    for container in pod.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += _requested(container, resource, side)
        else:
            starting = max(starting, sidecars + _requested(container, resource, side))
    running = sum(
        (_requested(container, resource, side) for container in pod.get("containers", ())), sidecars
    )
    for_whole_pod = read_quantity(pod.get("resources", {}).get(side, {}).get(resource, 0))
    return (for_whole_pod or max(starting, running)) + read_quantity(pod.get("overhead", {}).get(resource, 0))


def _requested(container: Json, resource: str, side: str) -> int:
    resources = container.get("resources", {})
    return read_quantity({**resources.get("limits", {}), **resources.get(side, {})}.get(resource, 0))
