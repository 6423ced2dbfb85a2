"""Random pods under random quotas and LimitRanges: the model admits just those that a dry run does."""

import random

import pytest

from tests.live.control_plane import RefusedError
from tests.live.namespace import Namespace
from tests.simulation.builders import cause, manifest, quota, thing

GPU = "example.com/gpu"
STEPS = {"cpu": "m", "memory": "Mi"}
SCOPES = [[], [], [], ["NotBestEffort"], ["Terminating"], ["NotTerminating"]]


def amounts(chance, sizes, likelihood):
    return {
        name: f"{chance.choice(sizes)}{unit}" for name, unit in STEPS.items() if chance.random() < likelihood
    }


def resources(chance, requests=(50, 100, 200, 400), limits=(400, 600, 800)):
    return {"requests": amounts(chance, requests, 0.6), "limits": amounts(chance, limits, 0.5)}


def container(chance, name):
    asked = resources(chance)
    if chance.random() < 0.15:
        asked["limits"][GPU] = chance.choice("12")
    return {"name": name, "image": "web:1", "resources": asked}


def random_pod(chance):
    pod = {"containers": [container(chance, name) for name in ("app", "logs")[: chance.randint(1, 2)]]}
    pod["initContainers"] = [
        container(chance, name) | chance.choice([{}, {"restartPolicy": "Always"}])
        for name in ("first", "second")
        if chance.random() < 0.3
    ]
    if chance.random() < 0.35:
        pod["resources"] = resources(chance, (100, 400, 600), (600, 1000, 2000))
    return pod


def random_rules(chance):
    names = [f"{side}{name}" for side in ("", "requests.", "limits.") for name in STEPS]
    hard = {
        name: f"{chance.choice([800, 1500, 3000])}{STEPS[name.rpartition('.')[2]]}"
        for name in chance.sample(names, chance.randint(0, 2))
    }
    scopes = chance.choice(SCOPES)
    if not scopes:
        hard[chance.choice([GPU, f"requests.{GPU}", f"limits.{GPU}"])] = "1"
    limits = [
        {"type": "Container", **bounds(chance, most=(600, 800)), **defaults(chance)},
        {"type": "Pod", **bounds(chance, most=(1000, 2000))},
    ]
    ranges = thing("LimitRange", spec={"limits": [each for each in limits if chance.random() < 0.6]})
    return quota(hard or {"pods": "9"}, scopes=scopes), ranges


def bounds(chance, most):
    ratio = {"cpu": "4"} if chance.random() < 0.15 else {}
    return {
        "min": amounts(chance, (50, 100), 0.3),
        "max": amounts(chance, most, 0.4),
        "maxLimitRequestRatio": ratio,
    }


def defaults(chance):
    return {"default": amounts(chance, (300, 600), 0.6), "defaultRequest": amounts(chance, (100, 200), 0.6)}


def refusal_by_server(here, pod):
    try:
        here.plane.call("POST", f"{here.path('pods')}?dryRun=All", {"metadata": {"name": "web"}, "spec": pod})
    except RefusedError as error:
        return str(error)
    return ""


@pytest.mark.parametrize("seed", range(4))
def test_the_model_gives_the_servers_verdict(plane, seed):
    chance = random.Random(seed)
    differences = []
    admitted = []
    for _ in range(10):
        here = Namespace(plane)
        rules = random_rules(chance)
        hard = here.create(rules[0])["spec"]["hard"]
        here.patch(
            "resourcequotas", {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}, "rail", "status"
        )
        here.create(rules[1])
        for pod in [random_pod(chance) for _ in range(20)]:
            real = refusal_by_server(here, pod)
            modelled = cause(*rules, manifest(replicas=1, patch={"spec": {"template": {"spec": pod}}}))
            admitted.append(not real)
            if bool(real) != bool(modelled):
                differences.append((real, modelled, pod, [each["spec"] for each in rules]))

    assert differences == []
    assert 40 < sum(admitted) < 160
