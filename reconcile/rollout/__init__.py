"""`kubectl rollout` and `kubectl scale` as pure functions, for every kind. Those that write return plans."""

from reconcile.model.reports import Revision, Status
from reconcile.rollout.controls import pause, restart, resume, undo
from reconcile.rollout.reports import history, status
from reconcile.rollout.scaling import ScaleState, read_scale, scale, scale_reached
from reconcile.rollout.staging import abort, answer, promote, retry

__all__ = [
    "Revision",
    "ScaleState",
    "Status",
    "abort",
    "answer",
    "history",
    "pause",
    "promote",
    "read_scale",
    "restart",
    "resume",
    "retry",
    "scale",
    "scale_reached",
    "status",
    "undo",
]
