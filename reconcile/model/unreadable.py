"""What takes the place of an object that could not be read, so that no plan takes it for absent."""

from typing import NoReturn

import attrs

from reconcile.model.errors import InvalidInput
from reconcile.model.objects import Object
from reconcile.model.selectors import Selector
from reconcile.model.sets import Set


class NeedsUnreadable(InvalidInput):
    """An unreadable object's own error, raised again for whatever needs that object."""


@attrs.frozen(kw_only=True, repr=False)
class Unreadable(Object):
    """The error, and as much of the metadata as could be read. What could not is taken at its worst."""

    error: InvalidInput = attrs.field(eq=str)
    is_named: bool = True
    labels_known: bool = True
    owners_known: bool = True

    def fail(self) -> NoReturn:
        raise NeedsUnreadable(*self.error.args) from self.error.__cause__

    def may_belong_to(self, owner: Object) -> bool:
        if controller := self.metadata.controller:
            return controller.uid == owner.metadata.uid
        return not self.owners_known and isinstance(owner, Set) and self.may_be_orphan_of(owner.spec.selector)

    def may_be_orphan_of(self, selector: Selector) -> bool:
        meta = self.metadata
        return not meta.controller and (not self.labels_known or selector.matches(meta.labels))
