"""What must hold across any one request of a canary or blue-green rollout.

It reads the stored JSON, and none of the engine.
"""

import json
import math
from datetime import datetime, timedelta

from attrs import evolve

from tests.limits import limits_of

OURS = "reconcile-rollouts/"


def stored(owner, name):
    return json.loads(owner.metadata.annotations.get(OURS + name, "{}"))


def revision_of(owner):
    return int(owner.metadata.annotations["deployment.kubernetes.io/revision"])


def record_of(owner):
    record = stored(owner, "progress")
    return record if record.get("revision") == revision_of(owner) else {}


def holds_traffic(owner):
    routing = stored(owner, "traffic")
    return bool(routing) and (routing.get("weight", 0) > 0 or not routing.get("confirmed"))


def strategy_in(workload):
    return stored(workload, "policy").get("strategy") or {}


def is_in_place(workload):
    return "blueGreen" not in (strategy := strategy_in(workload)) and "trafficRouting" not in strategy.get(
        "canary", {}
    )


def steps_of(workload):
    strategy = strategy_in(workload)
    if (fields := strategy.get("blueGreen")) is None:
        return strategy["canary"]["steps"]
    scale = (
        {"replicas": fields["previewReplicaCount"]} if "previewReplicaCount" in fields else {"weight": 100}
    )
    pause = (
        {}
        if fields.get("autoPromotionEnabled") is False
        else fields.get("autoPromotionSeconds") and {"duration": fields["autoPromotionSeconds"]}
    )
    steps = [
        ("setCanaryScale", scale),
        ("analysis", fields.get("prePromotionAnalysis")),
        ("pause", pause),
        ("setWeight", 100),
        ("analysis", fields.get("postPromotionAnalysis")),
    ]
    return [{key: body} for key, body in steps if body is not None]


def allowed(workload, owner):
    """The weight and the size that the steps entered allow."""
    record, replicas, weight, scale = record_of(owner), workload.spec.replicas, 0, 0
    if record.get("aborted") or not record or record.get("done"):
        return (0, 0) if record.get("aborted") else (100, replicas)
    for step in steps_of(workload)[: len(record["steps"])]:
        weight = step.get("setWeight", weight)
        if body := step.get("setCanaryScale"):
            scale = body.get("replicas", math.ceil(replicas * body.get("weight", 0) / 100))
    if is_in_place(workload):
        return weight, math.ceil((replicas + 1) * weight / 100)
    return weight, max(scale, math.ceil(replicas * weight / 100))


def broken_rule(workload, before, after, *, now, unseen=lambda _: 0):
    """`before` and `after` hold the sets and Services by name."""
    sets = [each for each in before.values() if each.kind.name == "ReplicaSet"]
    if not (sets and strategy_in(workload)):
        return None
    newest, replicas = max(sets, key=revision_of), workload.spec.replicas
    stable = before.get(record_of(newest).get("stable"), newest)
    fields = next(iter(strategy_in(workload).values()))
    main = fields.get("activeService") or fields.get("stableService")

    def selected(objects):
        value = objects[main].spec.selector.get("pod-template-hash") if main else None
        return next((each for each in sets if each.metadata.labels["pod-template-hash"] == value), None)

    def has(owner, count):
        return min(owner.size, owner.status.available_replicas + unseen(owner)) >= count

    def may_return(relieved):
        return has(stable, min(limits_of(workload)[1], relieved.available))

    for was in sets:
        owner = after.get(was.name, evolve(was, spec=evolve(was.spec, replicas=0)))
        routing, weight = stored(was, "traffic"), stored(owner, "traffic").get("weight", 0)
        need = math.ceil(replicas * (100 if selected(before) is was else routing.get("weight", 0)) / 100)
        most_weight, most_size = allowed(workload, was) if was is newest else (0, 0)
        if owner.size < was.size and (owner.size < need or (routing and not routing.get("confirmed"))):
            return f"traffic: {was.name} shrank to {owner.size} under {routing}"
        if owner.size > max(was.size, need, most_size) and was is not stable:
            return f"steps: {was.name} grew to {owner.size}"
        if weight > routing.get("weight", 0) and (
            weight > most_weight or not has(was, max(1, math.ceil(replicas * weight / 100)))
        ):
            return f"traffic: {was.name} got a weight of {weight}"
        if weight < routing.get("weight", 0) and not (
            may_return(was) and (not main or selected(before) is stable)
        ):
            return f"traffic: the weight of {was.name} fell too early"
        if skipped := _skipped_gate(workload, record_of(was), record_of(owner), now):
            return skipped
    if sum(map(holds_traffic, after.values())) > 1:
        return "traffic: two sets hold it"
    source, target = selected(before), selected(after)
    if target is not source and target is stable and source and not may_return(source):
        return "traffic: the main Service went back too early"
    if target not in (source, stable, None) and not (
        target is newest and allowed(workload, newest)[0] == 100 and has(newest, max(1, replicas))
    ):
        return "traffic: the main Service went forward too early"
    return None


def _skipped_gate(workload, before, after, now):
    if (
        not before
        or before.get("done")
        or (after and (after["revision"], after["attempt"]) != (before["revision"], before["attempt"]))
    ):
        return None
    passed = len(after.get("steps", ())) + after.get("done", False) - len(before["steps"])
    if after and passed > 1:
        return "gates: two steps passed at once"
    if not after or not passed or before.get("passed"):
        return None
    ((key, body),) = steps_of(workload)[len(before["steps"]) - 1].items()
    is_over = (
        key == "pause"
        and "duration" in body
        and "since" in before
        and now >= datetime.fromisoformat(before["since"]) + timedelta(seconds=body["duration"])
    )
    return None if is_over or key.startswith("set") else f"gates: a {key} passed by itself"
