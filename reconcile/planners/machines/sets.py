"""The writes to MachineSets: making one, refreshing and sizing each, and cleaning up."""

from collections.abc import Sequence

from attrs import evolve

from reconcile.model.actions import Action, Create, Delete, Update
from reconcile.model.frozen import NO_LABELS, Document
from reconcile.model.kinds import MACHINE_SET, in_version
from reconcile.model.machines import DEPLOYMENT_NAME, MACHINE_TEMPLATE_HASH, MachineSet, MachineSetSpec
from reconcile.model.objects import Metadata
from reconcile.model.templates import Difference
from reconcile.planners.machines.propagation import fresh_identity, wanted_annotations, wanted_spec
from reconcile.planners.machines.state import REVISIONS, State
from reconcile.rules.annotations import annotate
from reconcile.rules.budgets import scaling, sizes_after
from reconcile.rules.faults import Fault
from reconcile.rules.goals import Targets
from reconcile.rules.history import spare_while_unfinished
from reconcile.rules.ownership import controller_reference
from reconcile.rules.reasons import FIRST_SET, differing
from reconcile.rules.stable import mark
from reconcile.wire.objects import patch_for, write_object
from reconcile.wire.records import unstructure
from reconcile.wire.templates.differences import differences


def new_set(state: State) -> MachineSet:
    deployment, spec = state.deployment, state.deployment.spec
    name, template_hash = fresh_identity(state, spec.template.spec.identity, set())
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


def create(state: State, created: MachineSet, targets: Targets) -> Create:
    size, why = targets.get(created.name, (0, f"the surge limit of {state.budget.cap} has no room yet"))
    metadata = evolve(created.metadata, annotations=NO_LABELS.updated(wanted_annotations(state, created)))
    manifest = write_object(evolve(created, metadata=metadata, spec=evolve(created.spec, replicas=size)))
    previous = max(state.old, key=lambda each: REVISIONS.of(each) or 0, default=None)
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


def refresh(state: State, machine_set: MachineSet, targets: Targets) -> list[Action]:
    actions: list[Action] = []
    spec = wanted_spec(state.deployment, machine_set)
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
        wanted_annotations(state, machine_set),
        "its annotations follow the deployment",
        code="SetRefreshed",
    )
    size, why = targets.get(machine_set.metadata.name, (machine_set.spec.replicas, ""))
    scales = [] if size == machine_set.spec.replicas else [scaling(machine_set, size, why)]
    return [*actions, *annotating, *scales]


def clean_up(state: State, written: list[Action], *, is_complete: bool) -> list[Action]:
    """Mark a complete rollout and delete its old sets, in place of any other write to them."""
    if is_complete and not state.hold:
        spare: Sequence[MachineSet] = state.old
        if state.current and state.holding.notes and not written and not any(each.size for each in state.old):
            written = mark(state.current, REVISIONS)
    elif state.current and len(state.old) > 1 and not state.context.reproduces(Fault.UNBOUNDED_HISTORY):
        history = sorted(state.old, key=lambda each: REVISIONS.of(each) or 0)
        spare = [
            each
            for each in spare_while_unfinished(history, 0)
            if not (state.hold and each is state.hold.stable)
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
