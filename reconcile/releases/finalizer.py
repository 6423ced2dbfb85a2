"""A Kind's `finalizer`. The parent gets it before its first child, and its deletion then waits at a gate.

The caller cleans up whatever is outside the cluster, and passes the gate. That takes the finalizer off, and
the garbage collector deletes the children.
"""

from reconcile.model.actions import Action
from reconcile.model.annotations import ReleaseRecord
from reconcile.model.strategy import Gate
from reconcile.releases.inputs import ReleaseInput
from reconcile.rules import writes


def adding_finalizer(given: ReleaseInput) -> list[Action]:
    present = given.parent.metadata.finalizers
    if given.kind.finalizer is None or given.kind.finalizer in present:
        return []
    patch = {"metadata": {"finalizers": [*present, given.kind.finalizer]}}
    return [writes.update(given.parent, patch, "its deletion is to wait for a clean-up", "FinalizerUpdated")]


def removing_finalizer(given: ReleaseInput) -> Action:
    others = [each for each in given.parent.metadata.finalizers if each != given.kind.finalizer]
    patch = {"metadata": {"finalizers": others or None}}
    return writes.update(given.parent, patch, "its finalize gate has passed", "GatePassed")


def is_finalizing(given: ReleaseInput) -> bool:
    meta = given.parent.metadata
    return meta.deletion_timestamp is not None and given.kind.finalizer in meta.finalizers


def finalize_gate(given: ReleaseInput, record: ReleaseRecord) -> Gate | None:
    """While it is open."""
    if not is_finalizing(given) or record.finalize_failed is not None:
        return None
    meta = given.parent.metadata
    return Gate(f"{meta.uid}/finalize/{record.finalize_retries}", "finalize", since=meta.deletion_timestamp)
