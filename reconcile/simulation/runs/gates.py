"""The rest of the world of a canary or blue-green rollout: its Services, and who answers its gates."""

from datetime import datetime, timedelta

from reconcile import waits
from reconcile.applying import as_stored
from reconcile.model.deployment import Deployment
from reconcile.model.kinds import SERVICE
from reconcile.model.objects import Metadata
from reconcile.model.plan import Plan
from reconcile.model.services import Service
from reconcile.model.strategy import Gate, is_answered_by_parent
from reconcile.planners.deployment.progressive.operations import answer
from reconcile.rules.context import Context
from reconcile.simulation.cluster.sets import SimulatedCluster
from reconcile.simulation.cluster.world import World
from reconcile.simulation.environment import Environment


class GateClock:
    """A gate is answered `gate_seconds` after it was first seen."""

    def __init__(self) -> None:
        self._first_seen: dict[str, datetime] = {}

    def answer_time(self, gate: Gate, environment: Environment, now: datetime) -> datetime | None:
        if environment.gate_seconds is None:
            return None
        return self._first_seen.setdefault(gate.id, now) + timedelta(seconds=environment.gate_seconds)


def is_told_to_fail(gate: Gate, environment: Environment) -> bool:
    return gate.step in environment.failing_gates and gate.kind != "pause"


def told_to_fail(gate: Gate) -> str:
    return f"the simulation was told that its {gate.kind} fails"


class GateAnswerer:
    def __init__(self, world: World, cluster: SimulatedCluster) -> None:
        self._world = world
        self._cluster = cluster
        self._clock = GateClock()

    def respond(self, workload: Deployment, plan: Plan, context: Context) -> Plan | None:
        """Return the first answer that is due. If no Service was given, make up those that it needs."""
        for wait in plan.waiting:
            if isinstance(wait, waits.ServiceMissing) and self._world.invents_services:
                metadata = Metadata(name=wait.name, namespace=workload.metadata.namespace)
                self._cluster.put(as_stored(Service(kind=SERVICE, metadata=metadata), context.now))
        environment = self._cluster.environment
        for gate in plan.gates:
            due = self._clock.answer_time(gate, environment, context.now)
            if due is None or is_answered_by_parent(gate, workload):
                continue
            fails = is_told_to_fail(gate, environment)
            is_awaited = waits.AtGate(gate.id, gate.kind) in plan.waiting and gate.until is None
            if not (fails or is_awaited):
                continue
            if due <= context.now:
                return answer(workload, context, gate.id, passed=not fails, detail=told_to_fail(gate))
            self._cluster.agenda.add(due)
        return None
