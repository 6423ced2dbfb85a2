"""What `rollout.status` and `rollout.history` return."""

from typing import Literal, TypeAlias

import attrs

RolloutState: TypeAlias = Literal["done", "progressing", "failed", "paused"]


@attrs.frozen
class Status:
    """What `kubectl rollout status` would say. `total` counts old and updated replicas together."""

    state: RolloutState
    message: str = attrs.field(repr=False)
    desired: int
    updated: int
    available: int
    total: int


@attrs.frozen
class Revision:
    """One line of `kubectl rollout history`. Only a DeploymentConfig's revisions have a phase."""

    number: int
    set_name: str
    replicas: int
    cause: str | None = None
    images: tuple[str, ...] = ()
    phase: str | None = None
