"""Wording that the kinds share."""

from collections.abc import Sequence

import attrs

from reconcile.model.templates import Difference
from reconcile.model.waits import listed

FIRST_SET = "the workload has no set yet"


def counted(updated: int | None, wanted: int, available: int | None, total: int | None) -> str:
    return f"{updated or 0} of {wanted} updated, {available or 0} available, {total or 0} in all"


def differing(previous: str, changes: Sequence[Difference]) -> str:
    fields = [str(attrs.evolve(each, path=each.path.removeprefix("spec.template."))) for each in changes]
    return f"the template differs from that of {previous} in {listed(fields)}"
