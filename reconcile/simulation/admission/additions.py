"""What admission adds to a workload's pods, as far as a live one shows it.

A mesh injects a sidecar, and a RuntimeClass adds overhead. No template has either, and quotas count both.
"""

from typing import NamedTuple

from reconcile.model.frozen import Json
from reconcile.model.templates import all_containers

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
    if _refusals_in(template) <= _refusals_in(sample.template):
        own = {each.get("name") for spec in (pod, sample.template["spec"]) for each in all_containers(spec)}
        for field in ("containers", "initContainers"):
            injected = [each for each in sample.pod.get(field, ()) if each.get("name") not in own]
            pod[field] = [*pod.get(field, ()), *injected]
    return pod


def _refusals_in(template: Json) -> set[str]:
    """The keys by which it turns an injection off, such as Istio's `sidecar.istio.io/inject`."""
    metadata = template.get("metadata", {})
    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    return {key for key, value in marks.items() if "inject" in key and value in _REFUSALS}
