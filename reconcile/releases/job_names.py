"""A Job's template cannot change, so each manifest gets a Job of its own: its name, and then its digest."""

from reconcile.model.frozen import Json

# A Job's name becomes a label, and with an index a pod's host name.
_LONGEST_NAME = 63
# So much of the manifest's name is left whatever its index needs.
_NEVER_CUT = 40


def job_name(given: str, digest: str, spec: Json) -> str:
    completions = spec.get("completions")
    is_indexed = spec.get("completionMode") == "Indexed" and type(completions) is int
    index = f"-{spec['completions'] - 1}" if is_indexed else ""
    room = _LONGEST_NAME - len(f"-{digest}{index}")
    return f"{given[:room].rstrip('.-')}-{digest}"


def name_in_manifest(job: str) -> str:
    """As much of it as there was room for."""
    return job.rpartition("-")[0]


def may_be_namesakes(job: str, other: str) -> bool:
    return name_in_manifest(job)[:_NEVER_CUT] == name_in_manifest(other)[:_NEVER_CUT]
