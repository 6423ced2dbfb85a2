"""Jobs. No plan rolls one out, so it is held as it came, and read only when a simulation is to run it."""

import attrs

from reconcile.model.errors import errors_name_object
from reconcile.model.frozen import Json
from reconcile.model.kinds import JOB
from reconcile.model.objects import Conditions, Object
from reconcile.model.templates import PodTemplate
from reconcile.wire.converter import structure
from reconcile.wire.kinds.custom import REFERENCED
from reconcile.wire.objects import read_object
from reconcile.wire.sources.clients import as_dict
from reconcile.wire.templates.stored import stored_form


@attrs.frozen(kw_only=True)
class Job:
    template: PodTemplate
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    conditions: Conditions = ()

    @property
    def pods_at_once(self) -> int:
        if self.suspend:
            return 0
        return min(self.parallelism, self.completions or self.parallelism)

    @property
    def has_ended(self) -> bool:
        return any(each.type in ("Complete", "Failed") and each.status == "True" for each in self.conditions)


def read_job(item: Json) -> Object:
    job = read_object(JOB, item, REFERENCED)
    stored_form(job_of(job).template)
    return job


def job_of(job: Object) -> Job:
    whole = job.extra.thaw()
    fields = {**as_dict(whole.get("status") or {}, "status"), **as_dict(whole.get("spec"), "spec")}
    with errors_name_object(job.ref):
        return structure(Job, {name: fields.get(name) for name in attrs.fields_dict(Job)}, "spec")
