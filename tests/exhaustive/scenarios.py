"""Where each search starts: version 1 has settled, and the template has just been changed."""

from functools import partial
from typing import NamedTuple

import reconcile
from reconcile import Policy, testing
from reconcile.simulation import simulate
from reconcile.testing.builders import service
from tests.exhaustive.changes import (
    abort,
    delete_service,
    delete_set,
    edit,
    refuse_route,
    reset_weights,
    sicken,
)
from tests.exhaustive.world import BROKEN
from tests.helpers import merged
from tests.progressive.builders import blue_green, canary, declaring, route, routed, through_gateway

DEFAULT = Policy()
HOOK = {"failurePolicy": "Abort", "execNewPod": {"command": ["true"]}}
MODES = {
    "in place": canary(50, "analysis"),
    "routed": routed(50, "analysis"),
    "blue-green": blue_green(autoPromotionEnabled=False),
}


class Scenario(NamedTuple):
    name: str
    snapshot: reconcile.Snapshot
    policy: Policy
    # Each is a name, and a function of `changes.py`. At most one of them happens, at any moment.
    changes: list
    lingering: bool


def template_patch(workload, version):
    is_machines = workload["kind"] == "MachineDeployment"
    spec = (
        {"infrastructureRef": {"name": version}}
        if is_machines
        else {"containers": [{"name": "app", "image": version}]}
    )
    return {"spec": {"template": {"spec": spec}}}


def editing(patch, policy=None):
    return partial(edit, patch, policy)


def scenario(
    name, workload, *, target="v2", policy=DEFAULT, lingering=False, sets=None, changes="template scale"
):
    replicas = workload["spec"]["replicas"]
    workload = merged(workload, template_patch(workload, "v1"))
    if sets is None:
        start = testing.NOON.replace(hour=11)
        services = [service("main"), service("side")] if "mode" in changes else []
        if "gateway" in name:
            services = [service("main"), service("side"), route()]
        settled = simulate([workload, *services], policy=policy, now=start).final
        workload, sets = reconcile.dump(settled.workloads[0]), [settled.sets, settled.related]
    workload = merged(merged(workload, template_patch(workload, target)), {"metadata": {"generation": 2}})
    options = {
        "template": [
            (f"the template becomes {v}", editing(template_patch(workload, v)))
            for v in ("v1", "v3")
            if v != target
        ],
        "scale": [
            (f"it is scaled to {n}", editing({"spec": {"replicas": n}}))
            for n in sorted({0, 1, replicas - 1, min(replicas + 1, max(replicas, 3))} - {replicas})
        ],
        "pause": [("it is paused", editing({"spec": {"paused": True}}))],
        "release": [("the hold is removed", editing({}, DEFAULT))],
        "abort": [("it is aborted", abort)],
        "mode": [
            (f"it becomes {mode}", editing(declaring(each)))
            for mode, each in MODES.items()
            if mode not in name
        ],
        "route": [("the weights are reset", reset_weights), ("the route is refused", refuse_route)],
        "sickness": [("the pods of v1 fail for good", partial(sicken, "v1"))],
        "deletion": [
            *((f"the set of {v} is deleted", partial(delete_set, v)) for v in ("v1", target)),
            ("the live Service is deleted", partial(delete_service, "main")),
        ],
    }
    chosen = [change for kind in changes.split() for change in options[kind]]
    return Scenario(
        f"{name}, {replicas} to {target}", reconcile.load([workload, sets]), policy, chosen, lingering
    )


def scenarios(replicas):
    """Every kind and strategy at one size, by name."""
    return {each.name: each for each in _scenarios(replicas)}


def _scenarios(replicas):
    builders = {
        "Deployment": testing.deployment,
        "DeploymentConfig": testing.deployment_config,
        "MachineDeployment": testing.machine_deployment,
    }
    for kind, build in builders.items():
        is_machines = kind == "MachineDeployment"
        for surge, unavailable in ((1, 0), (0, 1), (1, 1)):
            workload = build(replicas=replicas, surge=surge, unavailable=unavailable)
            yield scenario(f"{kind} rolling {surge}/{unavailable}", workload, lingering=is_machines)
        other = "OnDelete" if is_machines else "Recreate"
        workload = build(replicas=replicas, strategy=other)
        yield scenario(f"{kind} {other}", workload, lingering=True, changes="template scale pause")
        workload = build(replicas=replicas, surge=1, unavailable=0)
        # Pods that never start must not block the next template.
        yield scenario(f"{kind} rolling 1/0", workload, target=BROKEN, lingering=is_machines)
        yield scenario(f"{kind} paused", workload, lingering=is_machines, changes="pause")
        yield scenario(
            f"{kind} held",
            workload,
            policy=Policy(hold_at=1),
            lingering=is_machines,
            changes="template scale release",
        )
        if not is_machines:
            yield scenario(
                f"{kind} counting terminating pods",
                workload,
                policy=Policy(count_terminating=True),
                lingering=True,
            )

    workload = testing.deployment(replicas=replicas, surge=1, unavailable=0)
    yield scenario("Deployment rolling back", workload, target=BROKEN, policy=Policy(auto_rollback=True))
    # With more replicas, steps and gates multiply the states past what a run can hold.
    for mode, strategy in MODES.items() if replicas <= 2 else ():
        with_steps = merged(workload, declaring(strategy))
        yield scenario(f"Deployment {mode}", with_steps, changes="template scale abort")
        yield scenario(f"Deployment {mode} on a bad day", with_steps, changes="mode sickness deletion")
    if replicas <= 2:
        with_route = merged(workload, declaring(through_gateway(50, "analysis")))
        yield scenario("Deployment behind a gateway", with_route, changes="template abort route")
    by_hand = [testing.replica_set("by-hand", image="v1", replicas=replicas, orphan=True)]
    for policy in (DEFAULT, Policy(mutable_selectors=True)):
        name = f"Deployment relabelling{' and narrowing' * policy.mutable_selectors}"
        yield scenario(name, workload, target="v1", policy=policy, sets=by_hand)
    by_installer = [testing.machine_set("installed", instance="v1", replicas=replicas, orphan=True)]
    workload = testing.machine_deployment(replicas=replicas)
    yield scenario("MachineDeployment taking over", workload, target="v1", sets=by_installer, lingering=True)
    hooks = {"spec": {"strategy": {"recreateParams": {"pre": HOOK, "mid": HOOK, "post": HOOK}}}}
    workload = testing.deployment_config(replicas=replicas, strategy="Recreate", patch=hooks)
    yield scenario("DeploymentConfig Recreate with hooks", workload, lingering=True)
    hooks = {"spec": {"strategy": {"rollingParams": {"pre": HOOK, "post": HOOK}}}}
    workload = testing.deployment_config(replicas=replicas, surge=1, unavailable=0, patch=hooks)
    yield scenario("DeploymentConfig rolling with hooks", workload)
