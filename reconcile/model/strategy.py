"""Canaries and blue-green: what such a strategy says, and what its plans ask of their caller."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

import attrs

from reconcile.model.annotations import KEPT_BY, MANIFEST, RouteKind
from reconcile.model.frozen import NOTHING, Document
from reconcile.model.objects import Limit, Object


class Mode(StrEnum):
    """The values go into stored digests, so they never change."""

    BASIC_CANARY = "in place"
    ROUTED = "routed"
    BLUE_GREEN = "blue-green"


class CanaryStep(NamedTuple):
    """One step with one key. `position` is its place in `steps` as they were declared."""

    key: str
    body: Any
    position: int
    # How long a pause lasts, if it ends by itself.
    seconds: float | None = None

    @property
    def is_gate(self) -> bool:
        return self.key not in ("setWeight", "setCanaryScale")


class NamedRoutes(NamedTuple):
    """What `trafficRouting` says of the Gateway API's routes."""

    names: tuple[tuple[RouteKind, str], ...]
    namespace: object
    # The fields that name another router, or another kind of route, or cannot be read.
    others: tuple[str, ...]


class ProgressiveStrategy(NamedTuple):
    """A strategy. Blue-green is a canary with fixed steps, whose traffic moves by a Service's selector."""

    mode: Mode
    steps: tuple[CanaryStep, ...] = ()
    # None leaves a limit to `rollingUpdate`.
    max_surge: Limit | None = None
    max_unavailable: Limit | None = None
    stable_service: str | None = None
    canary_service: str | None = None
    # The analysis that runs beside the steps, from its position on.
    background: CanaryStep | None = None
    scale_down_delay: int = 30
    abort_scale_down_delay: int = 30
    routes: NamedRoutes | None = None


@attrs.frozen
class Gate:
    """Something that a rollout waits for, or is watched by, until the caller answers its `id`."""

    id: str
    # The step's key, or "route", or "finalize".
    kind: str
    body: Document = attrs.field(default=NOTHING, repr=False)
    since: datetime | None = attrs.field(default=None, repr=False)
    until: datetime | None = attrs.field(default=None, repr=False)
    # The two sets' pod-template-hashes, and the canary's goal.
    canary: str | None = None
    stable: str | None = None
    replicas: int = 0
    # Its place in `steps`, or that of its stage among a release's, from 0.
    step: int | None = None


@attrs.frozen
class Traffic:
    """What the router should do: send `weight` percent to the pods with the hash `canary`."""

    weight: int
    canary: str | None = None
    stable: str | None = None


def is_lockstep(kind: str, body: object) -> bool:
    """Whether a step or a gate is one that the children of a release's stage pass together."""
    return (
        kind == "plugin" and isinstance(body, Mapping) and body.get("name") == "reconcile-rollouts/lockstep"
    )


def is_answered_by_parent(gate: Gate, workload: Object) -> bool:
    meta = workload.metadata
    has_parent = meta.controller is not None or KEPT_BY in meta.annotations
    return has_parent and MANIFEST in meta.annotations and is_lockstep(gate.kind, gate.body)
