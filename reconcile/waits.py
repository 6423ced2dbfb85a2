"""The reasons that `plan.waiting` can hold: why a rollout can go no further for now.

Each holds its numbers, and words them only when asked. Later versions of the library may add more.
"""

from collections.abc import Sequence
from datetime import datetime

import attrs

__all__ = [
    "AtGate",
    "AvailabilityFloor",
    "Cancelling",
    "ChildFailed",
    "ChildPending",
    "ConfigUnreadable",
    "ContainerBlocked",
    "CrashLooping",
    "CreationRefused",
    "Deleting",
    "DeployerImageMissing",
    "DeployerRunning",
    "Held",
    "HookRunning",
    "ImagePullFailing",
    "ImageUnresolved",
    "MachineAltered",
    "MachineFailed",
    "MachineLeaving",
    "ManualDeletion",
    "MinReady",
    "NameTaken",
    "NodeMissing",
    "NodeProtected",
    "NotTriggered",
    "ObjectMissing",
    "OnlyNewMachines",
    "Paused",
    "PoolBusy",
    "Refused",
    "Relabelling",
    "RolloutFailed",
    "RolloutScheduled",
    "RoutePending",
    "ScaleDownDelayed",
    "SelectorOverlap",
    "ServiceMissing",
    "SetRefused",
    "SetsUnseen",
    "StagesEmpty",
    "StatusLagging",
    "StrategyInvalid",
    "SurgeLimit",
    "TemplateAltered",
    "Terminating",
    "TrafficBlocked",
    "Unavailable",
    "Unschedulable",
    "Wait",
]


def listed(names: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _detail(text: str) -> str:
    """Somebody else's words, kept to one line."""
    return f": {' '.join(text.split())}" if text else ""


@attrs.frozen
class Wait:
    """A reason why no more can be done now."""

    @property
    def message(self) -> str:
        """The reason in words, which may improve in later versions."""
        return str(self)


@attrs.frozen
class Paused(Wait):
    """Someone paused the workload, by the field or annotation `by`."""

    by: str = "spec.paused"

    def __str__(self) -> str:
        return f"paused by {self.by}"


@attrs.frozen
class Deleting(Wait):
    """The workload is being deleted."""

    sets: int

    def __str__(self) -> str:
        return f"being deleted; it still owns {self.sets}"


@attrs.frozen
class SurgeLimit(Wait):
    """The new set cannot grow, because `counted` pods or machines fill the `cap`."""

    counted: int
    cap: int
    terminating: int = 0

    def __str__(self) -> str:
        leaving = f", {self.terminating} of them terminating," if self.terminating else ""
        return f"{self.counted} replicas{leaving} fill the surge limit of {self.cap}"


@attrs.frozen
class AvailabilityFloor(Wait):
    """Old sets cannot shrink, because `floor` of the `replicas` must stay available."""

    available: int
    floor: int
    replicas: int
    max_unavailable: int | str

    def __str__(self) -> str:
        text = f"{self.available} available, and at least {self.floor} must be"
        if self.floor < self.replicas:
            return text
        if self.max_unavailable in (0, "0%"):
            text += "; maxUnavailable is 0"
        else:
            text += f"; maxUnavailable of {self.max_unavailable} rounds to 0 at {self.replicas} replicas"
        if self.available >= self.floor:
            return f"{text}, and 1 would let it go on"
        return text


@attrs.frozen
class Unschedulable(Wait):
    """No node can take these pods."""

    pods: tuple[str, ...]
    detail: str = ""

    def __str__(self) -> str:
        return f"no node can take {listed(self.pods)}{_detail(self.detail)}"


@attrs.frozen
class CrashLooping(Wait):
    """A container of these pods keeps exiting."""

    pods: tuple[str, ...]
    detail: str = ""

    def __str__(self) -> str:
        return f"a container keeps crashing in {listed(self.pods)}{_detail(self.detail)}"


@attrs.frozen
class ImagePullFailing(Wait):
    """These pods cannot get an image."""

    pods: tuple[str, ...]
    detail: str = ""

    def __str__(self) -> str:
        return f"an image cannot be pulled for {listed(self.pods)}{_detail(self.detail)}"


@attrs.frozen
class ContainerBlocked(Wait):
    """A container of these pods cannot start for another reason, such as a missing Secret."""

    pods: tuple[str, ...]
    detail: str = ""

    def __str__(self) -> str:
        return f"a container cannot start in {listed(self.pods)}{_detail(self.detail)}"


@attrs.frozen
class CreationRefused(Wait):
    """The server refuses a set's new pods, most often for a quota."""

    set_name: str
    missing: int
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.set_name} cannot create {self.missing} more{_detail(self.detail)}"


@attrs.frozen
class SetRefused(Wait):
    """The server refuses the new set itself."""

    detail: str

    def __str__(self) -> str:
        return f"the new set is refused{_detail(self.detail)}"


