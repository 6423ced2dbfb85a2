"""A DeploymentConfig as one plan sees it: its ReplicationControllers, and what their annotations say.

Each rc carries its version, its phase, and a copy of the config that it was made from.
"""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple, TypeAlias

from reconcile.model import deploymentconfig as keys
from reconcile.model.actions import Action
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json, Labels
from reconcile.model.kinds import DEPLOYMENT_CONFIG, POD, REPLICATION_CONTROLLER
from reconcile.model.pods import Pod
from reconcile.model.selectors import Selector
from reconcile.model.sets import PodSet
from reconcile.rules.context import Context
from reconcile.rules.limits import RolloutLimits, no_leeway, rollout_limits
from reconcile.rules.ownership import claim
from reconcile.waits import Wait
from reconcile.wire.annotations import whole_number
from reconcile.wire.objects import read_as
from reconcile.wire.times import read_time

NEW = "New"
PENDING = "Pending"
RUNNING = "Running"
COMPLETE = "Complete"
FAILED = "Failed"
# Changes to annotations. None removes one.
AnnotationChanges: TypeAlias = dict[str, str | None]


class ObservedConfig(NamedTuple):
    config: DeploymentConfig
    context: Context
    # In order of version.
    owned: list[PodSet]
    # That of `status.latestVersion`, and the last that completed.
    latest: PodSet | None
    active: PodSet | None

    @property
    def drives_rollouts(self) -> bool:
        """Whether these plans do the deployer's job too."""
        return self.context.policy.deployer == "planner"

    @property
    def limits(self) -> RolloutLimits:
        """By the config as it is now. A rollout under way goes by the strategy that it began with."""
        replicas = self.config.spec.replicas
        rolling = self.config.spec.strategy.rolling
        if rolling:
            return rollout_limits(replicas, *rolling.limits)
        return no_leeway(replicas)

    def rollout_pods(self, rc: PodSet) -> list[Pod]:
        """The pods of its deployer and of its hooks."""
        selector = Selector(match_labels=Labels({keys.ROLLOUT_POD_FOR: rc.name}))
        pods = self.context.index.selected(Pod, POD, rc.metadata.namespace, selector)
        return sorted(pods, key=lambda pod: pod.name)

    def rollout_pod(self, rc: PodSet, suffix: str) -> Pod | None:
        return self.context.index.get(Pod, POD, self.config.metadata.namespace, pod_name(rc, suffix))


class Work(NamedTuple):
    """What one rule asks for."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()
    wake_at: datetime | None = None
    # Whether it moved a rollout on, which renews the time that the rollout has left.
    moved: bool = False


def observe(config: DeploymentConfig, context: Context) -> tuple[ObservedConfig, list[Action]]:
    """The config with its rcs, and the changes of owner that make them its own."""
    selector = Selector(match_labels=Labels({keys.CONFIG_NAME: config.name}))
    owned, ownership_changes = claim(config, selector, PodSet, REPLICATION_CONTROLLER, context.index)
    owned.sort(key=version_of)
    wanted = config.status.latest_version
    latest = None
    if owned and wanted > 0 and version_of(owned[-1]) == wanted:
        latest = owned[-1]
    return ObservedConfig(config, context, owned, latest, last_complete(owned)), ownership_changes


def last_complete(rcs: list[PodSet]) -> PodSet | None:
    return next((rc for rc in reversed(rcs) if phase_of(rc) == COMPLETE and version_of(rc) > 0), None)


def rc_name(config: DeploymentConfig, version: int) -> str:
    return f"{config.name}-{version}"


def pod_name(rc: PodSet, suffix: str) -> str:
    name = f"{rc.name}-{suffix}"
    if len(name) <= 253:
        return name
    checksum = 0x811C9DC5  # FNV-1a, as OpenShift's tools expect.
    for byte in rc.name.encode():
        checksum = (checksum ^ byte) * 0x01000193 % 2**32
    return f"{rc.name[: 243 - len(suffix)]}-{checksum:08x}-{suffix}"


def version_of(rc: PodSet) -> int:
    version = whole_number(rc.metadata.annotations.get(keys.VERSION))
    return -1 if version is None else version


def phase_of(rc: PodSet) -> str:
    return rc.metadata.annotations.get(keys.PHASE, "")


def is_finished(rc: PodSet) -> bool:
    return phase_of(rc) in (COMPLETE, FAILED)


def is_cancelled(rc: PodSet) -> bool:
    return rc.metadata.annotations.get(keys.CANCELLED, "").lower() == "true"


def encoded_wire(rc: PodSet) -> Json | None:
    """The config that the rc was made from, if that has a spec that can be parsed."""
    try:
        wire = json.loads(rc.metadata.annotations.get(keys.ENCODED_CONFIG, ""))
    except (ValueError, RecursionError):
        return None
    if isinstance(wire, dict) and isinstance(wire.get("spec"), dict):
        return wire
    return None


def encoded_config(rc: PodSet) -> DeploymentConfig | None:
    wire = encoded_wire(rc)
    if wire is None:
        return None
    meta = rc.metadata
    try:
        metadata = {"name": meta.name, "namespace": meta.namespace, "uid": "encoded"}
        return read_as(DeploymentConfig, DEPLOYMENT_CONFIG, {"metadata": metadata, "spec": wire["spec"]})
    except InvalidInput:
        return None


def write_stamp(time: datetime) -> str:
    """A time as Go prints one, which is how OpenShift's annotations hold it."""
    return f"{time.year:04}-{time:%m-%d %H:%M:%S} +0000 UTC"


def read_stamp(text: str) -> datetime | None:
    try:
        return read_time("{}T{}{}".format(*text.split()))
    except (IndexError, InvalidInput):
        return None
