"""Sets: the objects that each keep a number of copies of one template running.

A set's spec changes with our write, and its status only once its controller has acted. Scaled from 3 to 1, it
has a `size` of 1 and for a while still reports 3 available. `available` says 1, as the other two are going.
"""

from abc import abstractmethod

import attrs

from reconcile.model.objects import KeepsUnknownFields, Object, ObjectStatus
from reconcile.model.selectors import Selector
from reconcile.model.templates import PodTemplate, Template


@attrs.frozen(kw_only=True)
class SetSpec(KeepsUnknownFields):
    replicas: int = 1
    selector: Selector = Selector()
    template: Template


@attrs.frozen(kw_only=True)
class ReplicaStatus(ObjectStatus):
    @property
    @abstractmethod
    def available(self) -> int:
        """The available members, as last reported."""


@attrs.frozen(kw_only=True, repr=False)
class Set(Object):
    spec: SetSpec
    status: ReplicaStatus

    @property
    def size(self) -> int:
        """How many members the set asks for."""
        return self.spec.replicas

    @property
    def available(self) -> int:
        """The available members that it will keep."""
        return min(self.status.available, self.spec.replicas)

    @property
    def status_counts_removed_replicas(self) -> bool:
        """Whether it has shrunk and not yet reported that.

        It must not grow meanwhile: it would seem to have its removed members back, and other sets would give
        up real ones for them.
        """
        return self.status.available > self.spec.replicas

    @property
    def lagging(self) -> bool:
        """Whether its controller has yet to report on its latest spec."""
        return self.metadata.generation > self.status.observed_generation

    def __repr__(self) -> str:
        return f"<{self.ref} of {self.size}>"


@attrs.frozen(kw_only=True)
class PodSetSpec(SetSpec):
    template: PodTemplate
    min_ready_seconds: int = 0


@attrs.frozen(kw_only=True)
class PodSetStatus(ReplicaStatus):
    replicas: int = 0
    fully_labeled_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    terminating_replicas: int | None = None

    @property
    def available(self) -> int:
        return self.available_replicas


@attrs.frozen(kw_only=True, repr=False)
class PodSet(Set):
    """A ReplicaSet or a ReplicationController."""

    spec: PodSetSpec
    status: PodSetStatus = PodSetStatus()
