"""Reading the command's files, and saying what in them goes unused."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import attrs

from reconcile.cli.terminal import complain
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.machines import MachineDeployment
from reconcile.model.objects import Open
from reconcile.model.snapshot import Snapshot, Workload
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import Loader
from reconcile.wire.objects import describe, is_custom
from reconcile.wire.records import wire_name
from reconcile.wire.sources.limits import MAX_TEXT_BYTES, check_size
from reconcile.wire.templates.stored import stored_form, unknown_fields

_OTHER_WORKLOADS = ("StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout", "MachinePool", "MachineSet")
_PLANNED = "Deployment, DeploymentConfig or MachineDeployment"


def display_name(file: str) -> str:
    return "standard input" if file == "-" else file


def read_bytes(file: str) -> bytes:
    try:
        if file == "-":
            return sys.stdin.buffer.read() if sys.stdin else b""
        size = Path(file).stat().st_size
        check_size(size)
        with Path(file).open("rb") as stream:
            content = bytearray()
            # A pipe or a device has no size to go by, and may have no end.
            while len(content) <= MAX_TEXT_BYTES and (chunk := stream.read(2**24)):
                content += chunk
            return bytes(content)
    except OSError as error:
        raise InvalidInput("", error.strerror or str(error), source=file) from None
    except InvalidInput as error:
        raise InvalidInput("", error.problem, source=file) from None


@contextmanager
def loaded(files: Sequence[str]) -> Iterator[Snapshot]:
    """The files' objects. An error that is raised while they are in use gets its file's name too."""
    loader, unused = Loader(Catalogue()), []
    for file in files:
        skipped, read = len(loader.skipped), loader.read
        with _collector_paused():
            loader.add(read_bytes(file), origin=display_name(file))
        for item in loader.skipped[skipped:]:
            if _is_workload(item):
                complain(f"{display_name(file)}: {describe(item['kind'], item)}: this kind is not planned")
        if loader.read == read:
            unused.append(display_name(file))
    snapshot = loader.snapshot()
    if not snapshot.workloads:
        kinds = sorted(
            {each.kind.name for each in snapshot} | {str(item.get("kind")) for item in loader.skipped}
        )
        problem = f"no {_PLANNED} found" + (f", only {', '.join(kinds)}" if kinds else "")
        raise InvalidInput("", problem, source=", ".join(map(display_name, files)))
    for name in unused:
        complain(f"{name}: no {_PLANNED} here, nor anything that belongs to one")
    for workload in snapshot.workloads:
        if not workload.metadata.uid and not is_custom(workload.kind):
            for path in _strange_fields(workload):
                source = loader.origins.get(str(workload.ref), "")
                complain(InvalidInput(path, "unknown field, kept but not read", str(workload.ref), source))
    try:
        yield snapshot
    except InvalidInput as error:
        source = error.source or loader.origins.get(error.subject, "")
        raise InvalidInput(error.path, error.problem, error.subject, source) from None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsed JSON has no cycles, and searching a large dump for them takes longer than parsing it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _is_workload(item: Json) -> bool:
    spec = item.get("spec")
    has_template = (
        isinstance(spec, dict) and "template" in spec and ("replicas" in spec or "selector" in spec)
    )
    return isinstance(item.get("kind"), str) and (item["kind"] in _OTHER_WORKLOADS or has_template)


def _strange_fields(workload: Workload) -> Iterator[str]:
    """In a manifest these are as likely misplaced as new. Cluster API has many that plans ignore."""
    if not isinstance(workload, MachineDeployment):
        for name, _, path, _ in unknown_fields(stored_form(workload.spec.template)):
            yield f"{path}.{name}"
        yield from _extras(workload, "")


def _extras(part: Open, path: str) -> Iterator[str]:
    yield from (f"{path}{name}" for name in part.extra)
    for field in attrs.fields(type(part)):
        if field.name not in ("template", "status") and isinstance(value := getattr(part, field.name), Open):
            yield from _extras(value, f"{path}{wire_name(field.name)}.")
