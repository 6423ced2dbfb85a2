"""`plan`, `simulate`, `check` and `convert`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import attrs

from reconcile import simulation
from reconcile.cli.files import display_name, files_in, loaded, read_bytes
from reconcile.cli.notes import note_on_missing_pods
from reconcile.cli.terminal import complain, say, show_progress
from reconcile.cli.unchecked import caveats, unchecked
from reconcile.cli.verdicts import FORMATS, CheckReport
from reconcile.model.errors import InvalidInput, errors_name_file
from reconcile.model.frozen import Json
from reconcile.model.kinds import DEPLOYMENT_CONFIG
from reconcile.model.objects import Object
from reconcile.model.policy import DEFAULT, UPSTREAM, Policy
from reconcile.model.snapshot import Snapshot, Workload, index_of, planned_in
from reconcile.openshift import to_deployment
from reconcile.planners.policies import overridden
from reconcile.planning import plan_object
from reconcile.simulation import Change, Environment, Timeline, draw
from reconcile.simulation.checks.verdicts import UNRENDERED
from reconcile.simulation.inputs.inventory import Inventory
from reconcile.simulation.inputs.proposal import Proposal
from reconcile.simulation.runs.workload import MEMBERS
from reconcile.simulation.simulating import with_deployer
from reconcile.simulation.timeline import parts_by_name
from reconcile.waits import listed
from reconcile.wire.dumping import dump, write_ref
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import Loader
from reconcile.wire.objects import describe
from reconcile.wire.sources.clients import plain_dict
from reconcile.wire.sources.items import Items
from reconcile.wire.sources.text import parse_text


def plan(arguments: Namespace) -> None:
    catalogue = Catalogue(arguments.kind)
    with loaded(arguments.files, Loader(catalogue, namespace=arguments.namespace)) as snapshot:
        now = arguments.now or datetime.now(UTC)
        index = index_of(snapshot)
        policy = _policy(arguments) or DEFAULT
        plans = [plan_object(each, index, now, policy, catalogue) for each in _named(snapshot, arguments)]
    if note := note_on_missing_pods(snapshot, plans):
        complain(note)
    shown = [each for each in plans if each.actions or each.waiting or not arguments.unsettled]
    if arguments.output == "json":
        print(json.dumps([dump(each) for each in shown], indent=2))
    else:
        totals = []
        if arguments.unsettled:
            totals = [f"{len(plans) - len(shown)} of {len(plans)} settled"]
        say("\n\n".join([*map(str, shown), *totals]))


def check(arguments: Namespace) -> int:
    refusals: list[InvalidInput] = []

    def refuse(error: InvalidInput) -> None:
        complain(error)
        refusals.append(error)

    for file in files_in(arguments.files):
        if Path(file).stem == "kustomization":  # It needs no kind, and would pass for a file of values.
            raise InvalidInput("", UNRENDERED, source=file)
    inventory = Inventory(Catalogue(arguments.kind), arguments.namespace, refuse)
    with loaded(arguments.files, inventory) as snapshot:
        proposal = Proposal(inventory, index_of(snapshot).objects)
        named = _named(snapshot, arguments)
        if arguments.name and not (arguments.prune or any(map(inventory.manifest_of, named))):
            raise InvalidInput("--name", f"there is no manifest of {arguments.name} to compare")
        verdicts = simulation.check(
            proposal,
            environment=_environment(arguments),
            policy=_simulated_policy(arguments),
            now=arguments.now,
            prune=arguments.prune,
            on_moment=_show_clock,
        )
        show_progress()
    keys = {each.key for each in named if each.key in proposal.after}  # A parent may have been pruned.
    shown = [each for each in verdicts if not arguments.name or each.workload.key in keys]
    unchanged = len(keys - {each.workload.key for each in verdicts} - inventory.refused)
    report = CheckReport(
        shown, refusals, unchecked(proposal, verdicts), caveats(proposal), unchanged, arguments.fail_on
    )
    FORMATS[arguments.output](report)
    return 2 if refusals else int(any(map(report.fails, shown)))


def simulate(arguments: Namespace) -> None:
    change = Change(images=dict(arguments.set_image), replicas=arguments.replicas)
    inventory = Inventory(Catalogue(arguments.kind), arguments.namespace)
    with loaded(arguments.files, inventory, takes_rollouts=True) as snapshot:
        proposal = Proposal(inventory, index_of(snapshot).objects)
        chosen = _chosen(snapshot, arguments)
        proposal.chosen = {each.key for each in chosen}
        whole = simulation.simulate(
            proposal,
            [] if change == Change() else [attrs.evolve(change, name=str(chosen[0].ref))],
            environment=_environment(arguments),
            policy=_simulated_policy(arguments) or with_deployer(DEFAULT),
            now=arguments.now,
            on_moment=_show_clock,
        )
        show_progress()
    timelines = parts_by_name(whole)
    chosen = [each for each in chosen if str(each.ref) in timelines]  # A release may have deleted a child.
    if arguments.output == "json":
        print(json.dumps([_dump_timeline(each, timelines[str(each.ref)]) for each in chosen], indent=2))
    else:
        say("\n\n".join(f"{each.ref}\n{draw(timelines[str(each.ref)])}" for each in chosen))


def convert(arguments: Namespace) -> None:
    manifests = [manifest for file in files_in(arguments.files) for manifest in _converted(file)]
    if arguments.output == "json":
        as_list = {"apiVersion": "v1", "kind": "List", "items": manifests}
        whole = manifests[0] if len(manifests) == 1 else as_list
        print(json.dumps(whole, indent=2))
        return
    try:
        from reconcile.wire.sources.yaml_text import write_yaml
    except ImportError:
        raise InvalidInput("--output", "writing YAML needs PyYAML: run `pip install PyYAML`") from None
    print(write_yaml(manifests), end="")


def _named(snapshot: Snapshot, arguments: Namespace) -> list[Object]:
    nearby = [each for each in planned_in(snapshot) if arguments.namespace in (None, each.metadata.namespace)]
    named = [each for each in nearby if arguments.name in (None, each.name, _full_name(each))]
    if not named:
        raise _no_choice("no workload fits", planned_in(snapshot))
    return named


def _full_name(workload: Object) -> str:
    return f"{workload.metadata.namespace}/{workload.name}"


def _no_choice(fit: str, workloads: Sequence[Object]) -> InvalidInput:
    names = listed([_full_name(each) for each in workloads], 10)
    return InvalidInput("", f"{fit} the flags: choose among {names} with --name")


def _chosen(snapshot: Snapshot, arguments: Namespace) -> Sequence[Object]:
    """Only a workload takes a change. Among several, a container's name can choose."""
    named = _named(snapshot, arguments)
    containers = dict(arguments.set_image).keys()
    if not containers and arguments.replicas is None:
        return named
    chosen = [each for each in named if isinstance(each, Workload)]
    if not chosen:
        problem = "takes neither --set-image nor --replicas: pass its changed manifest, or --name a child"
        raise InvalidInput("", problem, str(named[0].ref))
    if len(chosen) > 1 and containers:
        chosen = [each for each in chosen if containers <= set(MEMBERS[type(each)].container_names(each))]
    if not chosen:
        raise _no_choice("no workload fits", snapshot.workloads)
    if len(chosen) > 1:
        raise _no_choice("several workloads fit", chosen)
    return chosen


