"""What a rollout has stored, and what its steps allow. It reads the JSON, and none of the engine."""

import json
import math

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
    strategy = strategy_in(workload)
    return "blueGreen" not in strategy and "trafficRouting" not in strategy.get("canary", {})


def is_unreadable(workload):
    return {"setWeight": 101} in strategy_in(workload).get("canary", {}).get("steps", ())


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
    if record.get("aborted"):
        return 0, 0
    if not record or record.get("done") or not strategy_in(workload):
        return 100, replicas
    for step in steps_of(workload)[: len(record.get("steps", ()))]:
        weight = step.get("setWeight", weight)
        if body := step.get("setCanaryScale"):
            scale = body.get("replicas", math.ceil(replicas * body.get("weight", 0) / 100))
    if is_in_place(workload):
        return weight, math.ceil((replicas + 1) * weight / 100)
    return weight, max(scale, math.ceil(replicas * weight / 100))
