"""What every set takes from its deployment in place, without a rollout."""

import json
from collections.abc import Mapping
from itertools import count

from attrs import evolve

from reconcile.model import machines as keys
from reconcile.model.deployments import LAST_APPLIED
from reconcile.model.errors import about, expected
from reconcile.model.frozen import NOTHING, Document, Json
from reconcile.model.kinds import MACHINE_SET
from reconcile.model.machines import (
    MACHINE_TEMPLATE_HASH,
    MachineDeployment,
    MachineSet,
    MachineSetSpec,
    MachineSpec,
)
from reconcile.model.progress import OWN_ANNOTATIONS
from reconcile.planners.machines.state import REVISIONS, State, forced_at, hash_parts
from reconcile.rules.annotations import changed
from reconcile.wire.kinds.machine_versions import in_place_fields, without_empties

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


def fresh_identity(state: State, identity: object, taken: set[str]) -> tuple[str, str]:
    """A set name and a hash label in Cluster API's formats: unused, and the same for the same input."""
    deployment = state.deployment
    forced = forced_at(deployment, state.context.now)
    labels = taken | {each.metadata.labels.get(MACHINE_TEMPLATE_HASH) for each in state.sets}
    for attempt in count():
        number, suffix = hash_parts(identity, forced, attempt)
        name, label = f"{deployment.name}-"[:58] + suffix, f"{number}-{suffix}"
        if label not in labels and not state.context.index.get(
            MachineSet, MACHINE_SET, deployment.metadata.namespace, name
        ):
            break
    return name, label


def wanted_annotations(state: State, machine_set: MachineSet) -> dict[str, str | None]:
    """The set's annotations as they should be, with None for each that has left the deployment."""
    deployment, is_current = state.deployment, machine_set is state.current
    copied = {key: value for key, value in deployment.metadata.annotations.items() if key not in _NOT_COPIED}
    wanted: dict[str, str | None] = {**departed(machine_set, "annotations", copied), **copied}
    wanted[keys.COPIED_KEYS] = _record(deployment, copied)
    wanted[keys.DESIRED_REPLICAS] = str(state.budget.replicas)
    wanted[keys.MAX_REPLICAS] = str(state.budget.cap)
    wanted[keys.DISABLE_CREATE] = "true" if state.on_delete and not is_current else "false"
    if is_current:
        if REVISIONS.of(machine_set) is None:
            error = expected(
                "a whole number",
                machine_set.metadata.annotations[keys.REVISION],
                f"metadata.annotations[{keys.REVISION}]",
            )
            raise about(machine_set.ref, error)
        wanted.update(REVISIONS.raising(machine_set, state.old), **state.holding.notes)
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