def _policy(arguments: Namespace) -> Policy | None:
    """None if no flag names one."""
    given = {name: getattr(arguments, name) for name in ("hold_at", "auto_rollback", "count_terminating")}
    flags = {name: value for name, value in given.items() if value is not None}
    if not (flags or arguments.upstream or arguments.policy):
        return None
    policy = UPSTREAM if arguments.upstream else DEFAULT
    if arguments.policy:
        with errors_name_file(display_name(arguments.policy)):
            for document in parse_text(read_bytes(arguments.policy)):
                policy = overridden(policy, plain_dict(document), "policy")
    return attrs.evolve(policy, **flags)


def _simulated_policy(arguments: Namespace) -> Policy | None:
    policy = _policy(arguments)
    return policy and with_deployer(policy)


def _environment(arguments: Namespace) -> Environment:
    return Environment(
        startup_seconds=arguments.startup,
        termination_seconds=arguments.termination,
        broken_images=arguments.broken,
        quota=arguments.quota,
        gate_seconds=arguments.gate_seconds,
        failing_gates=arguments.fail_gate,
    )


def _show_clock(seconds: int) -> None:
    show_progress(f"simulating second {seconds}")


def _dump_timeline(workload: Object, timeline: Timeline) -> Json:
    return {
        "workload": write_ref(workload.ref),
        "outcome": timeline.outcome,
        "reason": timeline.reason,
        "waiting": [dump(wait) for wait in timeline.waiting],
        "duration": timeline.duration,
        "peakPods": timeline.peak_pods,
        "peakCpu": timeline.peak_cpu,
        "peakMemory": timeline.peak_memory,
        "lowestAvailable": timeline.lowest_available,
        "frames": [{**attrs.asdict(frame), "sizes": dict(frame.sizes)} for frame in timeline.frames],
    }


def _converted(file: str) -> list[Json]:
    name = display_name(file)
    catalogue = Catalogue()
    manifests = []
    others = []
    with errors_name_file(name):
        for item in Items(catalogue.declare).of(read_bytes(file)):
            assert isinstance(item, dict)
            if catalogue.kind_of(item, None) != DEPLOYMENT_CONFIG:
                others.append(describe(item["kind"], item))
                continue
            conversion = to_deployment(item)
            manifests.append(conversion.manifest)
            for loss in conversion.losses:
                complain(f"{name}: {describe(DEPLOYMENT_CONFIG.name, item)}: not carried over: {loss}")
        if not manifests:
            raise InvalidInput("", "no DeploymentConfig found")
    if others:
        complain(f"{name}: left as they are, and not in the output: {', '.join(others)}")
    return manifests
