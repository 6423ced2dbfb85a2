"""Watch events, in the forms that clients give them."""

from reconcile.model.errors import expected
from reconcile.wire.sources.clients import fields_of


def parts_of(event: object) -> tuple[str, object]:
    fields = None if type(event) is tuple else fields_of(event)
    if fields and "object" in fields:
        event = fields.get("type"), fields.get("raw_object") or fields["object"]
    if not (isinstance(event, tuple) and len(event) == 2):
        raise expected("a watch event: a mapping with `type` and `object`, or a pair of them", event)
    # kopf has no type for the objects of its first listing.
    if event[0] not in (None, "ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
        raise expected("ADDED, MODIFIED, DELETED or BOOKMARK (after an ERROR, list again)", event[0], "type")
    return event[0] or "ADDED", event[1]
