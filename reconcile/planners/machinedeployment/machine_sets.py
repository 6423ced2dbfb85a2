"""A MachineSet's life: making it, keeping it in line with its deployment, and deleting it.

Every set, old ones too, takes the deployment's annotations and the template's in-place fields, such as drain
timeouts, without a rollout. Cluster API keeps no history, so an old set goes as soon as it is safe.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import count

from attrs import evolve

from reconcile.model import machinedeployment as keys
from reconcile.model.actions import Action, Create
from reconcile.model.annotations import OWN_ANNOTATIONS
from reconcile.model.deployment import LAST_APPLIED
from reconcile.model.errors import expected, with_object
from reconcile.model.frozen import NO_LABELS, NOTHING, Document
from reconcile.model.kinds import MACHINE_SET, in_version
from reconcile.model.machinedeployment import (
    DEPLOYMENT_NAME,
    MACHINE_TEMPLATE_HASH,
    MachineDeployment,
    MachineSet,
    MachineSetSpec,
    MachineSpec,
)
from reconcile.model.objects import Metadata
from reconcile.planners.machinedeployment.delete_first import mark_for_shrink
from reconcile.planners.machinedeployment.observed import (
    REVISIONS,
    ObservedMachineDeployment,
    forced_at,
    hash_parts,
)
from reconcile.rules import writes
from reconcile.rules.context import Fault
from reconcile.rules.explain import FIRST_SET, differing
from reconcile.rules.ownership import controller_reference
from reconcile.rules.revisions import beyond_limit_while_unfinished
from reconcile.rules.scaling import Target, Targets
from reconcile.rules.stable import as_annotations, mark_completed
from reconcile.wire.annotations import annotation_path
from reconcile.wire.converter import unstructure
from reconcile.wire.kinds.machinedeployment_versions import NODE_TIMEOUTS, in_place_fields, without_empties
from reconcile.wire.objects import patch_for
from reconcile.wire.templates.equality import differences

_NOT_COPIED = OWN_ANNOTATIONS | {LAST_APPLIED, "cluster.x-k8s.io/conversion-data", keys.COPIED_KEYS}
_NOT_COPIED |= {keys.REVISION, keys.REVISION_HISTORY, keys.DESIRED_REPLICAS, keys.MAX_REPLICAS}
_IN_PLACE = ("readinessGates", "taints", "deletion", *NODE_TIMEOUTS)


def new_set(observed: ObservedMachineDeployment) -> MachineSet:
    deployment = observed.deployment
    spec = observed.deployment.spec
    name, template_hash = unused_name_and_hash(observed, spec.template.spec, set())
    template = spec.template.labelled({MACHINE_TEMPLATE_HASH: template_hash})
    return MachineSet(
        kind=in_version(MACHINE_SET, deployment.kind.api_version),
        metadata=Metadata(
            name=name,
            namespace=deployment.metadata.namespace,
            labels=template.metadata.labels.updated({DEPLOYMENT_NAME: deployment.name}),
            owner_references=(controller_reference(deployment),),
        ),
        spec=MachineSetSpec(
            cluster_name=spec.cluster_name,
            replicas=0,
            selector=spec.selector.narrowed({MACHINE_TEMPLATE_HASH: template_hash}),
            template=template,
            deletion=spec.deletion,
            machine_naming=spec.machine_naming,
        ),
    )


def unused_name_and_hash(
    observed: ObservedMachineDeployment, machine: MachineSpec, taken: set[str]
) -> tuple[str, str]:
    """A set's name and hash label in Cluster API's formats. The same input gives the same pair."""
    deployment = observed.deployment
    index = observed.context.index
    forced = forced_at(deployment, observed.context.now)
    hashes = taken | {each.metadata.labels.get(keys.MACHINE_TEMPLATE_HASH) for each in observed.sets}
    for attempt in count():
        number, suffix = hash_parts(machine.identity, forced, attempt)
        name = f"{deployment.name}-"[:58] + suffix
        label = f"{number}-{suffix}"
        namesake = index.get(MachineSet, MACHINE_SET, deployment.metadata.namespace, name)
        if label not in hashes and namesake is None:
            break
    return name, label


def create(observed: ObservedMachineDeployment, created: MachineSet, targets: Targets) -> Create:
    no_room = Target(0, f"the surge limit of {observed.limits.cap} has no room yet")
    size, why_this_size = targets.get(created.name, no_room)
    metadata = evolve(created.metadata, annotations=NO_LABELS.updated(_wanted_annotations(observed, created)))
    created = evolve(created, metadata=metadata, spec=evolve(created.spec, replicas=size))
    previous = max(observed.old, key=REVISIONS.order, default=None)
    if previous is None:
        return writes.create_set(created, f"{FIRST_SET}; {why_this_size}")
    before = previous.spec.template.spec
    after = created.spec.template.spec
    changes = tuple(differences(unstructure(before), unstructure(after), "spec.template.spec"))
    is_forced = before.identity == after.identity
    cause = "the forced rollout is due" if is_forced else differing(previous.name, changes)
    return writes.create_set(created, f"{cause}; {why_this_size}", changes)


def refresh(observed: ObservedMachineDeployment, machine_set: MachineSet, targets: Targets) -> list[Action]:
    """What changes in place, labels aside, and the set's new size."""
    actions: list[Action] = []
    if spec := _changed_spec(observed.deployment, machine_set):
        patch = patch_for(machine_set, evolve(machine_set, spec=spec))
        actions.append(writes.update(machine_set, patch, "these fields change in place", "SetRefreshed"))
    annotations = _wanted_annotations(observed, machine_set)
    reason = "its annotations follow the deployment"
    actions += writes.annotate(machine_set, annotations, reason, "SetRefreshed")
    if target := targets.get(machine_set.name):
        actions += [
            *mark_for_shrink(observed, machine_set, target.size),
            *writes.resize(machine_set, *target),
        ]
    return actions


