"""The writes that a plan asks for.

Actions compare by what a test would spell out, so `Scale("web-1", 3) in plan.actions` works. The reason
never counts, so that better wording breaks no caller's tests.
"""

from collections.abc import Mapping
from typing import Literal, TypeAlias, cast

import attrs

from reconcile.model.deployment import DeploymentStatus
from reconcile.model.deploymentconfig import ConfigStatus
from reconcile.model.frozen import NO_LABELS, NOTHING, Document, Labels
from reconcile.model.machinedeployment import MachineStatus
from reconcile.model.objects import OwnerReference, Ref
from reconcile.model.templates import Difference

AnyStatus: TypeAlias = DeploymentStatus | ConfigStatus | MachineStatus
Part: TypeAlias = Literal["labels", "template", "selector"]


def _as_document(content: Mapping[str, object]) -> Document:
    return content if isinstance(content, Document) else Document(dict(content))


@attrs.frozen
class Action:
    """One write to the object called `name`. In a plan, `target` says exactly which object that is."""

    name: str
    reason: str = attrs.field(default="", eq=False, repr=False, kw_only=True)
    # The reason as one word that stays the same from one version of the library to the next, for an Event or
    # a metric's label.
    code: str = attrs.field(default="", eq=False, repr=False, kw_only=True)
    # None only in an action that a test spells out to compare with, which nobody asks for its target.
    target: Ref = attrs.field(default=cast(Ref, None), eq=False, repr=False, kw_only=True)

    @property
    def summary(self) -> str:
        """The write in a few words."""
        subject = f"{self.target.kind.name} {self.name}" if self.target else self.name
        match self:
            case Create(replicas=int() as replicas):
                return f"create {subject} at {replicas}"
            case Scale():
                return f"scale {subject} to {self.replicas}"
            case Relabel(part="template" | "selector"):
                return f"relabel the {self.part} of {subject}"
            case SetStatus():
                return "set the status"
        return f"{type(self).__name__.lower()} {subject}"


@attrs.frozen
class Create(Action):
    """Create an object. For a new set, `changes` lists the template fields that caused the rollout."""

    replicas: int | None = None
    manifest: Document = attrs.field(default=NOTHING, eq=False, repr=False, kw_only=True)
    changes: tuple[Difference, ...] = attrs.field(default=(), eq=False, repr=False, kw_only=True)


@attrs.frozen
class Apply(Action):
    """Create or change a release's child, by a forced server-side apply."""

    manifest: Document = attrs.field(default=NOTHING, eq=False, repr=False, kw_only=True)


@attrs.frozen
class Scale(Action):
    """Set a replica count, together with the annotations that record what it was sized for."""

    replicas: int
    annotations: Labels = attrs.field(default=NO_LABELS, eq=False, repr=False, kw_only=True)
    previous: int | None = attrs.field(default=None, eq=False, repr=False, kw_only=True)


@attrs.frozen
class Adopt(Action):
    """Become an owner of the object. `owners` is the whole list afterwards."""

    owners: tuple[OwnerReference, ...] = attrs.field(default=(), eq=False, repr=False, kw_only=True)


@attrs.frozen
class Release(Action):
    """Stop being the object's controller. `owners` is the whole list afterwards."""

    owners: tuple[OwnerReference, ...] = attrs.field(default=(), eq=False, repr=False, kw_only=True)


@attrs.frozen
class Relabel(Action):
    """Set labels on the object itself, its template or its selector. None removes one."""

    labels: Document = attrs.field(converter=_as_document)
    part: Part = "labels"


@attrs.frozen
class Annotate(Action):
    """Set annotations. None removes one."""

    annotations: Document = attrs.field(converter=_as_document)


@attrs.frozen
class Update(Action):
    """Change any other fields, given as a JSON merge patch."""

    patch: Document = attrs.field(converter=_as_document)


@attrs.frozen
class Delete(Action):
    """Delete the object, and its dependents in the background. A Job's pods go before it does."""

    grace_period_seconds: int | None = attrs.field(default=None, eq=False, repr=False, kw_only=True)


@attrs.frozen(repr=False)
class SetStatus(Action):
    """Replace the workload's `previous` status."""

    status: AnyStatus
    previous: AnyStatus | None = attrs.field(default=None, eq=False, kw_only=True)

    def __repr__(self) -> str:
        return f"SetStatus(name={self.name!r})"


ACTIONS = (Create, Apply, Scale, Adopt, Release, Relabel, Annotate, Update, Delete, SetStatus)
