"""Sets: the objects that each keep a number of copies of one template running."""

import attrs

from reconcile.model.objects import KeepsUnknownFields, Object, ObjectStatus
from reconcile.model.selectors import Selector
from reconcile.model.templates import PodTemplate, Template


@attrs.frozen(kw_only=True)
class SetSpec(KeepsUnknownFields):
    replicas: int = 1
    selector: Selector = Selector()
    template: Template


@attrs.frozen(kw_only=True, repr=False)
class Set(Object):
    spec: SetSpec
    status: ObjectStatus

    @property
    def size(self) -> int:
        """How many members the set asks for."""
        return self.spec.replicas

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
class PodSetStatus(ObjectStatus):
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

    @property
    def available(self) -> int:
        """The available pods that it will keep. After a scale-down, its status still counts more."""
        return min(self.status.available_replicas, self.spec.replicas)
