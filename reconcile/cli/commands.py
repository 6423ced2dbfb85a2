"""`plan`, `simulate` and `convert`."""

import json
from argparse import Namespace
from datetime import UTC, datetime

import attrs

from reconcile import simulation
from reconcile.cli.files import display_name, loaded, read_bytes
from reconcile.cli.terminal import complain, say
from reconcile.model.errors import InvalidInput
from reconcile.model.frozen import Json
from reconcile.model.kinds import DEPLOYMENT_CONFIG
from reconcile.model.policy import DEFAULT, UPSTREAM
from reconcile.model.snapshot import Snapshot, Workload
from reconcile.openshift import to_deployment
from reconcile.planning import plan_all
from reconcile.simulation import Change, Environment, Timeline
from reconcile.simulation.cluster import MEMBERS
from reconcile.wire.dumping import dump, write_ref
from reconcile.wire.kinds.catalogue import Catalogue
from reconcile.wire.loading import naming
from reconcile.wire.objects import describe
from reconcile.wire.sources.items import Items


def plan(arguments: Namespace) -> None:
    with loaded(arguments.files) as snapshot:
        now, policy = arguments.now or datetime.now(UTC), UPSTREAM if arguments.upstream else DEFAULT
        plans = list(plan_all(snapshot, now=now, policy=policy))
    if arguments.output == "json":
        print(json.dumps([dump(each) for each in plans], indent=2))
    else:
        say("\n\n".join(map(str, plans)))


def simulate(arguments: Namespace) -> None:
    with loaded(arguments.files, takes_rollouts=True) as snapshot:
        results = [(each, _simulate_one(each, snapshot, arguments)) for each in _chosen(snapshot, arguments)]
    if arguments.output == "json":
        print(json.dumps([_dump_timeline(*result) for result in results], indent=2))
    else:
        say("\n\n".join(f"{workload.ref}\n{simulation.draw(timeline)}" for workload, timeline in results))


def convert(arguments: Namespace) -> None:
    manifests = [manifest for file in arguments.files for manifest in _converted(file)]
    if arguments.output == "json":
        whole = (
            manifests[0] if len(manifests) == 1 else {"apiVersion": "v1", "kind": "List", "items": manifests}
        )
        print(json.dumps(whole, indent=2))
        return
    try:
        from reconcile.wire.sources.yaml_text import write_yaml
    except ImportError:
        raise InvalidInput("--output", "writing YAML needs PyYAML: run `pip install PyYAML`") from None
    print(write_yaml(manifests), end="")


def _chosen(snapshot: Snapshot, arguments: Namespace) -> list[Workload]:
    """The workloads that the flags are about. Among several, a container's name can choose."""
    chosen = [each for each in snapshot.workloads if arguments.name in (None, each.name)]
    if len(chosen) > 1 and arguments.set_image:
        chosen = [
            each
            for each in chosen
            if dict(arguments.set_image).keys() <= set(MEMBERS[type(each)].container_names(each))
        ]
    if not chosen or (len(chosen) > 1 and (arguments.set_image or arguments.replicas is not None)):
        names = ", ".join(each.name for each in chosen or snapshot.workloads)
        fit = "several workloads fit" if chosen else "no workload fits"
        raise InvalidInput("", f"{fit} the flags: choose among {names} with --name")
    return chosen


def _simulate_one(workload: Workload, snapshot: Snapshot, arguments: Namespace) -> Timeline:
    change = Change(images=dict(arguments.set_image), replicas=arguments.replicas)
    environment = Environment(
        startup_seconds=arguments.startup,
        termination_seconds=arguments.termination,
        broken_images=arguments.broken,
        quota=arguments.quota,
        gate_seconds=arguments.gate_seconds,
        failing_gates=arguments.fail_gate,
    )
    # Under --upstream a DeploymentConfig still needs somebody to carry its rollout out.
    policy = attrs.evolve(UPSTREAM, deployer="planner") if arguments.upstream else DEFAULT
    return simulation.simulate(
        attrs.evolve(snapshot, workloads=(workload,)),
        [] if change == Change() else [change],
        environment=environment,
        policy=attrs.evolve(policy, deployer_image="deployer"),
        now=arguments.now,
    )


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
    with naming(name):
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
