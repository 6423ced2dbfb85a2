"""`plan`, `simulate`, `check` and `convert`."""

import json
from argparse import Namespace
from collections.abc import Sequence
from datetime import UTC, datetime

import attrs

from reconcile import simulation
from reconcile.cli.files import display_name, files_in, loaded, read_bytes
from reconcile.cli.terminal import complain, say, with_progress
from reconcile.cli.verdicts import FORMATS, fails
from reconcile.model.errors import InvalidInput, errors_name_file
from reconcile.model.frozen import Json
from reconcile.model.kinds import DEPLOYMENT_CONFIG
from reconcile.model.policy import DEFAULT, UPSTREAM, Policy
from reconcile.model.snapshot import Snapshot, Workload, index_of
from reconcile.openshift import to_deployment
from reconcile.planners import plan_workload
from reconcile.planners.policies import context_for, overridden
from reconcile.simulation import Change, Environment, Timeline
from reconcile.simulation.checking import changing, judge
from reconcile.simulation.setup import MEMBERS, Simulator
from reconcile.waits import listed
from reconcile.wire.dumping import dump, write_ref
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.objects import describe
from reconcile.wire.sources.clients import plain_dict
from reconcile.wire.sources.items import Items
from reconcile.wire.sources.text import parse_text


def plan(arguments: Namespace) -> None:
    with loaded(arguments.files, arguments.namespace) as (snapshot, _):
        now, policy, index = arguments.now or datetime.now(UTC), _policy(arguments), index_of(snapshot)
        plans = [
            plan_workload(each, context_for(each, index, now, policy)) for each in _named(snapshot, arguments)
        ]
    if arguments.output == "json":
        print(json.dumps([dump(each) for each in plans], indent=2))
    else:
        say("\n\n".join(map(str, plans)))


def check(arguments: Namespace) -> int:
    with loaded(arguments.files, arguments.namespace) as (snapshot, loader):
        workloads, simulator = _named(snapshot, arguments), _simulator(snapshot, arguments)
        pairs = list(changing(loader, workloads))
        verdicts = [judge(*pair, snapshot, simulator) for pair in with_progress(pairs, "simulating")]
        simulator.require_failing_gates()
    FORMATS[arguments.output](verdicts, len(workloads) - len(verdicts), arguments.fail_on)
    return int(any(fails(each, arguments.fail_on) for each in verdicts))


def simulate(arguments: Namespace) -> None:
    change = Change(images=dict(arguments.set_image), replicas=arguments.replicas)
    with loaded(arguments.files, arguments.namespace, takes_rollouts=True) as (snapshot, _):
        simulator, script = _simulator(snapshot, arguments), [] if change == Change() else [change]
        results = [
            (each, simulator.run(each, script))
            for each in with_progress(_chosen(snapshot, arguments), "simulating")
        ]
        simulator.require_failing_gates()
    if arguments.output == "json":
        print(json.dumps([_dump_timeline(*result) for result in results], indent=2))
    else:
        say("\n\n".join(f"{workload.ref}\n{simulation.draw(timeline)}" for workload, timeline in results))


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


def _named(snapshot: Snapshot, arguments: Namespace) -> list[Workload]:
    nearby = [each for each in snapshot.workloads if arguments.namespace in (None, each.metadata.namespace)]
    named = [each for each in nearby if arguments.name in (None, each.name, _full_name(each))]
    if not named:
        raise _no_choice("no workload fits", snapshot.workloads)
    return named


def _full_name(workload: Workload) -> str:
    return f"{workload.metadata.namespace}/{workload.name}"


def _no_choice(fit: str, workloads: Sequence[Workload]) -> InvalidInput:
    names = listed([_full_name(each) for each in workloads], 10)
    return InvalidInput("", f"{fit} the flags: choose among {names} with --name")


def _chosen(snapshot: Snapshot, arguments: Namespace) -> list[Workload]:
    """The workloads that the flags are about. Among several, a container's name can choose."""
    chosen, containers = _named(snapshot, arguments), dict(arguments.set_image).keys()
    if len(chosen) > 1 and containers:
        chosen = [each for each in chosen if containers <= set(MEMBERS[type(each)].container_names(each))]
    if not chosen:
        raise _no_choice("no workload fits", snapshot.workloads)
    if len(chosen) > 1 and (containers or arguments.replicas is not None):
        raise _no_choice("several workloads fit", chosen)
    return chosen


def _policy(arguments: Namespace) -> Policy:
    policy = UPSTREAM if arguments.upstream else DEFAULT
    if arguments.policy:
        with errors_name_file(display_name(arguments.policy)):
            for document in parse_text(read_bytes(arguments.policy)):
                policy = overridden(policy, plain_dict(document), "policy")
    flags = {name: getattr(arguments, name) for name in ("hold_at", "auto_rollback", "count_terminating")}
    return attrs.evolve(policy, **{name: value for name, value in flags.items() if value is not None})


def _simulator(snapshot: Snapshot, arguments: Namespace) -> Simulator:
    environment = Environment(
        startup_seconds=arguments.startup,
        termination_seconds=arguments.termination,
        broken_images=arguments.broken,
        quota=arguments.quota,
        gate_seconds=arguments.gate_seconds,
        failing_gates=arguments.fail_gate,
    )
    # Under --upstream a DeploymentConfig still needs somebody to carry its rollout out.
    policy = attrs.evolve(_policy(arguments), deployer="planner", deployer_image="deployer")
    return Simulator(snapshot, environment, policy, arguments.now, Catalogue())


def _dump_timeline(workload: Workload, timeline: Timeline) -> Json:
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
    name, catalogue, manifests, others = display_name(file), Catalogue(), [], []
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
