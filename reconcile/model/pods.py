"""Pods, cut down to what a plan reads: their metadata and a summary of their status.

Pods are most of any cluster, and no plan reads a pod's spec, so that is never kept.
"""

from datetime import datetime

import attrs

from reconcile.model.deploymentconfig import ROLLOUT_POD_FOR
from reconcile.model.objects import Member


@attrs.frozen
class BlockedContainer:
    """A container that is waiting for something other than its own start-up."""

    name: str
    reason: str
    message: str = ""


@attrs.frozen(kw_only=True)
class PodStatus:
    phase: str = ""
    start_time: datetime | None = None
    ready: bool = False
    ready_since: datetime | None = None
    # The scheduler's message, while no node can take the pod.
    unschedulable: str | None = None
    blocked: tuple[BlockedContainer, ...] = ()
    # The containers that run beside those, init containers aside.
    still_running: tuple[str, ...] = ()

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


@attrs.frozen(kw_only=True, repr=False)
class Pod(Member):
    status: PodStatus = PodStatus()

    @property
    def found_by_label(self) -> bool:
        # Only the pods of hooks and deployers are, and filing all the others by label would be dear.
        return ROLLOUT_POD_FOR in self.metadata.labels
