"""A quick search, and proof that the checker bites. `python -m tests.exhaustive` is the full one."""

import attrs
import pytest

from reconcile import UPSTREAM, Create, Relabel, Scale, testing
from reconcile.planners import plan_workload
from tests.exhaustive.scenarios import scenario, scenarios
from tests.exhaustive.search import explore

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def small():
    return scenarios(1)


@pytest.mark.parametrize("kind", ["Deployment", "DeploymentConfig", "MachineDeployment"])
def test_a_rolling_update_is_safe_in_every_order(small, kind):
    result = explore(small[f"{kind} rolling 1/0, 1 to v2"])

    assert result.violation is None, str(result)
    assert result.states > 1000


@pytest.mark.parametrize(
    ("workload", "change", "step"),
    [
        (testing.deployment(replicas=3, surge=2, unavailable=0), "template", "the template becomes"),
        (testing.deployment(replicas=4), "scale", "it is scaled to"),
    ],
)
def test_it_finds_upstreams_availability_faults_by_itself(workload, change, step):
    result = explore(scenario("upstream", workload, policy=UPSTREAM, changes=change), checked={"floor"})

    assert result.violation.startswith("floor")
    assert step in result.trace


def altering(change):
    def planner(workload, context):
        plan = plan_workload(workload, context)
        return attrs.evolve(plan, actions=tuple(filter(None, map(change, plan.actions))))

    return planner


def one_too_many(action):
    return attrs.evolve(action, replicas=action.replicas + 1) if isinstance(action, Scale) else action


def never_shrinks(action):
    return None if isinstance(action, Scale) and not action.replicas else action


def narrows_first(action):
    return attrs.evolve(action, part="selector") if isinstance(action, Relabel) else action


def unfenced(workload, context):
    return attrs.evolve(plan_workload(workload, context), fenced=False)


def blind_to_pods(workload, context):
    sets = [each for each in context.index.objects.values() if each.kind.name != "Pod"]
    return plan_workload(workload, attrs.evolve(context, index=type(context.index)(sets)))


def ignores_the_hold(workload, context):
    return plan_workload(workload, attrs.evolve(context, policy=attrs.evolve(context.policy, hold_at=None)))


@pytest.mark.parametrize(
    ("name", "planner", "broken"),
    [
        ("Deployment rolling 0/1, 1 to v2", altering(one_too_many), "cap"),
        ("Deployment rolling 1/0, 1 to v2", altering(never_shrinks), "settles"),
        ("Deployment relabelling and narrowing, 1 to v1", altering(narrows_first), "no orphan"),
        ("Deployment rolling 1/0, 1 to v2", unfenced, "cap"),
        ("Deployment Recreate, 1 to v2", blind_to_pods, "one version"),
        ("Deployment held, 1 to v2", ignores_the_hold, "hold"),
    ],
)
def test_it_catches_a_broken_planner(small, name, planner, broken):
    assert explore(small[name], planner=planner).violation.startswith(broken)


def test_it_catches_a_planner_that_makes_a_second_set(small):
    def forgetful(workload, context):
        others = [each for each in context.index.objects.values() if each.kind.name != "ReplicaSet"]
        made = len(context.index.objects) - len(others)
        workload = attrs.evolve(workload, status=attrs.evolve(workload.status, collision_count=made))
        plan = plan_workload(workload, attrs.evolve(context, index=type(context.index)(others)))
        return attrs.evolve(
            plan, actions=tuple(each for each in plan.actions if isinstance(each, Create)), fenced=False
        )

    result = explore(small["Deployment paused, 1 to v2"], planner=forgetful, checked={"one set"})

    assert result.violation == "one set: a template has two"
    assert result.trace.count("POST") == 2