@attrs.frozen
class Unavailable(Wait):
    """A set has fewer available members than it asks for. `pods` are those seen not to be ready."""

    set_name: str
    available: int
    wanted: int
    pods: tuple[str, ...] = ()

    def __str__(self) -> str:
        unready = f"; not ready: {listed(self.pods)}" if self.pods else ""
        return f"{self.set_name} has {self.available} of {self.wanted} available{unready}"


@attrs.frozen
class MinReady(Wait):
    """`count` pods are ready, but not yet for `minReadySeconds`."""

    set_name: str
    count: int
    seconds: int
    pods: tuple[str, ...] = ()

    def __str__(self) -> str:
        names = _detail(listed(self.pods))
        return f"{self.count} of {self.set_name} must stay ready for minReadySeconds of {self.seconds}{names}"


@attrs.frozen
class Terminating(Wait):
    """`count` old pods or machines have yet to go."""

    count: int
    pods: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.count} old replicas are still terminating{_detail(listed(self.pods))}"


@attrs.frozen
class StatusLagging(Wait):
    """A set's controller has not yet reported on the set's latest spec."""

    set_name: str
    size: int
    reported: int

    def __str__(self) -> str:
        return (
            f"the status of {self.set_name} lags: it asks for {self.size}, and last reported {self.reported}"
        )


@attrs.frozen
class Relabelling(Wait):
    """A set's members must all carry its template's labels before the set itself is relabelled."""

    set_name: str
    labelled: int
    members: int

    def __str__(self) -> str:
        return (
            f"{self.labelled} of the {self.members} members of {self.set_name} are seen with its new labels"
        )


@attrs.frozen
class Held(Wait):
    """The policy holds the rollout at a canary size."""

    set_name: str
    size: int
    replicas: int

    def __str__(self) -> str:
        return f"held at {self.size} of {self.replicas} on {self.set_name}; raise or remove hold_at to go on"


@attrs.frozen
class RolloutFailed(Wait):
    """The rollout passed its deadline, failed or was cancelled."""

    detail: str

    def __str__(self) -> str:
        return f"the rollout failed{_detail(self.detail)}"


@attrs.frozen
class TemplateAltered(Wait):
    """Something alters the template of every new set, so that none becomes the current one."""

    sets: tuple[str, ...]
    fields: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{listed(self.sets)} were made for this template but stored with a different "
            f"{listed(self.fields)}; no more are made until the template agrees with what alters them"
        )


@attrs.frozen
class NameTaken(Wait):
    """An object that is not ours has the name that is needed."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name} exists, and belongs to something else"


@attrs.frozen
class HookRunning(Wait):
    """The pod of a `pre`, `mid` or `post` hook has not ended."""

    hook: str
    pod: str

    def __str__(self) -> str:
        return f"the {self.hook} hook is running in {self.pod}"


@attrs.frozen
class DeployerRunning(Wait):
    """A deployer pod, or another program, is carrying out a DeploymentConfig's rollout."""

    set_name: str
    phase: str

    def __str__(self) -> str:
        return f"the deployer of {self.set_name} has not finished (phase {self.phase or 'unknown'})"


@attrs.frozen
class DeployerImageMissing(Wait):
    """A custom strategy needs a deployer pod, and nothing names its image."""

    set_name: str

    def __str__(self) -> str:
        return (
            f"{self.set_name} needs a deployer image: set customParams.image or the policy's deployer_image"
        )


@attrs.frozen
class Cancelling(Wait):
    """Cancelled rollouts must finish before the next one starts."""

    sets: tuple[str, ...]

    def __str__(self) -> str:
        return f"the cancelled rollout of {listed(self.sets)} has not finished"


@attrs.frozen
class ImageUnresolved(Wait):
    """Image triggers or containers still have no image."""

    names: tuple[str, ...]

    def __str__(self) -> str:
        return f"no image yet for {listed(self.names)}"


@attrs.frozen
class NotTriggered(Wait):
    """No trigger of a DeploymentConfig will roll its present template out."""

    def __str__(self) -> str:
        return "no trigger rolls this template out: instantiate the config"


@attrs.frozen
class ConfigUnreadable(Wait):
    """The config encoded in the latest ReplicationController cannot be read, so changes go unnoticed."""

    set_name: str

    def __str__(self) -> str:
        return f"the config encoded in {self.set_name} cannot be read, so ConfigChange cannot fire"


@attrs.frozen
class ManualDeletion(Wait):
    """Under OnDelete, old machines are replaced only once somebody deletes them."""

    count: int

    def __str__(self) -> str:
        return f"{self.count} old machines are replaced only when deleted (OnDelete)"


@attrs.frozen
class RolloutScheduled(Wait):
    """A forced rollout is set for a later time."""

    at: datetime

    def __str__(self) -> str:
        return f"a rollout is scheduled for {self.at:%Y-%m-%dT%H:%M:%SZ}"


