"""`check`: what applying manifests to a cluster would do.

Each workload that would change is simulated from its live state, and the timeline is searched for findings.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Literal, TypeAlias

import attrs

from reconcile import waits
from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import expected
from reconcile.model.frozen import Json
from reconcile.model.index import Index
from reconcile.model.kinds import DISRUPTION_BUDGET, Kind
from reconcile.model.objects import Ref
from reconcile.model.openshift_machineset import IGNORE, PAUSE, REPLACE_BEFORE, STRATEGY, OpenShiftMachineSet
from reconcile.model.policy import DEFAULT, POLICY, PolicyChoice
from reconcile.model.quotas_and_pdbs import DisruptionBudget
from reconcile.model.selectors import Selector
from reconcile.model.snapshot import Snapshot, Workload, index_of
from reconcile.model.templates import Difference
from reconcile.planners.policies import checked_choice
from reconcile.rules.limits import rounded_up
from reconcile.simulation.environment import Environment
from reconcile.simulation.setup import Simulator
from reconcile.simulation.timeline import Timeline, causes_of
from reconcile.wire.converter import unstructure
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import Loader
from reconcile.wire.templates.equality import differences
from reconcile.wire.templates.stored import stored_template

# A workload before the change, when an OpenShift MachineSet may not have opted in yet.
_Live: TypeAlias = Workload | OpenShiftMachineSet
FindingKind: TypeAlias = Literal["stuck", "budget", "outage"]

# The annotations whose change can start a rollout, or move one on.
_STEERING = (POLICY, STRATEGY, PAUSE, REPLACE_BEFORE, IGNORE)


@attrs.frozen
class Finding:
    """Something that a change would do, and that its author may not want."""

    kind: FindingKind
    message: str


@attrs.frozen(kw_only=True)
class Verdict:
    """What would become of one workload. One that is new has no `changes`, and no size before."""

    workload: Ref
    findings: tuple[Finding, ...]
    changes: tuple[Difference, ...]
    replicas_before: int | None
    replicas_after: int
    timeline: Timeline


def check(
    source: object,
    *,
    environment: Environment = Environment(),
    policy: PolicyChoice = DEFAULT,
    now: datetime | None = None,
    kinds: Iterable[Kind] = (),
) -> tuple[Verdict, ...]:
    """Simulate each workload that the manifests in `source` would change, among the live objects in it."""
    if not isinstance(environment, Environment):
        raise expected("a reconcile.simulation.Environment", environment)
    loader = Loader(Catalogue(kinds))
    loader.add(source)
    snapshot = loader.snapshot()
    simulator = Simulator(snapshot, environment, checked_choice(policy), now, loader.catalogue)
    verdicts = tuple(judge(*pair, snapshot, simulator) for pair in changing(loader, snapshot.workloads))
    simulator.require_failing_gates()
    return verdicts


def changing(loader: Loader, workloads: Iterable[Workload]) -> Iterator[tuple[_Live | None, Workload]]:
    """Each workload that would change, as it is and as it would be."""
    live = loader.live_objects()
    for after in workloads:
        before = live.get(after.key)
        if not isinstance(before, _Live):
            yield None, after
        elif before is not after and _settings(before) != _settings(after):
            yield before, after


def judge(before: _Live | None, after: Workload, snapshot: Snapshot, simulator: Simulator) -> Verdict:
    timeline = simulator.run(after)
    changes = differences(_settings(before), _settings(after), "") if before else ()
    return Verdict(
        workload=after.ref,
        findings=tuple(_findings(before or after, after, timeline, snapshot)),
        changes=tuple(attrs.evolve(each, path=each.path.removeprefix(".")) for each in changes),
        replicas_before=before.spec.replicas if before else None,
        replicas_after=after.spec.replicas,
        timeline=timeline,
    )


def _settings(workload: _Live) -> Json:
    spec, annotations = unstructure(workload.spec), workload.metadata.annotations
    if isinstance(workload, Deployment | DeploymentConfig):
        spec["template"] = stored_template(workload)
    return {
        "metadata": {"annotations": {key: annotations[key] for key in _STEERING if key in annotations}},
        "spec": spec,
    }


def _findings(before: _Live, after: Workload, timeline: Timeline, snapshot: Snapshot) -> Iterator[Finding]:
    first, lowest = timeline.frames[0].available, timeline.lowest_available
    # A pause holds nothing back where there is nothing to roll out.
    only_rests = {type(each) for each in timeline.waiting} == {waits.Paused} and not timeline.frames[-1].old
    if timeline.outcome == "rolled back":
        yield Finding("stuck", f"it would be rolled back: {timeline.reason}")
    elif timeline.outcome == "stuck" and not only_rests:
        yield Finding("stuck", "; ".join(causes_of(timeline)))
    if lowest == first:
        return
    for budget in _budgets_of(before, after, index_of(snapshot)):
        if lowest < (needed := _needed_from(after, budget, snapshot)):
            message = f"{lowest} would be available, and the PodDisruptionBudget {budget.name} needs {needed}"
            yield Finding("budget", message)
    if not lowest:
        yield Finding("outage", f"availability would fall from {first} to 0")


def _budgets_of(before: _Live, after: Workload, index: Index) -> list[DisruptionBudget]:
    nearby = index.selected(DisruptionBudget, DISRUPTION_BUDGET, after.metadata.namespace, Selector())
    return [each for each in nearby if _selects(each, before) or _selects(each, after)]


def _selects(budget: DisruptionBudget, workload: _Live) -> bool:
    selector, is_nearby = budget.spec.selector, workload.metadata.namespace == budget.metadata.namespace
    if selector is None or not is_nearby or not isinstance(workload, Deployment | DeploymentConfig):
        return False
    return selector.matches(workload.spec.template.metadata.labels)


def _needed_from(workload: Workload, budget: DisruptionBudget, snapshot: Snapshot) -> int:
    """What the budget needs, less what the other workloads that it covers have available."""
    others = [each for each in snapshot.workloads if each is not workload and _selects(budget, each)]
    total, spec = sum(each.spec.replicas for each in (workload, *others)), budget.spec
    if spec.max_unavailable is not None:
        needed = total - rounded_up(spec.max_unavailable, total)
    else:
        needed = rounded_up(spec.min_available or 0, total)
    return needed - sum(min(each.status.available_replicas or 0, each.spec.replicas) for each in others)
