"""The writes to MachineSets: making one, refreshing and sizing each, and cleaning up."""

import json
from collections.abc import Mapping, Sequence
from itertools import count

from attrs import evolve

from reconcile.model import machinedeployment as keys
from reconcile.model.actions import Action, Create, Delete, Update
from reconcile.model.annotations import OWN_ANNOTATIONS
from reconcile.model.deployment import LAST_APPLIED
from reconcile.model.errors import expected, with_object
from reconcile.model.frozen import NO_LABELS, NOTHING, Document, Json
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
from reconcile.model.templates import Difference
from reconcile.planners.machinedeployment.observed import (
    REVISIONS,
    ObservedMachineDeployment,
    forced_at,
    hash_parts,
)
from reconcile.rules.context import Fault
from reconcile.rules.explain import FIRST_SET, differing
from reconcile.rules.metadata import annotate, changed
from reconcile.rules.ownership import controller_reference
from reconcile.rules.revisions import spare_while_unfinished
from reconcile.rules.scaling import Targets, scaling, sizes_after
from reconcile.rules.stable import mark_completed
from reconcile.wire.converter import unstructure
from reconcile.wire.kinds.machinedeployment_versions import in_place_fields, without_empties
from reconcile.wire.objects import patch_for, write_object
from reconcile.wire.templates.equality import differences


def new_set(observed: ObservedMachineDeployment) -> MachineSet:
    deployment, spec = observed.deployment, observed.deployment.spec
    name, template_hash = fresh_identity(observed, spec.template.spec.identity, set())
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


def create(observed: ObservedMachineDeployment, created: MachineSet, targets: Targets) -> Create:
    size, why = targets.get(created.name, (0, f"the surge limit of {observed.budget.cap} has no room yet"))
    metadata = evolve(created.metadata, annotations=NO_LABELS.updated(wanted_annotations(observed, created)))
    manifest = write_object(evolve(created, metadata=metadata, spec=evolve(created.spec, replicas=size)))
    previous = max(observed.old, key=lambda each: REVISIONS.of(each) or 0, default=None)
    changes: tuple[Difference, ...] = ()
    cause = FIRST_SET
    if previous:
        before, after = (unstructure(each.spec.template.spec) for each in (previous, created))
        changes = tuple(differences(before, after, "spec.template.spec"))
        is_forced = previous.spec.template.spec.identity == created.spec.template.spec.identity
        cause = "the forced rollout is due" if is_forced else differing(previous.name, changes)
    return Create(
        created.name,
        size,
        manifest=Document(manifest),
        changes=changes,
        reason=f"{cause}; {why}",
        target=created.ref,
        code="SetCreated",
    )


def refresh(observed: ObservedMachineDeployment, machine_set: MachineSet, targets: Targets) -> list[Action]:
    actions: list[Action] = []
    spec = wanted_spec(observed.deployment, machine_set)
    if spec is not machine_set.spec and spec != machine_set.spec:
        patch = patch_for(machine_set, evolve(machine_set, spec=spec))
        actions.append(
            Update(
                machine_set.name,
                patch,
                reason="these fields change in place",
                target=machine_set.ref,
                code="SetRefreshed",
            )
        )
    annotating = annotate(
        machine_set,
        wanted_annotations(observed, machine_set),
        "its annotations follow the deployment",
        code="SetRefreshed",
    )
    size, why = targets.get(machine_set.metadata.name, (machine_set.spec.replicas, ""))
    scales = [] if size == machine_set.spec.replicas else [scaling(machine_set, size, why)]
    return [*actions, *annotating, *scales]


def clean_up(
    observed: ObservedMachineDeployment, written: list[Action], *, is_complete: bool
) -> list[Action]:
    """Mark a complete rollout and delete its old sets, in place of any other write to them."""
    if is_complete and not observed.hold:
        spare: Sequence[MachineSet] = observed.old
        if (
            observed.current
            and observed.holding.notes
            and not written
            and not any(each.size for each in observed.old)
        ):
            written = mark_completed(observed.current, REVISIONS)
    elif (
        observed.current
        and len(observed.old) > 1
        and not observed.context.reproduces(Fault.UNBOUNDED_HISTORY)
    ):
        history = sorted(observed.old, key=lambda each: REVISIONS.of(each) or 0)
        spare = [
            each
            for each in spare_while_unfinished(history, 0)
            if not (observed.hold and each is observed.hold.stable)
        ]
    else:
        return written
    if not spare:
        return written
    sizes = sizes_after(written)
    spent = [
        each
        for each in spare
        if not (
            sizes.get(each.name, each.size)
            or each.machines
            or each.lagging
            or each.metadata.deletion_timestamp
        )
    ]
    gone = [each.ref for each in spent]
    deletions = [
        Delete(ref.name, reason="it is empty, and no longer needed", target=ref, code="SetPruned")
        for ref in gone
    ]
    return [*(action for action in written if action.target not in gone), *deletions]


_NOT_COPIED = frozenset(
    {
        LAST_APPLIED,
        "cluster.x-k8s.io/conversion-data",
        keys.REVISION,
        keys.REVISION_HISTORY,
        keys.DESIRED_REPLICAS,
        keys.MAX_REPLICAS,
        keys.COPIED_KEYS,
        *OWN_ANNOTATIONS,
    }
)
_IN_PLACE = (
    "readinessGates",
    "taints",
    "deletion",
    "nodeDrainTimeout",
    "nodeVolumeDetachTimeout",
    "nodeDeletionTimeout",
)