@attrs.frozen
class ObjectMissing(Wait):
    """The template is derived from an object that has not been observed."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"its template needs {self.kind} {self.name}, which is not there"


@attrs.frozen
class AtGate(Wait):
    """A step waits for its time to pass, or for the answer to the gate `id`."""

    id: str
    kind: str

    def __str__(self) -> str:
        return f"at the {self.kind} gate {self.id}"


@attrs.frozen
class ServiceMissing(Wait):
    """The strategy names a Service that has not been observed."""

    name: str

    def __str__(self) -> str:
        return f"the Service {self.name} is not there"


@attrs.frozen
class TrafficBlocked(Wait):
    """Traffic should go to this set, and may not yet."""

    set_name: str
    why: str

    def __str__(self) -> str:
        return f"traffic cannot move to {self.set_name}, since {self.why}"


@attrs.frozen
class RoutePending(Wait):
    """A route of the Gateway API is not known to have its weight, or plans cannot set it."""

    detail: str

    def __str__(self) -> str:
        return " ".join(self.detail.split())


@attrs.frozen
class StrategyInvalid(Wait):
    """The workload's strategy cannot be read, so no step is taken and no new template is started."""

    detail: str

    def __str__(self) -> str:
        return f"its strategy cannot be read{_detail(self.detail)}"


@attrs.frozen
class ScaleDownDelayed(Wait):
    """A set that is out of use keeps its pods for a while, so that connections can drain."""

    set_name: str
    until: datetime

    def __str__(self) -> str:
        return f"{self.set_name} is idle, and keeps its pods until {self.until:%Y-%m-%dT%H:%M:%SZ}"


@attrs.frozen
class Refused(Wait):
    """The set has opted in, but its machines are not ours to replace."""

    why: str

    def __str__(self) -> str:
        return f"no machine is replaced, since {self.why}"


@attrs.frozen
class MachineFailed(Wait):
    """A machine that was made from the present template has failed for good, or has not come up in time."""

    name: str
    detail: str = ""

    def __str__(self) -> str:
        return (
            f"{self.name} has failed (delete it to try again, or change the template){_detail(self.detail)}"
        )


@attrs.frozen
class MachineLeaving(Wait):
    """A machine that was deleted, or that the autoscaler is removing, waits for its hooks and its drain."""

    name: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.name} has not gone yet{_detail(self.detail)}"


@attrs.frozen
class MachineAltered(Wait):
    """A machine that was made from the present template differs from it, so replacing more cures nothing."""

    name: str
    fields: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{self.name} is new, yet differs from the template in {listed(self.fields, 8)}: "
            "mend the template, or list the paths in reconcile-rollouts/ignore"
        )


@attrs.frozen
class NodeMissing(Wait):
    """A running machine's Node has not been observed, so nothing tells whether it serves."""

    machine: str
    name: str

    def __str__(self) -> str:
        return f"the Node {self.name} of {self.machine} is not there"


@attrs.frozen
class NodeProtected(Wait):
    """A set that has opted out keeps its record until its Nodes are the autoscaler's again."""

    machine: str

    def __str__(self) -> str:
        return f"the Node of {self.machine} has yet to be left to the autoscaler again"


@attrs.frozen
class PoolBusy(Wait):
    """A pool rolls one set at a time."""

    set_name: str
    why: str

    def __str__(self) -> str:
        return f"{self.set_name}, of the same pool, {self.why}"


@attrs.frozen
class OnlyNewMachines(Wait):
    """The template has `fields` that these `machines` lack, and for which no machine is replaced."""

    fields: tuple[str, ...]
    machines: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"the template's {listed(self.fields)} will reach only new machines: "
            f"use rollout.restart to replace {listed(self.machines)}"
        )


@attrs.frozen
class SelectorOverlap(Wait):
    """A custom resource's selector matches a running set of another `owner`, which it leaves alone."""

    set_name: str
    owner: str

    def __str__(self) -> str:
        return (
            f"its selector matches {self.set_name}, whose pods belong to {self.owner} and run beside its own"
        )


@attrs.frozen
class SetsUnseen(Wait):
    """A status counts objects of this `kind`, which the next step needs, and none has been observed."""

    kind: str

    def __str__(self) -> str:
        return f"it cannot go on without its {self.kind}s, and none was observed"


@attrs.frozen
class ChildPending(Wait):
    """A release's child is not done."""

    stage: str
    kind: str
    name: str
    detail: str

    def __str__(self) -> str:
        return f"stage {self.stage} waits for {self.kind} {self.name}{_detail(self.detail)}"


@attrs.frozen
class ChildFailed(Wait):
    """A release's child has failed, so nothing after it is written."""

    stage: str
    kind: str
    name: str
    detail: str

    def __str__(self) -> str:
        return f"stage {self.stage} has failed at {self.kind} {self.name}{_detail(self.detail)}"


@attrs.frozen
class StagesEmpty(Wait):
    """A release's stages have no object at all, which is taken for a slip."""

    children: int

    def __str__(self) -> str:
        return (
            f"its stages have no object, so its {self.children} children are left as they are: "
            "to remove them all, delete the parent"
        )
