"""What admission adds to a workload's pods, as far as a live one shows it.

A mesh injects a sidecar, and a RuntimeClass adds overhead. No template has either, and quotas count both.
"""

from typing import NamedTuple

from reconcile.model.frozen import Json
from reconcile.model.templates import all_containers
from reconcile.simulation.admission.resources import amounts_of

_REFUSALS = "false", "disabled"


class Sample(NamedTuple):
    """A live pod's spec, and the template from which it was made."""

    pod: Json
    template: Json


def with_additions(template: Json, sample: Sample | None) -> Json:
    """The spec that a pod of this template would have."""
    pod: Json = {**template["spec"]}
    if sample is None:
        return pod
    has_same_runtime = pod.get("runtimeClassName") == sample.template["spec"].get("runtimeClassName")
    if "overhead" in sample.pod and has_same_runtime:
        pod["overhead"] = sample.pod["overhead"]
    own = {each.get("name") for spec in (pod, sample.template["spec"]) for each in all_containers(spec)}
    refusals = _refusals_in(template) - _refusals_in(sample.template)
    for field in ("containers", "initContainers"):
        injected = [each for each in sample.pod.get(field, ()) if each.get("name") not in own]
        pod[field] = [_as_resized(each, sample) for each in pod.get(field, ())]
        pod[field] += [each for each in injected if not _is_refused(each, refusals)]
    return pod


def _as_resized(container: Json, sample: Sample) -> Json:
    """A vertical autoscaler replaces what a container asks for. That goes on while it asks for the same."""
    asked = amounts_of(_namesake(container, sample.template["spec"]), "requests")
    if asked != amounts_of(container, "requests"):
        return container
    running = _namesake(container, sample.pod)
    given = amounts_of(running, "requests")
    is_resized = any(name in given and given[name] != asked[name] for name in asked)
    if not is_resized:
        return container
    return {**container, "resources": running["resources"]}


def _namesake(container: Json, spec: Json) -> Json:
    return next((each for each in all_containers(spec) if each.get("name") == container.get("name")), {})


def _is_refused(sidecar: Json, refusals: set[str]) -> bool:
    """A key is for the sidecars that are named after its injector, as `istio-proxy` is."""
    injector = sidecar.get("name", "").partition("-")[0]
    return any(injector in key for key in refusals)


def _refusals_in(template: Json) -> set[str]:
    """The keys by which it turns an injection off, such as Istio's `sidecar.istio.io/inject`."""
    metadata = template.get("metadata", {})
    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    return {key for key, value in marks.items() if "inject" in key and value in _REFUSALS}
