"""One plan for a release: write the children whose turn it is, and prune once all are done."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action, Release
from reconcile.model.errors import errors_name_object
from reconcile.model.index import Index
from reconcile.model.kinds import CLAIM, REPLICA_SET, Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.plan import Plan, causes_first
from reconcile.model.policy import DEFAULT, PolicyChoice
from reconcile.planners.policies import checked_choice
from reconcile.releases.arguments import read_release
from reconcile.releases.children import NAME_IS_TAKEN, Child, child_of
from reconcile.releases.lockstep import Partner, partners_in, plan_lockstep
from reconcile.releases.progress import Phase
from reconcile.releases.stages import Stage, stages_of, wanted_by
from reconcile.releases.status import RELEASED, report
from reconcile.rules import writes
from reconcile.rules.commands import has_command, refuse_command
from reconcile.rules.context import Context
from reconcile.rules.ownership import other_owners
from reconcile.waits import Wait
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.times import read_now

_BUSY = Phase.UNSEEN, Phase.ROLLING, Phase.FAILED


def plan_release(
    parent: object,
    stages: Iterable[Stage],
    observed: object,
    *,
    now: datetime,
    kinds: Iterable[Kind],
    policy: PolicyChoice = DEFAULT,
) -> Plan:
    """Plan a stored custom resource whose children are the objects of `stages`.

    `observed` is what the server listed, with `managedFields`. `kinds` has the parent's kind, and that of any
    child which is not built in. `policy` is the children's, where that gives them their lockstep gates.
    """
    given = read_release(parent, observed, kinds)
    context = Context(given.index, read_now(now), DEFAULT)
    return _plan(given.parent, stages, given.child_kinds, context, given.catalogue, checked_choice(policy))


def plan_parent(
    parent: Object, index: Index, catalogue: Catalogue, now: datetime, policy: PolicyChoice
) -> Plan:
    """The same for one whose kind has `stages`."""
    kind = catalogue.deriving(parent.kind)
    with errors_name_object(parent.ref):
        stages = [] if parent.metadata.deletion_timestamp else stages_of(parent, kind)
    return _plan(parent, stages, kind.owns, Context(index, now, DEFAULT), catalogue, policy)


class _StagePlan(NamedTuple):
    actions: list[Action]
    guards: list[Ref]
    # Empty once the stage is done.
    waiting: list[Wait]


def _plan(
    parent: Object,
    stages: Iterable[Stage],
    kinds: Sequence[Kind],
    context: Context,
    catalogue: Catalogue,
    policy: PolicyChoice,
) -> Plan:
    if parent.metadata.deletion_timestamp:
        deleting = waits.Deleting(len(_controlled(parent, kinds, context)))
        return Plan(parent.ref, waiting=(deleting,), is_release=True)
    if has_command(parent, context):
        return evolve(refuse_command(parent, "annotate the child that is meant"), is_release=True)
    actions: list[Action] = []
    waiting: list[Wait] = []
    guards, verdict = [parent.ref], (RELEASED, "every stage is done")
    with errors_name_object(parent.ref):
        release = wanted_by(parent, stages, kinds)
        for stage, wanted in release:
            children = [child_of(parent, each, context, catalogue) for each in wanted]
            partners = partners_in(stage, children, context, policy)
            part = _plan_stage(stage, children, partners, is_due=not waiting)
            actions += part.actions
            guards += part.guards
            if part.waiting and not waiting:
                waiting, verdict = part.waiting, _verdict(stage, part.waiting)
        if not waiting:
            kept = {each.ref.key for _, wanted in release for each in wanted}
            actions += _prune(parent, kept, kinds, context)
        actions = [*report(parent, *verdict, context.now), *actions]
    checked = tuple(dict.fromkeys(guards)) if actions else ()
    return Plan(parent.ref, tuple(actions), tuple(waiting), fenced=True, guards=checked, is_release=True)


def _plan_stage(stage: Stage, children: list[Child], partners: list[Partner], *, is_due: bool) -> _StagePlan:
    """Before it `is_due`, its children are only resized, or aborted together."""
    turn = _whose_turn(children, stage.at_once) if is_due else set()
    part = _StagePlan([], [], [])
    for child in children:
        if child.need and child.wanted.ref in turn and not child.obstacle:
            part.actions.append(child.writing(child.need))
        else:
            part.actions.extend(child.resizing())
    if steering := [each for each in plan_lockstep(partners, may_advance=is_due) if each.actions]:
        part.actions.extend(action for each in steering for action in each.actions)
        part.guards.extend(ref for each in steering for ref in each.guards)
        # What is done to one rests on where all the others were seen to stand.
        part.guards.extend(each.place.canary.ref for each in partners if each.place.canary)
    part.waiting.extend(causes_first(_waits_of(stage, children, turn)))
    if any(each.lacks_its_sets for each in partners) and part.waiting:
        part.waiting.insert(0, waits.SetsUnseen(REPLICA_SET.name))
    return part


def _whose_turn(children: list[Child], at_once: int | None) -> set[Ref]:
    """Those that are to be written now, in the order given, as far as there is room.

    One that is still busy with an earlier version keeps its place. If v2 is stuck in zone b, v3 goes there
    first: in zone a it would put two zones at risk, and waiting for b would keep the fix out for ever.
    """
    due = [each for each in children if each.need]
    if at_once is None:
        return {each.wanted.ref for each in due}
    room = max(0, at_once - sum(each.need is None and each.phase is not Phase.DONE for each in children))
    busy = [each for each in due if each.phase in _BUSY]
    idle = [each for each in due if each.phase not in _BUSY]
    # One that its controller has yet to see may only have been resized, so it takes a place and waits.
    keeping = [each for each in busy if each.phase is not Phase.UNSEEN][:room]
    starting = idle[: max(0, room - len(busy))]
    return {each.wanted.ref for each in (*keeping, *starting)}


def _waits_of(stage: Stage, children: list[Child], turn: set[Ref]) -> Iterator[Wait]:
    """One for each child that is not done, unless it only waits for another."""
    for child in children:
        ref = child.wanted.ref
        who = stage.name, ref.kind.name, ref.name
        if child.obstacle == NAME_IS_TAKEN:
            yield waits.NameTaken(ref.kind.name, ref.name)
        elif ref in turn:
            yield waits.ChildPending(*who, child.obstacle or "it is being written")
        elif child.need is None and child.phase is Phase.FAILED:
            yield waits.ChildFailed(*who, str(child.progress))
        elif child.phase in _BUSY or (child.need is None and child.phase is Phase.SICK):
            yield waits.ChildPending(*who, str(child.progress))
        elif child.need is None and child.resizing():
            yield waits.ChildPending(*who, "it is being resized")


def _verdict(stage: Stage, waiting: list[Wait]) -> tuple[str, str]:
    """The reason and the message of `Ready`."""
    failures = [each for each in waiting if isinstance(each, waits.ChildFailed | waits.NameTaken)]
    cause = (failures or waiting)[0]
    names_its_stage = isinstance(cause, waits.ChildFailed | waits.ChildPending)
    return type(cause).__name__, cause.message if names_its_stage else f"stage {stage.name}: {cause}"


def _prune(parent: Object, wanted: set[Key], kinds: Sequence[Kind], context: Context) -> Iterator[Action]:
    reason = "it is in no stage, and every stage is done"
    for child in _controlled(parent, kinds, context):
        if child.key in wanted or child.metadata.deletion_timestamp:
            continue
        if child.kind == CLAIM:  # Its data could not be brought back.
            owners = other_owners(parent, child)
            yield Release(child.name, owners=owners, reason=reason, code="Released", target=child.ref)
        else:
            yield writes.delete(child, reason, "ChildDeleted")


def _controlled(parent: Object, kinds: Sequence[Kind], context: Context) -> list[Object]:
    """In order, and each once although a kind may be given twice."""
    children = (each for kind in kinds for each in context.index.controlled_by(Object, kind, parent))
    return [child for _, child in sorted({each.key: each for each in children}.items())]
