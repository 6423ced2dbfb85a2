"""`check`: what applying manifests to a cluster would do.

All the workloads and releases that would change, and the new Jobs, run at once from their live state. Each is
rolled as by the controller that will really roll it, and its timeline is then searched for findings.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import TypeAlias

import attrs

from reconcile.model.annotations import PAUSE
from reconcile.model.deployment import Deployment
from reconcile.model.deploymentconfig import DeploymentConfig
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import JOB, Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.openshift_machineset import IGNORE, REPLACE_BEFORE, STRATEGY, OpenShiftMachineSet
from reconcile.model.policy import DEFAULT, POLICY, UPSTREAM, Policy, PolicyChoice
from reconcile.model.snapshot import Workload
from reconcile.model.templates import Difference
from reconcile.simulation.checks.budgets import ReadinessLog
from reconcile.simulation.checks.findings import Finding, deletion, outage, stuck, with_waivers
from reconcile.simulation.checks.parents import (
    changing_parents,
    replicas_among,
    require_running_children,
    settings_of_parent,
)
from reconcile.simulation.cluster.world import World
from reconcile.simulation.environment import Environment
from reconcile.simulation.inputs.inventory import UNRENDERED_KINDS, Inventory
from reconcile.simulation.inputs.proposal import Proposal
from reconcile.simulation.runs.families import descendants_by_parent, with_childrens_pods
from reconcile.simulation.runs.loop import OnMoment
from reconcile.simulation.simulating import simulation_of, with_deployer
from reconcile.simulation.timeline import Timeline
from reconcile.waits import listed
from reconcile.wire.converter import unstructure
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.kinds.jobs import job_of
from reconcile.wire.kinds.table import is_declared
from reconcile.wire.templates.equality import differences
from reconcile.wire.templates.stored import stored_template

# A workload before the change, when an OpenShift MachineSet may not have opted in yet.
_Live: TypeAlias = Workload | OpenShiftMachineSet

_OURS = with_deployer(DEFAULT)
_UPSTREAMS = with_deployer(UPSTREAM)
UNRENDERED = "says how to make manifests, and is none: render it first, and check the output"
_PRUNED = Difference("the object", '"live"', None)

# The annotations whose change can start a rollout, or move one on.
_STEERING = (POLICY, STRATEGY, PAUSE, REPLACE_BEFORE, IGNORE)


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
    policy: PolicyChoice | None = None,
    now: datetime | None = None,
    kinds: Iterable[Kind] = (),
    prune: bool = False,
    on_moment: OnMoment | None = None,
) -> tuple[Verdict, ...]:
    """Simulate all that the manifests in `source` would change, among the live objects in it."""
    proposal = source if isinstance(source, Proposal) else _read(source, Catalogue(kinds))
    namespaces = _namespaces_to_compare(proposal)
    if prune:
        proposal.prune(namespaces)
    if policy is None:
        policy = _real_controller
    simulation = simulation_of(proposal, environment, policy, now)
    world = simulation.world
    subjects: list[Object] = [each for each in proposal.workloads if _changes(each, world)]
    parents = list(changing_parents(proposal))
    require_running_children(parents, proposal)
    subjects += parents
    subjects += [each for each in _unfinished_jobs(proposal) if each.key not in proposal.before]
    subjects = [each for each in subjects if proposal.inventory.namespace in (None, each.metadata.namespace)]
    simulation.add(subjects)
    readiness = ReadinessLog(simulation)
    timelines = with_childrens_pods(simulation.run(on_moment=on_moment), simulation)
    breaches: dict[Key, list[Finding]] = defaultdict(list)
    for key, message in readiness.breaches():
        breaches[key].append(Finding("budget", message))
    descendants = descendants_by_parent(simulation)
    return tuple(
        _verdict_on_release(each, descendants[each.key], timelines, breaches, world)
        if world.catalogue.is_parent(each.kind)
        else _verdict(each, timelines[each.key], breaches[each.key], world)
        for each in subjects
        if each.key in timelines  # A release may have deleted it.
    )


def _read(source: object, catalogue: Catalogue) -> Proposal:
    inventory = Inventory(catalogue)
    inventory.add(source)
    return Proposal(inventory, inventory.objects())


def _unfinished_jobs(proposal: Proposal) -> list[Object]:
    jobs = [each for _, each in sorted(proposal.after.items()) if each.kind == JOB]
    return [each for each in jobs if not job_of(each).has_ended]


def _namespaces_to_compare(proposal: Proposal) -> set[str]:
    """Those that have a manifest. Comparing nothing must never pass."""
    inventory = proposal.inventory
    for manifests in inventory.manifests.values():
        for (kind, name), manifest in manifests.items():
            if kind in UNRENDERED_KINDS:
                raise InvalidInput("", UNRENDERED, f"{kind} {name}".strip(), manifest.origin)
    planned = [*proposal.workloads, *proposal.parents]
    of_workloads = {each.metadata.namespace for each in planned if inventory.manifest_of(each)}
    namespaces = of_workloads or {
        name or "default" for name, manifests in inventory.manifests.items() if manifests
    }
    if not namespaces:
        raise InvalidInput("", "there is no manifest to compare, only live objects: did the render fail?")
    if inventory.namespace is None:
        return namespaces
    if inventory.namespace not in namespaces:
        raise InvalidInput(
            "", f"no manifest is for {inventory.namespace}, only for {listed(sorted(namespaces))}"
        )
    return {inventory.namespace}


def _real_controller(workload: Workload) -> Policy:
    is_ours = is_declared(workload) or isinstance(workload, OpenShiftMachineSet)
    if is_ours or POLICY in workload.metadata.annotations:
        return _OURS
    return _UPSTREAMS


def _changes(after: Workload, world: World) -> bool:
    before = world.proposal.before.get(after.key)
    autoscaler = world.autoscaler_of(after)
    if not isinstance(before, _Live):
        return True
    if autoscaler and autoscaler.bounded(after.spec.replicas) != after.spec.replicas:
        return any(world.proposal.inventory.manifest_of(each) for each in (autoscaler, after))
    return before is not after and _settings(before) != _settings(after)


def _verdict(after: Object, timeline: Timeline, breaches: list[Finding], world: World) -> Verdict:
    before = world.proposal.before.get(after.key)
    ended = world.index.objects.get(after.key)
    is_pruned = world.proposal.is_pruned(after)
    findings = [] if is_pruned else list(stuck(timeline))
    findings += breaches
    changes: Iterable[Difference] = ()
    if isinstance(before, _Live) and isinstance(after, Workload):
        manifest = world.proposal.inventory.manifest_of(after)
        is_asked = manifest is None or manifest.has_replicas or after.spec.replicas >= before.spec.replicas
        findings += outage(timeline, is_expected=_recreates(before) or (is_asked and not after.spec.replicas))
        if not is_asked:
            sizes = f"from {before.spec.replicas} to {after.spec.replicas}"
            findings.append(Finding("shrinks", f"replicas would fall {sizes}, since the manifest has none"))
        if is_pruned:
            changes = [_PRUNED]
        else:
            changes = differences(_settings(before), _settings(after), "")
    return Verdict(
        workload=after.ref,
        findings=with_waivers(after, findings),
        changes=_from_the_top(changes),
        replicas_before=before.spec.replicas if isinstance(before, _Live) else None,
        replicas_after=ended.spec.replicas if isinstance(ended, Workload) else job_of(after).pods_at_once,
        timeline=timeline,
    )


def _verdict_on_release(
    parent: Object,
    children: list[Key],
    timelines: dict[Key, Timeline],
    breaches: dict[Key, list[Finding]],
    world: World,
) -> Verdict:
    before = world.proposal.before
    after = world.index.objects
    findings = list(stuck(timelines[parent.key]))
    for key in children:
        live = before.get(key)
        ended = after.get(key)
        of_child = list(breaches[key])
        if isinstance(live, _Live) and isinstance(ended, Workload) and key in timelines:
            of_child += outage(timelines[key], is_expected=_recreates(live) or not ended.spec.replicas)
        elif isinstance(live, _Live) and ended is None:
            of_child += deletion(live)
        findings += [attrs.evolve(each, message=f"{key[1]}: {each.message}") for each in of_child]
    is_new = parent.key not in before
    changes: Iterable[Difference] = ()
    if not is_new:
        changes = differences(settings_of_parent(before[parent.key]), settings_of_parent(parent), "")
    return Verdict(
        workload=parent.ref,
        findings=with_waivers(parent, findings),
        changes=_from_the_top(changes),
        replicas_before=None if is_new else replicas_among(children, before),
        replicas_after=replicas_among(children, after),
        timeline=timelines[parent.key],
    )


def _from_the_top(changes: Iterable[Difference]) -> tuple[Difference, ...]:
    return tuple(attrs.evolve(each, path=each.path.removeprefix(".")) for each in changes)


def _recreates(workload: _Live) -> bool:
    return isinstance(workload, Deployment | DeploymentConfig) and workload.spec.strategy.type == "Recreate"


def _settings(workload: _Live) -> Json:
    spec = unstructure(workload.spec)
    annotations = workload.metadata.annotations
    if isinstance(workload, Deployment | DeploymentConfig):
        spec["template"] = stored_template(workload)
    return {
        "metadata": {"annotations": {key: annotations[key] for key in _STEERING if key in annotations}},
        "spec": spec,
    }
