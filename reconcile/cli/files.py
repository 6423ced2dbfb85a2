"""Reading the command's files, and saying what in them goes unused."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from reconcile.cli.terminal import complain
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.snapshot import Snapshot
from reconcile.model.workers import STRATEGY, WorkerSet
from reconcile.simulation.argo import is_manifest, is_rollout, read_rollout
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import WORKLOAD_NAMES, reading_for
from reconcile.wire.loading import Loader, naming
from reconcile.wire.objects import describe
from reconcile.wire.sources.limits import check_size

_OTHER_WORKLOADS = ("StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout", "MachinePool", "MachineSet")
_PLANNED = f"{', '.join(WORKLOAD_NAMES[:-1])} or {WORKLOAD_NAMES[-1]}"


def display_name(file: str) -> str:
    return "standard input" if file == "-" else file


def read_bytes(file: str) -> bytes:
    try:
        if file == "-":
            return sys.stdin.buffer.read() if sys.stdin else b""
        check_size(Path(file).stat().st_size)
        return Path(file).read_bytes()
    except OSError as error:
        raise InvalidInput("", error.strerror or str(error), source=file) from None
    except InvalidInput as error:
        raise InvalidInput("", error.problem, source=file) from None


@contextmanager
def loaded(files: Sequence[str], *, takes_rollouts: bool = False) -> Iterator[Snapshot]:
    """The files' objects. An error that is raised while they are in use gets its file's name too."""
    loader, unused = Loader(Catalogue()), []
    for file in files:
        skipped, read = len(loader.skipped), loader.read
        with _collector_paused():
            loader.add(read_bytes(file), origin=display_name(file))
        for item in loader.skipped[skipped:]:
            if takes_rollouts and is_rollout(item) and is_manifest(item):
                with naming(name := display_name(file)):
                    rollout = read_rollout(item, partial(_left_out, name))
                loader.add_item(rollout, None, name)
            elif _is_workload(item):
                complain(f"{display_name(file)}: {describe(item['kind'], item)}: this kind is not planned")
        if loader.read == read:
            unused.append(display_name(file))
    snapshot = loader.snapshot()
    for each in snapshot.related:
        if isinstance(each, WorkerSet):
            complain(f"{each.ref}: not planned: it opts in with the annotation {STRATEGY}=RollingUpdate")
    if not snapshot.workloads:
        kinds = sorted(
            {each.kind.name for each in snapshot} | {str(item.get("kind")) for item in loader.skipped}
        )
        problem = f"no {_PLANNED} found" + (f", only {', '.join(kinds)}" if kinds else "")
        raise InvalidInput("", problem, source=", ".join(map(display_name, files)))
    for name in unused:
        complain(f"{name}: no {_PLANNED} here, nor anything that belongs to one")
    for workload in snapshot.workloads:
        if not workload.metadata.uid:
            for path in reading_for(workload).strange_fields(workload):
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


def _left_out(name: str, error: InvalidInput) -> None:
    complain(f"{name}: {error}, and is left out")


def _is_workload(item: Json) -> bool:
    spec = item.get("spec")
    has_template = (
        isinstance(spec, dict) and "template" in spec and ("replicas" in spec or "selector" in spec)
    )
    return isinstance(item.get("kind"), str) and (item["kind"] in _OTHER_WORKLOADS or has_template)
