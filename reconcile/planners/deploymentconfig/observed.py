"""A DeploymentConfig's ReplicationControllers ("controllers"), and what their annotations say."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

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
from reconcile.rules.metadata import whole_number
from reconcile.rules.ownership import claim
from reconcile.rules.scaling import scaling
from reconcile.waits import Wait
from reconcile.wire.objects import read_as
from reconcile.wire.times import read_time

NEW, PENDING, RUNNING, COMPLETE, FAILED = "New", "Pending", "Running", "Complete", "Failed"


class ObservedConfig(NamedTuple):
    config: DeploymentConfig
    context: Context
    # In order of version.
    owned: list[PodSet]
    latest: PodSet | None
    active: PodSet | None

    @property
    def drives_rollouts(self) -> bool:
        return self.context.policy.deployer == "planner"

    @property
    def budget(self) -> RolloutLimits:
        """By the config as it is now. A rollout under way goes by the strategy that it began with."""
        replicas, rolling = self.config.spec.replicas, self.config.spec.strategy.rolling
        return rollout_limits(replicas, *rolling.limits) if rolling else no_leeway(replicas)

    def rollout_pods(self, rc: PodSet) -> list[Pod]:
        """The pods of its deployer and of its hooks."""
        selector = Selector(match_labels=Labels({keys.ROLLOUT_POD_FOR: rc.name}))
        pods = self.context.index.selected(Pod, POD, rc.metadata.namespace, selector)
        return sorted(pods, key=lambda pod: pod.name)

    def pod_named(self, name: str) -> Pod | None:
        return self.context.index.get(Pod, POD, self.config.metadata.namespace, name)


class Work(NamedTuple):
    """What one rule of a pass asks for."""

    actions: Sequence[Action] = ()
    waiting: Sequence[Wait] = ()
    wake_at: datetime | None = None
    # Whether it moved a rollout on, which renews the time that the rollout has left.
    moved: bool = False


def observe(config: DeploymentConfig, context: Context) -> tuple[ObservedConfig, list[Action]]:
    """The controllers that the config owns, and the releases and adoptions that make them so."""
    selector = Selector(match_labels=Labels({keys.CONFIG_NAME: config.metadata.name}))
    owned, actions = claim(config, selector, PodSet, REPLICATION_CONTROLLER, context.index)
    owned.sort(key=version_of)
    wanted = config.status.latest_version
    latest = owned[-1] if owned and wanted > 0 and version_of(owned[-1]) == wanted else None
    return ObservedConfig(config, context, owned, latest, last_complete(owned)), actions


def last_complete(rcs: list[PodSet]) -> PodSet | None:
    for rc in reversed(rcs):
        if phase_of(rc) == COMPLETE and version_of(rc) > 0:
            return rc
    return None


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
    """The config that the controller was made from, if that has a spec that can be parsed."""
    try:
        wire = json.loads(rc.metadata.annotations.get(keys.ENCODED_CONFIG, ""))
    except (ValueError, RecursionError):
        return None
    return wire if isinstance(wire, dict) and isinstance(wire.get("spec"), dict) else None


def encoded_config(rc: PodSet) -> DeploymentConfig | None:
    if (wire := encoded_wire(rc)) is None:
        return None
    meta = rc.metadata
    try:
        metadata = {"name": meta.name, "namespace": meta.namespace, "uid": "encoded"}
        return read_as(DeploymentConfig, DEPLOYMENT_CONFIG, {"metadata": metadata, "spec": wire["spec"]})
    except InvalidInput:
        return None


def write_stamp(time: datetime) -> str:
    return f"{time.year:04}-{time:%m-%d %H:%M:%S} +0000 UTC"


def read_stamp(text: str) -> datetime | None:
    try:
        return read_time("{}T{}{}".format(*text.split()))
    except (IndexError, InvalidInput):
        return None


def scale(rc: PodSet, size: int, reason: str) -> list[Action]:
    return [] if size == rc.spec.replicas else [scaling(rc, size, reason)]