def _wanted_annotations(
    observed: ObservedMachineDeployment, machine_set: MachineSet
) -> dict[str, str | None]:
    """The set's annotations as they should be, with None for each that has left the deployment."""
    deployment = observed.deployment
    is_current = machine_set is observed.current
    copied = {key: value for key, value in deployment.metadata.annotations.items() if key not in _NOT_COPIED}
    wanted: dict[str, str | None] = {**departed(machine_set, "annotations", copied), **copied}
    wanted |= dict.fromkeys(keys.IN_PLACE_MOVES)  # They go with the same request as any new size.
    wanted[keys.COPIED_KEYS] = _copied_keys(deployment, copied)
    wanted[keys.DESIRED_REPLICAS] = str(observed.limits.replicas)
    wanted[keys.MAX_REPLICAS] = str(observed.limits.cap)
    if observed.on_delete and not is_current:
        wanted[keys.DISABLE_CREATE] = "true"
    else:
        wanted[keys.DISABLE_CREATE] = "false"
    if not is_current:
        return wanted
    if REVISIONS.of(machine_set) is None:
        text = machine_set.metadata.annotations[keys.REVISION]
        path = annotation_path(keys.REVISION)
        raise with_object(machine_set.ref, expected("a whole number", text, path))
    return wanted | REVISIONS.raising(machine_set, observed.old) | as_annotations(observed.hold.record)


def _changed_spec(deployment: MachineDeployment, machine_set: MachineSet) -> MachineSetSpec | None:
    """The set's spec with what changes in place, or None if nothing does."""
    wanted = deployment.spec
    own = machine_set.spec
    annotations = wanted.template.metadata.annotations
    changes = {**departed(machine_set, "templateAnnotations", annotations), **annotations}
    template = own.template
    if writes.changed(template.metadata.annotations, changes):
        template = template.annotated(changes)
    if not _is_alike_in_place(template.spec, wanted.template.spec):
        template = evolve(template, spec=_with_in_place_fields(template.spec, wanted.template.spec))
    if template.spec.cluster_name != wanted.cluster_name:
        template = evolve(template, spec=evolve(template.spec, cluster_name=wanted.cluster_name))
    # A set's own webhook fills in the default order, so asking for none would be a write for ever.
    is_defaulted = own.deletion.order == "Random" and wanted.deletion.order is None
    name = wanted.cluster_name
    naming = wanted.machine_naming
    deletion = own.deletion if is_defaulted else wanted.deletion
    present = own.template, own.cluster_name, own.deletion, own.machine_naming
    if present == (template, name, deletion, naming):
        return None
    return evolve(own, template=template, cluster_name=name, deletion=deletion, machine_naming=naming)


