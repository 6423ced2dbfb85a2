"""What a staged rollout keeps on its sets, in annotations.

None is ever copied between a set and its workload.
"""

import attrs

from reconcile.model.objects import Int64, Limit, Open

PROGRESS = "reconcile-rollouts/progress"
COMPLETED_REVISION = "reconcile-rollouts/completed-revision"
BEST = "reconcile-rollouts/best"

OWN_ANNOTATIONS = frozenset({PROGRESS, COMPLETED_REVISION, BEST})


@attrs.frozen(kw_only=True)
class Record(Open):
    """How far the rollout of a set has come. It is void unless `revision` is the set's."""

    revision: Int64
    # The name of the set that it replaces, and that serves whatever this one does not.
    stable: str | None = None
    # Whether nothing is left to approve.
    done: bool = False
    # The hold that it is under. A count goes on holding when the workload shrinks to that count or below.
    hold_at: Limit | None = None
    # Its size and the workload's, if it was past the hold when that came.
    kept: tuple[int, ...] = ()
