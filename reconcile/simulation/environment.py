"""What a simulation is told: how its cluster behaves, and what people do to the workload."""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from reconcile.model.errors import expected
from reconcile.model.frozen import NO_LABELS, NOTHING, Document, Labels
from reconcile.model.policy import PolicyChoice
from reconcile.wire.converter import structure

TOLD_BROKEN = "the simulation was told that it is broken"


def _names(names: Iterable[str]) -> frozenset[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise expected("a list of names", names)
    return frozenset(structure(str, name) for name in names)


def _positions(positions: Iterable[int]) -> frozenset[int]:
    if not isinstance(positions, Iterable):
        raise expected("a list of the positions of steps", positions, "failing_gates")
    return frozenset(structure(int, position, "failing_gates") for position in positions)


def _images(images: Mapping[str, str]) -> Labels:
    return structure(Labels, images, "images")


def _patch(patch: Mapping[str, Any]) -> Document:
    return structure(Document, patch, "patch")


def _check_counts(value: "Environment | Change") -> None:
    for field in attrs.fields(type(value)):
        if field.type in (int, int | None) and (count := getattr(value, field.name)) is not None:
            structure(int, count, field.name)


@attrs.frozen(kw_only=True)
class Environment:
    """How pods and machines behave. Times are in seconds."""

    startup_seconds: int = 10
    termination_seconds: int = 5
    # The least time between one pod's becoming ready and the next one's.
    spacing_seconds: int = 0
    # Images that never become ready. For machines: names of infrastructure templates, or versions.
    broken_images: frozenset[str] = attrs.field(default=frozenset(), converter=_names)
    # The most pods or machines that may exist at once, terminating ones included.
    quota: int | None = None
    # How long a hook or a deployer pod runs, and which of "pre", "mid" and "post" fail.
    hook_seconds: int = 5
    failing_hooks: frozenset[str] = attrs.field(default=frozenset(), converter=_names)
    # How long a Job runs. One with a broken image then fails.
    job_seconds: int = 20
    # How long a gate or an endless pause waits for its answer. None is for ever.
    gate_seconds: int | None = 10
    # The steps, from 0, whose gates fail.
    failing_gates: frozenset[int] = attrs.field(default=frozenset(), converter=_positions)

    def __attrs_post_init__(self) -> None:
        _check_counts(self)


@attrs.frozen(kw_only=True)
class Change:
    """What happens `at` this many seconds into a simulation."""

    at: int = 0
    # Which workload it happens to, where there are several.
    name: str | None = None
    replicas: int | None = None
    # New images by container name. For machines, "machine" names the infrastructure template.
    images: Labels = attrs.field(default=NO_LABELS, converter=_images)
    # Any other change, as a JSON merge patch of the workload.
    patch: Document = attrs.field(default=NOTHING, converter=_patch)
    policy: PolicyChoice | None = None
    # How many of the oldest pods or machines somebody deletes.
    delete: int = 0
    # How many of the youngest ready ones crash, and stay down.
    crash: int = 0
    # The images that are broken from now on, everywhere. Pods that run one crash, and others recover.
    broken_images: frozenset[str] | None = attrs.field(
        default=None, converter=attrs.converters.optional(_names)
    )
    # What somebody asks of a rollout in steps, such as "promote" or "abort".
    command: str | None = None

    def __attrs_post_init__(self) -> None:
        _check_counts(self)
        for field in ("name", "command"):
            text = getattr(self, field)
            if text is not None:
                structure(str, text, field)
