"""The rest of the world of a staged rollout: its Services, and whoever answers its gates."""

from datetime import datetime, timedelta

from reconcile import waits
from reconcile.applying import as_stored
from reconcile.model.deployment import Deployment
from reconcile.model.kinds import SERVICE
from reconcile.model.objects import Metadata
from reconcile.model.plan import Plan
from reconcile.model.services import Service
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment.planner import observe
from reconcile.planners.deployment.progressive import operations as progressive
from reconcile.planners.deployment.progressive.status import promotion_of
from reconcile.rules.context import Context
from reconcile.simulation.cluster import SimulatedCluster


class GateAnswerer:
    def __init__(self, cluster: SimulatedCluster) -> None:
        self._cluster = cluster
        self._first_seen: dict[str, datetime] = {}

    def respond(self, workload: Deployment, plan: Plan, context: Context) -> Plan | None:
        """Make up missing Services, and return the first answer that is due."""
        for wait in plan.waiting:
            if isinstance(wait, waits.ServiceMissing):
                metadata = Metadata(name=wait.name, namespace=workload.metadata.namespace)
                self._cluster.put(as_stored(Service(kind=SERVICE, metadata=metadata), context.now))
        environment = self._cluster.environment
        for gate in plan.gates if environment.gate_seconds is not None else ():
            fails = gate.step in environment.failing_gates and gate.kind != "pause"
            is_awaited = waits.AtGate(gate.id, gate.kind) in plan.waiting and gate.until is None
            due = self._first_seen.setdefault(gate.id, context.now) + timedelta(
                seconds=environment.gate_seconds or 0
            )
            if (fails or is_awaited) and due > context.now:
                self._cluster.agenda.add(due)
            elif fails or is_awaited:
                detail = f"the simulation was told that its {gate.kind} fails"
                return progressive.answer(
                    observe(workload, context)[0], gate.id, passed=not fails, detail=detail
                )
        return None


def stage_of(workload: Workload, plan: Plan | None) -> str:
    promoted = promotion_of(workload.status.conditions)
    if promoted is None or promoted.reason == "Stable":
        return ""
    gates = [wait.kind for wait in plan.waiting if isinstance(wait, waits.AtGate)] if plan else []
    return ": ".join([(promoted.message or "").partition(":")[0], *gates])
