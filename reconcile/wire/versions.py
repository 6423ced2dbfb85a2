"""The order of resourceVersions."""

from reconcile.model.objects import Object


def is_older(sighting: Object, known: Object) -> bool:
    """Whether a second sighting of an object is behind the first."""
    return is_before(sighting.metadata.resource_version, known.metadata.resource_version)


def is_before(version: str, other: str) -> bool:
    """False where either is no number, since nothing then tells their order."""
    return version.isdecimal() and other.isdecimal() and (len(version), version) < (len(other), other)
