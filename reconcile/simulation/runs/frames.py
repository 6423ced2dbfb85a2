"""A frame of one workload: its members as they are in the model cluster, and where users' requests go."""

from fractions import Fraction

from reconcile import waits
from reconcile.model.plan import Plan
from reconcile.model.snapshot import Workload
from reconcile.planners import planner_of
from reconcile.planners.deployment.progressive.operations import LiveTraffic, live_traffic, step_in_words
from reconcile.rules.context import Context
from reconcile.simulation.cluster.sets import SimulatedCluster
from reconcile.simulation.timeline import Frame


class FrameRecorder:
    def __init__(self, cluster: SimulatedCluster) -> None:
        self._cluster = cluster
        # What one member of each set requests, by the set's uid.
        self._requests: dict[str, tuple[int, int]] = {}

    def frame(self, at: int, workload: Workload, context: Context, last_plan: Plan) -> Frame:
        cluster = self._cluster
        sets, current, limits = planner_of(workload).overview(workload, context)
        unready = terminating = cpu = memory = 0
        # The available members of each set.
        old: dict[str, int] = {}
        new: dict[str, int] = {}
        for any_set in sets:
            counts = outdated = cluster.counts(any_set, cluster.members_of(any_set))
            if any_set is current:
                outdated_members = cluster.members.outdated_in(any_set, cluster.index, cluster.now)
                outdated = cluster.counts(any_set, outdated_members)
            if any_set.metadata.uid not in self._requests:
                self._requests[any_set.metadata.uid] = cluster.members.requests_of(any_set)
            each_cpu, each_memory = self._requests[any_set.metadata.uid]
            old[any_set.name] = outdated.available
            new[any_set.name] = counts.available - outdated.available
            unready += counts.live - counts.available
            terminating += counts.terminating
            cpu += each_cpu * (counts.live + counts.terminating)
            memory += each_memory * (counts.live + counts.terminating)
        serving, new_traffic = _served(old, new, live_traffic(workload, context))
        return Frame(
            at=at,
            old=sum(old.values()),
            new=sum(new.values()),
            unready=unready,
            terminating=terminating,
            cap=limits.cap,
            floor=limits.floor,
            cpu=cpu,
            memory=memory,
            sizes=tuple((each.name, each.size) for each in sets),
            step=_step_of(workload, context, last_plan),
            serving=serving,
            new_traffic=new_traffic,
        )


def _served(old: dict[str, int], new: dict[str, int], traffic: LiveTraffic | None) -> tuple[int, int]:
    """The available pods that requests reach, and the percentage of the requests that goes to new ones."""
    if traffic is None:  # They spread evenly over all pods.
        new_pods = sum(new.values())
        available = sum(old.values()) + new_pods
        return available, round(100 * new_pods / max(available, 1))
    reached: set[str] = set()
    new_traffic = Fraction(0)
    for share, names in ((traffic.weight, traffic.weighted), (100 - traffic.weight, traffic.selected)):
        available = sum(old[name] + new[name] for name in names)
        if share and available:
            reached.update(names)
            new_traffic += share * sum(new[name] for name in names) / available
    return sum(old[name] + new[name] for name in reached), round(new_traffic)


def _step_of(workload: Workload, context: Context, plan: Plan) -> str:
    """Where the rollout stands, and the gates that it waits at, such as "step 2 of 4, weight 20: pause"."""
    step = step_in_words(workload, context)
    gates = []
    if step:
        gates = [wait.kind for wait in plan.waiting if isinstance(wait, waits.AtGate)]
    return ": ".join([step, *gates])
