"""One plan for a canary or blue-green rollout: its move, and the status, gates and guards that go with it."""

from collections.abc import Sequence
from datetime import datetime

from attrs import evolve

from reconcile import waits
from reconcile.model.actions import Action
from reconcile.model.annotations import IDLE_SINCE, OUTSTANDING, ROLLOUT_RECORD, TRAFFIC, Outstanding, Routing
from reconcile.model.deployment import Deployment, DeploymentStatus
from reconcile.model.objects import Condition, Object, Ref
from reconcile.model.plan import Plan
from reconcile.model.sets import PodSet
from reconcile.planners.deployment.deadline import past_deadline
from reconcile.planners.deployment.observed import REVISIONS, ObservedDeployment
from reconcile.planners.deployment.obstacles import overlaps, with_obstacles
from reconcile.planners.deployment.progressive.moves import (
    Move,
    abort_at_deadline,
    choose_move,
    needs_start,
)
from reconcile.planners.deployment.progressive.overtaking import give_way, is_overtaken
from reconcile.planners.deployment.progressive.position import Position, position_of
from reconcile.planners.deployment.progressive.replica_counts import is_in_use
from reconcile.planners.deployment.progressive.roles import (
    ObservedRollout,
    is_starting,
    is_stopped,
    is_superseded,
    outstanding_annotation,
    outstanding_of,
)
from reconcile.planners.deployment.progressive.routes import take_weights_back
from reconcile.planners.deployment.progressive.services import hash_of, pinned_services, unpin
from reconcile.planners.deployment.progressive.states import is_complete
from reconcile.planners.deployment.progressive.status import (
    live_hash_of,
    next_status,
    promotion_of,
    waits_for_routes,
)
from reconcile.planners.deployment.progressive.steps import Gates, outstanding_abort, template_digest
from reconcile.planners.deployment.progressive.traffic import traffic_of
from reconcile.planners.deployment.relabel import relabel_sets
from reconcile.planners.deployment.replica_sets import prune, prune_unfinished, refresh_current
from reconcile.planners.deployment.status import after_collision, explain, report
from reconcile.rules import writes
from reconcile.rules.conditions import ABORTED, PROGRESSING, TIMED_OUT, find
from reconcile.rules.limits import rollout_limits
from reconcile.rules.stable import newest, record_of
from reconcile.waits import Wait
from reconcile.wire.annotations import read_annotation

_TRACES = frozenset({ROLLOUT_RECORD, TRAFFIC, IDLE_SINCE})


def applies_to(observed: ObservedDeployment) -> bool:
    return observed.strategy is not None or observed.blocked_by is not None or has_traces(observed)


def has_traces(observed: ObservedDeployment) -> bool:
    """Whether a strategy has left anything that a plain Deployment's planner would not heed."""
    deployment = observed.deployment
    if observed.context.policy.upstream_faults:
        return False
    if OUTSTANDING in deployment.metadata.annotations or promotion_of(deployment.status.conditions):
        return True
    for replica_set in observed.sets:
        if not _TRACES.isdisjoint(replica_set.metadata.annotations) and _has_trace(observed, replica_set):
            return True
    return bool(observed.context.index.services_of(deployment))


def _has_trace(observed: ObservedDeployment, replica_set: PodSet) -> bool:
    routing = read_annotation(Routing, replica_set, TRAFFIC)
    record = record_of(replica_set, REVISIONS)
    if IDLE_SINCE in replica_set.metadata.annotations or (routing and routing.holds_traffic):
        return True
    if record is None or is_superseded(observed):
        return False
    if is_starting(observed):  # It is paused, so the newest set's rollout has not ended.
        return record.aborted is not None and replica_set is newest(observed.sets, REVISIONS)
    return replica_set is observed.current and (bool(record.steps) or record.aborted is not None)


def give_traffic_back(observed: ObservedDeployment) -> list[Action]:
    """For a workload that is being deleted."""
    unpinning = [unpin(each, "its workload is being deleted") for each in pinned_services(observed)]
    return [*unpinning, *take_weights_back(observed)]


