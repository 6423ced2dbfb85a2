"""One random history: a set-up and a list of steps, both from a seed.

Any part of the steps is a history too.
"""

import random
from contextlib import suppress
from datetime import timedelta

from attrs import evolve

import reconcile
from reconcile import InvalidInput, Policy, rollout, testing, waits
from tests.exhaustive.scenarios import HOOK, template_patch
from tests.exhaustive.world import version_of
from tests.helpers import merged
from tests.histories.cluster import Cluster
from tests.histories.watcher import ViolationError, Watcher, require
from tests.limits import strategy_of
from tests.progressive.stored import strategy_in

BUILDERS = (testing.deployment, testing.deployment_config, testing.machine_deployment)
LIMITS = [("25%", "25%"), (1, 0), (0, 1), (2, 3), ("50%", 0), (0, "30%"), ("100%", "10%")]
STEPS = {
    "plan": 24,
    "cut": 5,
    "watch": 12,
    "catch_up": 12,
    "sync": 16,
    "start": 12,
    "reap": 6,
    "round": 12,
    "fail": 3,
}
STEPS |= {"release": 3, "undo": 1, "scale": 3, "pause": 1, "resume": 2, "wait": 0.5}


def size_from(chance):
    return chance.choice(
        [chance.randint(0, 4), chance.randint(1, 12), chance.randint(1, 12), chance.randint(1, 60)]
    )


