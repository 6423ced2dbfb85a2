"""What one pod asks of a node."""

from reconcile.model.frozen import Json
from reconcile.model.machines import MachineSet
from reconcile.model.sets import PodSet
from reconcile.wire.templates.quantities import MILLI, ONE, read_quantity
from reconcile.wire.templates.stored import stored_template


def demand_of(found: PodSet | MachineSet) -> tuple[int, int]:
    """Thousandths of a core and bytes of memory, for one member of the set. A machine requests nothing."""
    if isinstance(found, MachineSet):
        return 0, 0
    pod = stored_template(found)["spec"]
    return _of_pod(pod, "cpu") // MILLI, _of_pod(pod, "memory") // ONE


def _of_pod(pod: Json, resource: str) -> int:
    # Init containers run one at a time, beside the sidecars that started before them.
    sidecars = starting = 0
    for container in pod.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            sidecars += _requested(container, resource)
        else:
            starting = max(starting, sidecars + _requested(container, resource))
    running = sum((_requested(container, resource) for container in pod.get("containers", ())), sidecars)
    for_whole_pod = read_quantity(pod.get("resources", {}).get("requests", {}).get(resource, 0))
    return (for_whole_pod or max(starting, running)) + read_quantity(pod.get("overhead", {}).get(resource, 0))


def _requested(container: Json, resource: str) -> int:
    resources = container.get("resources", {})
    return read_quantity({**resources.get("limits", {}), **resources.get("requests", {})}.get(resource, 0))
