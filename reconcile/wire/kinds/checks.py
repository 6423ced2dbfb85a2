"""Validation that the kinds share: names, labels, selectors, limits and manifests' templates."""

import re
from collections.abc import Iterator, Mapping

import attrs

from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput, expected, shown, with_path
from reconcile.model.objects import KeepsUnknownFields, Limit, Metadata
from reconcile.model.selectors import Selector
from reconcile.model.templates import PodTemplate, all_containers
from reconcile.wire.converter import wire_name
from reconcile.wire.spelling import check_spelling
from reconcile.wire.templates.schema import TYPES
from reconcile.wire.templates.stored import stored_form, unknown_fields

# Wider than the server's rule, yet with nothing that means anything in a URL's path.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:-]{0,252}")
_TWO_NAMES = re.compile(f"{_NAME.pattern}/{_NAME.pattern}")
_WORD = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,61}[A-Za-z0-9])?"
_LABEL_VALUE = re.compile(f"(?:{_WORD})?")
_LABEL_KEY = re.compile(f"(?:[a-z0-9][a-z0-9.-]{{0,252}}/)?{_WORD}")


def require(holds: object, path: str, problem: str) -> None:
    if not holds:
        raise InvalidInput(path, problem)


def check_name(name: object, path: str) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise expected("a name of at most 253 letters, digits, '-' and '.'", name, path)


def check_names(metadata: Metadata) -> None:
    if not _TWO_NAMES.fullmatch(f"{metadata.namespace}/{metadata.name}"):
        check_name(metadata.name, "metadata.name")
        check_name(metadata.namespace, "metadata.namespace")


def check_label_value(value: object, path: str) -> None:
    if not (isinstance(value, str) and _LABEL_VALUE.fullmatch(value)):
        raise expected("at most 63 letters, digits, '-', '_' and '.'", value, path)


def check_selector(selector: Selector, labels: Mapping[str, str]) -> None:
    problem = "is required and may not be empty (a Kustomize base must be built first)"
    require(not selector.empty, "spec.selector", problem)
    for key, value in selector.match_labels.items():
        check_label(key, (value,), "spec.selector.matchLabels")
    for position, each in enumerate(selector.match_expressions):
        path = f"spec.selector.matchExpressions[{position}]"
        check_label(each.key, each.values, path)
        takes_values = each.operator in ("In", "NotIn")
        problem = f"{each.operator} takes {'one or more' if takes_values else 'none'}"
        require(bool(each.values) == takes_values, f"{path}.values", problem)
    if not selector.matches(labels):
        problem = f"{shown(str(selector))} does not match spec.template.metadata.labels"
        raise InvalidInput("spec.selector", problem)


def check_label(key: str, values: tuple[str, ...], path: str) -> None:
    if not _LABEL_KEY.fullmatch(key):
        raise expected("a label key", key, path)
    for value in values:
        check_label_value(value, path)


def check_limits(max_surge: Limit, max_unavailable: Limit, path: str) -> None:
    if isinstance(max_unavailable, str) and int(max_unavailable[:-1]) > 100:
        raise expected("at most 100%", max_unavailable, f"{path}.maxUnavailable")
    if max_surge in (0, "0%") and max_unavailable in (0, "0%"):
        raise InvalidInput(f"{path}.maxUnavailable", "may not be 0 when maxSurge is 0")


def check_written_template(template: PodTemplate) -> None:
    """What a server would have checked, for a template that none has seen."""
    stored = stored_form(template)
    for name, _, path, type_name in unknown_fields(stored):
        try:
            check_spelling([name], TYPES[type_name])
        except InvalidInput as error:
            raise with_path(path, error) from None
    spec = stored["spec"]
    require(spec.get("containers"), "spec.template.spec.containers", "needs at least one container")
    are_named = all("name" in each for each in all_containers(spec))
    require(are_named, "spec.template.spec.containers", "each needs a name")


def unknown_paths(workload: Deployment | DeploymentConfig) -> Iterator[str]:
    for name, _, path, _ in unknown_fields(stored_form(workload.spec.template)):
        yield f"{path}.{name}"
    yield from _extras(workload, "")


def _extras(part: KeepsUnknownFields, path: str) -> Iterator[str]:
    yield from (f"{path}{name}" for name in part.extra)
    for field in attrs.fields(type(part)):
        value = getattr(part, field.name)
        if isinstance(value, KeepsUnknownFields) and field.name not in ("template", "status"):
            yield from _extras(value, f"{path}{wire_name(field.name)}.")