class History:
    """A step is the name of a method here, and a number for it to make its choices by."""

    steps = STEPS

    def __init__(self, seed):
        chance = random.Random(seed)
        self.cluster = self.set_up(chance)
        workload = self.cluster.workload
        name, limits = strategy_of(workload)
        limits = f" {limits.max_surge}/{limits.max_unavailable}" if limits else ""
        self.title = (
            f"{workload.kind.name} {name}{limits} under {self.cluster.policy} {strategy_in(workload) or ''}"
        )
        names = chance.choices(list(self.steps), self.steps.values(), k=chance.randint(20, 160))
        self.script = [("release", 1), *((name, chance.randrange(10**6)) for name in names)]

    def set_up(self, chance):
        build, (surge, unavailable) = chance.choice(BUILDERS), chance.choice(LIMITS)
        is_machines, is_rolling = build is testing.machine_deployment, chance.random() < 0.85
        strategy = {} if is_rolling else {"strategy": "OnDelete" if is_machines else "Recreate"}
        spec = {} if is_machines else {"revisionHistoryLimit": chance.randint(0, 3)}
        if build is testing.deployment_config and chance.random() < 0.2:
            spec["strategy"] = {
                "rollingParams" if is_rolling else "recreateParams": {"pre": HOOK, "post": HOOK}
            }
        workload = build(
            replicas=size_from(chance), surge=surge, unavailable=unavailable, patch={"spec": spec}, **strategy
        )
        policy = Policy(
            hold_at=chance.choice([None, None, None, 1, 2, "10%", "50%"]) if is_rolling else None,
            auto_rollback=not is_machines and chance.random() < 0.3,
            count_terminating=chance.random() < 0.3,
        )
        return Cluster(merged(workload, template_patch(workload, "v0")), policy, Watcher())

    def run(self, script=None, trace=None):
        """The violation, if there is one."""
        try:
            self.come_to_rest()
            for name, number in self.script if script is None else script:
                getattr(self, name)(number)
                if trace is not None:
                    trace.append(f"{name:9} {self.picture()}")
            self.finish()
        except (ViolationError, InvalidInput) as violation:
            return str(violation)
        return None

    def finish(self):
        cluster = self.cluster
        self.resume(0)
        cluster.watcher.judge_rest(cluster, self.come_to_rest())
        cluster.policy = evolve(cluster.policy, hold_at=None)
        self._set_version("last")
        plan = self.come_to_rest()
        require(not plan.waiting, "settles", f"a healthy release waits: {plan}")
        cluster.watcher.judge_rest(cluster, plan)

    def come_to_rest(self):
        for _ in range(700):
            version, plan = self.cluster.server.version, self.round(0)
            if self.cluster.server.version == version:
                require(not plan.actions, "settles", f"a plan changes nothing: {plan}")
                if not self.nudge(plan):
                    return plan
        raise ViolationError("settles: it never comes to rest")

    def nudge(self, plan):
        """Do what a rollout at rest asks of the world, if anything."""
        cluster = self.cluster
        if not any(isinstance(wait, waits.ManualDeletion) for wait in plan.waiting):
            return False
        old = [
            member
            for each in cluster.sets
            if version_of(each) != version_of(cluster.workload)
            for member in cluster.live(each)
        ]
        for member in old:
            cluster.evict(member)
        return bool(old)

    def picture(self):
        cluster = self.cluster
        spec = cluster.workload.spec
        sets = [
            f"{version_of(each)} {each.size} ({each.status.available} of {each.status.replicas})"
            for each in cluster.sets
        ]
        return " | ".join(
            [f"{spec.replicas} of {version_of(cluster.workload)}{', paused' * spec.paused}", *sets]
        )

    def round(self, _):
        cluster = self.cluster
        cluster.end_hooks()
        for owner in cluster.sets:
            cluster.start(owner)
            cluster.reap(owner)
            cluster.sync(owner)
        cluster.catch_up()
        return cluster.reconcile()

    def plan(self, _):
        self.cluster.reconcile()

    def cut(self, number):
        self.cluster.reconcile(most=1 + number % 3)

    def watch(self, number):
        watches = sorted(self.cluster.server.watches)
        self.cluster.deliver(watches[number % len(watches)], 1 + number // 7 % 20)

    def catch_up(self, _):
        self.cluster.catch_up()

    def sync(self, number):
        for owner in self._some_set(number):
            self.cluster.sync(owner)

    def start(self, number):
        for owner in self._some_set(number):
            self.cluster.start(owner, 1 + number // 7 % 8)

    def reap(self, number):
        for owner in self._some_set(number):
            self.cluster.reap(owner, 1 + number // 7 % 8)

    def fail(self, number):
        for owner in self._some_set(number):
            self.cluster.fail(owner, 1 + number // 7 % 3)

    def release(self, number):
        self._set_version(f"v{number % 5}" if number % 7 else f"broken{number % 3}")

    def undo(self, _):
        with suppress(InvalidInput):  # There may be nothing to go back to.
            for request in reconcile.to_requests(rollout.undo(self.cluster.workload, self.cluster.sets))[:1]:
                self.cluster.change(request.body)

    def scale(self, number):
        self.cluster.change({"spec": {"replicas": size_from(random.Random(number))}})

    def pause(self, _):
        self.cluster.change({"spec": {"paused": True}})

    def resume(self, _):
        self.cluster.change({"spec": {"paused": False}})

    def wait(self, _):
        self.cluster.now += timedelta(seconds=400)

    def _set_version(self, version):
        self.cluster.change(template_patch({"kind": self.cluster.workload.kind.name}, version))

    def _some_set(self, number):
        sets = self.cluster.sets
        in_use = [each for each in sets if each.size or each.status.replicas or each.lagging] or sets
        return [in_use[number % len(in_use)]] if in_use else []


def shrunk(new_history, violation):
    """A short trace that breaks the same rule, found by leaving out ever smaller runs of steps."""
    script, rule = new_history().script, violation.partition(":")[0]
    for length in (32, 16, 8, 4, 2, 1, 1):
        for start in reversed(range(0, len(script), length)):
            shorter = script[:start] + script[start + length :]
            if (new_history().run(shorter) or "").startswith(rule):
                script = shorter
    history = new_history()
    violation = history.run(script, trace := [])
    return "\n".join([history.title, *trace, f"{'then':9} {history.picture()}", violation])
