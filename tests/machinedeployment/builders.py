"""MachineSets from a few numbers."""

from reconcile.testing import machine_set


def machine_sets(shape):
    """Sets a, b and c from "size/machines/available" words, oldest first. The last is up to date."""
    rows = [[int(number) for number in word.split("/")] for word in shape.split()]
    return [
        machine_set(
            name,
            instance="small" if number == len(rows) else name,
            replicas=size,
            pods=machines,
            available=available,
            age=10 - number,
        )
        for number, (name, (size, machines, available)) in enumerate(zip("abc", rows, strict=False), 1)
    ]
