"""What a rollout keeps in annotations of its own, since no controller's memory can be relied on.

The names of these fields are the keys in users' clusters, so they never change. None of the annotations is
ever copied between a set and its workload.
"""

from datetime import datetime
from typing import Literal, TypeAlias

import attrs

from reconcile.model.objects import Int64, KeepsUnknownFields, Limit

ROLLOUT_RECORD = "reconcile-rollouts/progress"
COMPLETED_REVISION = "reconcile-rollouts/completed-revision"
TRAFFIC = "reconcile-rollouts/traffic"
IDLE_SINCE = "reconcile-rollouts/idle-since"
HIGH_WATER_MARK = "reconcile-rollouts/best"

# On a workload: what must outlive its sets, and the set and revision that `undo` last asked for.
OUTSTANDING = "reconcile-rollouts/outstanding"
UNDO = "reconcile-rollouts/undo"
# On a workload: what a person asks of its rollout, and the digest of the template that its status is for.
COMMAND = "reconcile-rollouts/command"
OBSERVED_TEMPLATE = "reconcile-rollouts/observed-template"
# On a Deployment's canary: the size that a plan last gave it.
SIZED = "reconcile-rollouts/sized"
# On a release's child: the digest of its manifest. The child's fields are applied under this manager's name.
MANIFEST = "reconcile-rollouts/manifest"
MANAGER = "reconcile-rollouts"
# On a release's child: the words that its manifest has, such as "keep", and the parent that it outlives.
CHILD = "reconcile-rollouts/child"
KEPT_BY = "reconcile-rollouts/kept-by"
# On a release's parent.
RELEASE_RECORD = "reconcile-rollouts/release"
# On a release's parent, or on an OpenShift MachineSet.
PAUSE = "reconcile-rollouts/paused"
OWN_ANNOTATIONS = frozenset({ROLLOUT_RECORD, COMPLETED_REVISION, HIGH_WATER_MARK, TRAFFIC, IDLE_SINCE})
OWN_ANNOTATIONS |= {OUTSTANDING, UNDO, COMMAND, OBSERVED_TEMPLATE, SIZED, MANIFEST, CHILD, KEPT_BY}
# On a Service: the workload that sets its selector, and "true" if it only shows the canary.
SELECTED_BY = "reconcile-rollouts/selected-by"
PREVIEW = "reconcile-rollouts/preview"

RouteKind: TypeAlias = Literal["HTTPRoute", "GRPCRoute"]


@attrs.frozen(kw_only=True)
class RolloutRecord(KeepsUnknownFields):
    """How far the rollout of a set has come. It is void unless `revision` is the set's."""

    revision: Int64
    # The name of the set that it replaces, and that serves whatever this one does not.
    stable: str | None = None
    # Whether nothing is left to approve.
    done: bool = False

    # Under a strategy: which try this is, from 1, and a digest of each step entered.
    attempt: int = 0
    steps: tuple[str, ...] = ()
    # For the last of those: when it opened, and whether it has been answered.
    since: datetime | None = None
    passed: bool = False
    # Since when a timed pause stands still, because a route lacks the canary's weight.
    unrouted_since: datetime | None = None
    aborted: str | None = None
    # Whether the stable set has let a deadline pass with pods that did not come up.
    stable_is_sick: bool = False

    # The hold that it is under. A count goes on holding when the workload shrinks to that count or below.
    hold_at: Limit | None = None
    # Its size and the workload's, if it was past the hold when that came.
    kept: tuple[int, ...] = ()


@attrs.frozen(kw_only=True)
class Routing(KeepsUnknownFields):
    """The share of the traffic that the router was last asked to send to a set."""

    weight: int = 0
    serial: Int64 = 0
    confirmed: bool = False

    @property
    def holds_traffic(self) -> bool:
        return self.weight > 0 or not self.confirmed


@attrs.frozen(kw_only=True)
class HighWaterMark(KeepsUnknownFields):
    """The most pods of this revision that were ever available: a count, and thousandths of the replicas."""

    revision: Int64
    available: int = 0
    share: int = 0


@attrs.frozen(kw_only=True)
class WeightedRoute(KeepsUnknownFields):
    """One of the Gateway API's routes, and the two Services between which it splits."""

    kind: RouteKind
    name: str
    stable: str
    canary: str

    def __str__(self) -> str:
        return f"the {self.kind} {self.name}"


@attrs.frozen(kw_only=True)
class Outstanding(KeepsUnknownFields):
    """A copy, on the workload, of what its sets say and must not take with them if they are deleted."""

    # Why the rollout was aborted, and a digest of its template.
    aborted: str | None = None
    template: str = ""
    # The uid of the set that the router may be sending traffic to.
    weighted: str = ""
    # The routes that plans have given that weight.
    routes: tuple[WeightedRoute, ...] = ()


@attrs.frozen(kw_only=True)
class Sized(KeepsUnknownFields):
    """What tells a canary that another controller has grown from one that the steps have."""

    revision: Int64
    attempt: int
    size: int = 0
    # Whether a plan has already had to take such growth back.
    contested: bool = False


@attrs.frozen(kw_only=True)
class GateRecord(KeepsUnknownFields):
    """A stage's gate that is open."""

    id: str
    kind: str
    since: datetime
    # The stage's name, and digests of the manifests that it is to approve and of the gate as it was declared.
    stage: str
    manifests: tuple[str, ...] = ()
    step: str = ""
    # For a timed pause, how many pods each child had available. With fewer, the pause starts again.
    available: tuple[int, ...] = ()


@attrs.frozen(kw_only=True)
class GateFailure(KeepsUnknownFields):
    """A stage's gate that has failed for these manifests."""

    stage: str
    manifests: tuple[str, ...] = ()
    reason: str = ""


@attrs.frozen(kw_only=True)
class ReleaseRecord(KeepsUnknownFields):
    """What a release cannot tell from its children. It is void unless `uid` is the parent's."""

    uid: str
    # Whether it began with no children, and has yet to complete.
    first: bool = False
    # The digests of the manifests of the last release that completed.
    completed: tuple[str, ...] = ()
    # The digests of the Jobs that have completed, oldest first.
    jobs: tuple[str, ...] = ()
    # For each gate that has passed in the release under way, one digest of the manifests that it approved.
    passed: tuple[str, ...] = ()
    gates: tuple[GateRecord, ...] = ()
    failure: GateFailure | None = None
    # A digest of each abort that only follows another's in lockstep.
    followers: tuple[str, ...] = ()
    # Digests of the names of the children, past and present, that may have pinned a Service.
    workloads: tuple[str, ...] = ()
    # The fields of the parent's status that its Kind's `status` has written.
    status_fields: tuple[str, ...] = ()
    # Why the finalizer's gate has failed, and how often it was opened again.
    finalize_failed: str | None = None
    finalize_retries: int = 0