def fresh_identity(observed: ObservedMachineDeployment, identity: object, taken: set[str]) -> tuple[str, str]:
    """A set name and a hash label in Cluster API's formats: unused, and the same for the same input."""
    deployment = observed.deployment
    forced = forced_at(deployment, observed.context.now)
    labels = taken | {each.metadata.labels.get(MACHINE_TEMPLATE_HASH) for each in observed.sets}
    for attempt in count():
        number, suffix = hash_parts(identity, forced, attempt)
        name, label = f"{deployment.name}-"[:58] + suffix, f"{number}-{suffix}"
        if label not in labels and not observed.context.index.get(
            MachineSet, MACHINE_SET, deployment.metadata.namespace, name
        ):
            break
    return name, label


def wanted_annotations(observed: ObservedMachineDeployment, machine_set: MachineSet) -> dict[str, str | None]:
    """The set's annotations as they should be, with None for each that has left the deployment."""
    deployment, is_current = observed.deployment, machine_set is observed.current
    copied = {key: value for key, value in deployment.metadata.annotations.items() if key not in _NOT_COPIED}
    wanted: dict[str, str | None] = {**departed(machine_set, "annotations", copied), **copied}
    wanted[keys.COPIED_KEYS] = _record(deployment, copied)
    wanted[keys.DESIRED_REPLICAS] = str(observed.budget.replicas)
    wanted[keys.MAX_REPLICAS] = str(observed.budget.cap)
    wanted[keys.DISABLE_CREATE] = "true" if observed.on_delete and not is_current else "false"
    if is_current:
        if REVISIONS.of(machine_set) is None:
            error = expected(
                "a whole number",
                machine_set.metadata.annotations[keys.REVISION],
                f"metadata.annotations[{keys.REVISION}]",
            )
            raise with_object(machine_set.ref, error)
        wanted.update(REVISIONS.raising(machine_set, observed.old), **observed.holding.notes)
    return wanted


def wanted_spec(deployment: MachineDeployment, machine_set: MachineSet) -> MachineSetSpec:
    """The set's spec with what changes in place, labels aside. It is the same object if nothing does."""
    spec, own = deployment.spec, machine_set.spec
    machine, own_machine = spec.template.spec, own.template.spec
    annotations = spec.template.metadata.annotations
    notes = {**departed(machine_set, "templateAnnotations", annotations), **annotations}
    is_alike = (own_machine.min_ready_seconds, own_machine.extra) == (
        machine.min_ready_seconds,
        machine.extra,
    ) or _copied(own_machine) == _copied(machine)
    if (
        (own.cluster_name, own.deletion, own.machine_naming)
        == (spec.cluster_name, spec.deletion, spec.machine_naming)
        and own_machine.cluster_name == machine.cluster_name
        and is_alike
        and not changed(own.template.metadata.annotations, notes)
    ):
        return own
    own_machine = evolve(
        own_machine if is_alike else _with_copied(own_machine, machine), cluster_name=machine.cluster_name
    )
    return evolve(
        own,
        cluster_name=spec.cluster_name,
        # A set's own webhook fills in the default, so asking for none would be a write for ever.
        deletion=own.deletion
        if (own.deletion.order, spec.deletion.order) == ("Random", None)
        else spec.deletion,
        machine_naming=spec.machine_naming,
        template=evolve(own.template.annotated(notes), spec=own_machine),
    )


def _copied(machine: MachineSpec) -> Json:
    return {
        name: value
        for name, value in in_place_fields(machine).items()
        if name in (*_IN_PLACE, "minReadySeconds")
    }


def _with_copied(own: MachineSpec, wanted: MachineSpec) -> MachineSpec:
    rest = {name: value for name, value in own.extra.thaw().items() if name not in _IN_PLACE}
    rest |= {name: value for name, value in without_empties(wanted.extra.thaw()).items() if name in _IN_PLACE}
    return evolve(own, min_ready_seconds=wanted.min_ready_seconds, extra=Document(rest) if rest else NOTHING)


def departed(machine_set: MachineSet, part: str, wanted: Mapping[str, str]) -> dict[str, None]:
    """The keys that were once copied to this part of the set, and that the deployment no longer has.

    A merge patch cannot tell our keys from other writers', so the set carries a list of ours.
    """
    try:
        record = json.loads(text) if (text := machine_set.metadata.annotations.get(keys.COPIED_KEYS)) else {}
        return {key: None for key in record.get(part, ()) if isinstance(key, str) and key not in wanted}
    except (ValueError, RecursionError, AttributeError, TypeError):
        return {}  # A damaged list is written anew, and removes nothing.


def _record(deployment: MachineDeployment, annotations: Mapping[str, str]) -> str | None:
    template = deployment.spec.template.metadata
    # The labels in the selector need no entry: the set's own selector remembers them.
    labels = template.labels.keys() - deployment.spec.selector.match_labels.keys() - {keys.DEPLOYMENT_NAME}
    parts = {"annotations": annotations, "labels": labels, "templateAnnotations": template.annotations}
    record = {part: sorted(copied) for part, copied in parts.items() if copied}
    return json.dumps(record, separators=(",", ":")) if record else None
