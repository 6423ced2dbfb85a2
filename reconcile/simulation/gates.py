"""The rest of the world of a canary or blue-green rollout: its Services, and who answers its gates."""

from datetime import datetime, timedelta

from reconcile import waits
from reconcile.applying import as_stored
from reconcile.model.deployment import Deployment
from reconcile.model.kinds import SERVICE
from reconcile.model.objects import Metadata
from reconcile.model.plan import Plan
from reconcile.model.services import Service
from reconcile.model.strategy import is_answered_by_parent
from reconcile.planners.deployment.progressive.operations import answer
from reconcile.rules.context import Context
from reconcile.simulation.cluster import SimulatedCluster
from reconcile.simulation.scene import Scene


class GateAnswerer:
    def __init__(self, scene: Scene, cluster: SimulatedCluster) -> None:
        self._scene, self._cluster = scene, cluster
        self._first_seen: dict[str, datetime] = {}

    def respond(self, workload: Deployment, plan: Plan, context: Context) -> Plan | None:
        """Return the first answer that is due. If no Service was given, make up those that it needs."""
        for wait in plan.waiting:
            if isinstance(wait, waits.ServiceMissing) and self._scene.invents_services:
                metadata = Metadata(name=wait.name, namespace=workload.metadata.namespace)
                self._cluster.put(as_stored(Service(kind=SERVICE, metadata=metadata), context.now))
        environment = self._cluster.environment
        if environment.gate_seconds is None:
            return None
        for gate in plan.gates:
            first_seen = self._first_seen.setdefault(gate.id, context.now)
            due = first_seen + timedelta(seconds=environment.gate_seconds)
            if is_answered_by_parent(gate, workload):
                continue
            fails = gate.step in environment.failing_gates and gate.kind != "pause"
            is_awaited = waits.AtGate(gate.id, gate.kind) in plan.waiting and gate.until is None
            if not (fails or is_awaited):
                continue
            if due <= context.now:
                detail = f"the simulation was told that its {gate.kind} fails"
                return answer(workload, context, gate.id, passed=not fails, detail=detail)
            self._cluster.agenda.add(due)
        return None
