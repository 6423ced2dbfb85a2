"""`simulate`: from a caller's objects to their timeline.

Stored objects are taken as they are, and manifests are stored first, as a server would.
"""

from collections.abc import Iterable
from datetime import datetime

from attrs import evolve

from reconcile.model.errors import InvalidInput, expected
from reconcile.model.job_names import name_in_manifest
from reconcile.model.kinds import JOB, Kind
from reconcile.model.objects import Key, Object, Ref
from reconcile.model.policy import DEFAULT, Policy, PolicyChoice
from reconcile.model.snapshot import Workload
from reconcile.planners.policies import checked_choice
from reconcile.simulation.cluster.world import World
from reconcile.simulation.environment import Change, Environment
from reconcile.simulation.inputs.argo import has_workload_ref, is_manifest, with_rollouts
from reconcile.simulation.inputs.inventory import Inventory
from reconcile.simulation.inputs.proposal import Proposal
from reconcile.simulation.runs.families import with_childrens_pods
from reconcile.simulation.runs.loop import OnMoment, Simulation, is_to_run, names_of
from reconcile.simulation.runs.release import ReleaseRun
from reconcile.simulation.runs.workload import WorkloadRun
from reconcile.simulation.timeline import Outcome, Timeline, summed
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.times import read_now

_WORST_FIRST: tuple[Outcome, ...] = "stuck", "rolled back", "paused", "complete"


def simulate(
    source: object,
    changes: Iterable[Change] = (),
    *,
    environment: Environment = Environment(),
    policy: PolicyChoice = DEFAULT,
    now: datetime | None = None,
    kinds: Iterable[Kind] = (),
    on_moment: OnMoment | None = None,
) -> Timeline:
    """Run the workloads, Jobs and releases in `source`, as observed, until nothing more happens.

    If there are changes to make, a workload that has no set yet is first brought up, off the timeline. The
    clock starts at `now`, or else just after the latest time in the objects. `on_moment` is told the
    seconds that have passed, whenever the clock moves.
    """
    script = list(changes)
    for change in script:
        if not isinstance(change, Change):
            raise expected("a reconcile.simulation.Change", change)
    proposal = source if isinstance(source, Proposal) else _read(source, Catalogue(kinds))
    simulation = simulation_of(proposal, environment, policy, now)
    simulation.add(each for _, each in sorted(proposal.after.items()) if _is_chosen(each, proposal))
    if not simulation.runs:
        raise InvalidInput("", "expected a workload to simulate, got none")
    return _as_one(simulation, with_childrens_pods(simulation.run(script, on_moment), simulation))


def simulation_of(
    proposal: Proposal, environment: Environment, policy: PolicyChoice, now: datetime | None
) -> Simulation:
    if not isinstance(environment, Environment):
        raise expected("a reconcile.simulation.Environment", environment)
    start = proposal.latest_time() if now is None else read_now(now)
    start = start.replace(microsecond=0)
    return Simulation(World(proposal, environment, start), checked_choice(policy))


def _is_chosen(observed: Object, proposal: Proposal) -> bool:
    """Jobs always run, since they give back what they take of a quota."""
    is_wanted = proposal.chosen is None or observed.key in proposal.chosen or observed.kind == JOB
    return is_wanted and is_to_run(observed, proposal.inventory.catalogue)


def _read(source: object, catalogue: Catalogue) -> Proposal:
    inventory = Inventory(catalogue)
    inventory.add(source)
    objects = inventory.objects()
    rollouts = inventory.rollouts
    # Beside a workload, an Argo Rollout is just another object, unless it stands for that very workload.
    if any(isinstance(each, Workload) for each in objects.values()):
        rollouts = [
            (each, origin) for each, origin in rollouts if is_manifest(each) and has_workload_ref(each)
        ]
    return Proposal(inventory, with_rollouts(objects, rollouts))


def _as_one(simulation: Simulation, timelines: dict[Key, Timeline]) -> Timeline:
    """That of the only workload, or else the sum of all."""
    runs = simulation.runs
    parts = tuple((_names_in_timeline(runs[key].ref), each) for key, each in timelines.items())
    of_workloads = [each for key, each in timelines.items() if isinstance(runs[key], WorkloadRun)]
    of_releases = [each for key, each in timelines.items() if isinstance(runs[key], ReleaseRun)]
    if len(of_workloads) == 1 and not of_releases:
        return evolve(of_workloads[0], parts=parts)
    # A release that waits is as its children are, and is stuck in its own right only if they are all done.
    of_others = [each for key, each in timelines.items() if not isinstance(runs[key], ReleaseRun)]
    deciding = [each for each in of_others if each.outcome != "complete"] or timelines.values()
    return Timeline(
        outcome=min((each.outcome for each in deciding), key=_WORST_FIRST.index),
        reason="; ".join(f"{names[0]}: {each.reason}" for names, each in parts if each.reason),
        waiting=tuple(wait for each in timelines.values() for wait in each.waiting),
        duration=max(each.duration for each in timelines.values()),
        frames=summed(simulation.world.frames),
        final=parts[0][1].final,
        parts=parts,
    )


def _names_in_timeline(ref: Ref) -> tuple[str, ...]:
    """A release's Job also goes by the name in its manifest."""
    if ref.kind == JOB:
        return (*names_of(ref), name_in_manifest(ref.name))
    return names_of(ref)


def with_deployer(policy: Policy) -> Policy:
    """Whatever the policy, somebody must carry a DeploymentConfig's rollout out."""
    return evolve(policy, deployer="planner", deployer_image="deployer")
