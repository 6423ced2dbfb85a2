"""Telling progress from motion, so that neither a crash loop nor an autoscaler renews a deadline for ever.

Until a rollout has a setback (it loses a ready pod, or is rescaled), any step forward is progress, and
nothing is stored. From then on its best so far is kept in an annotation, and only a new best is progress.
"""

import attrs
from attrs import evolve

from reconcile.model.objects import Int64, Object, Open
from reconcile.model.progress import BEST
from reconcile.wire.annotations import read_annotation


@attrs.frozen(kw_only=True)
class Best(Open):
    """The most pods of this revision that were ever available: a count, and thousandths of the replicas."""

    revision: Int64
    available: int = 0
    share: int = 0


def best_of(holder: Object, revision: int) -> Best | None:
    best = read_annotation(Best, holder, BEST)
    return best if best and best.revision == revision else None


def improved(best: Best, available: int, replicas: int) -> Best:
    """The share counts too, since after a scale-down the count may never be reached again."""
    share = 1000 * min(available, replicas) // replicas if replicas else 0
    return evolve(best, available=max(best.available, available), share=max(best.share, share))
