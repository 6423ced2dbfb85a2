"""What a release's parent says of it: `observedGeneration` and the condition `Ready`.

The rest of its status is the caller's, so its other conditions are written back just as they came.
"""

from datetime import datetime

from reconcile.model.actions import Action
from reconcile.model.objects import Object
from reconcile.releases.progress import READY, status_of
from reconcile.rules import writes
from reconcile.rules.conditions import find
from reconcile.wire.conditions import raw_conditions, with_raw_condition

RELEASED = "Released"
_CODES = {RELEASED: "ReleaseCompleted", "ChildFailed": "ReleaseFailed", "NameTaken": "ReleaseFailed"}


def report(parent: Object, reason: str, message: str, now: datetime) -> list[Action]:
    stored, generation = status_of(parent), parent.metadata.generation
    ready, is_ready, message = find(stored.conditions, READY), reason == RELEASED, message[:2000]
    is_news = ready is None or ready.reason != reason
    # A CRD may prune either of the two.
    is_current = ready and generation in (stored.observed_generation, ready.observed_generation)
    if (
        ready
        and is_current
        and (ready.status, ready.reason, ready.message) == (str(is_ready), reason, message)
    ):
        return []
    condition = {
        "type": READY,
        "status": str(is_ready),
        "reason": reason,
        "message": message,
        "observedGeneration": generation,
    }
    conditions = with_raw_condition(raw_conditions(parent.extra.get("status")), condition, now)
    status = {"observedGeneration": generation, "conditions": conditions}
    code = _CODES.get(reason, "StatusUpdated") if is_news else "StatusUpdated"
    return [writes.update(parent, {"status": status}, message, code)]
