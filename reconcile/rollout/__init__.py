"""`kubectl rollout` and `kubectl scale` as pure functions, for every kind. Those that write return plans."""

from reconcile.model.reports import Revision, Status
from reconcile.rollout.operations import (
    abort,
    answer,
    history,
    pause,
    promote,
    restart,
    resume,
    retry,
    status,
    undo,
)
from reconcile.rollout.scaling import ScaleState, read_scale, scale, scale_reached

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
