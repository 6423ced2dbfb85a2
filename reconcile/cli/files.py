"""Reading the command's files, and saying what in them goes unused."""

import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from reconcile.cli.terminal import complain, with_progress
from reconcile.model.errors import InvalidInput, errors_name_file
from reconcile.model.frozen import Json
from reconcile.model.openshift_machineset import STRATEGY, OpenShiftMachineSet
from reconcile.model.snapshot import Snapshot, index_of
from reconcile.planners import planner_of
from reconcile.rules.context import lookup_context
from reconcile.simulation.argo import is_manifest, is_rollout, read_rollout
from reconcile.simulation.setup import MEMBERS
from reconcile.waits import listed
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.table import WORKLOAD_NAMES, spec_for
from reconcile.wire.loading import Loader
from reconcile.wire.objects import describe
from reconcile.wire.sources.limits import check_size
from reconcile.wire.sources.text import documents_of

_SUFFIXES = (".yaml", ".yml", ".json")
_OTHER_WORKLOADS = ("StatefulSet", "DaemonSet", "Job", "CronJob", "Rollout", "MachinePool")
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


def files_in(paths: Sequence[str]) -> list[str]:
    """A directory stands for its JSON and YAML files, at any depth. A file named twice counts once."""
    files: list[str] = []
    for path in paths:
        if path == "-" or not os.path.isdir(path):
            files.append(path)
            continue
        found = [
            each for each in Path(path).rglob("*") if each.suffix.lower() in _SUFFIXES and not each.is_dir()
        ]
        if not found:
            raise InvalidInput("", f"has no {', '.join(_SUFFIXES)} file", source=path)
        files += map(str, sorted(found))
    return list({os.path.normpath(file): file for file in files}.values())


@contextmanager
def loaded(
    paths: Sequence[str], namespace: str | None, *, takes_rollouts: bool = False
) -> Iterator[tuple[Snapshot, Loader]]:
    """The files' objects. An error that is raised while they are in use gets its file's name too."""
    files, loader = files_in(paths), Loader(Catalogue(), namespace=namespace)
    errors, unused = [], []
    for file in with_progress(files, "reading"):
        read = loader.read
        try:
            _add(loader, file, takes_rollouts=takes_rollouts, may_be_stray=len(files) > 1)
        except InvalidInput as error:
            errors.append(error)
        if loader.read == read:
            unused.append(display_name(file))
    if errors:
        for each in errors[:-1]:
            complain(each)
        raise errors[-1]
    snapshot = loader.snapshot()
    for unplanned in notes_on_unplanned_sets(snapshot):
        complain(unplanned)
    if not snapshot.workloads:
        kinds = sorted(
            {each.kind.name for each in snapshot} | {str(item.get("kind")) for item in loader.skipped}
        )
        problem = f"no {_PLANNED} found" + (f", only {', '.join(kinds)}" if kinds else "")
        raise InvalidInput("", problem, source=", ".join(map(display_name, paths)))
    if unused:
        count = "1 file has" if len(unused) == 1 else f"{len(unused)} files have"
        complain(f"{count} no workload, nor anything that belongs to one: {listed(unused)}")
    try:
        for note in notes_on(snapshot, loader):
            complain(note)
        yield snapshot, loader
    except InvalidInput as error:
        source = error.source or loader.origins.get(error.subject, "")
        raise InvalidInput(error.path, error.problem, error.subject, source) from None


def _add(loader: Loader, file: str, *, takes_rollouts: bool, may_be_stray: bool) -> None:
    name, content, skipped = display_name(file), read_bytes(file), len(loader.skipped)
    try:
        with _collector_paused():
            loader.add(content, origin=name)
    except InvalidInput:
        if not (may_be_stray and _is_stray(content)):
            raise
    for item in loader.skipped[skipped:]:
        if takes_rollouts and is_rollout(item) and is_manifest(item):
            with errors_name_file(name):
                rollout = read_rollout(item, partial(_left_out, name))
            loader.add_item(rollout, None, name)
        elif note := note_on_skipped(item):
            complain(f"{name}: {describe(item['kind'], item)}: {note}")


def _is_stray(content: bytes) -> bool:
    """Whether it is sound JSON or YAML with nothing like an object in it, as Helm's values are."""
    try:
        documents = documents_of(content)
    except InvalidInput:
        return False
    items = [item for each in documents for item in (each if isinstance(each, list) else [each])]
    usual_keys = {"apiVersion", "kind", "metadata", "items"}
    return not any(isinstance(item, dict) and len(item.keys() & usual_keys) > 1 for item in items)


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


def notes_on(snapshot: Snapshot, loader: Loader) -> Iterator[object]:
    yield from loader.duplicates.notes
    context = lookup_context(index_of(snapshot))
    for workload in snapshot.workloads:
        if not workload.metadata.uid:
            for path in spec_for(workload).unknown_paths(workload):
                source = loader.origins.get(str(workload.ref), "")
                yield InvalidInput(path, "unknown field, kept but not read", str(workload.ref), source)
        elif count := workload.status.replicas:
            if isinstance(workload, OpenShiftMachineSet):
                lacking = None if MEMBERS[type(workload)].of(workload, context.index) else "Machine"
            else:
                lacking = None if planner_of(workload).overview(workload, context).sets else "set"
            if lacking:
                problem = f"its status counts {count} replicas, but no {lacking} of it was given"
                yield f"{workload.ref}: {problem}, so the result is not what the cluster would do"


def note_on_skipped(item: Json) -> str | None:
    kind, spec = item.get("kind"), item.get("spec")
    if not isinstance(kind, str):
        return None
    if kind in ("ResourceQuota", "PodDisruptionBudget"):
        return "cannot be read, or is of an old API version, and is not used"
    has_template = isinstance(spec, dict) and "template" in spec and spec.keys() & {"replicas", "selector"}
    return "this kind is not planned" if kind in _OTHER_WORKLOADS or has_template else None


def notes_on_unplanned_sets(snapshot: Snapshot) -> Iterator[str]:
    for each in snapshot.related:
        if isinstance(each, OpenShiftMachineSet):
            yield f"{each.ref}: not planned, until it has the annotation {STRATEGY}=RollingUpdate"
