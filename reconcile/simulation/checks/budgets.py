"""Watching a namespace's PodDisruptionBudgets through a simulation.

A budget counts the ready pods that it selects, whoever owns them. Kubernetes holds only evictions to it, so
it stops no rollout: it says how few pods their owner can bear.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import attrs

from reconcile.model.constraints import DisruptionBudget
from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.frozen import Labels
from reconcile.model.objects import Key, Object
from reconcile.model.pods import Pod
from reconcile.model.sets import PodSet
from reconcile.model.snapshot import Workload
from reconcile.rules.limits import rounded_up
from reconcile.simulation.cluster.sets import is_healthy
from reconcile.simulation.cluster.world import Run, by_namespace
from reconcile.simulation.runs.loop import Simulation
from reconcile.simulation.runs.workload import WorkloadRun


@attrs.define
class _Tally:
    budget: DisruptionBudget
    # The count of its ready pods after each change of it, with the workload that made the change.
    history: list[tuple[int, Key | None]] = attrs.Factory(lambda: [(0, None)])
    # Whose pods it selects, and how many belong to no workload that we know.
    owners: set[Key] = attrs.Factory(set)
    strays: int = 0
    # What each workload has gained since the start, and those that have had fewer than at the start.
    gains: Counter[Key] = attrs.Factory(Counter)
    losers: set[Key] = attrs.Factory(set)


class ReadinessLog:
    """Each change of a pod's readiness. It is judged at the end, since a release may bring a budget."""

    def __init__(self, simulation: Simulation) -> None:
        self._index = simulation.world.index
        self._at_the_start = by_namespace(self._index.objects.values())
        self._changes: dict[str, list[tuple[Key, Labels, int]]] = defaultdict(list)
        for run in simulation.runs.values():
            self._watch(run)
        simulation.on_run = self._watch

    def breaches(self) -> Iterator[tuple[Key, str]]:
        at_the_end = by_namespace(self._index.objects.values())
        for namespace, changes in self._changes.items():
            objects = {each.key: each for each in self._at_the_start[namespace]}
            objects |= {
                each.key: each for each in at_the_end[namespace] if isinstance(each, DisruptionBudget)
            }
            if not any(isinstance(each, DisruptionBudget) for each in objects.values()):
                continue
            budgets = _Budgets(list(objects.values()))
            for change in changes:
                budgets.note(*change)
            yield from budgets.breaches(self._index.objects)

    def _watch(self, run: Run) -> None:
        if isinstance(run, WorkloadRun):
            changes = self._changes[run.ref.namespace]
            run.cluster.on_readiness = lambda labels, step: changes.append((run.ref.key, labels, step))


class _Budgets:
    def __init__(self, objects: Sequence[Object]) -> None:
        """`objects` are those of one namespace, as the simulation begins."""
        self._tallies = [_Tally(each) for each in objects if isinstance(each, DisruptionBudget)]
        # Each under one label that it asks for, or under None, so that no pod is held against all of them.
        self._filed: dict[tuple[str, str] | None, list[_Tally]] = defaultdict(list)
        selectors = [(each, each.budget.spec.selector) for each in self._tallies]
        uses = Counter(
            pair for _, selector in selectors if selector for pair in selector.match_labels.items()
        )
        for tally, selector in selectors:
            if selector is not None:
                rarest_label = min(selector.match_labels.items(), key=uses.__getitem__, default=None)
                self._filed[rarest_label].append(tally)
        self._count(objects)

    def _count(self, objects: Sequence[Object]) -> None:
        for labels, owner, pods, ready in _groups_of_pods(objects):
            for tally in self._selecting(labels):
                tally.history = [(tally.history[0][0] + ready, None)]
                if owner:
                    tally.owners.add(owner)
                else:
                    tally.strays += pods

    def note(self, workload: Key, labels: Labels, step: int) -> None:
        for tally in self._selecting(labels):
            tally.history.append((tally.history[-1][0] + step, workload))
            tally.owners.add(workload)
            tally.gains[workload] += step
            if tally.gains[workload] < 0:
                tally.losers.add(workload)

    def breaches(self, objects: Mapping[Key, Object]) -> Iterator[tuple[Key, str]]:
        """Each with a workload that is to blame. `objects` are as the simulation has left them."""
        for tally in self._tallies:
            owners = map(objects.get, tally.owners)  # A release may have deleted one.
            sizes = [each.spec.replicas for each in owners if isinstance(each, Workload)]
            needed = _needed(tally.budget, sum(sizes) + tally.strays)
            if falls := list(_falls_below(needed, tally.history)):
                lowest = min(count for count, _ in falls)
                message = (
                    f"{lowest} would be ready, and the PodDisruptionBudget {tally.budget.name} needs {needed}"
                )
                yield from ((key, message) for key in tally.losers or {key for _, key in falls if key})

    def _selecting(self, labels: Labels) -> Iterator[_Tally]:
        for heading in (None, *labels.items()):
            for tally in self._filed.get(heading, ()):
                if tally.budget.spec.selector and tally.budget.spec.selector.matches(labels):
                    yield tally


def _needed(budget: DisruptionBudget, expected_pods: int) -> int:
    if budget.spec.max_unavailable is not None:
        return expected_pods - rounded_up(budget.spec.max_unavailable, expected_pods)
    return rounded_up(budget.spec.min_available or 0, expected_pods)


def _falls_below(needed: int, history: list[tuple[int, Key | None]]) -> Iterator[tuple[int, Key | None]]:
    """One that was short from the start is breached only by a fall below where it began, until it is met."""
    least = min(needed, history[0][0])
    for (before, _), (count, workload) in pairwise(history):
        least = needed if before >= needed else least
        if count < min(before, least):
            yield count, workload


def _groups_of_pods(objects: Sequence[Object]) -> Iterator[tuple[Labels, Key | None, int, int]]:
    """Their labels, their workload, how many they are and how many are ready.

    A set stands in for pods that were not given, and a workload for its sets.
    """
    by_uid = {each.metadata.uid: each for each in objects}
    parents = {each.metadata.controller.uid for each in objects if each.metadata.controller}

    def workload_of(observed: Object) -> Key | None:
        for _ in ("its set", "that set's workload"):
            controller = observed.metadata.controller
            if controller and controller.uid in by_uid and not isinstance(observed, Workload):
                observed = by_uid[controller.uid]
        return observed.key if isinstance(observed, Workload) else None

    for each in objects:
        if isinstance(each, Pod) and not (each.status.ended or each.metadata.deletion_timestamp):
            yield each.metadata.labels, workload_of(each), 1, is_healthy(each)
        elif isinstance(each, PodSet | Deployment | DeploymentConfig) and each.metadata.uid not in parents:
            ready = max(each.status.ready_replicas or 0, each.status.available_replicas or 0)
            if each.status.replicas:
                yield each.spec.template.metadata.labels, workload_of(each), each.status.replicas, ready