def plan(observed: ObservedDeployment, ownership_changes: Sequence[Action]) -> Plan:
    observed = _for_steps(observed)
    relabelling = relabel_sets(observed)
    position = position_of(observed)
    if position and is_overtaken(position.rollout):
        return give_way(position.rollout)
    move = choose_move(observed, position, relabelling)
    observed = observed.with_new(move.result.created)

    overlapping = overlaps(observed)
    obstacles = [*_obstacles(observed, position, move), *overlapping]
    status = with_obstacles(observed, _next_status(observed, position, move), obstacles)
    progressing = find(status.conditions, PROGRESSING)
    if position and move.result.is_rolling and progressing and progressing.reason == TIMED_OUT:
        move = abort_at_deadline(position.rollout) or move

    refreshing = _refresh(observed, move)
    actions = [*ownership_changes, *relabelling.actions, *refreshing, *move.result.actions]
    actions += _tidy_up(observed, position, move, actions)
    is_refreshed = not (refreshing or is_starting(observed))
    reporting = report(observed, status, move.result.collision, is_refreshed=is_refreshed)

    gates = _open_gates(position, move)
    waiting = [*move.result.waiting, *overlapping, *relabelling.waiting]
    if position:
        waiting += waits_for_routes(position.rollout, gates)
    waiting += _explain(observed, move, progressing, gates)
    return Plan(
        observed.deployment.ref,
        (*actions, *reporting, *_keep_outstanding(observed, position, move)),
        tuple(waiting),
        _wake_at(observed, progressing, gates, waiting),
        fenced=True,
        current_set=observed.current.name if observed.current else None,
        current_hash=hash_of(observed.current) if observed.current else None,
        guards=_guards(observed, position, move) if actions or gates.route else (),
        gates=tuple(filter(None, gates)),
        traffic=traffic_of(position.rollout, position.sizing.goal) if position else None,
    )


def _for_steps(observed: ObservedDeployment) -> ObservedDeployment:
    observed = observed._replace(record=None)  # A hold's record is left to the other planner.
    if observed.is_recreate and not observed.deployment.awaits:
        # Two versions run already, so they make way for each other one pod at a time.
        return observed._replace(limits=rollout_limits(observed.limits.replicas, 0, 1))
    return observed


def _obstacles(observed: ObservedDeployment, position: Position | None, move: Move) -> list[Wait]:
    obstacles: list[Wait] = []
    if observed.blocked_by:
        obstacles.append(observed.blocked_by)
    if position:
        obstacles += position.rollout.obstacles
    return obstacles + [each for each in move.result.waiting if isinstance(each, waits.TemplateAltered)]


def _next_status(observed: ObservedDeployment, position: Position | None, move: Move) -> DeploymentStatus:
    if move.result.collision:
        return after_collision(observed)
    live_hash = live_hash_of(position.rollout) if position else None
    if position and needs_start(position.rollout):
        position = None  # It is that of the rollout which this plan ends.
    return next_status(observed, position, live_hash, move.result.sizes, resets_deadline=move.resets_deadline)


def _refresh(observed: ObservedDeployment, move: Move) -> list[Action]:
    if is_starting(observed) or move.result.created:
        return []  # A revision is raised only together with a record.
    return refresh_current(observed)


def _tidy_up(
    observed: ObservedDeployment, position: Position | None, move: Move, written: Sequence[Action]
) -> list[Action]:
    """Prune the history, and give each route the weight that is stored."""
    if position is None:
        return []
    actions = []
    if not (move.resets_deadline or observed.deployment.awaits):
        actions += _prune(observed, position.rollout, written)
    if not move.reweighted_set:  # A new weight is acted on once it is seen to be stored.
        actions += position.rollout.routes.actions
    return actions


def _keep_outstanding(observed: ObservedDeployment, position: Position | None, move: Move) -> list[Action]:
    """Copy an abort and a weight to the workload, which is written first, so that they outlive their set."""
    deployment = observed.deployment
    wanted = outstanding_of(deployment)
    if position:
        wanted = _with_weight(wanted, position.rollout, move)
    if not deployment.awaits:
        wanted = _with_abort(wanted, deployment, position, move)
    reason = "an abort or a weight must outlive its set"
    return writes.annotate(deployment, outstanding_annotation(wanted), reason, "ProgressRecorded")