def _is_alike_in_place(own: MachineSpec, wanted: MachineSpec) -> bool:
    if own.min_ready_seconds == wanted.min_ready_seconds and own.extra == wanted.extra:
        return True
    one = in_place_fields(own)
    other = in_place_fields(wanted)
    return all(one.get(name) == other.get(name) for name in (*_IN_PLACE, "minReadySeconds"))


def _with_in_place_fields(own: MachineSpec, wanted: MachineSpec) -> MachineSpec:
    rest = {name: value for name, value in own.extra.thaw().items() if name not in _IN_PLACE}
    rest |= {name: value for name, value in without_empties(wanted.extra.thaw()).items() if name in _IN_PLACE}
    return evolve(own, min_ready_seconds=wanted.min_ready_seconds, extra=Document(rest) if rest else NOTHING)


def departed(machine_set: MachineSet, part: str, wanted: Mapping[str, str]) -> dict[str, None]:
    """The keys that were once copied to this part of the set, and that the deployment no longer has.

    A merge patch cannot tell our keys from other writers', so the set carries a list of ours.
    """
    try:
        record = {}
        if text := machine_set.metadata.annotations.get(keys.COPIED_KEYS):
            record = json.loads(text)
        return {key: None for key in record.get(part, ()) if isinstance(key, str) and key not in wanted}
    except (ValueError, RecursionError, AttributeError, TypeError):
        return {}  # A damaged list is written anew, and removes nothing.


def _copied_keys(deployment: MachineDeployment, annotations: Mapping[str, str]) -> str | None:
    template = deployment.spec.template.metadata
    # The labels in the selector need no entry: the set's own selector remembers them.
    labels = template.labels.keys() - deployment.spec.selector.match_labels.keys() - {keys.DEPLOYMENT_NAME}
    parts = {"annotations": annotations, "labels": labels, "templateAnnotations": template.annotations}
    record = {part: sorted(copied) for part, copied in parts.items() if copied}
    return json.dumps(record, separators=(",", ":")) if record else None


def clean_up(
    observed: ObservedMachineDeployment, written: list[Action], *, is_complete: bool
) -> list[Action]:
    """The writes to the sets, with the spent ones deleted in place of any other write to them."""
    current = observed.current
    old = observed.old
    split = observed.hold.split
    surplus: Sequence[MachineSet] = []
    if is_complete and not split:
        surplus = old
        if current and observed.hold.record and not written and not any(each.size for each in old):
            written = mark_completed(current, REVISIONS)
    elif current and len(old) > 1 and not observed.context.reproduces(Fault.UNBOUNDED_HISTORY):
        surplus = beyond_limit_while_unfinished(sorted(old, key=REVISIONS.order), 0)
    if not surplus:
        return written
    sizes = writes.sizes_after(written)
    stable = split.stable if split else None
    spent = [
        each for each in surplus if each is not stable and _is_empty(each, sizes.get(each.name, each.size))
    ]
    gone = [each.ref for each in spent]
    deletions = [writes.delete(each, "it is empty, and no longer needed", "SetPruned") for each in spent]
    return [*(action for action in written if action.target not in gone), *deletions]


def _is_empty(machine_set: MachineSet, size: int) -> bool:
    has_machines = size or machine_set.machines or machine_set.lagging
    return not (has_machines or machine_set.metadata.deletion_timestamp)
