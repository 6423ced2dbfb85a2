"""The few things that plans read from the status of a Pod or a Machine. The rest is never copied."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from reconcile.model.errors import InvalidInput, expected, shown, with_path
from reconcile.model.frozen import Json
from reconcile.model.pods import BlockedContainer, PodStatus
from reconcile.wire.scalars import read_string
from reconcile.wire.sources.clients import as_dict
from reconcile.wire.times import read_time, write_time

_T = TypeVar("_T")

_STARTING = ("", "ContainerCreating", "PodInitializing")
_MACHINE_CONDITIONS = ("Ready", "Available", "UpToDate", "HealthCheckSucceeded", "OwnerRemediated")


def read_pod_status(value: object, _: object = None) -> PodStatus:
    status = as_dict(value)
    ready = False
    ready_since = None
    unschedulable = None
    for condition in _records(status, "conditions"):
        name = condition.get("type")
        if name == "Ready" and _text(condition, "status", "conditions[Ready]") == "True":
            ready = True
            ready_since = _optional(condition, "lastTransitionTime", read_time, "conditions[Ready]")
        elif name == "PodScheduled" and condition.get("status") == "False":
            unschedulable = _text(condition, "message", "conditions[PodScheduled]")
    blocked = () if ready else tuple(_blocked_containers(status))
    return PodStatus(
        phase=_text(status, "phase"),
        start_time=_optional(status, "startTime", read_time),
        ready=ready,
        ready_since=ready_since,
        unschedulable=unschedulable,
        blocked=blocked,
        still_running=tuple(_running_containers(status)) if blocked else (),
    )


def write_pod_status(status: PodStatus) -> Json:
    conditions = []
    if status.ready:
        since = {}
        if status.ready_since:
            since = {"lastTransitionTime": write_time(status.ready_since)}
        conditions.append({"type": "Ready", "status": "True", **since})
    if status.unschedulable is not None:
        conditions.append({"type": "PodScheduled", "status": "False", "message": status.unschedulable})
    wire = {
        "phase": status.phase,
        "startTime": status.start_time and write_time(status.start_time),
        "conditions": conditions,
        "containerStatuses": [
            {"name": each.name, "state": {"waiting": {"reason": each.reason, "message": each.message}}}
            for each in status.blocked
        ]
        + [{"name": name, "state": {"running": {}}} for name in status.still_running],
    }
    return {name: value for name, value in wire.items() if value}


def read_machine_conditions(value: object) -> dict[str, str]:
    try:
        return {
            name: _text(condition, "status", f"conditions[{name}]")
            for condition in _records(as_dict(value or {}), "conditions")
            if (name := condition.get("type")) in _MACHINE_CONDITIONS
        }
    except InvalidInput as error:
        raise with_path("status", error) from None


def _blocked_containers(status: Json) -> Iterator[BlockedContainer]:
    for field in ("initContainerStatuses", "containerStatuses"):
        for position, container in enumerate(_records(status, field)):
            path = f"{field}[{position}]"
            state = _optional(container, "state", as_dict, path) or {}
            waiting = _optional(state, "waiting", as_dict, f"{path}.state") or {}
            reason = _text(waiting, "reason", f"{path}.state.waiting")
            message = _text(waiting, "message", f"{path}.state.waiting")
            if reason not in _STARTING:
                ending = _last_ending(container, path)
                detail = "; ".join(filter(None, [ending, message]))
                yield BlockedContainer(_text(container, "name", path), reason, detail)


def _running_containers(status: Json) -> Iterator[str]:
    for container in _records(status, "containerStatuses"):
        if as_dict(container.get("state") or {}).get("running") is not None:
            yield _text(container, "name")


def _last_ending(container: Json, path: str) -> str:
    last = _optional(container, "lastState", as_dict, path) or {}
    ended = _optional(last, "terminated", as_dict, f"{path}.lastState")
    if not ended:
        return ""
    reason = _text(ended, "reason", f"{path}.lastState.terminated") or "ended"
    return f"{reason}, exit code {shown(ended.get('exitCode'))}"


def _records(parent: Json, name: str) -> list[Json]:
    items = parent.get(name)
    if type(items) is list:
        for item in items:
            if type(item) is not dict:
                break
        else:
            return items
    if not isinstance(items, list | tuple | None):
        raise expected("a list", items, name)
    return [as_dict(item, f"{name}[{i}]") for i, item in enumerate(items or ())]


def _text(parent: Json, name: str, path: str = "") -> str:
    value = parent.get(name)
    if type(value) is str:
        return value
    return _optional(parent, name, read_string, path) or ""


def _optional(parent: Json, name: str, read: Callable[[Any], _T], path: str = "") -> _T | None:
    try:
        if (value := parent.get(name)) is None:
            return None
        return read(value)
    except InvalidInput as error:
        raise with_path(path, with_path(name, error)) from None
