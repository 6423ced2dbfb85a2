"""What a parent says of its release: `observedGeneration`, the condition `Ready`, and its Kind's own fields.

The rest of its status is the caller's, so its other conditions are written back just as they came.
"""

from typing import NamedTuple

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import PAUSE
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.objects import Object
from reconcile.releases.asking import as_shown
from reconcile.releases.inputs import ReleaseInput
from reconcile.releases.observed import ObservedRelease
from reconcile.releases.outcome import StagesOutcome
from reconcile.releases.progress import part_of
from reconcile.releases.readiness import READY, in_words
from reconcile.rules import writes
from reconcile.rules.conditions import RECONCILED, REFUSED, UNDONE
from reconcile.wire.conditions import find_raw, raw_conditions, with_raw_condition
from reconcile.wire.kinds.custom import as_declared
from reconcile.wire.merge_patch import merged, patch_between
from reconcile.wire.objects import write_object
from reconcile.wire.sources.clients import plain_dict

_RELEASED = "Released"
_FAILURES = waits.ChildFailed, waits.NameTaken, waits.RolloutFailed, waits.StagesEmpty
_CODES = {_RELEASED: "ReleaseCompleted"} | {each.__name__: "ReleaseFailed" for each in _FAILURES}


class Readiness(NamedTuple):
    """The parent's condition `Ready`."""

    is_ready: bool
    reason: str
    message: str

    def adding(self, remark: str | None) -> "Readiness":
        return self._replace(message=f"{self.message}; {remark}") if remark else self


def readiness_of_release(given: ReleaseInput, outcome: StagesOutcome, why_unpruned: str | None) -> Readiness:
    if outcome.is_complete:
        readiness = Readiness(True, _RELEASED, "every stage is done")
    elif outcome.waiting:
        cause = min(outcome.waiting, key=lambda each: not isinstance(each, _FAILURES))
        readiness = Readiness(False, type(cause).__name__, outcome.waiting[cause]).adding(
            reported_refusal(given.parent)
        )
    else:  # Only a pause keeps a gate from opening.
        readiness = Readiness(False, "Paused", "a gate is yet to open")
    if why_unpruned:
        readiness = readiness.adding(f"nothing is pruned while {why_unpruned}")
    if outcome.outages:
        readiness = readiness.adding(f"meanwhile {waits.listed(outcome.outages)}")
    if given.is_paused:
        message = f"{waits.Paused(PAUSE)}, so no child is written; {readiness.message}"
        readiness = readiness._replace(reason="Paused", message=message)
    return readiness


def readiness_without_stages(given: ReleaseInput, wait: waits.ObjectMissing | waits.StagesEmpty) -> Readiness:
    if isinstance(wait, waits.StagesEmpty):
        return Readiness(False, "StagesEmpty", wait.message)
    readiness = Readiness(
        False, "ObjectMissing", f"its stages need {wait.kind} {wait.name}, which is not there"
    )
    may_be_a_child = any(each.name == wait.kind for each in given.kind.owns)
    if may_be_a_child:
        return readiness.adding("if they make it themselves, catch the LookupError of `get`")
    return readiness


def reported_refusal(parent: Object) -> str | None:
    """Only a controller knows that the server refuses a write. It has put that into the conditions."""
    reconciled = find_raw(raw_conditions(parent.extra.get("status")), RECONCILED)
    if reconciled.get("reason") not in (REFUSED, UNDONE):
        return None
    return in_words(reconciled, "")


class OwnFields(NamedTuple):
    """What the Kind's `status` asks for."""

    # A merge patch of the status.
    patch: Json
    # The fields that are there because of it, or are about to be.
    names: tuple[str, ...]
    error: str | None = None


def own_fields(release: ObservedRelease) -> OwnFields:
    """A fault in that function must stop no repair and no rollback, so it is only told."""
    given = release.given
    known = release.record.status_fields
    if given.kind.status is None:
        return OwnFields({}, known)
    children = [each.live for each in release.children if each.live and each.is_ours] + release.leaving
    try:
        returned = given.kind.status(as_shown(given.parent), list(map(_as_shown, children)))
        wanted = merged({}, plain_dict(returned))
    except Exception as error:
        return OwnFields({}, known, f"its Kind's `status` raised {type(error).__name__}: {error}")
    if ours := wanted.keys() & {"conditions", "observedGeneration"}:
        raise InvalidInput(f"status.{min(ours)}", "is the release's to write, so `status` may not return it")
    stored = part_of(given.parent.extra.thaw(), "status")
    before = {name: stored[name] for name in (*known, *returned) if name in stored}
    return OwnFields(patch_between(before, wanted), tuple(sorted({*before, *wanted})))


def report(given: ReleaseInput, readiness: Readiness, fields: Json | None = None) -> list[Action]:
    generation = given.parent.metadata.generation
    stored = given.parent.extra.get("status")
    conditions = raw_conditions(stored)
    before = find_raw(conditions, READY)
    message = readiness.message[:2000]
    ready = {"type": READY, "status": str(readiness.is_ready), "reason": readiness.reason, "message": message}
    # A CRD may prune either of the two.
    is_current = generation in ((stored or {}).get("observedGeneration"), before.get("observedGeneration"))
    if is_current and ready.items() <= before.items() and not fields:
        return []
    conditions = with_raw_condition(conditions, {**ready, "observedGeneration": generation}, given.now)
    status = {**(fields or {}), "observedGeneration": generation, "conditions": conditions}
    is_news = before.get("reason") != readiness.reason and not (
        readiness.is_ready and before.get("status") == "True"
    )
    code = _CODES.get(readiness.reason, "StatusUpdated") if is_news else "StatusUpdated"
    return [writes.update(given.parent, {"status": status}, message, code)]


def _as_shown(child: Object) -> Json:
    return merged(as_declared(write_object(child)), {"metadata": {"managedFields": None}})
