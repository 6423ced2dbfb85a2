"""Reading the command's files, and naming each that is bad."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from reconcile.cli.notes import note_on_skipped, notes_on, notes_on_unplanned
from reconcile.cli.terminal import complain, with_progress
from reconcile.model.errors import InvalidInput
from reconcile.model.snapshot import Snapshot, planned_in, snapshot_of
from reconcile.simulation.inputs.argo import ROLLOUT, is_manifest, with_rollouts
from reconcile.simulation.inputs.inventory import Inventory
from reconcile.waits import listed
from reconcile.wire.kinds.table import WORKLOAD_NAMES
from reconcile.wire.loading import Loader
from reconcile.wire.objects import describe
from reconcile.wire.sources.limits import check_size
from reconcile.wire.sources.text import documents_of

_SUFFIXES = (".yaml", ".yml", ".json")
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
def loaded(paths: Sequence[str], loader: Loader, *, takes_rollouts: bool = False) -> Iterator[Snapshot]:
    """The files' objects. An error that is raised while they are in use gets its file's name too."""
    unused = _read_all(files_in(paths), loader, takes_rollouts=takes_rollouts)
    objects = loader.objects()
    if takes_rollouts and isinstance(loader, Inventory):
        manifests = [(each, origin) for each, origin in loader.rollouts if is_manifest(each)]
        objects = with_rollouts(objects, manifests, lambda error: complain(f"{error}, and is left out"))
        unused = [each for each in unused if each not in {origin for _, origin in manifests}]
    snapshot = snapshot_of(objects.values(), loader.catalogue.declared)
    for unplanned in notes_on_unplanned(snapshot):
        complain(unplanned)
    if not planned_in(snapshot):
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
        yield snapshot
    except InvalidInput as error:
        source = error.source or loader.origins.get(error.subject, "")
        raise InvalidInput(error.path, error.problem, error.subject, source) from None


def _read_all(files: Sequence[str], loader: Loader, *, takes_rollouts: bool) -> list[str]:
    """It returns those that gave nothing. Every bad file is named, and not only the first."""
    errors = []
    unused = []
    for file in with_progress(files, "reading"):
        read = loader.read
        skipped = len(loader.skipped)
        try:
            _add(loader, file, may_be_stray=len(files) > 1)
        except InvalidInput as error:
            errors.append(error)
        for item in loader.skipped[skipped:]:
            is_simulated = takes_rollouts and item["kind"] == ROLLOUT.name and is_manifest(item)
            if not is_simulated and (note := note_on_skipped(item)):
                complain(f"{display_name(file)}: {describe(item['kind'], item)}: {note}")
        if loader.read == read:
            unused.append(display_name(file))
    for each in errors[:-1]:
        complain(each)
    if errors:
        raise errors[-1]
    return unused


def _add(loader: Loader, file: str, *, may_be_stray: bool) -> None:
    name = display_name(file)
    content = read_bytes(file)
    try:
        loader.add(content, origin=name)
    except InvalidInput:
        if not (may_be_stray and _is_stray(content)):
            raise


def _is_stray(content: bytes) -> bool:
    """Whether it is sound JSON or YAML with nothing like an object in it, as Helm's values are."""
    try:
        documents = documents_of(content)
    except InvalidInput:
        return False
    items = [item for each in documents for item in (each if isinstance(each, list) else [each])]
    usual_keys = {"apiVersion", "kind", "metadata", "items"}
    return not any(isinstance(item, dict) and len(item.keys() & usual_keys) > 1 for item in items)
