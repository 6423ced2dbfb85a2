"""The rest of the world of a canary or blue-green rollout: its Services, and whoever answers its gates."""

from datetime import datetime, timedelta

from reconcile import waits
from reconcile.applying import as_stored
from reconcile.model.deployment import Deployment
from reconcile.model.kinds import SERVICE
from reconcile.model.objects import Metadata
from reconcile.model.plan import Plan
from reconcile.model.services import Service
from reconcile.model.snapshot import Workload
from reconcile.planners.deployment.progressive.operations import answer, step_in_words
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
        if environment.gate_seconds is None:
            return None
        for gate in plan.gates:
            due = self._first_seen.setdefault(gate.id, context.now) + timedelta(
                seconds=environment.gate_seconds
            )
            fails = gate.step in environment.failing_gates and gate.kind != "pause"
            is_awaited = waits.AtGate(gate.id, gate.kind) in plan.waiting and gate.until is None
            if not (fails or is_awaited):
                continue
            if due <= context.now:
                detail = f"the simulation was told that its {gate.kind} fails"
                return answer(workload, context, gate.id, passed=not fails, detail=detail)
            self._cluster.agenda.add(due)
        return None


def step_of(workload: Workload, plan: Plan | None) -> str:
    """Where the rollout stands, and the gates that it waits at, such as "step 2 of 4, weight 20: pause"."""
    step = step_in_words(workload)
    gates = [wait.kind for wait in plan.waiting if isinstance(wait, waits.AtGate)] if plan and step else []
    return ": ".join([step, *gates])