def _with_abort(
    outstanding: Outstanding, deployment: Deployment, position: Position | None, move: Move
) -> Outstanding:
    if position is None or is_starting(position.rollout.observed):
        aborted = outstanding_abort(deployment)
    elif move.aborts:
        aborted = move.aborts
    else:
        record = position.rollout.record
        aborted = record.aborted if record else None
    if aborted is None:
        return evolve(outstanding, aborted=None, template="")
    return evolve(outstanding, aborted=aborted, template=template_digest(deployment))


def _with_weight(outstanding: Outstanding, rollout: ObservedRollout, move: Move) -> Outstanding:
    router = rollout.router
    routes = rollout.routes
    weighted = move.reweighted_set or router.weighted
    is_taken_back = routes.answers_gate and not routes.doubts
    uid = "" if is_taken_back else router.lost
    if weighted:
        uid = weighted.metadata.uid
    still_in_doubt = [each for each in outstanding.routes if each in routes.doubts]
    named = [*routes.weighted, *still_in_doubt] if uid else still_in_doubt
    return evolve(outstanding, weighted=uid, routes=tuple(dict.fromkeys(named)))


def _prune(observed: ObservedDeployment, rollout: ObservedRollout, written: Sequence[Action]) -> list[Action]:
    if len(observed.old) <= observed.deployment.spec.revision_history_limit:
        return []
    in_use = [each.name for each in observed.sets if is_in_use(rollout, each) or each is rollout.canary]
    if is_complete(rollout):
        return prune(observed, written, in_use)
    return prune_unfinished(observed, written, in_use)


def _open_gates(position: Position | None, move: Move) -> Gates:
    """A gate that this very plan closes is not worth an answer."""
    if position is None:
        return Gates()
    gates = position.gates
    if move.resets_deadline or move.aborts:
        gates = Gates(route=gates.route)
    return gates._replace(route=None) if move.reweighted_set else gates


def _explain(
    observed: ObservedDeployment, move: Move, progressing: Condition | None, gates: Gates
) -> list[Wait]:
    causes: list[Wait] = [waits.AtGate(gate.id, gate.kind) for gate in (gates.step, gates.route) if gate]
    if progressing and progressing.reason == ABORTED:
        causes.append(waits.RolloutFailed(progressing.message or ABORTED))
    return causes + explain(observed, progressing, move.result.sizes)


def _wake_at(
    observed: ObservedDeployment, progressing: Condition | None, gates: Gates, waiting: Sequence[Wait]
) -> datetime | None:
    times: list[datetime | None] = [
        wait.until for wait in waiting if isinstance(wait, waits.ScaleDownDelayed)
    ]
    if gates.step:
        times.append(gates.step.until)
    if not is_stopped(observed):
        times.append(past_deadline(observed, progressing))
    return min((time for time in times if time and time > observed.context.now), default=None)


def _guards(observed: ObservedDeployment, position: Position | None, move: Move) -> tuple[Ref, ...]:
    """A view of the sets or Services can be older than that of the workload, so its fence is not enough."""
    guarded: list[Object] = [observed.deployment]
    if position and (move.is_risky or move.result.created):
        rollout = position.rollout
        roles = {rollout.canary.name, rollout.stable.name}
        guarded += [each for each in rollout.observed.sets if each.size or each.name in roles]
        guarded += rollout.services.all_live
        if _shows_new_set(rollout, move):
            guarded += rollout.routes.observed
    if position and (weighted := position.rollout.router.weighted) and weighted not in guarded:
        guarded.append(weighted)
    return tuple(each.ref for each in guarded)


def _shows_new_set(rollout: ObservedRollout, move: Move) -> bool:
    """Whether it pins the canary's Service to the canary, which is safe only at the weight that was seen."""
    preview = rollout.services.preview
    is_pinning = preview is not None and any(each.target == preview.ref for each in move.result.actions)
    return is_pinning and not (rollout.is_aborted or rollout.is_own_stable or rollout.routes.doubts)
