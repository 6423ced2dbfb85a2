"""Random histories of two copies of a controller, against a server that fails in every way that it can."""

import json
from datetime import timedelta
from random import Random

import reconcile
from reconcile.testing import NOON, deployment
from tests.controller.driver import Process
from tests.controller.server import Answer, Server, address_of, refusal
from tests.exhaustive.scenarios import template_patch
from tests.histories.watcher import ViolationError, played, require
from tests.progressive.builders import canary, declaring

NAMES, REPLICAS, CAP, FLOOR = ("web", "api", "shop", "blog"), 4, 5, 3
STEPS = {"serve": 60, "stream": 30, "tick": 14, "sets": 10, "calm": 4, "release": 2, "check": 3}
STEPS |= {"throttle": 2, "lose": 3, "expire_token": 1, "cut": 2, "compact": 0.7, "restart": 0.4, "stall": 0.4}


class ControllerHistory:
    def __init__(self, seed):
        chance = Random(seed)
        self.cluster, self.server, self.title = self, Server(), "two controllers"
        names = chance.choices(list(STEPS), list(STEPS.values()), k=chance.randint(200, 900))
        self.script = [(name, chance.getrandbits(32)) for name in ["release", *names]]
        self.born = 0
        # Their clocks are a day apart.
        self.processes = [self.new_process(NOON + timedelta(days=number)) for number in range(2)]
        # By process and path: the time before which the server has asked it not to come again.
        self.barred = {}

    def new_process(self, now):
        self.born += 1
        process = Process(self.server, identity=f"copy-{self.born}", now=now)
        process.name = f"copy-{self.born}"
        process.intercept = lambda call: None if call.is_watch else self.judged(process, call)
        process.step()
        return process

    def run(self, script=None, trace=None):
        for name in NAMES:
            steps = declaring(canary(50, "analysis")) if name == "shop" else None
            self.server.put(
                "deployments", deployment(name, replicas=REPLICAS, surge=1, unavailable=1, patch=steps)
            )
        return played(self, script, trace, begin=lambda: self.settle(6))

    def picture(self):
        return " ".join(
            f"{name} {[each['spec']['replicas'] for each in self.sets_of(name)]}" for name in NAMES
        )

    def sets_of(self, name):
        return [
            each
            for each in self.server.items("replicasets")
            if each["metadata"]["ownerReferences"][0]["name"] == name
        ]

    def counts_of(self, name):
        sizes = [
            (each["spec"]["replicas"], each.get("status", {}).get("availableReplicas", 0))
            for each in self.sets_of(name)
        ]
        return sum(size for size, _ in sizes), sum(map(min, sizes))

    def judged(self, process, call):
        plural = address_of(call)[0]
        if call.method != "GET" and plural not in ("leases", "events"):
            (lease,) = self.server.items("leases")
            require(lease["spec"]["holderIdentity"] == process.name, "leader", f"{process.name} wrote")
        made_at = next(at for at, each in reversed(process.made) if each is call)
        bar = self.barred.get((process.name, call.method, call.path))
        require(not (bar and bar[0] < made_at < bar[1]), "patience", f"{call} came before its time")
        before = {name: self.counts_of(name) for name in NAMES}
        answer = self.server.serve(call)
        for name, (asked, available) in before.items():
            now_asked, now_available = self.counts_of(name)
            require(now_asked <= max(asked, CAP), "cap", f"{name} grew to {now_asked}")
            require(now_available >= min(available, FLOOR), "floor", f"{name} fell to {now_available}")
        return answer

    def some_call(self, chance):
        calls = [(process, call) for process in self.processes for call in process.pending]
        return [chance.choice(calls)] if calls else []

    def some_watch(self, chance):
        watches = [(process, call) for process in self.processes for call in process.watches]
        return [chance.choice(watches)] if watches else []

    def serve(self, chance):
        for process, call in self.some_call(chance):
            process.complete(call)

    def stream(self, chance):
        for process, call in self.some_watch(chance):
            process.stream(call, chance.choice([1, 100, 3000, None]))

    def cut(self, chance):
        for process, call in self.some_watch(chance):
            process.stream(call, chance.randint(1, 2000))
            if call in process.watches:
                process.cut(call, chance.choice([0, 200]))

    def throttle(self, chance):
        for process, call in self.some_call(chance):
            if (
                address_of(call)[0] in ("replicasets", "leases")
                and not call.is_watch
                and call.method != "POST"
            ):
                self.barred[process.name, call.method, call.path] = (
                    process.now,
                    process.now + timedelta(seconds=3),
                )
            process.complete(call, refusal(429, "too many requests")._replace(retry_after="3"))

    def lose(self, chance):
        for process, call in self.some_call(chance):
            if not call.is_watch:
                self.judged(process, call)
            process.complete(call, chance.choice([Answer(0, b"reset"), Answer(504, b"<html>timeout</html>")]))

    def expire_token(self, chance):
        process = chance.choice(self.processes)
        for call in list(process.pending):
            process.complete(call, refusal(401, "Unauthorized"))

    def compact(self, _):
        self.server.compact()

    def sets(self, _):
        self.server.run_sets()

    def tick(self, chance):
        self.pass_time(chance.choice([0.1, 0.1, 1]))

    def pass_time(self, seconds):
        for process in self.processes:
            process.pass_time(seconds)
            # A call arrives within 4 s, or never.
            for at, call in process.made[-100:]:
                if call in process.pending and process.now - at > timedelta(seconds=3):
                    process.complete(call, Answer(0, b"timeout"))

    def stall(self, chance):
        """One copy is frozen for longer than its lease, and the other goes on."""
        frozen = self.processes.pop(chance.randrange(2))
        for call in list(frozen.pending):
            frozen.pending.remove(call)
            frozen.controller.finished(call, 0)
        self.settle(20)
        self.processes.append(frozen)
        frozen.now += timedelta(seconds=20)
        frozen.step()

    def restart(self, chance):
        ending = self.processes.pop(chance.randrange(2))
        if chance.random() < 0.5:
            ending.controller.stop()
            ending.step()
            while ending.pending and not ending.work.is_over:
                ending.complete(ending.pending[0])
            require(ending.work.is_over, "stops", "it is not over")
        self.processes.append(self.new_process(ending.now))

    def release(self, chance):
        for name in chance.sample(NAMES, 2):
            self.server.patch(
                "deployments", name, template_patch({"kind": "Deployment"}, f"v{chance.randrange(4)}")
            )

    def check(self, _):
        for process in self.processes:
            while process.gates:
                workload, gate = process.gates.pop()
                times = [each.id for _, each in process.handed_out].count(gate.id)
                closings = [each.id for _, each in process.closed].count(gate.id)
                require(times <= closings + 1, "gates", f"{gate.id} was handed out twice")
                process.controller.answer(workload, gate.id)
                process.step()

    def calm(self, _):
        self.settle(1)

    def settle(self, seconds):
        for _ in range(2 * seconds):
            self.pass_time(0.5)
            for process in self.processes:
                process.serve_all()
            self.server.run_sets()

    def finish(self):
        for _ in range(60):
            self.check(None)
            self.settle(5)
            objects = json.dumps(self.server.items("deployments") + self.server.items("replicasets"))
            plans = reconcile.plan_all(reconcile.load(objects), now=self.processes[0].now)
            if not any(plan.actions or plan.waiting for plan in plans):
                return
        raise ViolationError(f"settles: it rests at {self.picture()}")
