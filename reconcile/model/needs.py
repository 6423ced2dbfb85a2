"""The ServiceAccount, ConfigMaps and Secrets without which a pod cannot start."""

from collections.abc import Iterator
from typing import NamedTuple

from reconcile.model.frozen import Json
from reconcile.model.templates import all_containers


class Name(NamedTuple):
    """What names an object within its namespace."""

    kind: str
    name: str


def needs_of(pod: Json) -> Iterator[Name]:
    """`pod` is a spec in stored form."""
    yield Name("ServiceAccount", pod.get("serviceAccountName") or "default")
    sources = [*pod.get("volumes", ())]
    for volume in pod.get("volumes", ()):
        sources += volume.get("projected", {}).get("sources", ())
    for container in all_containers(pod):
        sources += container.get("envFrom", ())
        sources += [each.get("valueFrom", {}) for each in container.get("env", ())]
    for source in sources:
        for kind, stem in (("ConfigMap", "configMap"), ("Secret", "secret")):
            reference = source.get(stem) or source.get(f"{stem}Ref") or source.get(f"{stem}KeyRef")
            if reference and not reference.get("optional"):
                yield Name(kind, reference.get("secretName") or reference.get("name", ""))
