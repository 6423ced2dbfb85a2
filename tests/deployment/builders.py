"""ReplicaSets from a few numbers."""

from reconcile.testing import replica_set
from tests.helpers import annotated

DESIRED = "deployment.kubernetes.io/desired-replicas"


MAX = "deployment.kubernetes.io/max-replicas"


def replica_sets(shape, sized_for=None, cap=None):
    """Sets a, b and c from "size/available" words, oldest first. The last has the image web:2."""
    words = shape.split()
    notes = annotated({DESIRED: sized_for and str(sized_for), MAX: cap and str(cap)})
    return [
        replica_set(
            name,
            image="web:2" if number == len(words) else f"old:{number}",
            replicas=int(word.split("/")[0]),
            available=int(word.split("/")[1]),
            revision=number,
            age=10 - number,
            patch=notes,
        )
        for number, (name, word) in enumerate(zip("abc", words, strict=False), 1)
    ]
