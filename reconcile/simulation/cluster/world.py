"""What all the runs of one simulation share, and what a run is."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from attrs import evolve

from reconcile.applying import as_stored
from reconcile.model.constraints import Autoscaler
from reconcile.model.index import Index
from reconcile.model.kinds import AUTOSCALER, LIMIT_RANGE, RESOURCE_QUOTA
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.services import Service
from reconcile.model.snapshot import Snapshot
from reconcile.simulation.admission.namespace import Admission
from reconcile.simulation.cluster.gateway import Gateway
from reconcile.simulation.environment import Environment
from reconcile.simulation.inputs.proposal import Proposal
from reconcile.simulation.timeline import NO_PODS, Frame, Timeline

# The kinds that say how many pods there may be, and of which size.
RULES = RESOURCE_QUOTA, LIMIT_RANGE, AUTOSCALER


class World:
    def __init__(self, proposal: Proposal, environment: Environment, now: datetime) -> None:
        self.proposal = proposal
        self.environment = environment
        self.catalogue = proposal.inventory.catalogue
        self.start = self.now = now
        after = (each for _, each in sorted(proposal.after.items()))
        self.index = Index(each if each.metadata.uid else as_stored(each, now) for each in after)
        self.gateway = Gateway(self.index)
        objects = self.index.objects.values()
        has_release = any(self.catalogue.is_parent(each.kind) for each in objects)
        self.invents_services = not (has_release or any(isinstance(each, Service) for each in objects))
        # Every frame of every run, in the order in which they came.
        self.frames: list[tuple[Key, Frame]] = []
        self._before = by_namespace(proposal.before.values())
        self._after = by_namespace(objects)
        self._admissions: dict[str, Admission] = {}
        self._autoscalers = _autoscalers_among(objects)

    @property
    def elapsed(self) -> int:
        return int((self.now - self.start).total_seconds())

    def admission_in(self, namespace: str) -> Admission:
        if namespace not in self._admissions:
            objects = self._before[namespace], self._after[namespace]
            self._admissions[namespace] = Admission(self.proposal, namespace, *objects)
        return self._admissions[namespace]

    def follow_rules(self, namespace: str) -> None:
        """A release has written or deleted one of the `RULES` there."""
        objects = [each for key, each in sorted(self.index.objects.items()) if key[0] == namespace]
        self.admission_in(namespace).follow_rules(objects)
        self._autoscalers = _autoscalers_among(self.index.objects.values())

    def autoscaler_of(self, workload: Object) -> Autoscaler | None:
        return self._autoscalers.get((workload.metadata.namespace, workload.kind.name, workload.name))


class Run(ABC):
    """One workload, Job or release as it goes through a simulation."""

    def __init__(self, world: World, ref: Ref) -> None:
        self.world = world
        self.ref = ref
        self.frames: list[Frame] = []

    @abstractmethod
    def advance(self) -> datetime | None:
        """Do all that is due now. It returns when more will be, if nothing else happens first."""

    @abstractmethod
    def frame(self) -> Frame: ...

    @abstractmethod
    def timeline(self, final: Snapshot) -> Timeline: ...

    def begin(self) -> None:
        """Start its timeline here."""
        self.frames = []
        self.record()

    def record(self) -> Frame:
        frame = self.frame()
        self.keep(frame)
        return frame

    def keep(self, frame: Frame) -> None:
        if not self.frames or _differ_but_for_time(self.frames[-1], frame):
            self.frames.append(frame)
            self.world.frames.append((self.ref.key, frame))

    @property
    def is_up(self) -> bool:
        """False if it has yet to be brought up, so that a change to it would be a first deploy."""
        return True

    def note_edit(self) -> None:
        """Somebody else has written to its object."""
        return

    def end(self) -> None:
        """Its object has been deleted, and the garbage collector takes what that owned."""
        self.keep(evolve(NO_PODS, at=self.world.elapsed))


def _differ_but_for_time(earlier: Frame, later: Frame) -> bool:
    if earlier.at != later.at:
        earlier = evolve(earlier, at=later.at)
    return earlier != later


def _autoscalers_among(objects: Iterable[Object]) -> dict[tuple[str, str, str], Autoscaler]:
    """By the namespace, the kind and the name of what they scale."""
    return {
        (each.metadata.namespace, each.spec.scale_target_ref.kind, each.spec.scale_target_ref.name): each
        for each in objects
        if isinstance(each, Autoscaler)
    }


def by_namespace(objects: Iterable[Object]) -> dict[str, list[Object]]:
    grouped = defaultdict(list)
    for each in objects:
        grouped[each.metadata.namespace].append(each)
    return grouped
