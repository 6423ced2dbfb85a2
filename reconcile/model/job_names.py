"""A Job's template cannot change, so each manifest gets a Job of its own: its name, and then its digest."""

import re

from reconcile.model.frozen import Json

# A Job's name becomes a label, and with an index a pod's host name.
_LONGEST_NAME = 63
# So much of the manifest's name is left whatever its index needs.
_NEVER_CUT = 40
_DIGEST = re.compile(r"[bcdfghjklmnpqrstvwxz2456789]{10}")
# On a Job's pods. It stays when the Job has gone.
JOB_NAME = "job-name"


def job_name(given: str, digest: str, spec: Json) -> str:
    completions = spec.get("completions")
    is_indexed = spec.get("completionMode") == "Indexed" and type(completions) is int
    index = f"-{spec['completions'] - 1}" if is_indexed else ""
    room = _LONGEST_NAME - len(f"-{digest}{index}")
    return f"{given[:room].rstrip('.-')}-{digest}"


def name_in_manifest(job: str) -> str:
    """As much of it as there was room for."""
    return job.rpartition("-")[0]


def family_of(job: str) -> str | None:
    """It is the same for all Jobs of manifests with one name. None is for a Job that no release has named."""
    given, _, digest = job.rpartition("-")
    return given[:_NEVER_CUT] if _DIGEST.fullmatch(digest) else None
